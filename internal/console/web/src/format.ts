// Figures as people read them. Each takes a cell, and gives a dash for NULL.

export type Cell = string | null | undefined;

const missing = "–";

function ofNumber(format: (n: number) => string) {
  return (cell: Cell | number) => (cell == null || Number.isNaN(Number(cell)) ? missing : format(Number(cell)));
}

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const text = (cell: Cell) => cell ?? missing;
export const count = ofNumber((n) => whole.format(n));
export const percent = ofNumber((n) => `${whole.format(n)}%`);
export const counted = (n: number, noun: string) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export const bytes = ofNumber((n) => {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 5);
  return `${brief.format(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power] ?? ""}`;
});

export const seconds = ofNumber((n) => {
  if (n === 0) return "0";
  if (n < 0.001) return `${whole.format(n * 1e6)} µs`;
  if (n < 1) return `${brief.format(n * 1000)} ms`;
  if (n < 120) return `${brief.format(n)} s`;
  if (n < 7200) return `${brief.format(n / 60)} min`;
  return n < 172_800 ? `${brief.format(n / 3600)} h` : `${brief.format(n / 86_400)} days`;
});

/** Reads a date or a timestamp into milliseconds. One without a zone is taken as local. */
export function instant(cell: Cell): number {
  const iso = (cell ?? "").replace(" ", "T");
  return Date.parse(iso.includes("T") ? iso.replace(/([+-]\d\d)$/, "$1:00") : `${iso}T00:00`);
}

const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const calendar = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** Local time, with the date unless it is today's. */
export function moment(cell: Cell | number): string {
  const at = new Date(typeof cell === "number" ? cell : instant(cell));
  if (Number.isNaN(at.getTime())) return missing;
  return (at.toDateString() === new Date().toDateString() ? clock : calendar).format(at);
}

/** Orders cells, with NULL first. */
export function compare(a: Cell, b: Cell, numeric: boolean): number {
  if (a == null || b == null) return Number(a != null) - Number(b != null);
  if (!numeric) return Number(a > b) - Number(a < b);
  // Numbers that are equal as floats can still differ in their last digits.
  return Number(a) - Number(b) || (a.startsWith("-") ? -1 : 1) * (a.length - b.length || Number(a > b) - Number(a < b));
}
