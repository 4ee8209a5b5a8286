import type { Problem } from "./call.ts";

export interface Column {
  name: string;
  type: string;
  numeric?: boolean;
}

export type Values = (string | null)[];

/** How a request left its session, and when the server ran it. */
export interface Ready {
  status: "I" | "T" | "E";
  lost: boolean;
  dialect: string;
  session: number;
  began: string;
  ended: string;
  seconds: number;
}

/** A line of the answer to a request. It has one of these keys; stream.go says what each means. */
export interface Event {
  columns?: Column[];
  rows?: Values[];
  count?: number;
  complete?: { tag: string; rows: number; export?: string };
  notice?: Problem;
  error?: Problem;
  ready?: Ready;
}

/** Hands on each event as it arrives, and fails if the answer breaks off. */
export async function readEvents(response: Response, take: (event: Event) => void): Promise<Ready> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  let ready: Ready | undefined;
  for (let part = await reader?.read(); part?.done === false; part = await reader?.read()) {
    const lines = part.value.split("\n");
    lines[0] = unfinished + (lines[0] ?? "");
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      const event = JSON.parse(line) as Event;
      ready = event.ready;
      take(event);
    }
  }
  if (!ready) throw new Error("the answer broke off");
  return ready;
}
