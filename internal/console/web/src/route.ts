import { Store } from "./store.ts";

function read(): string[] {
  try {
    return location.hash.slice(2).split("/").map(decodeURIComponent);
  } catch {
    return [];
  }
}

/** The page's name, and then what it shows. */
export const route = new Store(read());
addEventListener("hashchange", () => route.set(read()));

export function href(...parts: (string | null | undefined)[]): string {
  return "#/" + parts.map((part) => encodeURIComponent(part ?? "")).join("/");
}

export function go(...parts: string[]): void {
  location.hash = href(...parts);
}
