//go:build interop && trino

package differential

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// TestGeneratedQueriesAgreeWithTrino asks each query of a group with a Trino profile, and of the primary.
func TestGeneratedQueriesAgreeWithTrino(t *testing.T) {
	server := shared.Another(t)
	admin := process.Connect(t, server.URL("tarn"))
	require.NoError(t, execute(t, admin.PgConn(), process.CreateTrinoGroup(group, process.StartTrino(t, server).URL)))
	open := func(database string, statements ...string) *connection {
		conn := process.Connect(t, database).PgConn()
		require.NoError(t, execute(t, conn, statements))
		return &connection{PgConn: conn}
	}
	own := &pair{ctx: t.Context(), postgres: open(server.URL("tarn")), encoded: map[string][]byte{}}
	sent := &pair{ctx: t.Context(), postgres: own.postgres, encoded: own.encoded}
	for _, l := range groupLayouts {
		database, statements := process.NewDatabase(t, server.URL("tarn")), create(*seed, &l)
		for _, table := range tables { // Trino reads no delta, but does read deletes.
			statements = append(statements, "VACUUM "+table.name, "UPDATE "+table.name+" SET k = k WHERE id = 5", "VACUUM "+table.name)
		}
		own.tarn = append(own.tarn, open(database, statements...))
		sent.tarn = append(sent.tarn, open(database, "SET SESSION COMPUTE GROUP "+group, "SET compute_split = always", process.Band(group)))
	}

	var differences, allowed int64
	for number := *first; number < *first+*queries && differences < *most; number++ {
		q := newTrial(*seed, number, groupLayouts)
		ours, theirs := own.ask(q, q.root, false, nil), sent.ask(q, q.root, false, nil)
		require.NoError(t, own.lost)
		require.NoError(t, sent.lost)
		switch exact := []allowance{floatSums}; {
		case ours.equal(theirs):
		case isDataError(ours.code) && (!theirs.failed() || isDataError(theirs.code)), // Each plan has its own order of evaluation.
			isDataError(theirs.code) && own.raises(q, false, theirs.code, nil, false),
			!ours.failed() && !theirs.failed() && own.ask(q, q.root, false, exact).equal(sent.ask(q, q.root, false, exact)):
			allowed++
		default:
			differences++
			t.Errorf("-seed %d -first %d -queries 1\n%s\nours:       %v\nwith Trino: %v", *seed, number, q, ours, theirs)
		}
	}
	requests, err := process.Logged(t.Context(), admin, group)
	require.NoError(t, err)
	inTrino := slices.DeleteFunc(requests, func(r process.Request) bool { return r.Group == "" })
	t.Logf("Trino took part in %d of %d queries; %d differed only in the order of evaluation or of a sum of floats", len(inTrino), *queries, allowed)
	require.NotRegexp(t, `msg="[^"]*Trino`, server.Log(), "Trino failed, and not on a value")
	require.GreaterOrEqual(t, len(inTrino), int(*queries)/10, "too few queries were sent for the run to mean much")
}
