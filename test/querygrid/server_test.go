package querygrid

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// linked returns a database whose server s leads to another with a table t.
func linked(t *testing.T) (here, remote site) {
	here, remote = newSite(t, shared.URL("tarn")), newSite(t, shared.URL("tarn"))
	remote.run("CREATE TABLE t (id int, name text); INSERT INTO t VALUES (1, 'one')")
	here.link("tarn", remote.url)
	return here, remote
}

func linkOf(t *testing.T, s site) string {
	u, err := url.Parse(s.url)
	require.NoError(t, err)
	return "tarn://" + u.Host + u.Path
}

func TestDefinitions(t *testing.T) {
	here, remote := linked(t)
	link := linkOf(t, remote)
	const create = "CREATE FOREIGN SERVER o EXTERNAL SECURITY DEFINER TRUSTED a USING "
	for _, bad := range []string{"oracle://127.0.0.1/x", "tarn://127.0.0.1", "tarn://127.0.0.1:0/x", "tarn:///x", "tarn://127.0.0.1,127.0.0.1/x", "east"} {
		here.fails(create+"LINK('"+bad+"')", "22023", "a LINK is")
	}
	here.fails(create+"LINK('tarn://me:hush@127.0.0.1/x')", "22023", "no user, password")
	here.fails(create+"LINK('"+link+"?passfile=x')", "22023", "no user, password")
	here.fails(create+"LINK('"+link+"') SSLMODE('prefer')", "22023", "verify-full")
	here.fails(create+"LINK('"+link+"') SSLROOTCERT('root.crt')", "22023", "PEM")
	here.fails(create+"LINK('"+link+"') SSLKEY('x')", "0A000", "SSLKEY")
	here.fails(create+"LINK('"+link+"') DO IMPORT WITH my.operator", "0A000", "table operator")
	here.fails("CREATE FOREIGN SERVER o USING LINK('"+link+"')", "22023", "user and password")
	here.fails("CREATE FOREIGN SERVER s USING LINK('"+link+"')", "42P07", "exists")
	here.run("CREATE FOREIGN SERVER IF NOT EXISTS s USING LINK('x'); ALTER FOREIGN SERVER IF EXISTS absent USING LINK('x'); DROP FOREIGN SERVER IF EXISTS absent")
	require.NotContains(t, here.run("FLUSH QUERY LOGGING WITH ALL; SELECT QueryText FROM dbc.QryLogV WHERE DatabaseName = current_database()"), "hush")

	here.run(create + "LINK('" + link + "') VERSION('active') DO IMPORT WITH TD_SYSFNLIB.QGInitiatorImport; COMMENT ON FOREIGN SERVER o IS 'east'")
	here.gives("SELECT ServerName, ServerType, Link, SSLMode, AuthorizationName, CanExport, CommentString FROM dbc.ServerV ORDER BY 1",
		"o|tarn|"+link+"|disable|public.a|N|east", "s|tarn|"+link+"|disable|public.a|Y|NULL")
	shown := here.run("SHOW FOREIGN SERVER o")
	here.run("DROP FOREIGN SERVER o; " + shown)
	here.gives("SHOW FOREIGN SERVER o", shown)
	here.gives("TABLE t@o", "1|one")
	here.fails("INSERT INTO t@o VALUES (2)", "0A000", "read-only")
	here.run("ALTER FOREIGN SERVER o DO EXPORT; INSERT INTO t@o VALUES (2)")
	here.fails("TABLE t@o", "55000", "DO IMPORT")

	for sql, words := range map[string]string{
		"UPDATE t@s SET id = 1": "UPDATE", "DELETE FROM t@s": "DELETE", "INSERT INTO t@s VALUES (1) RETURNING name": "RETURNING",
		"INSERT INTO t@s VALUES (1) ON CONFLICT DO NOTHING": "ON CONFLICT", "INSERT INTO t@s VALUES (1), (DEFAULT)": "DEFAULT",
		"INSERT INTO t@s DEFAULT VALUES": "defaults", "ALTER FOREIGN SERVER s RENAME TO r": "renaming", "SELECT * FROM t@s FOR UPDATE": "",
	} {
		here.fails(sql, "0A000", words)
	}
	here.fails("TABLE t@absent", "42704", "absent")
	here.fails("TABLE td_server_db.s", "42809", "foreign server")
	here.fails("BEGIN READ ONLY; INSERT INTO t@s VALUES (3)", "25006", "read-only")
	here.run("ROLLBACK; EXPLAIN INSERT INTO t@s VALUES (3)")
	remote.gives("SELECT count(*) FROM t", "2")

	here.run("CREATE VIEW v AS SELECT name FROM t@s WHERE id = 1")
	remote.run("ALTER TABLE t ADD more int DEFAULT 5")
	here.run("INSERT INTO v VALUES ('through')")
	remote.gives("SELECT more FROM t WHERE name = 'through'", "5")
	here.fails("INSERT INTO v VALUES ('again') RETURNING name", "0A000", "RETURNING")
	here.gives("TABLE v", "one")
	here.fails("DROP FOREIGN SERVER s", "2BP01", "depend")
	here.fails("DROP AUTHORIZATION a", "2BP01", "depend")
	here.run("REPLACE AUTHORIZATION a USER 'somebody' PASSWORD 'wrong'")
	here.fails("TABLE v", "08001", `the login was refused: password authentication failed for user "********"`)
	here.run("DROP AUTHORIZATION a CASCADE")
	here.gives("SELECT count(*) FROM dbc.ServerV", "0")
}

