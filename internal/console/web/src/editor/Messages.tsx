import { count } from "../format.ts";
import { modifier } from "../ui/keys.ts";
import { ProblemBox } from "../ui/Problem.tsx";
import type { Run } from "./run.ts";
import type { Tab } from "./tab.ts";

const mostShown = 1000;

export function Messages({ tab, run }: { tab: Tab; run: Run }) {
  const { error, errorAt, messages, running } = run;
  const lines = tab.value.text.slice(0, errorAt).split("\n");
  return (
    <div class="messages">
      {error && (
        <ProblemBox problem={error}>
          {errorAt !== undefined && (
            <button class="link" onClick={() => tab.code?.moveTo(errorAt)}>
              Line {lines.length}, column {Array.from(lines.at(-1) ?? "").length + 1}
            </button>
          )}
        </ProblemBox>
      )}
      {error && messages.length > 0 && <p class="quiet">These ran before the error, which may have undone them:</p>}
      {messages.length > mostShown && <p class="quiet">The last {count(mostShown)} of {count(messages.length)}:</p>}
      {messages.slice(-mostShown).map((message) => (typeof message === "string" ? <code class="done">{message}</code> : <ProblemBox problem={message} />))}
      {running && (
        <p class="quiet">
          <span class="spinner" /> Running
        </p>
      )}
      {!running && !error && messages.length === 0 && <p class="quiet">There was no statement to run.</p>}
    </div>
  );
}

const shortcuts = [
  ["Run the statement or the selection", `${modifier} Enter`],
  ["Run everything", `${modifier} Shift Enter`],
  ["Explain", `${modifier} E`],
  ["Cancel", `${modifier} .`],
  ["Complete a name", "Ctrl Space"],
  ["Go to a page or a table", `${modifier} K`],
];

/** Stands where the outcome will be. */
export function Shortcuts() {
  return (
    <dl class="shortcuts">
      {shortcuts.map(([what, keys]) => (
        <>
          <dt>{what}</dt>
          <dd>
            <kbd>{keys}</kbd>
          </dd>
        </>
      ))}
    </dl>
  );
}
