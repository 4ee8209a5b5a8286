import { useEffect, useState } from "preact/hooks";
import { tell } from "../api/call.ts";
import { bytes } from "../format.ts";
import { Icon } from "../ui/Icon.tsx";
import { Page } from "../ui/Page.tsx";
import { ProblemBox } from "../ui/Problem.tsx";
import { sendFile } from "./job.ts";
import { Loader } from "./Loader.tsx";
import { useTask } from "./useTask.ts";

export function Upload() {
  const [file, setFile] = useState<File>();
  const [hovering, setHovering] = useState(false);
  const { value: received, problem, busy } = useTask(file, sendFile);
  useEffect(() => () => tell("DELETE", "upload"), []);

  function onDrag(event: DragEvent) {
    event.preventDefault();
    setHovering(event.type === "dragover");
    if (event.type === "drop") setFile(event.dataTransfer?.files[0] ?? file);
  }

  return (
    <Page title="Upload">
      <label class={`drop ${file ? "filled" : ""} ${hovering ? "hovering" : ""}`} onDragOver={onDrag} onDragLeave={onDrag} onDrop={onDrag}>
        <input type="file" aria-label="File" onChange={(event) => setFile(event.currentTarget.files?.[0] ?? file)} />
        {busy ? <span class="spinner" /> : <Icon name="upload" />}
        <strong>{file?.name ?? "Drop a file here, or choose one"}</strong>
        <span class="quiet">{file ? `${bytes(file.size)} · ${busy ? "sending" : "choose another"}` : "CSV, JSON or Parquet, compressed or not, up to 1 GiB"}</span>
      </label>
      {!busy && problem && <ProblemBox problem={problem} />}
      {!busy && file && received && <Loader key={received.id} name={file.name} file={received} />}
    </Page>
  );
}
