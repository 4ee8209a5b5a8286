package differential

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// Every table has a unique id, a small k to join on, and these.
var tableColumns = []struct {
	name     string
	typ      *sqlType
	declared string
}{
	{"b", boolean, ""}, {"i2", smallint, ""}, {"i4", integer, ""}, {"i8", bigint, ""},
	{"n", numeric, "numeric(9,2)"}, {"wide", numeric, "numeric(24,6)"}, {"bare", numeric, ""}, {"f4", float4, ""}, {"f8", float8, ""},
	{"c", char, ""}, {"v", varchar, "varchar(10)"}, {"s", text, ""}, {"y", bytea, ""},
	{"d", date, ""}, {"tm", clock, ""}, {"ts", timestamp, ""}, {"tz", timestamptz, ""}, {"iv", interval, ""},
	{"uu", uuid, ""}, {"j", json, ""}, {"jb", jsonb, ""}, {"ai", integers, ""}, {"sa", texts, ""},
}

type table struct {
	name    string
	rows    int
	extreme bool
}

var (
	tables = []table{{"t", 14, false}, {"u", 7, false}, {"x", 12, true}, {"e", 0, false}}
	// Queries draw from these. Most arithmetic on x fails, so it cannot be the usual table.
	drawnTables = strings.Fields("t t t t t t t t t t t t t t t t u u u u u u u u u u x x x x x x x e")
)

// layout says which tables are in OFS, and the primary indexes of some of those. The others are in BFS.
type layout struct {
	name, inOFS string
	indexes     map[string]string
}

var (
	layouts = []layout{{name: "ofs", inOFS: "t u x e"}, {name: "bfs"}, {name: "mixed", inOFS: "u x"}}
	// A query of row tables alone never leaves the primary, so a compute group has layouts of its own.
	groupLayouts = []layout{
		{name: "ofs", inOFS: "t u x e"},
		{name: "indexed", inOFS: "t u x e", indexes: map[string]string{"t": "k", "u": "k", "x": "id", "e": "k"}},
		{name: "mixed and indexed", inOFS: "t x e", indexes: map[string]string{"t": "s", "x": "i8"}},
	}
)

func (l layout) columnar(t table) bool { return strings.Contains(l.inOFS, t.name) }

// create returns the statements that make and fill the tables. PostgreSQL has the nil layout.
func create(seed uint64, l *layout) (statements []string) {
	definitions := "id int4 NOT NULL, k int4"
	for _, c := range tableColumns {
		definitions += ", " + c.name + " " + cmp.Or(c.declared, c.typ.name)
	}
	for i, t := range tables {
		switch {
		case l == nil:
			statements = append(statements, fmt.Sprintf("CREATE TABLE %s (%s)", t.name, definitions))
		case l.indexes[t.name] != "":
			statements = append(statements, fmt.Sprintf("CREATE TABLE %s, STORAGE = TD_OFSSTORAGE (%s) PRIMARY INDEX (%s)", t.name, definitions, l.indexes[t.name]))
		case l.columnar(t):
			statements = append(statements, fmt.Sprintf("CREATE TABLE %s (%s) WITH (orientation = column)", t.name, definitions))
		default:
			statements = append(statements, fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (id)) WITH (orientation = row)", t.name, definitions))
			for key := range strings.SplitSeq("k, i4|i2|i8 DESC|n|bare|f4|f8|c|v|s|y|d|tm|ts|tz|iv|uu|lower(s)", "|") {
				statements = append(statements, fmt.Sprintf("CREATE INDEX ON %s (%s)", t.name, key))
			}
			statements = append(statements, fmt.Sprintf("CREATE INDEX ON %s (i4) INCLUDE (s) WHERE b", t.name))
		}
		if t.rows > 0 {
			statements = append(statements, t.insert(rand.New(rand.NewPCG(seed, uint64(i))), 1))
		}
	}
	return statements
}

// insert draws rows with ids from first. The last has only NULLs beside its id.
func (t table) insert(random *rand.Rand, first int) string {
	rows := make([]string, t.rows)
	for i := range rows {
		values := []string{strconv.Itoa(first + i), "NULL"}
		if i < t.rows-1 {
			values[1] = strconv.Itoa(random.IntN(6))
		}
		for _, c := range tableColumns {
			switch {
			case i == t.rows-1 || random.IntN(7) == 0:
				values = append(values, "NULL")
			case t.extreme && random.IntN(5) > 0:
				values = append(values, quoted(pick(random, c.typ.extreme)))
			default:
				values = append(values, quoted(pick(random, c.typ.usual)))
			}
		}
		rows[i] = "(" + strings.Join(values, ", ") + ")"
	}
	return "INSERT INTO " + t.name + " VALUES " + strings.Join(rows, ", ")
}

// churn returns statements that change no table's rows. They leave some in a delta and some in objects,
// beside deleted rows whose extreme values must not raise errors.
func churn(seed uint64) (statements []string) {
	for _, t := range tables {
		doomed := table{t.name, 3, true}
		statements = append(statements, doomed.insert(rand.New(rand.NewPCG(seed, 0)), 100), "VACUUM "+t.name,
			"DELETE FROM "+t.name+" WHERE id >= 100", "UPDATE "+t.name+" SET k = k WHERE id % 5 = 0")
	}
	return statements
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
