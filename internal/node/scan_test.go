package node_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/node"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var (
	key   = step.Column{Field: 1, Type: integer}
	label = step.Column{Field: 2, Type: text}
)

func tableOf(columns []step.Column, objects ...step.Object) step.Scan {
	return step.Scan{Table: 1, Columns: columns, Stored: columns, Objects: objects}
}

func TestScanIsObjectsLessHiddenRowsPlusDelta(t *testing.T) {
	f := start(t, "")
	a := f.object("VALUES (1, 'a'), (2, 'b')", key, label)
	b := f.object("VALUES (3, 'c', 70), (4, 'd', 80)", key, label, rowID)
	c := f.object("VALUES (5, 'e'), (6, 'f')", key, label)
	scan := tableOf([]step.Column{key, label}, c, a, b)
	f.warm(scan)
	require.Equal(t, node.ScanSource{Segments: 1}, f.source(scan))
	scan.Columns = []step.Column{key, label, rowID, address}
	f.expect(scan, "1:a:1:1 2:b:2:2 3:c:70:3 4:d:80:4 5:e:5:5 6:f:6:6")

	scan.Stored = nil // No further segment is built.
	scan.Objects = []step.Object{a, c, f.object("VALUES (7, 'g')", key, label)}
	require.Equal(t, node.ScanSource{Segments: 1, Objects: 1}, f.source(scan))
	f.expect(scan, "1:a:1:1 2:b:2:2 5:e:5:5 6:f:6:6 7:g:7:7")

	scan.Objects = append(scan.Objects, b)
	scan.Columns = []step.Column{label, key}
	scan.Deletes = f.deletes("[1, 3, 80]")
	scan.Superseded = f.spool([]types.Type{bigint}, []types.Value{types.NewInt(80)}, []types.Value{types.NewInt(7)})
	scan.Delta = f.spool([]types.Type{text, integer}, []types.Value{types.NewString("new"), types.NewInt(4)})
	f.expect(scan, "b:2 new:4 e:5 f:6")
	scan.Filter, scan.Barrier = "f1 > 4", true
	f.expect(scan, "e:5 f:6")

	scan.Columns, scan.Filter = nil, ""
	scan.Delta = f.spool([]types.Type{bigint}, []types.Value{types.Null})
	require.Equal(t, "4", f.answer(scan, "SELECT count(*) FROM t"))
	require.Equal(t, "4", f.answer(cold(scan), "SELECT count(*) FROM t"))
	f.expect(tableOf([]step.Column{key}), "")

	rows, err := f.try(scan, "(WITH u AS (SELECT count(*) AS n FROM t) SELECT n FROM u)", bigint)
	require.NoError(t, err)
	require.EqualValues(t, 4, rows[0][0].Int())
}

func TestColumnsResolveByFieldID(t *testing.T) {
	f := start(t, "")
	small := step.Column{Field: 3, Type: types.Of(types.Int2)}
	price := step.Column{Field: 4, Type: types.Decimal(4, 2, types.Declared)}
	before := []step.Column{key, small, price, label}
	old := tableOf(before, f.object("VALUES (1, 7, 1.25, 'dropped')", before...))
	f.warm(old)

	after := []step.Column{key, {Field: 3, Type: bigint}, {Field: 4, Type: types.Decimal(30, 2, types.Declared)}, {Field: 5, Type: text}}
	now := tableOf(after, old.Objects[0], f.object("VALUES (2, 5000000000, 123456.75, 'added')", after...))
	const want = "1:7:1.25:- 2:5000000000:123456.75:added"
	now.Stored = nil
	require.Equal(t, node.ScanSource{Segments: 1, Objects: 1}, f.source(now))
	f.expect(now, want)
	now.Stored = after
	f.warm(now)
	require.Equal(t, node.ScanSource{Segments: 1}, f.source(now))
	f.expect(now, want)

	// The past still has its dropped column and its narrow types.
	require.Equal(t, node.ScanSource{Objects: 1}, f.source(old))
	f.expect(old, "1:7:1.25:dropped")
	old.Columns = before[:3]
	require.Equal(t, node.ScanSource{Segments: 1}, f.source(old))
	old.Filter = "f3 > 0"
	f.expect(old, "1:7:1.25")
	require.Zero(t, f.CacheStatus().PendingBuilds)
}

func TestBarrierKeepsExpressionsOffHiddenRows(t *testing.T) {
	f := start(t, "")
	good := f.object("SELECT i, i::VARCHAR FROM range(1, 4) r(i)", key, label)
	bad := f.object("VALUES (0, 'not a number')", key, label)
	whole := tableOf([]step.Column{key, label}, good, bad)
	f.warm(whole)
	whole.Barrier, whole.Filter = true, "f1 < 100"
	deleted, superseded, unlisted := whole, whole, whole
	deleted.Deletes = f.deletes("[4]")
	superseded.Superseded = f.spool([]types.Type{bigint}, []types.Value{types.NewInt(4)})
	unlisted.Objects = []step.Object{good}

	for _, query := range []string{
		"SELECT sum(f2::INTEGER) FROM t",
		"SELECT sum(f1) FROM t WHERE f2::INTEGER > 0",
		"SELECT sum(f1) FROM t WHERE CASE WHEN f1 = 0 THEN error('seen') ELSE true END",
		"SELECT sum(f1) FROM t JOIN range(1, 5) r(i) ON f2::BIGINT = i",
		"SELECT sum(a.f1) FROM t a, t b WHERE a.f2::INTEGER = b.f2::INTEGER AND b.f2::INTEGER < 9",
		"SELECT sum(n) FROM (SELECT f2::INTEGER AS n FROM t ORDER BY n LIMIT 3)",
	} {
		for _, scan := range []step.Scan{deleted, superseded, unlisted, cold(deleted), cold(superseded)} {
			require.Equal(t, "6", f.answer(scan, query), query)
		}
		_, err := f.try(whole, "SELECT ("+query+")::BIGINT", bigint)
		require.Error(t, err, "the row is harmful when it is visible: %s", query)
	}
}

func TestAPlainScanIsOneOperatorWithItsFilter(t *testing.T) {
	f := start(t, "")
	scan := tableOf([]step.Column{key, label}, f.object("SELECT i, 'x' FROM range(1000) r(i)", key, label))
	f.warm(scan)
	scan.Name, scan.Barrier = "t", true
	for operator, scan := range map[string]step.Scan{"SEQ_SCAN": scan, "READ_PARQUET": cold(scan)} {
		encoded, err := f.EnginePlan(t.Context(), &step.Step{SQL: "SELECT f2 FROM t WHERE f1 = 7", Scans: []step.Scan{scan}})
		require.NoError(t, err)
		var plan []struct {
			Name     string
			Children []any
			Info     struct{ Filters string } `json:"extra_info"`
		}
		require.NoError(t, json.Unmarshal([]byte(encoded), &plan), encoded)
		require.Equal(t, operator, plan[0].Name, encoded)
		require.Empty(t, plan[0].Children)
		require.Contains(t, plan[0].Info.Filters, "f1")
	}
	require.Regexp(t, `approx_unique'?: \d{3,4}\b|Approx Unique: \d{3,4}\b`, f.answer(scan, "SELECT stats(f1) FROM t LIMIT 1"))
}
