package scale

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/bench/tpc"
	"github.com/tarn-db/tarn/test/process"
)

var sizes = []int{1, 2, 4, 8}

// rowTables are in BFS where the others have primary indexes. No query reads only these.
var rowTables = []string{"nation", "supplier", "store", "promotion", "warehouse", "household_demographics"}

// loaded is a suite's tables in one layout.
type loaded struct {
	name      string
	suite     *tpc.Suite
	data      *tpc.Data
	reference *tpc.DuckDB
	conn      *pgx.Conn
}

func load(t *testing.T, suite *tpc.Suite) (layouts []*loaded) {
	data, err := suite.Generate(t.Context(), 0.01, t.TempDir())
	require.NoError(t, err)
	reference, err := data.OpenNative(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, reference.Close()) })
	add := func(name string, create func(tpc.Table) string) {
		l := &loaded{name: suite.Name + " " + name, suite: suite, data: data, reference: reference, conn: freshConn(t)}
		require.NoError(t, data.LoadAs(t.Context(), l.conn, create))
		l.deleteAndRestore(t)
		layouts = append(layouts, l)
	}
	add("plain", tpc.Table.CreatePlain)
	add("indexed", func(table tpc.Table) string {
		if slices.Contains(rowTables, table.Name) {
			return table.CreatePlain() + " UNIQUE PRIMARY INDEX (" + table.Columns[0].Name + ")"
		}
		return table.CreateIndexed()
	})
	return layouts
}

// eachLarge visits the tables in OFS that grow with the scale, each with a column of integers.
func (l *loaded) eachLarge(visit func(table, column string)) {
	for _, table := range l.data.Tables {
		if table.Index != "" && !slices.Contains(rowTables, table.Name) {
			visit(table.Name, table.Columns[0].Name)
		}
	}
}

// deleteAndRestore leaves the rows as they were, and objects with deleted rows in them.
func (l *loaded) deleteAndRestore(t *testing.T) {
	l.eachLarge(func(table, column string) {
		some := " FROM " + table + " WHERE " + column + " % 11 = 1"
		runAll(t, l.conn, "VACUUM "+table, "CREATE TEMPORARY TABLE aside AS SELECT *"+some, "DELETE"+some, "VACUUM "+table,
			"INSERT INTO "+table+" SELECT * FROM aside", "DROP TABLE aside")
	})
	require.NotEqual(t, "0", process.Run(t, l.conn, "SELECT count(*) FROM dbc.OFSTablesV WHERE objects > 0 AND deletefiles > 0"))
}

// refreshDeltas writes some rows again as they are, too few to be merged before half a minute has passed.
func (l *loaded) refreshDeltas(t *testing.T) {
	l.eachLarge(func(table, column string) {
		process.Run(t, l.conn, fmt.Sprintf("UPDATE %s SET %[2]s = %[2]s WHERE %[2]s %% 101 = 2", table, column))
	})
	require.NotEqual(t, "0", process.Run(t, l.conn, "SELECT count(*) FROM dbc.OFSTablesV WHERE objects > 0 AND deltarows > 0"))
}

// ask checks the answers of some queries, and that the group gave them.
func (l *loaded) ask(t *testing.T, group string, nodes int, queries []tpc.Query) {
	l.refreshDeltas(t)
	enter(t, l.conn, group)
	defer leave(t, l.conn)
	requests := logged(t, l.conn, func() {
		for _, q := range queries {
			got, err := tpc.Ask(t.Context(), l.conn, q.SQL)
			if err == nil {
				err = l.reference.Check(t.Context(), q.SQL, got)
			}
			assert.NoError(t, err, "query %d", q.Number)
		}
	})
	require.Len(t, requests, len(queries))
	var whole []string
	for i, r := range requests {
		assert.Equal(t, group, r.Group, "where query %d ran", queries[i].Number)
		if r.Nodes < nodes {
			whole = append(whole, fmt.Sprint(queries[i].Number))
		}
	}
	assert.Empty(t, whole, "queries that ran on fewer than all nodes: %s", strings.Join(whole, ", "))
}

// Without -full, each query meets each layout on one size.
func TestTPCAnswers(t *testing.T) {
	layouts := append(load(t, tpc.TPCH), load(t, tpc.TPCDS)...)
	for turn, nodes := range sizes {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			group := newGroup(t, nodes)
			for i, l := range layouts {
				queries := slices.DeleteFunc(slices.Clone(l.data.Queries), func(q tpc.Query) bool {
					return !*full && (q.Number+2*i)%len(sizes) != turn
				})
				t.Run(l.name, func(t *testing.T) { l.ask(t, group, nodes, queries) })
			}
		})
	}
}
