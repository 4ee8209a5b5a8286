package fabric

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/exec/route"
	"github.com/tarn-db/tarn/internal/node/nodetest"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var justBigint = []types.Type{bigint}

func TestRowsAreRedistributed(t *testing.T) {
	c := newCluster(t)
	nodes := []*Node{c.start(), c.start(), c.start()}
	// Pieces are empty, carried in messages, held in memory, and held on disk.
	for _, rows := range []int64{0, 300, 30_000, 900_000} {
		r, outputs := c.request(), make([]*Output, len(nodes))
		var tasks errgroup.Group
		for i, n := range nodes {
			task := query(fmt.Sprintf("SELECT i, 'row ' || i, i FROM range(%d, %d) r(i)", int64(i)*rows, int64(i+1)*rows), bigint, text, bigint)
			task.Route, task.Bounded = &route.Route{Slots: len(nodes)}, []int{0}
			tasks.Go(func() (err error) {
				outputs[i], err = r.Run(t.Context(), n, task)
				return err
			})
		}
		require.NoError(t, tasks.Wait())
		for slot, n := range nodes {
			want := Bounds{types.NewInt(int64(slot) * rows), types.NewInt(int64(slot+1)*rows - 1)}
			if rows == 0 {
				want = Bounds{}
			}
			require.Equal(t, []Bounds{want}, outputs[slot].Bounds)
			require.Positive(t, outputs[slot].Usage.CPU)

			// Each row must be in its slot, and in its place.
			task := query(fmt.Sprintf("SELECT count(*) FILTER (c0 = %d + 3 * place AND c1 = 'row ' || c0), count(*) FROM (SELECT *, row_number() OVER () - 1 place FROM t)", slot), bigint, bigint)
			got, _, err := c.try(r, n, task.reading([]types.Type{bigint, text}, outputs[0].Pieces[slot], outputs[1].Pieces[slot], outputs[2].Pieces[slot]))
			require.NoError(t, err)
			require.Equal(t, [][]types.Value{{types.NewInt(rows), types.NewInt(rows)}}, got)
		}
		r.Close()
		for _, n := range nodes {
			c.await(n, isEmpty)
		}
	}
}

func TestEveryTypeSurvivesTheJourney(t *testing.T) {
	c := newCluster(t)
	first, second := c.start(), c.start()
	rapid.Check(t, func(rt *rapid.T) {
		ts := rapid.SliceOfN(rapid.SampledFrom(batchtest.Types()), 1, 4).Draw(rt, "types")
		rows := slices.Repeat(batchtest.DrawRows(rt, ts, 10), rapid.SampledFrom([]int{1, 1, 300}).Draw(rt, "copies"))
		r := NewRequest()
		defer r.Close()
		task := query("SELECT *, 1::BIGINT FROM sent", append(slices.Clip(ts), bigint)...)
		task.Step.Inputs, task.Route = []step.Input{{Name: "sent", Spool: c.spool(ts, rows...)}}, &route.Route{Slots: 2}
		out, err := r.Run(t.Context(), first, task)
		require.NoError(rt, err)
		got, _, err := c.try(r, second, query("FROM t", ts...).reading(ts, out.Pieces...))
		require.NoError(rt, err)
		require.True(rt, slices.EqualFunc(rows, got, slices.Equal), "streamed")

		var fetched []arrow.RecordBatch
		require.NoError(rt, r.Fetch(t.Context(), out.Pieces[1], ts, func(b arrow.RecordBatch) error {
			fetched = append(fetched, b)
			return nil
		}))
		require.True(rt, slices.EqualFunc(rows, batchtest.Rows(ts, fetched...), slices.Equal), "fetched")
	})
}

func TestOnlyWhatANodeLacksIsMoved(t *testing.T) {
	c := newCluster(t)
	r, holder, other := c.request(), c.start(), c.start()
	piece := c.run(r, holder, query("FROM range(100000)", bigint)).Pieces[0]
	require.EqualValues(t, 100000, piece.Rows)
	count := query("SELECT count(*) FROM t", bigint).reading(justBigint, piece)
	require.Zero(t, c.run(r, holder, count).MovedBytes)
	require.Equal(t, piece.Bytes, c.run(r, other, count).MovedBytes)

	sent := query("SELECT count(*) FROM t", bigint)
	sent.Step.Inputs = []step.Input{{Name: "t", Spool: c.spool(justBigint, slices.Repeat([][]types.Value{{types.NewInt(1)}}, 50000)...)}}
	require.Positive(t, c.run(r, other, sent).MovedBytes)
	require.Zero(t, c.run(r, other, sent).MovedBytes)
	require.Equal(t, types.NewInt(50000), c.value(r, other, sent))
}

