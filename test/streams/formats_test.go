package streams

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestJSONMeetsTheTablesRules(t *testing.T) {
	inEachStore(t, func(t *testing.T, storage string) {
		f := newFixture(t, 1)
		f.run(`CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
			CREATE TABLE t, ` + storage + ` (id int PRIMARY KEY, unit_price numeric(5,2) CHECK (unit_price > 0), day date, note text DEFAULT 'unset', tags text[],
				parent int REFERENCES parent DEFERRABLE INITIALLY DEFERRED, twice int GENERATED ALWAYS AS (id * 2) STORED);
			CREATE INDEX ON t (day)`)
		f.send(0,
			`{"id": 1, "unitPrice": 1.5, "day": "2024-01-31", "tags": ["a", null], "parent": 1, "extra": {}}`,
			`{"id": 2, "note": null}`,
			`{"id": 1, "note": "again"}`,
			`{"id": 3, "unit_price": -1}`,
			`{"id": "x"}`,
			"{\"id\": 4, \"note\": \"\xff\"}",
			`{"id": 5`,
			`{"other": 1}`,
			``,
			`{"id": 6, "day": "01/02/2024"}`,
			`{"id": 7, "parent": 9}`,
			`{"note": "no id"}`,
			`{"id": 8, "note": "last"}`)
		f.run("CREATE STREAM s FROM 'events'@k INTO t LOG INTO bad")
		f.settle(13)
		f.gives("SELECT * FROM t ORDER BY id", "1|1.50|2024-01-31|unset|{a,NULL}|1|2", "2|NULL|NULL|NULL|NULL|NULL|4", "8|NULL|NULL|last|NULL|NULL|16")
		f.gives("SELECT id FROM t WHERE day = '2024-01-31'", "1")
		f.gives("SELECT min(filename), string_agg(rownum::text, ' ' ORDER BY rownum) FROM bad", "events/0|2 3 4 5 6 7 8 9 10 11")
		f.gives("SELECT rawrecord FROM bad WHERE rownum IN (2, 5) ORDER BY rownum", `{"id": 1, "note": "again"}`, `{"id": 4, "note": "\xff"}`)
		f.gives("SELECT detail LIKE 'column id: %' FROM bad WHERE rownum = 4", "t")
		f.await("SELECT State, Lag, AppliedMessages, RejectedMessages FROM dbc.StreamsV", "RUNNING|0|3|10")

		f.run("ALTER TABLE t ADD later int; ALTER TABLE t RENAME TO renamed")
		f.send(0, `{"id": 9, "later": 5}`)
		f.await("SELECT later FROM renamed WHERE id = 9", "5")
	})
}

func TestAFewBadMessagesAmongMany(t *testing.T) {
	inEachStore(t, func(t *testing.T, storage string) {
		f := newFixture(t, 1)
		f.run("CREATE TABLE t, " + storage + " (id int CHECK (id % 7001 <> 0))")
		f.send(0, ids(1, 30_000)...)
		f.run("CREATE STREAM s FROM 'events'@k INTO t LOG INTO bad")
		f.settle(30_000)
		f.gives("SELECT count(*), count(DISTINCT id) FROM t", "29996|29996")
		f.gives("SELECT rownum + 1 FROM bad ORDER BY 1", "7001", "14002", "21003", "28004")
	})
}

func TestCSV(t *testing.T) {
	f := newFixture(t, 1)
	f.run(`CREATE TABLE t (id int, name text, price numeric(5,2), day date);
		CREATE STREAM s FROM 'events'@k INTO t USING FORMAT('csv') DELIMITER(';') DECIMAL('comma') DATE_ORDER('dmy') LOG INTO bad;
		ALTER TABLE t ADD later int DEFAULT 7`)
	f.send(0, "1;\"a;\"\"b\"\"\nc\";1,5;01.02.2024\n", "2;;;", "3;short", "4;a;1;\n5;b;2;")
	f.settle(4)
	f.gives("SELECT * FROM t ORDER BY id", "1|a;\"b\"\nc|1.50|2024-02-01|7", "2|NULL|NULL|NULL|7")
	f.gives("SELECT rownum FROM bad ORDER BY 1", "2", "3")
}

func TestChangeEvents(t *testing.T) {
	inEachStore(t, func(t *testing.T, storage string) {
		f := newFixture(t, 1)
		f.run(`CREATE TABLE t, ` + storage + ` (id int PRIMARY KEY, name text UNIQUE, n int NOT NULL DEFAULT 0);
			CREATE TABLE child (id int REFERENCES t ON UPDATE CASCADE ON DELETE CASCADE);
			INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 3), (4, 'd', 4); INSERT INTO child VALUES (3), (4)`)
		event := func(op, images string) string { return `{"table": "shop.t", "op_type": "` + op + `", ` + images + "}" }
		f.send(0,
			// Two rows swap a unique value by way of a third.
			event("U", `"after": {"id": 1, "name": "spare"}`), event("U", `"after": {"id": 2, "name": "a"}`), event("U", `"before": {"id": 1}, "after": {"name": "b"}`),
			event("U", `"before": {"id": 3}, "after": {"id": 30}`),
			event("D", `"before": {"id": 4}, "after": null`), event("I", `"after": {"id": 4}`),
			event("D", `"before": {"id": 99}`),
			`{"table": "shop.other", "op_type": "D", "before": {"id": 1}}`,
			event("I", `"after": {"id": 5, "name": "a"}`), event("U", `"after": {"id": 2, "n": null}`), event("I", `"after": {"name": "keyless"}`),
			event("T", `"after": {}`), event("D", `"before": {"id": "x"}`), `[]`)
		f.run("CREATE STREAM s FROM 'events'@k INTO t USING FORMAT('changes') SOURCE_TABLE('t') LOG INTO bad")
		f.settle(14)
		f.gives("SELECT * FROM t ORDER BY id", "1|b|1", "2|a|2", "4|NULL|0", "30|c|3")
		f.gives("SELECT * FROM child", "30")
		f.gives("SELECT string_agg(rownum::text, ' ' ORDER BY rownum) FROM bad", "8 9 10 11 12 13")
	})
}

