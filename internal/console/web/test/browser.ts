// Starts the Chromium that scripts/peers.sh unpacks, against the server that test/console starts.
import { globSync } from "node:fs";
import { type Browser, chromium } from "playwright-core";

function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set; make test-interop runs these tests`);
  return value;
}

export const url = setting("CONSOLE_URL");
export const password = setting("CONSOLE_PASSWORD");

export function launch(): Promise<Browser> {
  const libraries = `${setting("TARN_TEST_PEERS")}/chromium/usr/lib`;
  return chromium.launch({
    executablePath: `${libraries}/chromium/chromium-headless-shell`,
    env: { ...process.env, LD_LIBRARY_PATH: globSync(`${libraries}/*-linux-gnu{,/pulseaudio}`).join(":") },
  });
}
