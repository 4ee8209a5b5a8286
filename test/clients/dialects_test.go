//go:build interop

package clients

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// TestCatalogsReadAlikeInEveryDialect holds the sections in which a client reads only the catalogs to the usual answers.
func TestCatalogsReadAlikeInEveryDialect(t *testing.T) {
	for _, client := range []struct {
		answers, sections string
		run               func(*testing.T, account) string
	}{
		{"psql_describe", "^(l|d|sf).* [^m]|^d[a-zA-Z]*$", describeWithPsql},
		{"sqlalchemy", "schemas|^names|columns|constraints|table_options|view_definition", useSQLAlchemy},
		{"psqlodbc", "tables|columns|keys|statistics|procedures", useODBC},
		{"pgjdbc", "tables|columns|^keys|indexes|privileges|types and", useJDBC},
	} {
		for _, dialect := range []string{"TD", "ORA", "MYSQL"} {
			t.Run(client.answers+"/"+dialect, func(t *testing.T) {
				t.Parallel()
				a := newAccount(t, shared.URL("tarn"), newID())
				a.openShop(t)
				a.speak(t, dialect)
				chosen := regexp.MustCompile(client.sections)
				isOther := func(section string) bool { return !chosen.MatchString(titleOf(section)) }
				wanted := wantedSections(t, filepath.Join("testdata", "answers", client.answers), "tarn")
				printed := sections(strings.ReplaceAll(client.run(t, a), a.id, anyID))
				requireSameSections(t, slices.DeleteFunc(wanted, isOther), slices.DeleteFunc(printed, isOther))
			})
		}
	}
}

func (a account) speak(t *testing.T, dialect string) {
	t.Helper()
	process.Run(t, process.Connect(t, a.url.String()), a.named("alter database shop_xxxxxxxx set dialect = '"+dialect+"'"))
}

func TestTeradataDumpRestores(t *testing.T) {
	t.Parallel()
	from, to := newAccount(t, shared.URL("tarn"), newID()), newAccount(t, shared.URL("tarn"), newID())
	from.speak(t, "TD")
	to.speak(t, "TD")
	const strict = "--set=ON_ERROR_STOP=1"
	psql(t, from, `
		CREATE DATABASE shop AS PERM = 0;
		DATABASE shop;
		CT item (k INTEGER CHECK (k MOD 2 = 0), s CHAR(3) UPPERCASE DEFAULT 'x' TITLE 'It''s', d DATE FORMAT 'YY/MM/DD', b BYTEINT);
		CT word (s VARCHAR(5));
		CREATE GLOBAL TEMPORARY TABLE work (k INTEGER) ON COMMIT PRESERVE ROWS;
		ALTER TABLE item RENAME k TO id;
		REPLACE VIEW both_of (x, y) AS SEL item.id, word.s FROM item, word WHERE item.s = word.s;
		REPLACE VIEW above AS SEL TOP 1 x, y FROM both_of;
		DROP TABLE word;
		CT word (k INTEGER, s VARCHAR(5));
		INS item (id, s) VALUES (2, 'ab');
		INS word (1, 'Ab');`, strict)
	dump := from.run(t, "", peerProgram(t, "postgres/bin/pg_dump"), "--exclude-schema=dbc", "--no-table-access-method", "--no-owner")
	psql(t, to, dump, strict)

	const look = "SHOW TABLE shop.item; SHOW TABLE shop.work; SHOW VIEW shop.both_of; SEL * FROM shop.above;"
	restored := psql(t, to, look, strict, "-At")
	require.Equal(t, psql(t, from, look, strict, "-At"), restored)
	require.Contains(t, restored, "2|Ab")
}
