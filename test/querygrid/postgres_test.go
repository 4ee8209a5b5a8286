//go:build interop

package querygrid

import (
	"testing"

	"github.com/tarn-db/tarn/test/process"
)

func TestPostgreSQL(t *testing.T) {
	testPostgresProtocol(t, "postgresql", newSite(t, process.Peer(t, "TARN_TEST_POSTGRES")))
}

func TestPostgreSQLsOwnTypesAndCollations(t *testing.T) {
	remote, here := newSite(t, process.Peer(t, "TARN_TEST_POSTGRES")), newSite(t, shared.URL("tarn"))
	remote.run(`CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN positive AS int CHECK (VALUE > 0);
		CREATE TABLE t (id positive, english text COLLATE "en-x-icu", loose text COLLATE caseless, m mood, wide numeric(50,2), round numeric(3,-2));
		INSERT INTO t VALUES (1, 'B', 'A', 'sad', 1.25, 1200), (2, 'a', 'a', 'glad', NULL, NULL);
		CREATE TABLE odd (id int, p point, cash money, n numeric, grid int[]);
		INSERT INTO odd VALUES (1, '(1,2)', 1, 1e-20, '{{1},{2}}'), (2, NULL, NULL, 'NaN', '[0:0]={1}'), (3, NULL, NULL, 1e30, NULL)`)
	here.link("postgresql", remote.url)
	here.gives("SELECT * FROM t@s ORDER BY id", "1|B|A|sad|1.25|1200", "2|a|a|glad|NULL|NULL")
	here.agrees(true, "english < 'a'", "english >= 'a'", "loose = 'a'", "loose <> 'a'", "loose LIKE 'a%'", "wide = 1.25", "round = 1200", "m IS NOT NULL")
	here.agrees(false, "m < 'h'", "m = 'unheard of'")

	here.gives("SELECT count(id) FROM odd@s", "3")
	here.gives("HELP FOREIGN TABLE odd@s", "id|integer|integer", "p|NULL|point", "cash|NULL|money", "n|numeric|numeric", "grid|integer[]|integer[]")
	here.fails("TABLE odd@s", "0A000", `column "p", of type point`)
	here.fails("SELECT id FROM odd@s WHERE cash IS NULL", "0A000", "money")
	for _, id := range []string{"1", "2", "3"} {
		here.failsSomehow("SELECT n FROM odd@s WHERE id = "+id, `column "n" has a value that numeric cannot hold`)
	}
	here.failsSomehow("SELECT grid FROM odd@s WHERE id = 1", `column "grid"`)
	here.failsSomehow("SELECT grid FROM odd@s WHERE id = 2", `column "grid"`)

	here.run("INSERT INTO t@s (id, m) VALUES (3, 'glad'); INSERT INTO odd@s (id, p) VALUES (4, '(3,4)')")
	remote.gives("SELECT m, p FROM t, odd WHERE t.id = 3 AND odd.id = 4", "glad|(3,4)")
	here.fails("INSERT INTO t@s (id) VALUES (0)", "23514", "positive")
}
