import type { FunctionComponent } from "preact";
import { Activity } from "./pages/Activity.tsx";
import { Backups } from "./pages/Backups.tsx";
import { Compute } from "./pages/Compute.tsx";
import { Members } from "./pages/Members.tsx";
import { QueryLog } from "./pages/QueryLog.tsx";
import { Tables } from "./pages/Tables.tsx";
import { Workloads } from "./pages/Workloads.tsx";
import type { IconName } from "./ui/Icon.tsx";
import { Upload } from "./upload/Upload.tsx";

export interface PageEntry {
  name: IconName;
  title: string;
  /** The heading that the navigation puts above it. */
  section?: string;
  /** The editor has none here, since it stays alive behind the others. */
  view?: FunctionComponent<{ path: string[] }>;
}

export const editorPage: PageEntry = { name: "editor", title: "Editor", section: "Data" };

export const pages: PageEntry[] = [
  editorPage,
  { name: "tables", title: "Tables", view: Tables },
  { name: "upload", title: "Upload", view: Upload },
  { name: "activity", title: "Activity", view: Activity, section: "Work" },
  { name: "queries", title: "Query log", view: QueryLog },
  { name: "workloads", title: "Workloads", view: Workloads },
  { name: "compute", title: "Compute", view: Compute, section: "System" },
  { name: "members", title: "Members", view: Members },
  { name: "backups", title: "Backups", view: Backups },
];
