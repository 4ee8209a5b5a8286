import { bytes, moment, seconds, text } from "../format.ts";
import { Action } from "../ui/Action.tsx";
import { label, state } from "../ui/Badge.tsx";
import { Figures } from "../ui/Figures.tsx";
import { Page } from "../ui/Page.tsx";
import { Panel } from "../ui/Panel.tsx";
import { field, figure, filler, Table } from "../ui/Table.tsx";

const scheduleSQL = "SELECT Location, EverySeconds, FullEverySeconds, KeepSeconds, NextBackupTime FROM dbc.BackupScheduleV";

const backupsSQL = `SELECT BackupName, Kind, State, Origin, Location, BaseBackup, StartTime, TotalBytes, StoredBytes, LastError,
  extract(epoch FROM EndTime - StartTime) AS Took
FROM dbc.BackupsV ORDER BY StartTime DESC`;

const fields = [
  field("Backup", "backupname"),
  field("State", "state", state),
  field("Kind", "kind", (kind, row) => <span title={row.basebackup ? `Builds on ${row.basebackup}` : ""}>{label(kind?.toLowerCase())}</span>),
  field("Origin", "origin", (origin) => origin?.toLowerCase()),
  filler("Location", "location", (location, row) => (
    <span class={row.lasterror ? "failed" : ""} title={row.lasterror ?? location ?? ""}>
      {row.lasterror ?? text(location)}
    </span>
  )),
  field("Started", "starttime", moment),
  figure("Took", "took", seconds),
  figure("Holds", "totalbytes", bytes),
  figure("Wrote", "storedbytes", bytes),
];

export function Backups() {
  const confirm = "The server copies its data to the backup location, and goes on serving meanwhile.";
  const tools = (
    <>
      <Action label="Full backup" confirm={confirm} run={{ sql: "BACKUP" }} />
      <Action label="Incremental backup" confirm={confirm} run={{ sql: "BACKUP INCREMENTAL" }} />
    </>
  );
  return (
    <Page title="Backups">
      <Panel title="Schedule" sql={scheduleSQL} every={15} empty="No backups are scheduled, or your role is not a superuser.">
        {([schedule = {}]) => (
          <>
            <Figures
              of={{
                "Next backup": moment(schedule.nextbackuptime),
                Every: seconds(schedule.everyseconds),
                "Full, every": seconds(schedule.fulleveryseconds),
                "Kept for": seconds(schedule.keepseconds),
              }}
            />
            <p class="note">To {text(schedule.location)}</p>
          </>
        )}
      </Panel>
      <Panel title="Backups" sql={backupsSQL} every={3} tools={tools} empty="There is no backup, or your role is not a superuser.">
        {(rows) => <Table rows={rows} fields={fields} />}
      </Panel>
    </Page>
  );
}
