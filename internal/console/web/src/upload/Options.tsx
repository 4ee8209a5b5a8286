import type { Job, Received } from "./job.ts";

const switches = [
  ["again", "--again", "load the file although it was loaded into this table before"],
  ["byPosition", "--by-position", "match fields to columns by their order"],
  ["ignoreExtra", "--ignore-extra", "leave out the fields that have no column"],
  ["cast", "--cast", "round to fit the types that an earlier load inferred"],
] as const;

/** Each has the name of its flag of tarn load, which is how errors advise it. */
export function Options({ file, job, change }: { file: Received; job: Job; change: (part: Partial<Job>) => void }) {
  const input = (flag: string, help: string, set: (value: string) => void) => (
    <label class="field">
      <code>--{flag}</code>
      <input spellcheck={false} onChange={(event) => set(event.currentTarget.value)} />
      <small>{help}</small>
    </label>
  );
  return (
    <details class="options">
      <summary>Options, for what the file leaves open</summary>
      <div>
        {file.options.map(({ name, help }) => input(name.replaceAll("_", "-"), help, (value) => change({ options: { ...job.options, [name]: value } })))}
        {input("reject-limit", "how many malformed rows to set aside, or unlimited", (rejectLimit) => change({ rejectLimit }))}
        {input("log-into", "the table in which to log them", (logInto) => change({ logInto }))}
      </div>
      <div>
        {switches.map(([key, flag, help]) => (
          <label class="field">
            <code>
              <input type="checkbox" checked={job[key] ?? false} onChange={(event) => change({ [key]: event.currentTarget.checked })} /> {flag}
            </code>
            <small>{help}</small>
          </label>
        ))}
      </div>
    </details>
  );
}