func TestPrivileges(t *testing.T) {
	here, remote := linked(t)
	name, user := here.newUser()
	for _, sql := range []string{"TABLE t@s", "TABLE absent@s", "INSERT INTO t@s VALUES (2)", "HELP FOREIGN SERVER s", "DROP FOREIGN SERVER s", "ALTER FOREIGN SERVER s DO IMPORT"} {
		user.fails(sql, "42501", "")
	}
	user.gives("SELECT count(*) FROM dbc.ServerV", "0")
	here.run("CREATE VIEW v AS SELECT name FROM t@s; GRANT SELECT ON v TO " + name + "; GRANT pg_read_all_data TO " + name)
	user.gives("TABLE v", "one")
	user.fails("TABLE t@s", "42501", "")

	here.run("REVOKE pg_read_all_data FROM " + name + "; GRANT SELECT ON FOREIGN SERVER s TO " + name)
	user.gives("TABLE t@s", "1|one")
	user.fails("INSERT INTO t@s VALUES (2)", "42501", "")
	user.fails("SELECT * FROM FOREIGN TABLE (SELECT 1)@s", "42501", "")
	here.run("REVOKE ALL ON FOREIGN SERVER s FROM " + name + "; GRANT INSERT, EXECUTE ON td_server_db.s TO " + name)
	user.run("INSERT INTO t@s VALUES (2)")
	user.gives("SELECT * FROM FOREIGN TABLE (SELECT 1)@s", "1")
	user.fails("TABLE t@s", "42501", "")

	// An invoker logs in there with an authorization of their own.
	there, _ := remote.newUser()
	here.run("ALTER FOREIGN SERVER s EXTERNAL SECURITY INVOKER TRUSTED a; CREATE SCHEMA AUTHORIZATION " + name)
	const who = "SELECT * FROM FOREIGN TABLE (SELECT current_user)@s"
	user.fails(who, "42501", "authorization")
	user.run("CREATE AUTHORIZATION a USER '" + there + "' PASSWORD 'mountain-lake'")
	user.gives(who, there)
	here.gives(who, "admin")

	// Only a superuser's addresses are open without the operator's word.
	own := "CREATE FOREIGN SERVER own EXTERNAL SECURITY DEFINER TRUSTED a USING LINK('" + linkOf(t, remote) + "')"
	user.fails(own, "42501", "td_server_db")
	here.run("GRANT CREATE ON SCHEMA td_server_db TO " + name + "; ALTER FOREIGN SERVER s OWNER TO " + name)
	user.fails(own, "42501", shared.Address)
	user.run("ALTER FOREIGN SERVER s USING LINK('" + linkOf(t, remote) + "')")
	user.fails(who, "42501", shared.Address)
}

func TestTLS(t *testing.T) {
	server := shared.Another(t, "--require-tls")
	remote := newSite(t, strings.Replace(server.URL("tarn"), "disable", "require", 1))
	here := newSite(t, shared.URL("tarn"))
	here.link("tarn", remote.url)
	const query = "SELECT * FROM FOREIGN TABLE (SELECT 1)@s"
	here.fails(query, "08001", "TLS")
	here.run("ALTER FOREIGN SERVER s USING SSLMODE('require')")
	here.gives(query, "1")

	certificate, err := os.ReadFile(filepath.Join(server.Data, "tls-cert.pem"))
	require.NoError(t, err)
	for _, mode := range []string{"verify-ca", "verify-full"} {
		here.run("ALTER FOREIGN SERVER s USING SSLMODE('" + mode + "') SSLROOTCERT('')")
		here.fails(query, "08001", "certificate")
		here.run("ALTER FOREIGN SERVER s USING SSLROOTCERT('" + string(certificate) + "')")
		here.gives(query, "1")
	}
	require.NoError(t, server.Stop())
	here.fails(query, "08001", "no connection")
}

func TestTheEnvironmentIsNotUsed(t *testing.T) {
	remote := newSite(t, shared.URL("tarn"))
	passwords := filepath.Join(t.TempDir(), "pgpass")
	require.NoError(t, os.WriteFile(passwords, []byte("*:*:*:*:"+shared.Password+"\n"), 0o600))
	settings := map[string]string{"PGPASSWORD": shared.Password, "PGPASSFILE": passwords, "PGOPTIONS": "-c search_path=elsewhere", "PGSSLMODE": "verify-full"}
	for name, value := range settings {
		t.Setenv(name, value)
	}
	server := shared.Another(t)
	for name := range settings {
		require.NoError(t, os.Unsetenv(name))
	}
	here := newSite(t, server.URL("tarn"))
	here.link("tarn", remote.url)
	here.gives("SELECT * FROM FOREIGN TABLE (SELECT current_schema)@s", "public")
	here.run("REPLACE AUTHORIZATION a USER 'admin' PASSWORD ''")
	here.fails("HELP FOREIGN SERVER s", "08001", "refused")
}

func TestPreparedStatementsSeeTheLatest(t *testing.T) {
	here, remote := linked(t)
	nameOf := func(id int) (name string, err error) {
		err = here.conn.QueryRow(t.Context(), "SELECT name FROM t@s WHERE id = $1", id).Scan(&name)
		return name, err
	}
	for id, want := range map[int]string{2: "two", 3: "it's; --"} {
		_, err := here.conn.Exec(t.Context(), "INSERT INTO t@s VALUES ($1, $2)", id, want)
		require.NoError(t, err)
		got, err := nameOf(id)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	remote.run("DROP TABLE t")
	_, err := nameOf(1)
	require.ErrorContains(t, err, "42P01")
}
