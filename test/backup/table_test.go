package backup

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestOneTable(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.expect("", `CREATE USER clerk
CREATE FUNCTION sane(n int) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT n >= 0'
CREATE TABLE kinds (kind int PRIMARY KEY)
INSERT INTO kinds VALUES (0), (1)
CREATE TABLE r (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n serial, old int, kind int REFERENCES kinds, v text UNIQUE, size int CHECK (sane(size)))
INSERT INTO r (kind, v, size) SELECT g % 2, 'v' || g, g FROM generate_series(1, 1000) g
ALTER TABLE r DROP COLUMN old
GRANT SELECT ON r TO clerk
ALTER TABLE r ENABLE ROW LEVEL SECURITY
CREATE POLICY odd ON r TO clerk USING (kind = 1)
CREATE TABLE heap (a int) WITH (orientation = row)
INSERT INTO heap SELECT g FROM generate_series(1, 500) g
CREATE TABLE c (id int UNIQUE, day date, word text) WITH (orientation = column) PARTITION BY month(day)
INSERT INTO c SELECT g, date '2026-01-01' + g % 40, 'w' || g FROM generate_series(1, 30000) g
DELETE FROM c WHERE id % 37 = 0
VACUUM c
UPDATE c SET word = 'changed' WHERE id = 1
DELETE FROM c WHERE id = 2
INSERT INTO c VALUES (0, '2027-01-01', 'late')`)
	const checksum = "SELECT count(*), md5(string_agg(concat(id, day, word), '' ORDER BY id)) FROM "
	want := s.run(checksum + "c")
	name := s.backUp("BACKUP")
	s.run("DELETE FROM r; DELETE FROM c")

	mustRefuse(t, "already exists", "restore", s.URL("tarn"), "--table", "r")
	mustRun(t, "restore", s.URL("tarn"), "--table", "public.r", "--as", "r2", "--backup", name)
	s.expect(`1000|500500
50
t|t
23505: duplicate key
23514: check
23503: foreign key
500`, `SELECT count(*), sum(size) FROM r2
SELECT id FROM r2 WHERE v = 'v50'
DROP TABLE r
INSERT INTO r2 (v) VALUES ('new') RETURNING id > 1000, n > 1000
DO $$BEGIN INSERT INTO r2 (v) VALUES ('v1'); EXCEPTION WHEN unique_violation THEN RAISE unique_violation USING MESSAGE = 'duplicate key'; END$$
DO $$BEGIN INSERT INTO r2 (size) VALUES (-1); EXCEPTION WHEN check_violation THEN RAISE check_violation USING MESSAGE = 'check'; END$$
DO $$BEGIN DELETE FROM kinds; EXCEPTION WHEN foreign_key_violation THEN RAISE foreign_key_violation USING MESSAGE = 'foreign key'; END$$
SET LOCAL ROLE clerk; SELECT count(*) FROM r2`)

	s.expect("0\n"+want+"\n"+want+"\nchanged\nlate\n29190", `BEGIN; DROP TABLE c; RESTORE FROM BACKUP TABLE c; ROLLBACK
SELECT count(*) FROM c
BEGIN; DROP TABLE c; RESTORE FROM BACKUP TABLE c; `+checksum+`c; COMMIT
`+checksum+`c
SELECT word FROM c WHERE id = 1
SELECT word FROM c WHERE id = 0
INSERT INTO c VALUES (2, NULL, 'again'); DELETE FROM c WHERE id = 3
VACUUM c
SELECT count(DISTINCT id) FROM c`)

	// Another system has other ids, and counters that are behind.
	other := &system{t: t, Server: shared.Another(t, "--backup-location", s.url)}
	other.conn = process.Connect(t, process.NewDatabase(t, other.URL("tarn")))
	other.expect("1000|1000\n"+want+"\n1000|0|0", `RESTORE FROM BACKUP TABLE tarn.public.heap
INSERT INTO heap SELECT g FROM generate_series(501, 1000) g
SELECT count(*), count(DISTINCT a) FROM heap
RESTORE FROM BACKUP TABLE tarn.public.c
`+checksum+`c
RESTORE FROM BACKUP TABLE tarn.public.r
SELECT count(*), (SELECT count(*) FROM pg_policies), (SELECT count(*) FROM pg_constraint WHERE conrelid = 'r'::regclass AND contype IN ('c', 'f')) FROM r`)

	other.run("DROP TABLE r; CREATE TABLE kinds (name text, kind int PRIMARY KEY)")
	_, err := other.conn.Exec(t.Context(), "RESTORE FROM BACKUP TABLE tarn.public.r")
	require.Equal(t, "23503", process.SQLState(err))
	other.run("RESTORE FROM BACKUP TABLE tarn.public.r WITHOUT FOREIGN KEYS")
}