func TestRandomChangesMatchAModel(t *testing.T) {
	for name, table := range map[string]string{"keyed": "(id int, part text, a int, b int, PRIMARY KEY (id, part))", "plain": "(id int, part text, a int, b int)"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			f.run("CREATE TABLE t " + table + "; CREATE STREAM s FROM 'events'@k INTO t USING FORMAT('changes') KEY('id, part') INTERVAL('10ms')")
			random, model, sent := rand.New(rand.NewPCG(7, 7)), map[int][2]string{}, 0
			for _, size := range []int{25_000, 1, 300, 3000} {
				events := make([]string, size)
				for i := range events {
					id, value := random.IntN(15_000), fmt.Sprint(random.IntN(100))
					row, found := model[id]
					if !found {
						row = [2]string{"NULL", "NULL"}
					}
					switch choice := random.IntN(3); choice {
					case 2:
						events[i] = fmt.Sprintf(`{"op_type": "D", "before": {"id": %d, "part": "x"}}`, id)
						delete(model, id)
					default:
						events[i] = fmt.Sprintf(`{"op_type": "U", "after": {"id": %d, "part": "x", "%c": %s}}`, id, 'a'+choice, value)
						row[choice] = value
						model[id] = row
					}
				}
				f.send(0, events...)
				sent += size
				f.settle(sent)
			}
			var want []string
			for _, id := range slices.Sorted(maps.Keys(model)) {
				want = append(want, fmt.Sprintf("%d|%s|%s", id, model[id][0], model[id][1]))
			}
			f.gives("SELECT id, a, b FROM t ORDER BY id", want...)
		})
	}
}

func TestDebezium(t *testing.T) {
	f := newFixture(t, 1)
	f.run(`CREATE TABLE t (id int PRIMARY KEY, price numeric(9,2), day date, at timestamp, zoned timestamptz, data bytea, doc jsonb, long text);
		CREATE STREAM s FROM 'events'@k INTO t USING FORMAT('debezium') LOG INTO bad`)
	const schema = `{"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": [{"field": "id", "type": "int32"},
		{"field": "price", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}},
		{"field": "day", "type": "int32", "name": "io.debezium.time.Date"}, {"field": "at", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
		{"field": "zoned", "type": "string", "name": "io.debezium.time.ZonedTimestamp"}, {"field": "data", "type": "bytes"}]}]}`
	f.send(0,
		`{"schema": `+schema+`, "payload": {"op": "r", "before": null, "after": {"id": 1, "price": "z8c=", "day": 19753, "at": 1706702400000001,
			"zoned": "2024-01-31T12:00:00+01:00", "data": "AP8=", "doc": "{\"a\": 1}", "long": "kept"}}}`,
		`{"op": "u", "before": null, "after": {"id": 1, "day": -1, "long": "__debezium_unavailable_value"}}`,
		`{"op": "c", "after": {"id": 2}}`, `{"op": "d", "before": {"id": 2, "price": null}, "after": null}`, `{"schema": null, "payload": null}`,
		`{"op": "c", "after": {"id": 3, "at": 1706702400000}}`, `{"op": "c", "after": {"id": 4, "price": "1234"}}`)
	require.NoError(t, f.producer.ProduceSync(t.Context(), &kgo.Record{Key: []byte("2")}).FirstErr())
	f.settle(8)
	f.gives("SELECT * FROM t", `1|-123.45|1969-12-31|2024-01-31 12:00:00.000001|2024-01-31 11:00:00+00|\x00ff|{"a": 1}|kept`)
	f.gives("SELECT rownum, detail ~ 'TIME_UNIT|DECIMALS' FROM bad ORDER BY 1", "5|t", "6|t")

	f.run("ALTER STREAM s USING TIME_UNIT('ms') DECIMALS('string') RESTART AT 'earliest'")
	f.await("SELECT id, price, at FROM t WHERE id > 1 ORDER BY id", "3|NULL|2024-01-31 12:00:00", "4|1234.00|NULL")
}

// The changes of a table with an array reach it by another way than those of a table without.
func TestChangesKeepEachType(t *testing.T) {
	for _, list := range []string{"text", "int[]"} {
		t.Run(list, func(t *testing.T) {
			f := newFixture(t, 1)
			f.run("CREATE TABLE t (id char(3) PRIMARY KEY, n numeric(30,2), at timestamp(0), span interval, doc jsonb, raw bytea, list " + list + ")")
			f.send(0, `{"op_type": "I", "after": {"id": "a", "n": 1.5, "at": "2024-01-31 10:00:00", "span": "1 day", "doc": {"b":1}, "raw": "\\x00", "list": "{1,2}"}}`,
				`{"op_type": "I", "after": {"id": "b", "n": null, "at": null, "span": null, "doc": null, "raw": null, "list": null}}`)
			f.run("CREATE STREAM s FROM 'events'@k INTO t USING FORMAT('changes')")
			f.settle(2)
			f.gives("SELECT * FROM t ORDER BY id", `a  |1.50|2024-01-31 10:00:00|1 day|{"b": 1}|\x00|{1,2}`, "b  |NULL|NULL|NULL|NULL|NULL|NULL")
		})
	}
}
