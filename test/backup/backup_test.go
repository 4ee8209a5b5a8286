// Package backup tests backups and restores of real servers.
package backup

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

// tarn runs a command, and returns all that it printed.
func tarn(args ...string) (string, error) {
	out, err := exec.Command(shared.Executable, args...).CombinedOutput()
	return string(out), err
}

func mustRun(t *testing.T, args ...string) string {
	t.Helper()
	out, err := tarn(args...)
	require.NoError(t, err, out)
	return out
}

func mustRefuse(t *testing.T, reason string, args ...string) {
	t.Helper()
	out, err := tarn(args...)
	require.Error(t, err, out)
	require.Contains(t, out, reason)
}

// system is a server with a folder for backups.
type system struct {
	*process.Server
	t        *testing.T
	dir, url string // Of the backups.
	conn     *pgx.Conn
}

func newSystem(t *testing.T, flags ...string) *system {
	s := &system{t: t, dir: filepath.Join(t.TempDir(), "back ups")}
	s.url = "file://" + strings.ReplaceAll(s.dir, " ", "%20")
	s.Server = shared.Another(t, append(flags, "--backup-location", s.url)...)
	s.conn = process.Connect(t, s.URL("tarn"))
	return s
}

func (s *system) run(sql string) string {
	s.t.Helper()
	return process.Run(s.t, s.conn, sql)
}

func (s *system) expect(want, lines string) {
	s.t.Helper()
	require.Equal(s.t, want, strings.TrimSpace(process.Answer(s.t, s.conn, lines)), lines)
}

func (s *system) await(want, sql string) {
	s.t.Helper()
	process.AwaitAnswer(s.t, want, sql, func() string { return s.run(sql) })
}

func (s *system) awaitRemoval(backup string) {
	s.t.Helper()
	process.Await(s.t, "the removal of "+backup, func() bool {
		_, err := os.Stat(filepath.Join(s.dir, backup))
		return os.IsNotExist(err)
	})
}

// backUp returns the name of the backup that a statement takes.
func (s *system) backUp(sql string) string {
	s.t.Helper()
	name, _, _ := strings.Cut(s.run(sql), "|")
	return name
}

// restored starts a server from a backup.
func (s *system) restored(flags ...string) *system {
	s.t.Helper()
	r := &system{t: s.t, dir: s.dir, url: s.url}
	r.Server = &process.Server{Executable: s.Executable, Data: s.t.TempDir(), Password: s.Password, Flags: []string{"--memory", "2GB", "--backup-location", s.url}}
	mustRun(s.t, append([]string{"restore", "--from", s.url, "--data", r.Data}, flags...)...)
	require.NoError(s.t, r.Start())
	s.t.Cleanup(func() {
		require.NoError(s.t, r.Stop())
		require.NotContains(s.t, r.Log(), "level=ERROR")
	})
	r.conn = process.Connect(s.t, r.URL("tarn"))
	return r
}

const bank = `
	CREATE TABLE accounts (id int PRIMARY KEY, balance int8 NOT NULL, note text);
	CREATE INDEX ON accounts (balance);
	INSERT INTO accounts SELECT g, 0, md5(g::text) FROM generate_series(0, 999) g;
	CREATE TABLE transfers (id int8 GENERATED ALWAYS AS IDENTITY, source int, target int, amount int) WITH (orientation = column)`

// transfer moves money in both stores until stop is called, and has done so before it returns.
func transfer(t *testing.T, urls ...string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running, begun sync.WaitGroup
	for _, url := range urls {
		conn := process.Connect(t, url)
		begun.Add(1)
		running.Go(func() {
			for n := 1; ctx.Err() == nil || n <= 20; n++ {
				source, target, amount := rand.N(500), 500+rand.N(500), rand.N(100)
				_, err := conn.Exec(t.Context(), fmt.Sprintf(`UPDATE accounts SET balance = balance - %[3]d WHERE id = %[1]d;
					UPDATE accounts SET balance = balance + %[3]d WHERE id = %[2]d;
					INSERT INTO transfers (source, target, amount) VALUES (%[1]d, %[2]d, %[3]d)`, source, target, amount))
				if err == nil && n%16 == 0 {
					_, err = conn.Exec(t.Context(), "VACUUM transfers")
				}
				if assert.NoError(t, err); n == 20 {
					begun.Done()
				}
			}
		})
	}
	begun.Wait()
	return func() {
		cancel()
		running.Wait()
	}
}

