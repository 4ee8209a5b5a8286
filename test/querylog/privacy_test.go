package querylog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestUsersSeeOnlyTheirOwnRows(t *testing.T) {
	w, ann, bob := watch(t), newName(), newName()
	run(t, w.admin, fmt.Sprintf("create user %s %s; create user %s %[2]s; begin query logging with sql on %[1]s, %[3]s", ann, password, bob))
	asAnn, asBob := connectAs(t, w.url, ann), connectAs(t, w.url, bob)
	run(t, asAnn, "select count(*) from generate_series(1, 1000000)")
	id := flushed(t, asAnn, "select QueryID from DBC.QryLogV where QueryText like 'select count%'")
	sees := func(view string) string {
		return fmt.Sprintf("exists (select from DBC.%s where QueryID = %s)", view, id)
	}
	seen := "select " + sees("QryLogV") + ", " + sees("DBQLogTbl") + ", " + sees("QryLogStepsV") + ", " + sees("QryLogSQLV")
	require.Equal(t, "t|t|t|t", run(t, asAnn, seen))
	require.Equal(t, "t|t|t|t", run(t, w.admin, seen))
	require.Equal(t, "f|f|f|f", run(t, asBob, seen))
	require.Equal(t, bob, flushed(t, asBob, "select distinct UserName from DBC.QryLogV"))
	require.Equal(t, bob+"\nNULL", run(t, asBob, "select UserName from DBC.DBQLRulesV order by 1"))

	run(t, w.admin, "create view lent as select QueryID from DBC.QryLogV; grant select on lent to "+bob)
	require.Equal(t, "0", run(t, asBob, "select count(*) from lent where QueryID = "+id))
	run(t, w.admin, "grant pg_read_all_stats to "+bob)
	require.Equal(t, "t|t|t|t", run(t, asBob, seen))
	require.Equal(t, "42501", state(t, asBob, "end query logging on "+bob))

	require.NoError(t, asAnn.Close(t.Context()))
	run(t, w.admin, "drop user "+ann+"; create user "+ann+password)
	require.Equal(t, "f|f|f|f", run(t, connectAs(t, w.url, ann), seen))
	require.Equal(t, "t|t|t|t", run(t, w.admin, seen))
}

func TestARuleThatKeepsNoTextKeepsNoMessage(t *testing.T) {
	w, ann := watch(t), newName()
	run(t, w.admin, fmt.Sprintf("create user %s %s; begin query logging limit sqltext = 0 on %[1]s", ann, password))
	asAnn := connectAs(t, w.url, ann)
	require.Equal(t, "22P02", state(t, asAnn, "select 'private'::int"))
	require.Equal(t, "NULL|NULL", flushed(t, asAnn, "select QueryText, ErrorText from DBC.QryLogV where SQLState = '22P02'"))
}

func TestPasswordsNeverReachTheFiles(t *testing.T) {
	w, user := watch(t), newName()
	statements := []string{
		"create user " + user + " password 'zqzqzqzq'",
		"select 1; alter user " + user + " password 'zqzqzqzq'; select 2",
		"alter user " + user + " pasword 'zqzqzqzq'",
		"alter user " + user + " password 'it's zqzqzqzq'",
		"alter user " + user + " password 'zqzqzqzq",
		"alter user " + user + " password 'a' zqzqzqzq",
		"alter user " + user + " password 'zqzqzqzq\xff'",
		"/*" + strings.Repeat("-", 150) + "*/ alter user " + user + " password '" + strings.Repeat("zq", 100) + "'",
		"/*" + strings.Repeat("-", 70_000) + "*/ alter user " + user + " password 'a' zqzqzqzq",
		"select 'password=zqzqzqzq'::int",
		"set query_band = 'password=zqzqzqzq;' for session",
		"select 3",
	}
	for _, rule := range []string{"", "with sql"} {
		run(t, w.admin, "begin query logging "+rule+" on all")
		for _, sql := range statements {
			state(t, w.conn, sql)
			w.conn.PgConn().ExecParams(t.Context(), sql, nil, nil, nil, nil).Read()
		}
	}
	run(t, w.admin, "begin query logging on all")
	require.Error(t, w.conn.PgConn().ExecParams(t.Context(), "select $1::int as password", [][]byte{[]byte("zqzqzqzq")}, nil, nil, nil).Read().Err)
	require.Contains(t, flushed(t, w.admin, w.query("QueryText")), "create user "+user+" password '********'")
	files, err := filepath.Glob(filepath.Join(shared.Data, "querylog", "*"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, path := range files {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		require.False(t, strings.Contains(string(content), "zqzq"), path)
	}
}
