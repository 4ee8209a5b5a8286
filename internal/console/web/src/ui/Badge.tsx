import { type Cell, text } from "../format.ts";

const tones = {
  good: ["running", "active", "up", "complete", "done"],
  warn: ["delayed", "deploying", "initializing", "hibernating", "draining", "deleting", "canceled", "idle in transaction", "over budget"],
  bad: ["failed", "down", "idle in transaction (aborted)"],
};

/** A state from any of the views, in the colour of what it means. */
export function state(cell: Cell) {
  const word = text(cell).toLowerCase();
  const tone = Object.entries(tones).find(([, words]) => words.includes(word))?.[0] ?? "";
  return <span class={`badge state ${tone}`}>{word.charAt(0).toUpperCase() + word.slice(1)}</span>;
}

export function label(cell: Cell) {
  return cell == null ? text(cell) : <span class="badge">{cell}</span>;
}
