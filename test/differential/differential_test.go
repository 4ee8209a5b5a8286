//go:build interop

package differential

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var (
	seed    = flag.Uint64("seed", 1, "decides the tables' rows and the queries")
	first   = flag.Uint64("first", 0, "the number of the first query")
	queries = flag.Uint64("queries", 2000, "how many queries to compare")
	clients = flag.Int("clients", 3, "how many queries run at once")
	most    = flag.Int64("differences", 20, "stop after this many differences")
	nodes   = flag.Int("nodes", 0, "run the queries on a compute group of this many nodes, split however small they are")
)

const (
	batch = 8 // Queries of one shape stay together.
	// churnEvery is a number of queries that take less time than a delta waits to be merged.
	churnEvery = 800

	group = "generated"
	// A run without flags also asks a compute group some queries.
	usualNodes, usualGroupQueries = 4, 400
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

func TestGeneratedQueriesAgree(t *testing.T) { compare(t, *nodes, *queries) }

func TestGeneratedQueriesAgreeOnAGroup(t *testing.T) {
	compare(t, usualNodes, min(*queries, usualGroupQueries))
}

// compare runs queries on the primary, or in a group if it is to have nodes.
func compare(t *testing.T, nodes int, queries uint64) {
	tarn, postgres := shared.Another(t, "--memory", "8GB").URL("tarn"), postgresDatabase(t)
	admin, layouts, session := process.Connect(t, tarn), layouts, []string(nil)
	if nodes > 0 {
		require.True(t, process.IsClusterSize(nodes), "-nodes must be a power of two up to 64")
		require.NoError(t, execute(t, admin.PgConn(), process.CreateGroup(group, nodes)))
		layouts, session = groupLayouts, []string{"SET SESSION COMPUTE GROUP " + group, "SET compute_split = always", process.Band(group)}
	}

	var next, differences atomic.Int64
	var running sync.WaitGroup
	counts := tally{counts: map[string]int{}}
	for range *clients {
		p := newPair(t, tarn, postgres, layouts, session...)
		running.Go(func() {
			for done := 0; p.lost == nil && differences.Load() < *most; done += batch {
				start := uint64(next.Add(batch) - batch)
				if start >= queries {
					return
				}
				if done%churnEvery == 0 {
					for _, conn := range p.tarn {
						p.note(execute(t, conn.PgConn, churn(*seed)))
					}
				}
				for number := *first + start; number < *first+min(start+batch, queries) && p.lost == nil; number++ {
					q := newTrial(*seed, number, layouts)
					v := p.judge(q)
					if counts.add(q, v); !v.agree {
						differences.Add(1)
						v = p.shrink(q, v)
						t.Errorf("-nodes %d -seed %d -first %d -queries 1\n%s\n%s", nodes, *seed, number, q, v)
					}
				}
			}
			if p.lost != nil {
				t.Errorf("a connection failed: %v", p.lost)
			}
		})
	}
	running.Wait()
	t.Log(&counts)
	if queries >= 1000 && !t.Failed() {
		require.Greater(t, counts.counts[gaveRows], int(queries)*2/5, "too few queries give rows for the run to mean much")
	}
	if nodes > 0 && queries >= usualGroupQueries && !t.Failed() {
		requests, err := process.Logged(t.Context(), admin, group)
		require.NoError(t, err)
		split := slices.DeleteFunc(slices.Clone(requests), func(r process.Request) bool { return r.Nodes < nodes })
		t.Logf("%d of %d logged requests ran on all %d nodes", len(split), len(requests), nodes)
		require.Greater(t, len(split), min(len(requests), int(queries))/4, "too few queries were split for the run to mean much")
	}
}

// postgresDatabase makes the tables in a database that, like Tarn, orders text by its bytes and knows the case of all letters.
func postgresDatabase(t *testing.T) string {
	server, err := url.Parse(process.Peer(t, "TARN_TEST_POSTGRES"))
	require.NoError(t, err)
	conn, name := process.Connect(t, server.String()), "test_"+process.RandomName()
	process.Run(t, conn, "CREATE DATABASE "+name+" TEMPLATE template0 LOCALE_PROVIDER builtin BUILTIN_LOCALE 'C.UTF-8'")
	t.Cleanup(func() {
		_, err := conn.Exec(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)")
		require.NoError(t, err)
	})
	server.Path = name
	require.NoError(t, execute(t, process.Connect(t, server.String()).PgConn(), append(create(*seed, nil), createRangeCheck, "ANALYZE")))
	return server.String()
}

// TestADifferenceIsNoticed changes one row in Tarn, which no allowance may explain away.
func TestADifferenceIsNoticed(t *testing.T) {
	postgres := postgresDatabase(t)
	p := newPair(t, shared.URL("tarn"), postgres, layouts)
	for _, conn := range p.tarn {
		require.NoError(t, execute(t, conn.PgConn, []string{"UPDATE t SET n = 1.01, f8 = 1.01, c = 'a', i4 = 0 WHERE id = 14"}))
	}
	n, f8, c, i4 := column("t", "n", numeric, true), column("t", "f8", float8, false), column("t", "c", char, false), column("t", "i4", integer, false)
	for _, e := range []*node{
		printed(n), padded(c), sql("avg({})", n).of(numeric).subjectTo("places"), sql("sum({})", f8).of(float8).subjectTo("sum"), sql("1 / {}", i4).of(integer),
	} {
		q := &trial{zone: "UTC", root: sql("SELECT {} FROM t WHERE id = 14", e)}
		q.root.context = func(item *node, _ bool) *node { return sql("SELECT {} FROM t WHERE id = 14", item) }
		require.False(t, p.judge(q).agree, q)
	}
	require.NoError(t, p.lost)
}

func newPair(t *testing.T, tarn, postgres string, layouts []layout, session ...string) *pair {
	open := func(database string, statements ...string) *connection {
		conn := process.Connect(t, database).PgConn()
		require.NoError(t, execute(t, conn, append(statements, "SET statement_timeout = '60s'")))
		return &connection{PgConn: conn}
	}
	p := &pair{ctx: t.Context(), postgres: open(postgres, "SET jit = off"), encoded: map[string][]byte{}}
	for _, l := range layouts {
		p.tarn = append(p.tarn, open(process.NewDatabase(t, tarn), append(create(*seed, &l), session...)...))
	}
	return p
}

func execute(t *testing.T, conn *pgconn.PgConn, statements []string) error {
	for _, statement := range statements {
		if err := conn.Exec(t.Context(), statement).Close(); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

const gaveRows = "gave rows"

// tally counts queries by what PostgreSQL answered, and by the differences that were allowed.
type tally struct {
	sync.Mutex
	counts map[string]int
}

func (t *tally) add(q *trial, v verdict) {
	t.Lock()
	defer t.Unlock()
	t.counts["queries"]++
	switch {
	case v.postgres.failed():
		t.counts["raised an error of class "+v.postgres.code[:2]]++
	case q.describeOnly:
		t.counts["were described and not run"]++
	case len(v.postgres.rows) == 0:
		t.counts["gave no rows"]++
	default:
		t.counts[gaveRows]++
	}
	if !v.agree {
		t.counts["DIFFERED"]++
		return
	}
	for _, a := range v.allowed {
		t.counts["were allowed to differ in "+string(a)]++
	}
}

func (t *tally) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "seed %d: of %d queries", *seed, t.counts["queries"])
	for _, name := range slices.Sorted(maps.Keys(t.counts)) {
		if name != "queries" {
			fmt.Fprintf(&text, "\n%7d %s", t.counts[name], name)
		}
	}
	return text.String()
}
