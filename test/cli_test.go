package test

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// tarnCommand runs the binary in dir, with none of the user's passwords.
func tarnCommand(ctx context.Context, dir string, args ...string) *exec.Cmd {
	path, _ := filepath.Abs(shared.Executable) // A bad path fails when it is run.
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "TMPDIR=" + dir}
	return cmd
}

// sqlClient is tarn sql, on a database and in a folder of its own.
type sqlClient struct {
	t        *testing.T
	url, dir string
	stdin    string
	env      []string
}

func newSQLClient(t *testing.T) sqlClient {
	return sqlClient{t: t, url: newDatabase(t, shared.URL("tarn")), dir: t.TempDir()}
}

func (c sqlClient) try(args ...string) (stdout, stderr string, err error) {
	cmd := tarnCommand(c.t.Context(), c.dir, append([]string{"sql", c.url}, args...)...)
	var out, log strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = strings.NewReader(c.stdin), &out, &log, append(cmd.Env, c.env...)
	err = cmd.Run()
	return out.String(), log.String(), err
}

func (c sqlClient) output(args ...string) string {
	c.t.Helper()
	stdout, stderr, err := c.try(args...)
	require.NoError(c.t, err, stderr)
	return stdout
}

func (c sqlClient) failure(args ...string) string {
	c.t.Helper()
	stdout, stderr, err := c.try(args...)
	require.Error(c.t, err, stdout)
	return stderr
}

func (c sqlClient) write(name, text string) {
	require.NoError(c.t, os.WriteFile(filepath.Join(c.dir, name), []byte(text), 0o600))
}

func TestShellTable(t *testing.T) {
	c := newSQLClient(t)
	require.Equal(t, ` name    |  n | note
---------+----+--------
 日本語  |  1 | one   +
         |    | two
 \x1b[2J | 20 | NULL
 x       |  3 | "NULL"
(3 rows)
`, c.output("-c", `SELECT * FROM (VALUES ('日本語', 1, E'one\ntwo'), (E'\x1b[2J', 20, NULL), ('x', 3, 'NULL')) v(name, n, note)`))

	paged := c.output("-c", "SELECT n FROM generate_series(1, 2500) g(n) ORDER BY 1")
	require.Equal(t, 2503, strings.Count(paged, "\n"))
	require.True(t, strings.HasSuffix(paged, " 2500\n(2500 rows)\n"))
}

func TestShellJSON(t *testing.T) {
	require.Equal(t, `[
{"n":12345678901234567890.120,"n_2":"NaN","j":{"a":[1,2]},"ok":true,"s":"\"\n","z":null}
]
[]
`, newSQLClient(t).output("--format", "json", "-c", "BEGIN",
		"-c", `SELECT 12345678901234567890.120 n, 'NaN'::float8 n, '{"a": [1, 2]}'::jsonb j, true ok, E'"\n' s, NULL::int z`,
		"-c", "SELECT 1 WHERE false; COMMIT"))
}

func TestShellCSV(t *testing.T) {
	c := newSQLClient(t)
	require.Equal(t, "\"'=a\",b,c,d\n\"'=1+1\",\"' @x\",-5,\"a;=b\"\n",
		c.output("--format", "csv", "-c", `SELECT '=1+1' "=a", ' @x' b, -5 c, 'a;=b' d`))

	c.output("-c", `CREATE TABLE a (s text); CREATE TABLE b (s text); CREATE TABLE c (s text);
		INSERT INTO a VALUES (NULL), (''), ('=1'), ('\.'), (E'x\r\n"y",'), (' z ')`)
	c.stdin = c.output("--format", "csv", "--exact", "-c", "SELECT * FROM a")
	require.Equal(t, "COPY 6\n", c.output("-c", "COPY b FROM STDIN (FORMAT csv, HEADER)"))
	c.write("it's.csv", strings.Repeat("old\n", 100))
	c.failure("-c", `\copy missing to 'it''s.csv'`)
	require.Equal(t, "COPY 100\nTRUNCATE TABLE\n", c.output("-c", `\copy c from "it's.csv"`, "-c", "TRUNCATE c"))
	require.Equal(t, "COPY 6\nCOPY 6\n", c.output("-c", `\copy (SELECT s FROM a) to 'it''s.csv' csv`, "-c", `\copy c (s) from 'it''s.csv' csv`))
	conn := connect(t, c.url)
	for _, table := range []string{"b", "c"} {
		require.Equal(t, run(t, conn, "SELECT * FROM a ORDER BY 1"), run(t, conn, "SELECT * FROM "+table+" ORDER BY 1"))
	}
}

