package models

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func apply(on, returns, command, more string) string {
	return fmt.Sprintf("SELECT * FROM APPLY (ON %s RETURNS (%s) USING APPLY_COMMAND('%s') %s) a ORDER BY 1", on, returns, strings.ReplaceAll(command, "'", "''"), more)
}

func failure(t *testing.T, conn *pgx.Conn, sql string) (e *pgconn.PgError) {
	t.Helper()
	_, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	require.ErrorAs(t, err, &e, sql)
	return e
}

// marked returns the living processes whose arguments hold a mark.
func marked(mark string) (pids []int) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline") // The pattern is well formed.
	for _, file := range files {
		var pid int
		arguments, _ := os.ReadFile(file) // It may have ended.
		if _, err := fmt.Sscanf(file, "/proc/%d/", &pid); err == nil && strings.Contains(string(arguments), mark) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestApply(t *testing.T) {
	server := shared.Another(t, "--compute-memory", "2GB")
	conn := process.Connect(t, server.URL("tarn"))
	process.Run(t, conn, `CREATE TABLE sale (shop int, day int, note text);
		INSERT INTO sale VALUES (1, 2, 'a,"b"'), (1, 1, NULL), (2, 5, ''), (2, 7, E'two\nlines');
		CREATE TABLE scripts (name text, content text);
		INSERT INTO scripts VALUES ('lib/days.awk', '{ shop = $1; days = days $2 } END { print shop "," days }')`)
	echo := apply("sale", "shop int, day int, note text", "cat", "") + ", 2"
	require.Equal(t, "55000", failure(t, conn, echo).Code)
	for _, statement := range []string{
		"CREATE COMPUTE GROUP science USING QUERY_STRATEGY('ANALYTIC')", process.CreateGroup("science", 2)[1], "SET SESSION COMPUTE GROUP science",
	} {
		process.Run(t, conn, statement)
	}
	if _, err := conn.Exec(t.Context(), echo); process.SQLState(err) == "0A000" && strings.Contains(err.Error(), "without Landlock") {
		t.Skip(err)
	}
	line := func(command string) string {
		return process.Run(t, conn, apply("(SELECT 1)", "line text", command, "DELIMITER('~')"))
	}

	t.Run("rows", func(t *testing.T) {
		require.Equal(t, process.Run(t, conn, "SELECT * FROM sale ORDER BY 1, 2"), process.Run(t, conn, echo))
		require.Equal(t, "1|21\n2|75", process.Run(t, conn,
			apply("(SELECT shop, day FROM sale) PARTITION BY shop ORDER BY day DESC", "shop int, days text", "awk -F, -f lib/days.awk", "ENVIRONMENT('public.scripts')")))
		const many = "(SELECT g, repeat('x', 20) FROM generate_series(1, 100000) g)"
		require.Equal(t, "5000050000", process.Run(t, conn, "SELECT sum(g) FROM ("+apply(many+" PARTITION BY ANY", "g int, x text", "cat", "")+") s"))
		require.Equal(t, "100000", process.Run(t, conn, apply(many+" ORDER BY g DESC", "g int", "head -n 1 | cut -d, -f1", "")))
		require.Empty(t, process.Run(t, conn, apply("(SELECT * FROM sale WHERE false)", "n int", "echo 1", "")))
	})

	t.Run("errors", func(t *testing.T) {
		for _, c := range []struct{ command, more, code, message, detail string }{
			{"printf 1; seq 5000 >&2; echo oops >&2; exit 3", "", "38000", "exit status 3", "5000\noops"},
			{"no-such-program", "", "38000", "exit status 127", "not found"},
			{"echo 1,2; echo 3,four", "", "22P02", "line 2, column m", "3,four"},
			{"yes 1,2,3", "", "22P04", "3 fields", "1,2,3"},
			{"sleep 600", "TimeLimit(0.1)", "57014", "TimeLimit", ""},
			{"head -c 40000000 /dev/zero | tail | sleep 600", "MemoryLimit(16)", "53200", "16 MiB", ""},
			{"cat", "ENVIRONMENT('missing')", "42P01", "missing", ""},
			{"cat", "ENVIRONMENT('sale')", "42703", `"name"`, ""},
			{"cat", "DELIMITER('ab')", "22023", "DELIMITER", ""},
		} {
			e := failure(t, conn, apply("sale", "n int, m int", c.command, c.more))
			require.Equal(t, c.code, e.Code, e.Message)
			require.Contains(t, e.Message, c.message)
			require.Contains(t, e.Detail, c.detail)
		}
		process.Run(t, conn, "CREATE VIEW strays (name, content) AS VALUES ('../stray', '')")
		require.Contains(t, failure(t, conn, apply("sale", "n int", "true", "ENVIRONMENT('strays')")).Message, "../stray")
	})

	t.Run("confinement", func(t *testing.T) {
		require.NotContains(t, line("env"), "TARN_")
		require.Equal(t, "1|0\n2|0", process.Run(t, conn, apply("(SELECT shop FROM sale) PARTITION BY shop", "shop int, files int",
			`read shop; echo $shop,$(ls -A "$TMPDIR" | wc -l); touch "$TMPDIR/left"`, "")))
		address, err := url.Parse(server.URL("tarn"))
		require.NoError(t, err)
		attempts := []string{
			"cat /proc/$PPID/environ", fmt.Sprintf("cat /proc/%d/environ", server.PID()), "ls " + server.Data, "touch " + filepath.Join(t.TempDir(), "file"),
			"touch beside", "bash -c ': </dev/tcp/127.0.0.1/" + address.Port() + "'", "setsid true",
		}
		require.Empty(t, line(strings.Join(attempts, " >/dev/null && echo allowed; ")+" && echo allowed; true"))
	})

	t.Run("children end with it", func(t *testing.T) {
		mark := "tarn" + rand.Text()
		child, gone := "sh -c 'sleep 600; :' "+mark+" & ", func() bool { return marked(mark) == nil }
		require.Equal(t, "done", line(child+"echo done"))
		require.Eventually(t, gone, process.Patience, 5*time.Millisecond)

		interrupt := func(how func()) error {
			ended := make(chan error)
			go func() {
				_, err := conn.Exec(t.Context(), apply("(SELECT 1)", "n int", child+"wait", ""))
				ended <- err
			}()
			require.Eventually(t, func() bool { return len(marked(mark)) >= 2 }, process.Patience, 5*time.Millisecond)
			how()
			defer require.Eventually(t, gone, process.Patience, 5*time.Millisecond)
			return <-ended
		}
		require.Equal(t, "57014", process.SQLState(interrupt(func() { require.NoError(t, conn.PgConn().CancelRequest(t.Context())) })))

		nodes, err := process.Nodes(t.Context(), conn, "science")
		require.NoError(t, err)
		require.Error(t, interrupt(func() {
			for _, node := range nodes {
				for _, worker := range process.ChildrenOf(node.PID) {
					require.NoError(t, syscall.Kill(worker, syscall.SIGKILL))
				}
			}
		}))
	})

	t.Run("privilege", func(t *testing.T) {
		process.Run(t, conn, "CREATE ROLE ana; CREATE ROLE bo; GRANT SELECT ON sale TO ana; GRANT COMPUTE GROUP science TO ana; GRANT MANAGE WORKLOAD TO ana WITH GRANT OPTION")
		count := apply("(SELECT shop FROM sale)", "n int", "wc -l", "")
		require.Equal(t, `0LP01: EXECUTE SCRIPT has no grant option
42501: permission denied to use APPLY
4
42501: permission denied for table scripts
42501: permission denied to grant EXECUTE SCRIPT
42501: permission denied to use APPLY
`, process.Answer(t, conn, strings.Join([]string{
			"GRANT EXECUTE SCRIPT TO ana WITH GRANT OPTION", "SET ROLE ana", count,
			"RESET ROLE", "GRANT EXECUTE SCRIPT TO ana", "SET ROLE ana", count, apply("sale", "n int", "true", "ENVIRONMENT('scripts')"), "GRANT EXECUTE SCRIPT TO bo",
			"RESET ROLE", "REVOKE EXECUTE SCRIPT FROM ana", "SET ROLE ana", count,
		}, "\n")))
	})
}
