package session

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/ddl"
	"github.com/tarn-db/tarn/internal/exec/dml"
	"github.com/tarn-db/tarn/internal/session/settings"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func (s *Session) warnOutsideBlock(what string) {
	if !s.inBlock() {
		s.notify("WARNING", sqlerr.New(sqlerr.NoActiveTransaction, "%s has no effect outside a transaction block", what))
	}
}

func (s *Session) setStatement(st *ast.Set) (*Result, error) {
	tag := "SET"
	if st.Reset {
		tag = "RESET"
	}
	if err := s.routine.mayChange(st.Name); err != nil {
		return nil, err
	}
	if st.Local {
		s.warnOutsideBlock("SET LOCAL")
	}
	if st.Name == parser.ForeignKeyChecksSetting && slices.Contains(st.Values, "off") {
		s.notify("WARNING", sqlerr.New(sqlerr.FeatureNotSupported, "foreign keys are checked even so").WithHint("Make and fill parents before their children."))
	}
	if st.Reset && st.Name == "all" {
		s.settings.ResetAll()
		return done(tag), s.afterSet(nil)
	}
	return done(tag), s.set(st.Name, st.Values, st.Local)
}

// enterSchema does Teradata's DATABASE.
func (r *run) enterSchema(st *ast.Set) (*Result, error) {
	name := st.Values[0]
	scope := r.scopeIn(r.tx)
	switch home, err := scope.Schema(name); {
	case err != nil:
		return nil, err
	case name == "dbc":
	case home == nil:
		return nil, sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", name)
	case !scope.Rights.Enters(home.Guard):
		return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for schema %q", name)
	}
	return r.setStatement(st)
}

func identityOf(role *catalog.Role) settings.Identity {
	return settings.Identity{ID: role.ID, Name: role.Name, Superuser: role.Superuser}
}

func (s *Session) set(name string, values []string, local bool) error {
	return s.afterSet(s.settings.Set(name, values, local))
}

// Configure does the work of set_config, whose value is not a list to be quoted, and returns the new value.
func (s *Session) Configure(name, value types.Value, local bool) (now string, err error) {
	switch err = s.routine.mayChange(name.Str()); {
	case err != nil:
	case name.IsNull():
		err = sqlerr.New(sqlerr.NullValueNotAllowed, "set_config needs the name of a setting")
	case value.IsNull():
		err = s.set(name.Str(), nil, local)
	default:
		err = s.afterSet(s.settings.SetText(name.Str(), value.Str(), local))
	}
	if err == nil && !local {
		err = s.followTool(name, value)
	}
	if err == nil {
		_, now, err = s.settings.Get(name.Str())
	}
	return now, err
}

// afterSet gives the transaction the isolation and the time limit that the settings now ask for.
func (s *Session) afterSet(err error) error {
	s.limitTransaction(s.settings.Timeouts().Transaction)
	if err != nil || s.isolation() == s.current.Isolation() {
		return err
	}
	return s.current.SetIsolation(s.isolation())
}

func (s *Session) show(st *ast.Show) (*Result, error) {
	columns, rows, err := s.shown(st.Name)
	if err != nil {
		return nil, err
	}
	return s.table("SHOW", columns, rows), nil
}

func (s *Session) shown(name string) (columns []Column, rows [][]types.Value, err error) {
	switch name {
	case "all":
		for e := range s.settings.All() {
			rows = append(rows, []types.Value{types.NewString(e.Name), types.NewString(e.Shown), types.NewString(e.About)})
		}
		return []Column{textColumn("name"), textColumn("setting"), textColumn("description")}, rows, nil
	case "compute group":
		return s.shownGroup()
	case "cache":
		status, bigint := s.engine.node.CacheStatus(), types.Of(types.Int8)
		for _, name := range []string{"segments", "pending_builds", "bytes", "limit"} {
			columns = append(columns, Column{Name: name, Type: bigint})
		}
		return columns, [][]types.Value{{
			types.NewInt(int64(status.Segments)), types.NewInt(int64(status.PendingBuilds)),
			types.NewInt(status.Bytes), types.NewInt(status.Limit),
		}}, nil
	}
	name, value, err := s.settings.Get(name)
	return []Column{textColumn(name)}, [][]types.Value{{types.NewString(value)}}, err
}

func (r *run) discard(st *ast.Discard) (*Result, error) {
	if st.What == "all" {
		if r.inBlock() {
			return nil, sqlerr.New(sqlerr.ActiveTransaction, "DISCARD ALL cannot run in a transaction block")
		}
		if err := r.set("session_authorization", nil, false); err != nil {
			return nil, err
		}
		r.settings.ResetAll()
		r.closeCursors(func(*cursor) bool { return true })
		r.backend.UnlockAll()
		r.setBand(&r.bands.Session, nil)
		clear(r.prepared)
	}
	if st.What == "all" || st.What == "sequences" {
		r.sequences.Discard()
	}
	var err error
	if st.What == "all" || st.What == "temp" {
		err = r.engine.ddl.DropTemporary(r.ctx, r.scopeIn(r.tx))
	}
	return done("DISCARD " + strings.ToUpper(st.What)), err
}

func (r *run) setConstraints(st *ast.SetConstraints) (*Result, error) {
	r.warnOutsideBlock("SET CONSTRAINTS")
	keys, err := ddl.DeferrableKeys(r.scopeIn(r.tx), st)
	if err != nil {
		return nil, err
	}
	return done("SET CONSTRAINTS"), dml.SetTiming(r.ctx, r.tx, dml.Timing{All: st.Names == nil, Deferred: st.Deferred, Keys: keys})
}
