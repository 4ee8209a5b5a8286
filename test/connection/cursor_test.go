package connection

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"
)

// converse sends messages and a Sync, and spells the answers up to ReadyForQuery.
func converse(t *testing.T, conn *pgx.Conn, messages ...pgproto3.FrontendMessage) string {
	frontend := conn.PgConn().Frontend()
	for _, m := range append(messages, &pgproto3.Sync{}) {
		frontend.Send(m)
	}
	require.NoError(t, frontend.Flush())
	for answers := []string(nil); ; {
		message, err := frontend.Receive()
		require.NoError(t, err)
		switch m := message.(type) {
		case *pgproto3.ReadyForQuery:
			return strings.Join(answers, " ")
		case *pgproto3.RowDescription:
			answers = append(answers, fmt.Sprintf("%s/%d", m.Fields[0].Name, m.Fields[0].Format))
		case *pgproto3.DataRow:
			answers = append(answers, fmt.Sprintf("%q", m.Values[0]))
		case *pgproto3.CommandComplete:
			answers = append(answers, string(m.CommandTag))
		case *pgproto3.ErrorResponse:
			answers = append(answers, m.Code)
		case *pgproto3.PortalSuspended:
			answers = append(answers, "...")
		}
	}
}

func TestCursorsArePortals(t *testing.T) {
	p := newPlace(t)
	p.run("BEGIN; DECLARE c CURSOR FOR SELECT n FROM generate_series(1, 4) n; DECLARE b BINARY CURSOR FOR SELECT 65 AS n")
	require.Equal(t, `n/0 "1" "2" ...`, converse(t, p.admin, &pgproto3.Describe{ObjectType: 'P', Name: "c"}, &pgproto3.Execute{Portal: "c", MaxRows: 2}))
	require.Equal(t, "3", p.run("FETCH c"))
	require.Equal(t, `"4" SELECT 1`, converse(t, p.admin, &pgproto3.Execute{Portal: "c"}, &pgproto3.Close{ObjectType: 'P', Name: "c"}))
	require.Equal(t, "\x00\x00\x00A", p.run("FETCH b"))

	bind := &pgproto3.Bind{DestinationPortal: "p"}
	require.Equal(t, `"1" ...`, converse(t, p.admin, &pgproto3.Parse{Query: "VALUES (1), (2)"}, bind, &pgproto3.Execute{Portal: "p", MaxRows: 1}))
	require.Equal(t, "b|t\np|f", p.run("SELECT name, is_binary FROM pg_cursors ORDER BY name"))
	p.run("CLOSE p")
	require.Equal(t, "34000", converse(t, p.admin, &pgproto3.Execute{Portal: "p"}))
}

func TestAPreparedFetchFollowsItsCursor(t *testing.T) {
	p := newPlace(t)
	require.Empty(t, converse(t, p.admin, &pgproto3.Parse{Name: "next", Query: "FETCH c"}))
	for cast, want := range map[string]string{"int": `int4/0 "7" FETCH 1`, "text || '!' AS t": `t/0 "7!" FETCH 1`} {
		p.run("BEGIN")
		require.Equal(t, "DECLARE CURSOR "+want, converse(t, p.admin,
			&pgproto3.Parse{Query: "DECLARE c CURSOR FOR SELECT $1::" + cast}, &pgproto3.Bind{Parameters: [][]byte{[]byte("7")}}, &pgproto3.Execute{},
			&pgproto3.Bind{PreparedStatement: "next"}, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}))
		p.run("COMMIT")
	}
}

func TestLargeCursorsKeepTheirSnapshotsAndHoldNoWorker(t *testing.T) {
	const rows, cursors = 300_000, 6
	p := placeOn(t, shared.Another(t, "--memory", "512MiB"))
	p.run(fmt.Sprintf("CREATE TABLE t AS SELECT n, repeat('x', 40) || n AS note FROM generate_series(1, %d) n", rows))
	p.run("BEGIN")
	for i := range cursors {
		p.run(fmt.Sprintf("DECLARE c%d SCROLL CURSOR WITH HOLD FOR SELECT n, note FROM t ORDER BY n", i))
	}
	other := p.connect()
	run(t, other, "DELETE FROM t WHERE n % 2 = 0")
	require.Equal(t, fmt.Sprint(rows/2), run(t, other, "SELECT count(*) FROM t"))
	p.run("COMMIT")
	run(t, other, "DROP TABLE t")
	for i := range cursors {
		require.Equal(t, fmt.Sprintf("%d|%s%[1]d", rows, strings.Repeat("x", 40)), p.run(fmt.Sprintf("FETCH LAST c%d", i)))
	}
	lines := strings.Split(p.run(fmt.Sprintf("FETCH BACKWARD ALL c%d", cursors-1)), "\n")
	require.Len(t, lines, rows-1)
	for i, line := range lines {
		if want := fmt.Sprint(rows-1-i, "|"); !strings.HasPrefix(line, want) {
			require.Equal(t, want, line)
		}
	}
}
