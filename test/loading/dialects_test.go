package loading

import "testing"

// newBenchIn returns a bench whose database has a dialect, which only later connections speak.
func newBenchIn(t *testing.T, dialect string) *bench {
	b := newBench(t, shared)
	b.run("alter database " + b.run("select current_database()") + " set dialect = '" + dialect + "'")
	return b
}

func TestLoadsInEachDialect(t *testing.T) {
	for dialect, want := range map[string]string{"TD": "3|0", "TD_ANSI": "2|0", "MYSQL": "3|0", "ORA": "2|1"} {
		t.Run(dialect, func(t *testing.T) {
			b := newBenchIn(t, dialect)
			b.write("a.csv", "id,name,date\n1,a,2024-01-31\n1,a,2024-01-31\n1,A,2024-01-31\n2,\"\",\n")
			b.load("a.csv t", true, "Loaded 4 rows")
			b.load("a.csv t", true, "is already loaded")
			b.expect("select count(*) filter (where name = 'a'), count(*) - count(name) from t", want)
			b.write("b.csv", "id,date\n3,2024-02-01\nx,\n")
			b.load("b.csv t --reject-limit 1 --log-into bad", true, "1 row was rejected")
			b.expect("select max(date), (select rawrecord from bad) from t", "2024-02-01|x,")
		})
	}
}

func TestLoadsIntoTeradatasTables(t *testing.T) {
	b := newBenchIn(t, "TD")
	b.run("set dialect = 'TD'")
	b.run(`create multiset table "Price" (k int, held period(date) not null as validtime, known period(timestamp(6) with time zone) not null as transactiontime)`)
	b.write("a.csv", "k\n1\nx\n")
	b.load(`a.csv "Price" --reject-limit 1 --log-into bad`, true, "Loaded 1 row")
	b.expect("select k from price", "1")
}
