package ddl

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/datadriven"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

type system struct {
	*testing.T
	*Executor
	txns    *txn.Manager
	session *session
}

func newSystem(t *testing.T) *system {
	store, err := bfs.Open("bfs", bfs.Options{FS: vfs.NewMem()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	txns := txn.NewManager(store)
	c := catalog.New(txns)
	require.NoError(t, c.Bootstrap(t.Context()))
	s := &session{out: &strings.Builder{}, scope: &catalog.Scope{Catalog: c, Rights: &schema.Rights{Role: schema.FirstUser, Superuser: true}, SearchPath: []string{"public"}, TempSchema: "pg_temp_1"}}
	require.NoError(t, txns.Update(t.Context(), func(tx *txn.Txn) (err error) {
		if s.scope.Database, err = c.Database(tx, catalog.DefaultDatabase); err != nil {
			return err
		}
		return c.PutRole(t.Context(), tx, &catalog.Role{ID: schema.FirstUser, Name: "admin", Superuser: true})
	}))
	return &system{t, &Executor{Catalog: c, Tables: rowlessStore{s}, Trees: rowlessStore{s}, DatabaseInUse: func(schema.ID) bool { return false }}, txns, s}
}

func (s *system) runIn(tx *txn.Txn, sql string) (tag string, err error) {
	statements, err := parser.Parse(sql)
	if err != nil {
		return "", err
	}
	session, scope := *s.session, *s.session.scope
	session.scope, scope.Txn = &scope, tx
	return s.Executor.Run(s.Context(), &session, statements[0].(ast.Definition))
}

func (s *system) exec(sql string) (tag string, err error) {
	err = s.txns.Update(s.Context(), func(tx *txn.Txn) (err error) {
		tag, err = s.runIn(tx, sql)
		return err
	})
	return tag, err
}

// step runs a statement, or one of: \list, \mark (a time to restore to), \block (enter a transaction block), \restart.
func (s *system) step(line string) {
	tx := s.txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	switch line {
	case `\mark`:
		s.session.mark = tx.Timestamp()
	case `\block`:
		s.session.inBlock = true
	case `\restart`:
		require.NoError(s, s.dropLeftTemporary(s.Context(), tx, func(string) (ended, cutOff bool) { return true, false }))
		require.NoError(s, tx.Commit(s.Context()))
	case `\list`:
		schemas, err := s.Catalog.Schemas(tx, s.session.scope.Database.ID)
		require.NoError(s, err)
		for _, home := range schemas {
			relations, err := s.Catalog.Relations(tx, home.ID)
			require.NoError(s, err)
			for _, r := range relations {
				s.session.printf("= %s %s.%s %s", kindOf(r), home.Name, r.Name, outline(r))
			}
		}
	default:
		tag, err := s.exec(line)
		if err != nil {
			e := sqlerr.From(err)
			if tag = string(e.Code); e.Position > 0 {
				tag += " at " + strings.Fields(line[e.Position-1:])[0]
			}
			tag = strings.TrimSpace(tag + ": " + e.Message + " " + strings.ReplaceAll(e.Detail, "\n", "; "))
		}
		s.session.printf("%s", tag)
	}
}

// TestStatements runs each case in testdata on a new system. Lines that are indented precede their statement's result.
func TestStatements(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			s := newSystem(t)
			for line := range strings.Lines(d.Input) {
				s.step(strings.TrimSpace(line))
			}
			return s.session.out.String()
		})
	})
}

func TestColumnLimit(t *testing.T) {
	s, columns := newSystem(t), make([]string, MaxColumns)
	for i := range columns {
		columns[i] = fmt.Sprint("c", i, " int")
	}
	for _, sql := range []string{"create table t (" + strings.Join(columns, ",") + ")", "alter table t alter c1 type text"} {
		_, err := s.exec(sql)
		require.NoError(t, err)
	}
	_, err := s.exec("alter table t add more int")
	require.True(t, sqlerr.Is(err, sqlerr.TooManyColumns), err)
}

func TestADatabaseInUseStays(t *testing.T) {
	s := newSystem(t)
	_, err := s.exec("create database d")
	require.NoError(t, err)
	s.DatabaseInUse = func(schema.ID) bool { return true }
	for sql, code := range map[string]sqlerr.Code{
		"drop database d":              sqlerr.ObjectInUse,
		"alter database d rename to e": sqlerr.ObjectInUse,
		"drop database d with (force)": sqlerr.ObjectInUse,
	} {
		_, err := s.exec(sql)
		require.True(t, sqlerr.Is(err, code), "%s: %v", sql, err)
	}
}