func TestShellScripts(t *testing.T) {
	c := newSQLClient(t)
	c.write("outer.sql", "\\i inner.sql\nDROP TABLE t;\n")
	c.write("inner.sql", "\ufeff"+strings.ReplaceAll(`CREATE TABLE t (a int, b varchar(5));
COPY t FROM STDIN;
1	x;
\.
/* a comment;
\q */ SELECT a,
	'日', nope FROM t;
DROP TABLE t;
`, "\n", "\r\n"))
	stderr := c.failure("-f", "outer.sql")
	require.Contains(t, stderr, "tarn: inner.sql:7: ERROR 42703: ")
	require.Contains(t, stderr, "\nLINE 2:  '日', nope FROM t\n               ^\n")

	c.stdin = "\\format csv\n\\d t\nSELECT * FROM t; COPY t TO STDOUT;\nSELECT 'a;\n\\q' s; \\q\nSELECT 1/0;"
	require.Equal(t, "column,type,nullable,default,comment\na,integer,t,,\nb,character varying(5),t,,\na,b\n1,\"x;\"\n1\tx;\ns\n\"a;\n\\q\"\n", c.output())
	require.Contains(t, c.output("-c", `\dt`), " public | t ")
	require.Contains(t, c.output("-c", `\c tarn`, "-c", "SELECT current_database()"), "\n tarn\n")

	_, stderr, err := c.try("-c", "DROP TABLE IF EXISTS missing; BEGIN")
	require.NoError(t, err)
	require.Regexp(t, `(?s)^NOTICE: .*rolled back`, stderr)
	c.write("loop.sql", `\i loop.sql`)
	require.Contains(t, c.failure("-f", "loop.sql"), "more than 16 deep")
	require.Contains(t, c.failure("-c", `\nope`), `\? lists them`)
}

func TestShellInterruptCancels(t *testing.T) {
	c := newSQLClient(t)
	cmd := tarnCommand(t.Context(), c.dir, "sql", c.url, "-c", "SELECT repeat('x', 100) FROM generate_series(1, 50000000)")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	lines, n := bufio.NewScanner(stdout), 0
	require.True(t, lines.Scan())
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	for lines.Scan() {
		n++
	}
	require.Error(t, cmd.Wait())
	require.Contains(t, stderr.String(), "ERROR 57014")
	require.Less(t, n, 25000000)
}

func TestShellLogin(t *testing.T) {
	c := sqlClient{t: t, url: "postgres://" + shared.Address, dir: t.TempDir()}
	require.Contains(t, c.failure("-c", "SELECT 1"), "HINT: Set TARN_ADMIN_PASSWORD")
	c.write("admin-password", "stale\n")
	for _, variable := range []string{"TARN_ADMIN_PASSWORD", "PGPASSWORD"} {
		c.env = []string{variable + "=" + shared.Password}
		require.Contains(t, c.output("--data", ".", "-c", "SELECT current_user"), "admin")
	}
	require.Contains(t, c.failure("--database", "no such", "-c", "SELECT 1"), `"no such"`)

	c.url = "postgres://" + process.FreePort(t).String()
	require.Contains(t, c.failure("-c", "SELECT 1"), "Start one with `tarn serve`")
	c.url = "postgres://admin:hunter2%@" + shared.Address
	require.NotContains(t, c.failure(), "hunter2")
}

func TestDemo(t *testing.T) {
	dir := t.TempDir()
	args := []string{"demo", "--memory", "2GB", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"}
	cmd := tarnCommand(t.Context(), dir, args...)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Start())
	var printed strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan() && lines.Text() != "Serving until Ctrl-C."; {
		printed.WriteString(lines.Text() + "\n")
	}
	tour := printed.String()
	const total = " NULL | NULL   | 64429900.21\n"
	require.Contains(t, tour, total)
	require.Contains(t, tour, "objects=1 of 8")
	require.Contains(t, tour, " Coffee   |         9.47 |     10.42\n")
	advice := regexp.MustCompile(`(?m)^  tarn (sql --data (\S+) .*)$`).FindStringSubmatch(tour)
	require.NotNil(t, advice, tour)
	password, err := os.ReadFile(filepath.Join(advice[2], "admin-password"))
	require.NoError(t, err)
	require.NotContains(t, tour, strings.TrimSpace(string(password)))
	answer, err := tarnCommand(t.Context(), dir, append(strings.Fields(advice[1]), "-c", "SELECT count(*) FROM demo.sales")...).CombinedOutput()
	require.NoError(t, err, string(answer))
	require.Contains(t, string(answer), "2193001")

	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.NoError(t, cmd.Wait())
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left)

	for range 2 {
		tour, err := tarnCommand(t.Context(), dir, append(args, "--data", "kept", "--exit")...).CombinedOutput()
		require.NoError(t, err, string(tour))
		require.Contains(t, string(tour), total)
	}
}
