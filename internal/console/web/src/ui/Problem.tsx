import type { ComponentChildren } from "preact";
import type { Problem } from "../api/call.ts";

const tones: Partial<Record<string, string>> = { NOTICE: "info", INFO: "info", LOG: "info", DEBUG: "info", WARNING: "warn" };

export function ProblemBox({ problem, children }: { problem: Problem; children?: ComponentChildren }) {
  const tone = tones[problem.severity ?? ""];
  return (
    <div class={`problem ${tone ?? "bad"}`} role={tone ? "status" : "alert"}>
      <p>
        <strong>{problem.message}</strong> {tone !== "info" && problem.code && <code>{problem.code}</code>}
      </p>
      {[problem.detail, problem.hint, problem.where].map((line) => line && <p>{line}</p>)}
      {children}
    </div>
  );
}