const transfersChecksum = "SELECT count(*), md5(string_agg(concat_ws(',', id, source, target, amount), ';' ORDER BY id)) FROM transfers"

// checksumAt is that of the transfers at the time of a backup. The balances follow from those.
func (s *system) checksumAt(backup string) string {
	snapshot := s.run("SELECT SnapshotTime FROM dbc.BackupsV WHERE BackupName = '" + backup + "'")
	return s.run(transfersChecksum + " AS OF TIMESTAMP '" + snapshot + "'")
}

func (s *system) expectBank(checksum string) {
	s.t.Helper()
	s.expect(checksum, transfersChecksum)
	s.expect("1000|0", `SELECT count(*), count(*) FILTER (WHERE balance <> coalesce(moved, 0)) FROM accounts LEFT JOIN (
 SELECT id, sum(amount) AS moved FROM (SELECT target AS id, amount FROM transfers UNION ALL SELECT source, -amount FROM transfers) t GROUP BY id) m USING (id)`)
	s.expect("t", `INSERT INTO transfers (amount) VALUES (0)
SELECT count(*) = count(DISTINCT id) FROM transfers`)
}

func TestUnderLoad(t *testing.T) {
	t.Parallel()
	bucket := t.TempDir()
	s := newSystem(t, "--object-store", "file://"+bucket)
	s.run(bank)
	stop := transfer(t, s.URL("tarn"), s.URL("tarn"))
	require.Contains(t, mustRun(t, "backup", s.URL("tarn")), "FULL")
	full := s.run("SELECT BackupName FROM dbc.BackupsV")
	increment := s.backUp("BACKUP INCREMENTAL")
	stop()
	checksums := map[string]string{full: s.checksumAt(full), increment: s.checksumAt(increment)}
	mustRefuse(t, "already holds this system's files", "restore", "--from", s.url, "--data", t.TempDir(), "--object-store", "file://"+bucket)
	mustRefuse(t, "is not empty", "restore", "--from", s.url, "--data", s.Data)

	require.NoError(t, s.Stop())
	require.NoError(t, os.RemoveAll(s.Data))
	require.NoError(t, os.RemoveAll(bucket))
	require.Regexp(t, full+` +FULL.*\n`+increment+` +INCREMENTAL .* `+full, mustRun(t, "backup", "list", s.url))
	s.restored("--backup", full).expectBank(checksums[full])
	s.restored().expectBank(checksums[increment])
}