// The second statement waits for the first, runs again, and is judged by what the first committed.
func TestRaces(t *testing.T) {
	setup := []string{
		"create schema s", "create table t (a int)", "create view v1 as select a from t", "create view v2 as select a from v1",
		"create view v3 as select a from t", "create view v4 as select a from v3", "create table u (a int, b int)",
	}
	for _, race := range []struct {
		first, second string
		want          sqlerr.Code
	}{
		{"create table n (a int)", "create table n (b int)", sqlerr.DuplicateTable},
		{"create table n (a int)", "create table if not exists n (b int)", ""},
		{"create table s.n (a int)", "drop schema s", sqlerr.DependentObjectsStillExist},
		{"drop schema s", "create table s.n (a int)", sqlerr.InvalidSchemaName},
		{"drop schema s", "alter table u set schema s", sqlerr.InvalidSchemaName},
		{"create view n as select b from u", "drop table u", sqlerr.DependentObjectsStillExist},
		{"create view n as select b from u", "alter table u drop b", sqlerr.DependentObjectsStillExist},
		{"alter table u drop b", "create view n as select b from u", sqlerr.UndefinedColumn},
		{"drop table u", "truncate u", sqlerr.UndefinedTable},
		{"create or replace view v1 as select a from v4", "create or replace view v3 as select a from v2", sqlerr.InvalidObjectDefinition},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newSystem(t)
			for _, sql := range setup {
				_, err := s.exec(sql)
				require.NoError(t, err)
			}
			first, result := s.txns.Begin(txn.ReadCommitted), make(chan sqlerr.Code, 1)
			_, err := s.runIn(first, race.first)
			require.NoError(t, err)
			go func() {
				defer close(result)
				if _, err := s.exec(race.second); err != nil {
					result <- sqlerr.From(err).Code
				}
			}()
			synctest.Wait()
			require.NoError(t, first.Commit(t.Context()))
			require.Equal(t, race.want, <-result, race)
		})
	}
}

func TestOnCommitDropTakesViewsAlong(t *testing.T) {
	s := newSystem(t)
	tx := s.txns.Begin(txn.ReadCommitted)
	for _, sql := range []string{"create temp table t (a int) on commit drop", "create view v as select a from t"} {
		_, err := s.runIn(tx, sql)
		require.NoError(t, err)
	}
	tables, err := s.Catalog.Tables(tx)
	require.NoError(t, err)
	for _, action := range []string{deleteRows, dropTable, deleteRows} {
		s.session.out.Reset()
		exists, err := s.RunOnCommit(t.Context(), tx, tables[0].ID, action)
		require.NoError(t, err)
		require.Equal(t, exists, s.session.out.String() == "  truncate t\n")
	}
	left, err := s.Catalog.Relations(tx, tables[0].Schema)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestPromotes(t *testing.T) {
	of := types.Of
	sized := func(k types.Kind, n int32) types.Type { return types.Type{Kind: k, Length: n} }
	for _, chain := range [][]types.Type{
		{of(types.Int2), of(types.Int4), of(types.Int8)},
		{of(types.Int4).ArrayOf(), of(types.Int8).ArrayOf()},
		{of(types.Float4), of(types.Float8)},
		{types.Decimal(5, 2, types.Declared), types.Decimal(20, 2, types.Declared)},
		{sized(types.Char, 3), sized(types.Varchar, 3), sized(types.Varchar, 9), of(types.Text)},
		{{Kind: types.Timestamp, SecondDigits: 1}, {Kind: types.Timestamp, SecondDigits: 4}, of(types.Timestamp)},
	} {
		for i, from := range chain {
			for j, to := range chain {
				require.Equal(t, i <= j, promotes(from, to), "%s to %s", from, to)
			}
		}
	}
	require.False(t, promotes(of(types.Int4), of(types.Float8)))
	require.False(t, promotes(of(types.Int4), of(types.Int4).ArrayOf()))
	require.False(t, promotes(of(types.Timestamp), of(types.Timestamptz)))
	require.False(t, promotes(types.Decimal(5, 2, types.Declared), types.Decimal(9, 3, types.Declared)))
}
