package querylog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestRowsAndRulesSurviveARestart(t *testing.T) {
	s := shared.Another(t)
	admin := process.Connect(t, s.URL("tarn"))
	run(t, admin, "create user ann"+password+"; create user bob"+password)
	ann := connectAs(t, s.URL("tarn"), "ann")
	run(t, ann, "select 'at first'")
	run(t, admin, "end query logging on all; begin query logging with sql limit sqltext = 10 on ann")
	run(t, ann, "select 'ééé, before a stop'")
	run(t, connectAs(t, s.URL("tarn"), "bob"), "select 'off'")
	require.NoError(t, s.Stop())

	require.NoError(t, s.Start())
	run(t, connectAs(t, s.URL("tarn"), "ann"), "select 'before a crash'")
	run(t, connectAs(t, s.URL("tarn"), "bob"), "select 'still off'")
	run(t, process.Connect(t, s.URL("tarn")), "flush query logging with all")
	s.Kill()

	require.NoError(t, s.Start())
	admin = process.Connect(t, s.URL("tarn"))
	run(t, admin, "begin query logging on all")
	run(t, admin, "begin query logging limit sqltext = 0 on bob")
	run(t, connectAs(t, s.URL("tarn"), "ann"), "select 'at last'")
	run(t, connectAs(t, s.URL("tarn"), "bob"), "select 'no text'")
	require.Equal(t, "ann|select 'at first'|NULL\nann|select 'éé|select 'ééé, before a stop'\nann|select 'be|select 'before a crash'\nann|select 'at last'|NULL\nbob|NULL|NULL",
		flushed(t, admin, "select UserName, QueryText, SqlTextInfo from DBC.QryLogV left join DBC.QryLogSQLV using (QueryID) where UserName <> 'admin' order by StartTime"))
	require.Equal(t, "t", run(t, admin, "select count(*) = count(distinct QueryID) from DBC.QryLogV"))
	require.Equal(t, "1", run(t, admin, "select count(*) from DBC.AuditV where Kind = 'END QUERY LOGGING'"))
}

func TestKeyedReadsDoNotPushOutHeavyQueries(t *testing.T) {
	const reads = 2400 // With their comments they are more than their class keeps.
	s := shared.Another(t)
	conn := process.Connect(t, s.URL("tarn"))
	run(t, conn, "create table account (id int primary key); begin query logging with sql on all")
	run(t, conn, "create table sale as select g as n from generate_series(1, 400000) g")
	read := "select * from account where id = 1 /*" + strings.Repeat("-", 60_000) + "*/"
	for n := range reads {
		if run(t, conn, read); n%100 == 0 {
			run(t, conn, "flush query logging with all") // So that a slow disk drops none.
		}
	}
	require.Equal(t, "t|t|0", flushed(t, conn,
		"select Bytes between MaxBytes * 0.8 and MaxBytes, RowCount < 2300, DroppedRows from DBC.QryLogStatusV where LogClass = 'keyed'"))
	require.Equal(t, "heavy|400000", run(t, conn, "select LogClass, NumResultRows from DBC.QryLogV where QueryText like 'create table sale%'"))
}
