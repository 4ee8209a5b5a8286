//go:build interop

package querygrid

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func (s site) failsSomehow(sql, words string) {
	s.t.Helper()
	_, err := s.conn.PgConn().Exec(s.t.Context(), sql).ReadAll()
	require.ErrorContains(s.t, err, words, sql)
}

func TestMariaDB(t *testing.T) {
	root, address := process.StartMariaDB(t)
	testMySQLProtocol(t, root, address)
}

func TestMySQL(t *testing.T) {
	root, address := process.StartMySQL(t)
	testMySQLProtocol(t, root, address)
}

func testMySQLProtocol(t *testing.T, root *sql.DB, address string) {
	_, err := root.Exec(`CREATE DATABASE shop CHARACTER SET utf8mb4; USE shop; CREATE USER ana@'127.0.0.1' IDENTIFIED BY 'mountain-lake'; GRANT ALL ON shop.* TO ana@'127.0.0.1';
		CREATE TABLE t (ID int, tiny tinyint unsigned, big bigint unsigned, price decimal(9,2) unsigned, wide decimal(30,10), f float, d double, flag bit(1), bits bit(10),
			code char(4), name varchar(20), latin varchar(9) CHARACTER SET latin1, e enum('b', 'a'), bytes varbinary(4), y year,
			day date, at datetime(3), zoned timestamp(6) NULL, span time(1));
		INSERT INTO t VALUES
			(1, 255, 18446744073709551615, 9999999.99, 12345678901234567890.0000000001, 16777215, 1e308, 1, 513, 'ab', 'apple', 'é', 'b', 0x00ff, 2024,
				'1000-01-01', '2024-02-29 12:00:00.123', '2024-03-10 05:00:00.000001', '-838:59:59'),
			(2, 0, 18446744073709551614, 0, 12345678901234567890.0000000002, 0.1, -0.5, 0, 0, 'AB  ', 'Apple ', 'e', 'a', '', 1999,
				'9999-12-31', '2024-03-10', '1970-01-01 05:00:01', '10:00:00.5');
		INSERT INTO t (id, name) VALUES (3, 'äpple'), (4, '😀 it''s \\ "x"'), (5, 'apple '), (6, NULL);
		CREATE TABLE Again LIKE t; CREATE VIEW v AS SELECT id FROM t;
		CREATE TABLE odd (id int, day date, place point, j json); INSERT INTO odd VALUES (1, '0000-00-00', NULL, '[1]');
		CREATE TABLE ` + "`a``b`" + ` (id int AUTO_INCREMENT PRIMARY KEY, n tinyint, note varchar(9) DEFAULT 'unset')`)
	require.NoError(t, err)
	here := newSite(t, shared.URL("tarn"))
	here.link("mysql", "mysql://ana:mountain-lake@"+address+"/shop")

	here.gives("SELECT * FROM shop.t@s WHERE id < 3 ORDER BY id",
		`1|255|18446744073709551615|9999999.99|12345678901234567890.0000000001|1.6777215e+07|1e+308|t|\x0201|ab  |apple|é|b|\x00ff|2024|`+
			`1000-01-01|2024-02-29 12:00:00.123|2024-03-10 00:00:00.000001+00|-838:59:59`,
		`2|0|18446744073709551614|0.00|12345678901234567890.0000000002|0.1|-0.5|f|\x0000|AB  |Apple |e|a|\x|1999|`+
			`9999-12-31|2024-03-10 00:00:00|1970-01-01 00:00:01+00|10:00:00.5`)
	here.run("SET TIME ZONE 'America/New_York'")
	here.agrees(true, "id IN (1, 3)", "id <> 2", "tiny > -1", "big = 18446744073709551614", "big < 18446744073709551615", "price > 0", "wide = 12345678901234567890.0000000002",
		"name = 'apple'", "name = 'apple '", "name <> 'apple'", "name IN ('äpple', 'x')", "name > 'apple'", "name < 'a'", "name LIKE 'a%'", "name LIKE '_pple'", "name LIKE '_ it%'",
		`name = '😀 it''s \ "x"'`, "NOT (name = 'apple' OR id = 3)", "code = 'AB'", "latin = 'é'", "latin = '😀'", "latin = 'e'", "e < 'b'", "e = '1'", `bytes = '\x00ff'`, `bytes < '\x01'`,
		"day > '2024-01-01'", "at = '2024-02-29 12:00:00.123'", "zoned > '2024-03-09 19:00'", "span IS NULL")
	here.agrees(false, "y = 24", "f = 0.1::real", "d < 'NaN'", "flag", "day < 'infinity'", "day > '0001-01-01'", "zoned < '2100-01-01'", "span > '1 day'")
	here.run("RESET TIME ZONE")

	here.run("INSERT INTO again@s SELECT * FROM t@s")
	here.gives("SELECT * FROM again@s ORDER BY id", here.run("SELECT * FROM t@s ORDER BY id"))
	here.run("INSERT INTO \"a`b\"@s (n) SELECT g % 100 FROM generate_series(1, 5000) g")
	here.fails("INSERT INTO \"a`b\"@s (n) SELECT g / 20 FROM generate_series(1, 5000) g", "22003", "Out of range")
	here.fails("INSERT INTO \"a`b\"@s (id) VALUES (1)", "23505", "Duplicate")
	here.fails("INSERT INTO t@s (d) VALUES ('NaN')", "22000", "cannot be sent")
	here.gives("SELECT count(*), max(id), min(note) FROM \"a`b\"@s", "5000|5000|unset")
	here.gives("SELECT count(*) FROM (SELECT * FROM FOREIGN TABLE ('SELECT x.id FROM `a``b` x, `a``b` y')@s LIMIT 3) few", "3")
	here.gives("SELECT * FROM FOREIGN TABLE (SELECT count(*) AS n, sum(price) AS total, 1 AS one, NULL AS nothing, avg(id) AS mean, max(at) AS latest FROM t)@s",
		"6|9999999.99|1|NULL|3.5000|2024-03-10 00:00:00")

	here.gives("SELECT j FROM odd@s", "[1]")
	here.fails("SELECT place FROM odd@s", "0A000", "point")
	here.failsSomehow("SELECT day FROM odd@s", "0000-00-00")
	here.gives("HELP FOREIGN SERVER s", "shop")
	here.gives(`HELP FOREIGN DATABASE shop@s`, here.run("SELECT * FROM FOREIGN TABLE (SELECT table_name, IF(table_name = 'v', 'V', 'T') AS kind FROM information_schema.tables WHERE table_schema = 'shop' ORDER BY 1)@s"))
	require.Contains(t, here.run("HELP FOREIGN TABLE t@s"), "price|numeric(9,2)|decimal(9,2) unsigned")
	here.fails("TABLE absent@s", "42P01", "absent")
	here.fails("TABLE mysql.user@s", "42501", "'********'@")

	file := filepath.Join(t.TempDir(), "ids")
	require.NoError(t, os.WriteFile(file, []byte("99\n"), 0o600))
	for _, text := range []string{"DELETE FROM t", "SELECT 1; DELETE FROM t", "LOAD DATA LOCAL INFILE '" + file + "' INTO TABLE t"} {
		here.fails("SELECT * FROM FOREIGN TABLE ($$"+text+"$$)@s", "42601", "syntax")
	}
	here.cancels("SELECT * FROM FOREIGN TABLE (SELECT benchmark(100000000000, sha2(id, 256)) AS slow FROM t)@s", func() (running bool) {
		require.NoError(t, root.QueryRow("SELECT count(*) > 0 FROM information_schema.processlist WHERE user = 'ana'").Scan(&running))
		return running
	})
	here.gives("SELECT count(*) FROM t@s", "6")
}
