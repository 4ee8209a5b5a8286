package ast

// BackupAction is what a [Backup] does, and its command tag.
type BackupAction string

// The actions.
const (
	TakeBackup      BackupAction = "BACKUP"
	ScheduleBackups BackupAction = "BACKUP SCHEDULE"
	DropBackup      BackupAction = "DROP BACKUP"
	RestoreBackup   BackupAction = "RESTORE FROM BACKUP"
)

// Backup is any statement about backups. A text that was not given is empty.
type Backup struct {
	Pos
	Action         BackupAction
	Name, Location string
	Incremental    bool

	Off                    bool
	Every, FullEvery, Keep string // Intervals.

	Table, As     Name
	NoForeignKeys bool
}

func (*Backup) statement() {}
