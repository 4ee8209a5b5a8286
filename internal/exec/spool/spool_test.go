package spool_test

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var bigint = []types.Type{types.Of(types.Int8)}

const batchRows = 1000

func numbers(first int64) arrow.RecordBatch {
	builder := batch.NewBuilder(bigint)
	for n := range int64(batchRows) {
		builder.Column(0).Append(types.NewInt(first + n))
	}
	return builder.Finish()
}

func fill(s *spool.Spool, batches int) error {
	for range batches {
		if err := s.Append(numbers(s.Rows())); err != nil {
			return err
		}
	}
	return nil
}

// countUp reads the numbers from 0, and returns how many there were and what ended them.
func countUp(ctx context.Context, r *spool.Reader) (n int64, err error) {
	for {
		b, err := r.Next(ctx)
		if err != nil {
			return n, err
		}
		for row := range batch.Rows(bigint, b) {
			if row[0].Int() != n {
				return n, errors.New("out of order")
			}
			n++
		}
	}
}

// newStore returns a store that must be left with nothing in it.
func newStore(t *testing.T, memory, disk int64) *spool.Store {
	dir := t.TempDir()
	store, err := spool.NewStore(dir, memory, disk)
	require.NoError(t, err)
	t.Cleanup(func() {
		memory, disk := store.Usage()
		require.Zero(t, memory)
		require.Zero(t, disk)
		files, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Empty(t, files)
	})
	return store
}

func TestReadersFollowTheWriterThroughMemoryAndDisk(t *testing.T) {
	store := newStore(t, 100<<10, 1<<30)
	s := store.New(bigint)
	defer s.Close()
	var readers errgroup.Group
	var counts [3]int64
	for i := range counts {
		readers.Go(func() (err error) {
			counts[i], err = countUp(t.Context(), s.Read())
			return err
		})
	}
	require.NoError(t, fill(s, 50))
	s.Finish(nil)
	require.ErrorIs(t, readers.Wait(), io.EOF)
	require.Equal(t, [3]int64{50_000, 50_000, 50_000}, counts)
	memory, disk := store.Usage()
	require.Positive(t, memory)
	require.LessOrEqual(t, memory, int64(50<<10), "one spool leaves half for the others")
	require.Positive(t, disk)
}

func TestWritersErrorFollowsItsRows(t *testing.T) {
	s := newStore(t, 1<<20, 0).New(bigint)
	defer s.Close()
	require.NoError(t, fill(s, 2))
	failure := errors.New("failure")
	s.Finish(failure)
	n, err := countUp(t.Context(), s.Read())
	require.ErrorIs(t, err, failure)
	require.EqualValues(t, 2*batchRows, n)
}

func TestQuota(t *testing.T) {
	s := newStore(t, 0, 20<<10).New(bigint)
	defer s.Close()
	require.True(t, sqlerr.Is(fill(s, 3), sqlerr.DiskFull))
	require.EqualValues(t, 2*batchRows, s.Rows())
}

func TestConsumingPassesMoreThanTheStoreHolds(t *testing.T) {
	s := newStore(t, 30<<10, 30<<10).New(bigint)
	reader := s.Consume()
	for range 20 {
		require.NoError(t, fill(s, 4))
		for range 4 {
			_, err := reader.Next(t.Context())
			require.NoError(t, err)
		}
	}
	_, err := s.Read().Next(t.Context())
	require.ErrorContains(t, err, "consumed")
}

func TestCancelAndCloseWakeAReader(t *testing.T) {
	s := newStore(t, 0, 0).New(bigint)
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("cause")
	go cancel(cause)
	_, err := s.Read().Next(ctx)
	require.ErrorIs(t, err, cause)
	go s.Close()
	_, err = s.Read().Next(t.Context())
	require.ErrorIs(t, err, spool.ErrClosed)
	require.ErrorIs(t, s.Append(numbers(0)), spool.ErrClosed)
}

func TestExportCarriesLittleAndFilesMuch(t *testing.T) {
	for batches, files := range map[int]int{2: 0, 200: 1} {
		s := newStore(t, 1<<30, 1<<30).New(bigint)
		require.NoError(t, fill(s, batches))
		s.Finish(nil)
		export, err := s.Export()
		require.NoError(t, err)
		require.Len(t, export.Frames, batches)
		require.Len(t, export.Files, files)
		n, err := countUp(t.Context(), s.Read())
		require.ErrorIs(t, err, io.EOF)
		require.Equal(t, export.Rows, n)
		s.Close()
	}
}

func TestRecycledFilesAreUsedAgainWithinTheirLimit(t *testing.T) {
	dir, ts := t.TempDir(), []types.Type{types.Of(types.Int8)}
	store, err := spool.NewStore(dir, 0, 1<<30)
	require.NoError(t, err)
	store.Recycle(10_000)
	files := func() []os.DirEntry {
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		return entries
	}
	fill := func(value int64, count int) {
		rows := slices.Repeat([][]types.Value{{types.NewInt(value)}}, count)
		parts := store.Gather(nil, 2)
		defer parts.Close()
		require.NoError(t, parts.AddFrame(1, batch.AppendFrame(nil, ts, batchtest.Build(ts, rows...))))
		require.Len(t, files(), 1)
		reader := store.Concat(ts, []*spool.Spool{parts.Part(0, ts), parts.Part(1, ts)}).Read()
		b, err := reader.Next(t.Context())
		require.NoError(t, err)
		require.Equal(t, rows, batchtest.Rows(ts, b))
		_, err = reader.Next(t.Context())
		require.ErrorIs(t, err, io.EOF)
	}
	fill(1, 1000)
	kept := files()[0].Name()
	fill(2, 10)
	require.Equal(t, kept, files()[0].Name())
	fill(3, 2000)
	require.Empty(t, files(), "it has outgrown the limit")
	fill(4, 1000)
	require.Len(t, files(), 1)
	store.Close()
	require.Empty(t, files())
	_, disk := store.Usage()
	require.Zero(t, disk)
}

func TestAReopenedSpoolHasOnlyItsOwnRows(t *testing.T) {
	s := newStore(t, 0, 1<<20).New(bigint)
	for _, batches := range []int{5, 2, 0, 9} {
		require.NoError(t, fill(s, batches))
		s.Finish(nil)
		n, err := countUp(t.Context(), s.Read())
		require.ErrorIs(t, err, io.EOF)
		require.EqualValues(t, batches*batchRows, n)
		s = s.Reopen()
	}
	s.Close()
}
