import { Store } from "../store.ts";

/** An error or a notice from the server. */
export interface Problem {
  severity?: string;
  code: string;
  message: string;
  detail?: string;
  hint?: string;
  where?: string;
  /** The character of the statement, from 1. */
  position?: number;
}

export class Refusal extends Error {
  readonly problem: Problem;

  constructor(problem: Problem) {
    super(problem.message);
    this.problem = problem;
  }
}

export function problemOf(error: unknown): Problem {
  return error instanceof Refusal ? error.problem : { code: "", message: "The server cannot be reached.", detail: String(error) };
}

export interface Visit {
  user: string;
  database: string;
}

/** Who is logged in: null for nobody, and undefined until that is known. */
export const visit = new Store<Visit | null | undefined>(undefined);

/** Whether the server has ended a login that this page was using. */
export const lapsed = new Store(false);

export async function send(method: string, path: string, body?: object, init?: RequestInit): Promise<Response> {
  const response = await fetch(`api/${path}`, {
    method,
    headers: { "Content-Type": body instanceof Blob ? "application/octet-stream" : "application/json" },
    body: body instanceof Blob ? body : JSON.stringify(body),
    ...init,
  });
  if (response.ok) return response;
  if (response.status === 401 && visit.value) {
    lapsed.set(true);
    visit.set(null);
  }
  throw new Refusal(((await response.json()) as { error: Problem }).error);
}

export async function call<Answer>(method: string, path: string, body?: object, init?: RequestInit): Promise<Answer> {
  return (await (await send(method, path, body, init)).json()) as Answer;
}

/** Sends a request whose failure would change nothing for the user, even as the page closes. */
export function tell(method: string, path: string): void {
  send(method, path, undefined, { keepalive: true }).catch(() => undefined);
}