func TestEverythingComesBack(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.expect("", `CREATE USER reader PASSWORD 'a long password'
CREATE TABLE r (id serial PRIMARY KEY, k int, v text UNIQUE)
INSERT INTO r (k, v) SELECT g % 7, 'v' || g FROM generate_series(1, 100) g
CREATE JOIN INDEX totals AS SELECT k, count(*) AS n FROM r GROUP BY k
CREATE TABLE c (id int, day date, amount numeric(12,2), word text) WITH (orientation = column) PARTITION BY month(day), bucket(2, id)
INSERT INTO c SELECT g, date '2026-01-01' + g % 40, g / 4.0, 'w' || g FROM generate_series(1, 30000) g
VACUUM c
DELETE FROM c WHERE id % 37 = 0
VACUUM c
UPDATE c SET word = 'changed' WHERE id = 1
ANALYZE c
CREATE TABLE ondisk WITH (orientation = column, colversion = 2.0) AS SELECT 7 AS n
VACUUM ondisk
CREATE TABLE gone WITH (orientation = column) AS SELECT 8 AS n
VACUUM gone
DROP TABLE gone
CREATE TEMP TABLE scratch (a int PRIMARY KEY)
CREATE VIEW v AS SELECT count(*) FROM c
GRANT SELECT ON v TO reader
CREATE FUNCTION twice(n int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 2 * n; END'
CREATE AUTHORIZATION lake USER 'key id' PASSWORD 'a secret of the lake'
BACKUP SCHEDULE OFF`)
	s.run("CHECKPOINT LOAD 'file' INTO c AT 'line 5'")
	s.run("BACKUP")
	const facts = `SELECT count(*), sum(amount), md5(string_agg(word, '' ORDER BY id)) FROM c
SELECT count(*) FROM c AS OF 1
SELECT count(*) FROM c WHERE day = '2026-02-02'
SELECT k, count(*) FROM r GROUP BY k ORDER BY k
SELECT id FROM r WHERE v = 'v50'
SELECT n, twice(n) FROM ondisk
CHECKPOINT LOAD 'file' INTO c
UNDROP TABLE gone
TABLE gone`
	want := strings.TrimSpace(process.Answer(t, s.conn, facts))
	require.NotContains(t, want, ": ")

	key, wrong := filepath.Join(s.Data, "authorization-key"), filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(wrong, []byte("not the key of these"), 0o600))
	mustRefuse(t, "not encrypted with that key", "restore", "--from", s.url, "--data", t.TempDir(), "--authorization-key", wrong)
	r := s.restored("--authorization-key", key)
	r.expect(want, facts)
	r.expect("t\n15\n0\n0", `INSERT INTO r (k) VALUES (0) RETURNING id > 100
SELECT count(*) FROM r WHERE k = 0 GROUP BY k
SELECT count(*) FROM pg_class WHERE relname = 'scratch'
SELECT count(*) FROM dbc.BackupsV`)
	reader := process.Connect(t, "postgres://reader:a%20long%20password@"+r.Address+"/tarn?sslmode=disable")
	require.Equal(t, "29190", process.Run(t, reader, "TABLE v"))
	require.Equal(t, string(read(t, key)), string(read(t, filepath.Join(r.Data, "authorization-key"))))

	r.run("DELETE FROM c WHERE id % 37 = 1")
	r.run("VACUUM FULL c")
	r.expect("28379", "SELECT count(*) FROM c")
	metadata, err := filepath.Glob(filepath.Join(r.Data, "objects", "*", "*", "metadata", "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, metadata)
	for _, file := range metadata {
		require.NotContains(t, string(read(t, file)), s.Data)
	}
}

func read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func TestDamageIsNamed(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.run("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT g, repeat(md5(g::text), 16) FROM generate_series(1, 20000) g")
	s.run("CREATE TABLE c WITH (orientation = column) AS SELECT g FROM generate_series(1, 50000) g")
	full := s.backUp("BACKUP")
	s.run("UPDATE t SET v = 'new' WHERE id = 77")
	increment := s.backUp("BACKUP INCREMENTAL")
	s.expect("t", "SELECT min(StoredBytes) * 3 < max(StoredBytes) FROM dbc.BackupsV")
	require.Contains(t, mustRun(t, "backup", "verify", s.url), increment+" is whole")

	objects, err := filepath.Glob(filepath.Join(s.dir, increment, "*"))
	require.NoError(t, err)
	seal := filepath.Join(s.dir, "complete", increment+".json")
	data := filepath.Join(t.TempDir(), "data")
	for _, object := range []string{objects[0], objects[len(objects)-1], seal} {
		whole := read(t, object)
		damaged := append([]byte(nil), whole...)
		damaged[len(damaged)/2] ^= 1
		require.NoError(t, os.WriteFile(object, damaged, 0o600))
		mustRefuse(t, object+" is damaged", "restore", "--from", s.url, "--data", data)
		require.NoError(t, os.Remove(object))
		mustRefuse(t, object+" is missing", "backup", "verify", s.url, increment)
		require.NoError(t, os.WriteFile(object, whole, 0o600))
	}
	require.NoDirExists(t, data)

	require.NoError(t, os.Rename(filepath.Join(s.dir, full), filepath.Join(s.dir, "elsewhere")))
	mustRefuse(t, full, "restore", s.URL("tarn"), "--table", "t", "--as", "u")
	s.expect("0", "SELECT count(*) FROM pg_class WHERE relname = 'u'")
	mustRun(t, "backup", "verify", s.url, s.backUp("BACKUP INCREMENTAL")) // It stores again what its base has lost.

	require.NoError(t, os.WriteFile(seal, []byte(`{"format": 2}`), 0o600))
	mustRefuse(t, "has format 2", "restore", "--from", s.url, "--backup", increment, "--data", data)
}

func TestWhoMayReachWhat(t *testing.T) {
	t.Parallel()
	allowed := t.TempDir()
	s := &system{t: t, Server: shared.Another(t, "--allow-location", allowed, "--backup-location", "file://"+allowed+"/backups")}
	s.conn = process.Connect(t, s.URL("tarn"))
	s.run("CREATE USER plain")
	name := s.backUp("BACKUP TO 'file://" + allowed + "/backups/nightly'")
	for sql, code := range map[string]string{
		"BACKUP TO 'file://" + allowed + "'":                                          "42501",
		"BACKUP TO 'file://" + allowed + "/backups2'":                                 "42501",
		"BACKUP TO 'file://" + allowed + "/backups/../other'":                         "42501",
		"BACKUP SCHEDULE TO 'file://" + allowed + "'":                                 "42501",
		"RESTORE FROM BACKUP AT 'file://" + allowed + "' TABLE t":                     "42501",
		"SELECT * FROM READ_NOS(USING LOCATION('file://" + allowed + "/backups/')) d": "42501",
		"SET LOCAL ROLE plain; BACKUP":                                                "42501",
		"SET LOCAL ROLE plain; BACKUP SCHEDULE OFF":                                   "42501",
		"SET LOCAL ROLE plain; DROP BACKUP '" + name + "'":                            "42501",
		"SET LOCAL ROLE plain; RESTORE FROM BACKUP TABLE t":                           "42501",
		"SELECT 1; BACKUP":                             "25001",
		"DROP BACKUP '../x'":                           "42704",
		"BACKUP SCHEDULE EVERY '0'":                    "22023",
		"RESTORE FROM BACKUP '" + name + "' TABLE nil": "42P01",
	} {
		_, err := s.conn.Exec(t.Context(), sql)
		assert.Equal(t, code, process.SQLState(err), "%s: %v", sql, err)
	}
	s.expect("1\n0", "SELECT count(*) FROM dbc.BackupsV\nSET ROLE plain\nSELECT count(*) FROM dbc.BackupsV")
	_, err := process.Connect(t, shared.URL("tarn")).Exec(t.Context(), "BACKUP")
	require.Equal(t, "55000", process.SQLState(err))
}

func TestScheduleAndRetention(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	manual := s.backUp("BACKUP")
	mustRun(t, "backup", "schedule", s.URL("tarn"), "--every", "1s", "--keep", "1s")
	s.expect("1|604800|1", "SELECT EverySeconds, FullEverySeconds, KeepSeconds FROM dbc.BackupScheduleV")
	const scheduled = " FROM dbc.BackupsV WHERE Origin = 'SCHEDULED' AND State = 'COMPLETE'"
	s.await("t", "SELECT count(*) > 1"+scheduled)
	full := s.run("SELECT BackupName" + scheduled + " AND Kind = 'FULL'")
	_, err := s.conn.Exec(t.Context(), "DROP BACKUP '"+full+"'")
	require.Equal(t, "2BP01", process.SQLState(err))

	s.run("BACKUP SCHEDULE EVERY '1s' FULL EVERY '1s' KEEP '1s'")
	s.await("0", "SELECT count(*) FROM dbc.BackupsV WHERE Kind = 'INCREMENTAL' OR BackupName = '"+full+"'")
	s.run("BACKUP SCHEDULE OFF")
	s.awaitRemoval(full)
	mustRun(t, "backup", "verify", s.url, manual)
	mustRun(t, "backup", "drop", s.URL("tarn"), manual)
	require.NotContains(t, mustRun(t, "backup", "list", s.url), manual)
}

// TestInterrupted holds a backup up at the manifest of its base, which it replaces by a pipe.
func TestInterrupted(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.run("CREATE TABLE c WITH (orientation = column) AS SELECT g FROM generate_series(1, 50000) g")
	s.run("VACUUM c")
	base := s.backUp("BACKUP")
	objects, err := filepath.Glob(filepath.Join(s.dir, base, "*"))
	require.NoError(t, err)
	for _, object := range objects {
		require.NoError(t, os.Remove(object))
		require.NoError(t, exec.Command("mkfifo", object).Run())
	}
	var client sync.WaitGroup
	defer client.Wait()
	client.Go(func() { _, _ = tarn("backup", "--incremental", s.URL("tarn")) }) // It loses its server.
	s.await("1", "SELECT count(*) FROM dbc.BackupsV WHERE State = 'RUNNING'")
	name := s.run("SELECT BackupName FROM dbc.BackupsV WHERE State = 'RUNNING'")
	s.Kill()
	require.NoError(t, os.Mkdir(filepath.Join(s.dir, name), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, name, "part"), nil, 0o600))
	require.NotContains(t, mustRun(t, "backup", "list", s.url), name)

	require.NoError(t, s.Start())
	s.conn = process.Connect(t, s.URL("tarn"))
	s.await("FAILED|the backup was interrupted", "SELECT State, LastError FROM dbc.BackupsV WHERE BackupName = '"+name+"'")
	s.awaitRemoval(name)
}
