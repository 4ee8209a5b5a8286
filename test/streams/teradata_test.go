package streams

import "testing"

func TestKeysThatIgnoreCase(t *testing.T) {
	inEachStore(t, func(t *testing.T, storage string) {
		f := newFixture(t, 1)
		f.run("SET dialect = 'TD'")
		f.run("CREATE MULTISET TABLE t, " + storage + " (k varchar(5) NOT NULL, v int)")
		f.run("CREATE STREAM s FROM 'events'@k INTO t USING FORMAT('changes') KEY('k') LOG INTO bad")
		first, moved := `{"op_type": "I", "after": {"k": "b", "v": 1}}`, `{"op_type": "U", "before": {"k": "b"}, "after": {"k": "c", "v": 2}}`
		f.send(0, `{"op_type": "I", "after": {"k": "a", "v": 1}}`, `{"op_type": "U", "before": {"k": "a"}, "after": {"k": "A"}}`,
			first, moved, first, moved, // A connector that restarts sends its last events again.
			"{")
		f.settle(7)
		f.gives("SELECT * FROM t ORDER BY k", "A|1", "c|2")
		f.gives("SELECT rownum, detail LIKE 'the message is not JSON%' FROM bad", "6|t")
	})
}

func TestATemporalTableSuppliesItsTimes(t *testing.T) {
	f := newFixture(t, 1)
	f.run("SET dialect = 'TD'")
	f.run("CREATE MULTISET TABLE t (id int, held period(date) NOT NULL AS VALIDTIME, known period(timestamp(6) with time zone) NOT NULL AS TRANSACTIONTIME)")
	f.run("CREATE STREAM s FROM 'events'@k INTO t")
	f.send(0, "\ufeff"+`{"id": 1}`, `{"id": 2, "held": "('2020-01-01', '2021-01-01')"}`)
	f.settle(2)
	f.gives("NONSEQUENCED VALIDTIME SELECT id, END(held) FROM t ORDER BY 1", "1|9999-12-31", "2|2021-01-01")
}
