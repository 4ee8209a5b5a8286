import { recall, remember } from "./remember.ts";
import { Store } from "./store.ts";

const system = matchMedia("(prefers-color-scheme: dark)");
const wanted = () => recall<boolean | null>("dark", null) ?? system.matches;

export const dark = new Store(wanted());

function apply(): void {
  document.documentElement.style.colorScheme = wanted() ? "dark" : "light";
  dark.set(wanted());
}

/** Choosing what the system has goes back to following it. */
export function toggleTheme(): void {
  remember("dark", dark.value === system.matches ? !dark.value : null);
  apply();
}

system.addEventListener("change", apply);
apply();
