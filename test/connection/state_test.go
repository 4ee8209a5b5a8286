package connection

import (
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"
)

func TestPreparedStatementsFollowDefinitionsAndRoles(t *testing.T) {
	p := newPlace(t)
	user := p.user("")
	p.run("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 10)")
	_, err := p.admin.PgConn().Prepare(t.Context(), "read", "SELECT n FROM t WHERE id = $1", nil)
	require.NoError(t, err)
	expect := func(want string) {
		t.Helper()
		for range 4 { // Enough for a plan to be cached.
			require.Equal(t, want, converse(t, p.admin, &pgproto3.Bind{PreparedStatement: "read", Parameters: [][]byte{[]byte("1")}}, &pgproto3.Execute{}))
		}
	}
	expect(`"10" SELECT 1`)
	p.run("SET ROLE " + user)
	expect("42501")
	other := p.connect()
	run(t, other, "GRANT SELECT ON t TO "+user)
	expect(`"10" SELECT 1`)
	run(t, other, "REVOKE SELECT ON t FROM "+user)
	expect("42501")
	p.run("RESET ROLE; DROP TABLE t")
	expect("42P01")
	p.run("CREATE TABLE t (extra text, n int, id int PRIMARY KEY); INSERT INTO t VALUES ('', 20, 1)")
	expect(`"20" SELECT 1`)
	p.run("ALTER TABLE t ALTER n TYPE bigint")
	expect("0A000")
}

func TestRolesAreSettings(t *testing.T) {
	p := newPlace(t)
	ann, bob := p.user(""), p.user("")
	for _, step := range [][4]string{
		{"SET ROLE " + ann, "admin", ann, "off"},
		{"RESET ALL", "admin", ann, "off"},
		{"BEGIN; SET ROLE NONE", "admin", "admin", "on"},
		{"ROLLBACK", "admin", ann, "off"},
		{"BEGIN; SET LOCAL SESSION AUTHORIZATION " + bob, bob, bob, "off"},
		{"COMMIT", "admin", ann, "off"},
		{"SET SESSION SESSION AUTHORIZATION '" + bob + "'", bob, bob, "off"},
		{"DISCARD ALL", "admin", "admin", "on"},
		{"SELECT set_config('role', '" + bob + "', false)", "admin", bob, "off"},
		{"SET SESSION AUTHORIZATION DEFAULT", "admin", "admin", "on"},
	} {
		p.run(step[0])
		require.Equal(t, step[1]+"|"+step[2], p.run("SELECT session_user, current_user"), step[0])
		require.Equal(t, step[1], p.admin.PgConn().ParameterStatus("session_authorization"), step[0])
		require.Equal(t, step[3], p.admin.PgConn().ParameterStatus("is_superuser"), step[0])
	}
	conn := p.as(ann)
	for _, sql := range []string{"SET ROLE " + bob, "SET SESSION AUTHORIZATION admin", "SELECT set_config('ROLE', 'admin', true)"} {
		requireState(t, "42501", exec(t, conn, sql))
	}
}