func TestAStepKeepsItsSettingsAndItsErrors(t *testing.T) {
	c := newCluster(t)
	r, n := c.request(), c.start(func(config *Config) { config.SpoolDisk = 1 << 20 })
	zone, err := types.LoadZone("Asia/Tokyo")
	require.NoError(t, err)
	task := query("SELECT hour('2020-01-01 00:00:00+00'::TIMESTAMPTZ)", bigint)
	task.Step.Env.Zone = zone
	require.Equal(t, types.NewInt(9), c.value(r, n, task))

	_, err = r.Run(t.Context(), n, query("SELECT (i + 2147483647)::INTEGER FROM range(2) r(i)", integer))
	require.True(t, sqlerr.Is(err, sqlerr.NumericValueOutOfRange), err)
	_, err = r.Run(t.Context(), n, query("SELECT md5(i::VARCHAR) FROM range(1000000) r(i)", text))
	require.True(t, sqlerr.Is(err, sqlerr.DiskFull), err)
	c.await(n, isEmpty)

	task = query("SELECT 'a'", text)
	task.Route = &route.Route{Slots: 2}
	_, err = r.Run(t.Context(), n, task)
	require.ErrorContains(t, err, "cannot be routed")
}

func TestWrittenFilesAreStoredScannedAndCached(t *testing.T) {
	c := newCluster(t)
	r, n := c.request(), c.start(func(config *Config) { config.Node.Quiet = time.Millisecond })
	columns := []step.Column{{Field: 1, Type: bigint}, {Field: 2, Type: text}}
	files, _, err := r.Write(t.Context(), n, query("SELECT i, 'row ' || i, (i % 2)::INTEGER FROM range(10) r(i)", bigint, text, integer),
		&step.Write{Partitioned: true, Columns: []step.WriteColumn{{Column: columns[0], Name: "a"}, {Column: columns[1], Name: "b"}}})
	require.NoError(t, err)
	require.Len(t, files, 2)
	require.Equal(t, step.ColumnMetrics{Min: types.NewString("row 1"), Max: types.NewString("row 9")}, files[1].Columns[2])
	require.ErrorAs(t, c.request().Store(t.Context(), n, files[1], "odd"), new(*LostError), "another request's file")
	require.NoError(t, r.Store(t.Context(), n, files[1], "odd"))

	task := query("SELECT sum(f1)::BIGINT FROM t", bigint)
	task.Step.Scans = []step.Scan{{
		Name: "t", Table: 7, Columns: columns[:1], Stored: columns, Objects: []step.Object{{Key: "odd", Size: files[1].Size, Rows: 5}},
		Superseded: c.spool(justBigint, []types.Value{types.NewInt(0)}), Delta: c.spool(justBigint, []types.Value{types.NewInt(100)}),
	}}
	require.Equal(t, types.NewInt(3+5+7+9+100), c.value(r, n, task))
	c.await(n, func(s Status) bool { return s.Segments == 1 })
	require.NoError(t, n.Retain(t.Context(), 7, nil, columns))
	c.await(n, func(s Status) bool { return s.Segments == 0 })

	r.Close()
	require.Eventually(t, func() bool {
		_, err := os.Stat(files[0].Path)
		return os.IsNotExist(err)
	}, nodetest.Patience, time.Millisecond)
}

// A field that is added to a step must be carried, or be listed here as one that stays behind.
func TestEveryFieldOfAStepTravels(t *testing.T) {
	for from, to := range map[reflect.Type]reflect.Type{reflect.TypeFor[step.Step](): reflect.TypeFor[taskSpec](), reflect.TypeFor[step.Scan](): reflect.TypeFor[scanSpec]()} {
		for field := range from.Fields() {
			_, carried := to.FieldByName(field.Name)
			require.True(t, carried || slices.Contains([]string{"Env", "Urgent", "Usage"}, field.Name), field.Name)
		}
	}
}
