package session

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/tarn-db/tarn/internal/audit"
	"github.com/tarn-db/tarn/internal/backup"
	"github.com/tarn-db/tarn/internal/ddl"
	"github.com/tarn-db/tarn/internal/exec/joinindex"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/workload/demand"
)

func (e *Engine) openBackups(cfg Config) (err error) {
	e.backups, err = backup.Open(backup.Config{
		Txns: e.txns, Catalog: e.catalog, Tables: e.tables, Trees: e.trees, Objects: e.objects,
		Locations: cfg.Outside.Backups, Authorizations: e.authorizations, Scratch: filepath.Join(cfg.DataDir, "backup-scratch"), Log: cfg.Log,
	})
	if err == nil {
		e.closers = append(e.closers, e.backups.Close)
	}
	return err
}

var backupColumns = []Column{
	textColumn("name"), textColumn("kind"), textColumn("location"), {Name: "snapshot", Type: types.Of(types.Timestamptz)},
	{Name: "total_bytes", Type: types.Of(types.Int8)}, {Name: "stored_bytes", Type: types.Of(types.Int8)},
}

func columnsOfBackup(st *ast.Backup) []Column {
	if st.Action == ast.TakeBackup {
		return backupColumns
	}
	return nil
}

func (r *run) backup(st *ast.Backup) (*Result, error) {
	if !r.rightsIn(r.tx).Superuser {
		return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "only a superuser may run %s", st.Action)
	}
	if st.Action == ast.TakeBackup || st.Action == ast.DropBackup {
		if r.inBlock() {
			return nil, sqlerr.New(sqlerr.ActiveTransaction, "%s cannot run inside a transaction block", st.Action)
		}
		r.once = true
	}
	err := r.needWritable()
	if err == nil {
		err = r.admit(demand.Bulk)
	}
	if err != nil {
		return nil, err
	}
	result, subject := done(string(st.Action)), st.Name
	switch st.Action {
	case ast.TakeBackup:
		result, subject, err = r.takeBackup(st)
	case ast.ScheduleBackups:
		err = r.engine.backups.Reschedule(r.ctx, r.tx, st, r.env)
	case ast.DropBackup:
		err = r.engine.backups.Drop(r.ctx, st.Name)
	case ast.RestoreBackup:
		subject, err = r.restoreTable(st)
	}
	if err != nil {
		return nil, err
	}
	return result, r.auditChange(r.tx, audit.Event{Kind: string(st.Action), Object: subject}, false)
}

func (r *run) takeBackup(st *ast.Backup) (_ *Result, name string, _ error) {
	t, err := r.engine.backups.Take(r.ctx, st.Location, st.Incremental)
	if err != nil {
		return nil, "", err
	}
	if t.NeedsKey {
		r.notices = append(r.notices, sqlerr.New(sqlerr.SuccessfulCompletion, "the backup holds authorizations, and not their key").
			WithHint("Keep a copy of the file of --authorization-key somewhere else."))
	}
	return r.table(string(st.Action), backupColumns, [][]types.Value{{
		types.NewString(t.Name), types.NewString(t.Kind()), types.NewString(t.Location), types.NewInt(t.Snapshot.UnixMicro()),
		types.NewInt(t.TotalBytes), types.NewInt(t.StoredBytes),
	}}), t.Name, nil
}

func (r *run) restoreTable(st *ast.Backup) (subject string, err error) {
	scope, parts := r.scopeIn(r.tx), st.Table.Parts
	database, schemas := scope.Database.Name, slices.Clone(scope.SearchPath)
	if i := slices.Index(schemas, "$user"); i >= 0 {
		schemas[i] = scope.Rights.Name
	}
	switch len(parts) {
	case 1:
	case 2:
		schemas = parts[:1]
	case 3:
		database, schemas = parts[0], parts[1:2]
	default:
		return "", sqlerr.New(sqlerr.SyntaxError, "a table's name has at most three parts").At(st.Table.Position())
	}
	t, err := r.engine.backups.OpenTable(r.ctx, st.Location, st.Name, database, schemas, st.Table.Last())
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	as := st.As
	if as.Parts == nil {
		as = st.Table
		as.Parts = []string{t.Relation.Name}
	}
	if len(as.Parts) == 1 {
		as.Parts = []string{t.Schema.Name, as.Last()}
	}
	if err := joinindex.Settle(r.ctx, r.tx); err != nil {
		return "", err
	}
	r.ranDDL = true
	return as.Last() + " from " + t.Backup, r.engine.ddl.Import(r.ctx, definer{r}, ddl.Import{From: t, Table: t.Relation, As: as, NoForeignKeys: st.NoForeignKeys})
}
