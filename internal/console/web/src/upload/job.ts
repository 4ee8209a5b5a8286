import { call } from "../api/call.ts";
import type { Values } from "../api/stream.ts";

/** A file that the server has received, and the options by which it can be read. */
export interface Received {
  id: string;
  options: { name: string; help: string }[];
}

/** What to do with it, in the terms of tarn load. */
export interface Job {
  database: string;
  table: string;
  options: Record<string, string>;
  rejectLimit?: string;
  logInto?: string;
  again?: boolean;
  byPosition?: boolean;
  ignoreExtra?: boolean;
  cast?: boolean;
}

export interface Report {
  preview?: { format: string; create: string; columns: { name: string; type: string }[]; rows: Values[] };
  outcome: string;
  notes: string;
  failure?: string;
}

export function sendFile(file: File, signal: AbortSignal): Promise<Received> {
  return call("PUT", `upload?name=${encodeURIComponent(file.name)}`, file, { signal });
}

export function perform(what: "preview" | "load", file: Received, job: Job, signal: AbortSignal): Promise<Report> {
  const options = Object.fromEntries(Object.entries(job.options).filter(([, value]) => value !== ""));
  return call("POST", `upload/${file.id}/${what}`, { ...job, options }, { signal });
}

/** A name that needs no quotes. */
export function tableNameFor(fileName: string): string {
  const words = fileName.replace(/(\.[a-z][a-z0-9]*)+$/i, "").toLowerCase().match(/[\p{L}\d]+/gu);
  return (words?.join("_") ?? "upload").replace(/^(?=\d)/, "t_").slice(0, 60);
}
