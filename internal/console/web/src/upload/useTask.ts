import { useEffect, useState } from "preact/hooks";
import { type Problem, problemOf } from "../api/call.ts";

export interface Task<Value> {
  value?: Value;
  problem?: Problem;
  busy: boolean;
}

/** Does some work for each subject, if there is one, and abandons it when the subject changes. The last value stays meanwhile. */
export function useTask<Subject, Value>(subject: Subject | undefined, work: (subject: Subject, signal: AbortSignal) => Promise<Value>): Task<Value> {
  const [done, setDone] = useState<{ subject?: Subject; value?: Value; problem?: Problem }>({});
  useEffect(() => {
    if (subject === undefined) return;
    const stop = new AbortController();
    const finish = (outcome: { value?: Value; problem?: Problem }) => {
      if (!stop.signal.aborted) setDone({ ...outcome, subject });
    };
    work(subject, stop.signal).then(
      (value) => finish({ value }),
      (error: unknown) => finish({ problem: problemOf(error) }),
    );
    return () => stop.abort();
  }, [subject]);
  return subject === undefined ? { busy: false } : { ...done, busy: done.subject !== subject };
}
