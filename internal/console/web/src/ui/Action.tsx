import { useState } from "preact/hooks";
import { type Problem, problemOf } from "../api/call.ts";
import { type Query, query, refreshAll } from "../api/query.ts";
import { inline } from "../sql.ts";
import { Dialog } from "./Dialog.tsx";
import { Icon, type IconName } from "./Icon.tsx";
import { ProblemBox } from "./Problem.tsx";

interface Props {
  label: string;
  icon?: IconName;
  iconOnly?: boolean;
  run: Query | (() => Promise<void>);
  /** What to ask before it is done. */
  confirm?: string;
}

/** A button that changes something on the server, and says why if it cannot. */
export function Action({ label, icon, iconOnly, run, confirm }: Props) {
  const [stage, setStage] = useState<"idle" | "asking" | "running">("idle");
  const [problem, setProblem] = useState<Problem>();

  function close() {
    setStage("idle");
    setProblem(undefined);
  }

  async function act() {
    setStage("running");
    try {
      await (typeof run === "function" ? run() : query(run).then(refreshAll));
    } catch (error) {
      setProblem(problemOf(error));
    }
    setStage("idle");
  }

  return (
    <>
      <button
        class={iconOnly ? "bare" : "small"}
        title={iconOnly ? label : undefined}
        aria-label={label}
        disabled={stage === "running"}
        onClick={() => (confirm ? setStage("asking") : void act())}
      >
        {icon && <Icon name={icon} />}
        {!iconOnly && label}
      </button>
      {(stage === "asking" || problem) && (
        <Dialog label={label} onClose={close}>
          <h2>{label}</h2>
          {problem ? <ProblemBox problem={problem} /> : <p>{confirm}</p>}
          {typeof run !== "function" && <pre class="sql">{inline(run.sql, run.args)}</pre>}
          <footer>
            <button onClick={close}>Close</button>
            {!problem && (
              <button class="primary" onClick={() => void act()}>
                {label}
              </button>
            )}
          </footer>
        </Dialog>
      )}
    </>
  );
}
