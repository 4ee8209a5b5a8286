package node_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/node/nodetest"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/node/workproto"
)

func TestPurgedSegmentServesEveryVersion(t *testing.T) {
	f := start(t, "")
	large := f.object("SELECT range::INTEGER + 1 FROM range(100000)", key)
	small := f.object("VALUES (0), (0), (0)", key)
	deletes := func(o step.Object, addresses string) step.DeleteFile {
		d := f.deletes(addresses)[0]
		d.Object = o.FirstAddress
		return d
	}
	first, later, other := deletes(large, "[1, 2]"), deletes(large, "[1, 2, 3]"), deletes(small, "[100001]")
	whole := tableOf([]step.Column{key}, large, small)
	f.warm(whole)

	read := func(scan step.Scan, files ...step.DeleteFile) (answer string, tests bool) {
		scan.Deletes = files
		plan, err := f.EnginePlan(t.Context(), &step.Step{SQL: "SELECT f1 FROM t", Scans: []step.Scan{named(scan)}})
		require.NoError(t, err)
		return f.answer(scan, "SELECT count(*) * 10 + coalesce(min(nullif(f1, 0)), 0) FROM t"), strings.Contains(plan, workproto.LacksFunction)
	}
	for tests := true; tests; nodetest.Settle(t, f.Node) {
		var answer string
		answer, tests = read(whole, first)
		require.Equal(t, "1000013", answer)
	}

	whole.Stored = nil // No further segment is built.
	part := whole
	part.Objects = []step.Object{small}
	expect := func(want string, scan step.Scan, files ...step.DeleteFile) {
		t.Helper()
		answer, _ := read(scan, files...)
		require.Equal(t, want, answer)
	}
	expect("1000031", whole)
	expect("1000004", whole, later)
	expect("1000003", whole, first, other)
	expect("1000021", whole, other)
	expect("30", part)
	expect("20", part, other)
}

func named(scan step.Scan) step.Scan {
	scan.Name = "t"
	return scan
}
