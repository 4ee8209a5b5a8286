package node_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/node"
	"github.com/tarn-db/tarn/internal/node/nodetest"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	_ "github.com/tarn-db/tarn/internal/storage/remote/memory"
)

const checksum = "SELECT sum(f1) || '/' || sum(hash(f2)) FROM t"

func (f *fixture) sample() step.Scan {
	return tableOf([]step.Column{key, label}, f.object("SELECT i, md5(i::VARCHAR) FROM range(20000) r(i)", key, label))
}

func (f *fixture) cacheFiles() (paths []string) {
	dir := filepath.Join(f.config.Dir, "cache")
	entries, err := os.ReadDir(dir)
	require.NoError(f.t, err)
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	return paths
}

func (f *fixture) restart() {
	require.NoError(f.t, f.Close())
	f.Node = nodetest.Start(f.t, f.config)
}

func scramble(path string) error {
	data, err := os.ReadFile(path)
	for i := len(data) / 8; i < len(data); i += 1000 {
		data[i]++
	}
	return errors.Join(err, os.WriteFile(path, data, 0o600))
}

func TestDamageToTheCacheChangesNoAnswer(t *testing.T) {
	for store, url := range map[string]string{"local": "", "remote": "mem://"} {
		t.Run(store, func(t *testing.T) {
			f := start(t, url)
			scan := f.sample()
			want := f.answer(scan, checksum)
			for name, damage := range map[string]func(path string) error{
				"scrambled":  scramble,
				"truncated":  func(path string) error { return os.Truncate(path, 20) },
				"all erased": func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
			} {
				nodetest.Settle(t, f.Node)
				require.Equal(t, node.ScanSource{Segments: 1}, f.source(scan), "a scan has its segment built again")
				require.Equal(t, want, f.answer(scan, checksum))
				for _, path := range f.cacheFiles() {
					require.NoError(t, damage(path))
				}
				require.Equal(t, want, f.answer(scan, checksum), name)
			}
		})
	}
}

// Decay leaves no trace in the file system, so only the engine finds it.
func TestASegmentThatTheEngineRefusesIsDropped(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"blocks": scramble,
		"header": func(path string) error { return os.WriteFile(path, make([]byte, 1<<20), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, "")
			scan := f.sample()
			f.warm(scan)
			scan.Name, scan.Stored = "t", nil
			require.NoError(t, f.ReplaceSegment(scan.Table, damage))
			require.Equal(t, node.ScanSource{Segments: 1}, f.source(scan))
			require.Equal(t, f.answer(cold(scan), checksum), f.answer(scan, checksum))
			require.Zero(t, f.CacheStatus().Segments)
		})
	}
}

func TestSegmentsOutliveARestartButNotTheirTable(t *testing.T) {
	f := start(t, "")
	scan := f.sample()
	f.warm(scan)
	want := f.answer(scan, checksum)
	f.restart()
	require.NoError(t, f.config.Objects.Delete(t.Context(), scan.Objects[0].Key))
	require.Equal(t, want, f.answer(scan, checksum))

	f.Forget(scan.Table)
	require.Equal(t, node.CacheStatus{Limit: f.config.CacheSize}, f.CacheStatus())
	require.Empty(t, f.cacheFiles())
	_, err := f.try(cold(scan), checksum, text)
	require.True(t, sqlerr.Is(err, sqlerr.IOError), "%v", err)
}

func TestPrunedScansAddUpToOneSegment(t *testing.T) {
	f := start(t, "")
	a, b := f.sample(), f.sample()
	for _, scan := range []step.Scan{a, b} {
		f.answer(scan, checksum)
		nodetest.Settle(t, f.Node)
	}
	require.Equal(t, node.ScanSource{Segments: 1}, f.source(tableOf(a.Columns, a.Objects[0], b.Objects[0])))
	require.Equal(t, 1, f.CacheStatus().Segments)

	f.warm(b)
	f.answer(a, checksum)
	require.Zero(t, f.CacheStatus().PendingBuilds, "a scan of the past builds nothing")
}

func TestACacheTooSmallStillServes(t *testing.T) {
	f := start(t, "mem://", func(c *node.Config) { c.CacheSize = 1000 })
	scan := f.sample()
	require.Equal(t, "20000", f.answer(scan, "SELECT count(DISTINCT f2) FROM t"))
	require.Equal(t, node.CacheStatus{Limit: 1000}, f.CacheStatus())
}

func TestBuildsWaitForALoad(t *testing.T) {
	f := start(t, "")
	scan := f.sample()
	large := cold(tableOf(scan.Columns, slices.Repeat(scan.Objects, 10)...))
	large.Name = "t"
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		endless := &step.Step{SQL: "SELECT max(f1) FROM t, range(1000000000000) r(i) WHERE hash(f1, i) = 0", Scans: []step.Scan{large}}
		_, err := f.Write(ctx, endless, &step.Write{Columns: writeColumns([]step.Column{key})})
		ended <- err
	}()
	require.Eventually(t, f.Loading, time.Minute, time.Millisecond)
	f.Warm(scan)
	require.Never(t, func() bool { return f.CacheStatus().Segments > 0 }, 30*f.config.Quiet, f.config.Quiet)
	cancel()
	require.Error(t, <-ended)
	nodetest.Settle(t, f.Node)
	require.Equal(t, 1, f.CacheStatus().Segments)
}

func TestQueriesRaceWithBuildsAndDamage(t *testing.T) {
	f := start(t, "", func(c *node.Config) { c.Quiet, c.Log = time.Millisecond, slog.New(slog.DiscardHandler) })
	scan := f.sample()
	want := f.answer(scan, checksum)
	dir := filepath.Join(f.config.Dir, "cache")
	var queries errgroup.Group
	var done atomic.Bool
	for range 2 {
		queries.Go(func() error {
			for !done.Load() {
				if rows, err := f.try(scan, checksum, text); err != nil || rows[0][0].Str() != want {
					return fmt.Errorf("got %v: %w", rows, err)
				}
			}
			return nil
		})
	}
	for round := range 12 {
		time.Sleep(time.Duration(round) * 20 * time.Millisecond) // To land in every phase of a build.
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			_ = scramble(filepath.Join(dir, entry.Name())) // The node may remove it first.
		}
		if round%2 == 0 {
			os.RemoveAll(dir)
		}
	}
	done.Store(true)
	require.NoError(t, queries.Wait())
}

func TestAShareAndItsWholeTableEachGetASegment(t *testing.T) {
	f := start(t, "", func(config *node.Config) { config.Role = node.Standard })
	columns := []step.Column{key, label}
	first, second, third := f.object("SELECT 1, 'a'", columns...), f.object("SELECT 2, 'b'", columns...), f.object("SELECT 3, 'c'", columns...)
	whole, share := tableOf(columns, first, second), tableOf(columns, second)
	share.Share = step.Share{Slot: 1, Slots: 2}
	segments := func() int {
		nodetest.Settle(t, f.Node)
		return f.CacheStatus().Segments
	}
	f.Retain(whole.Table, whole.Objects, columns)
	require.Zero(t, segments(), "Retain adds nothing")
	f.expect(whole, "1:a 2:b")
	require.Equal(t, 1, segments())
	f.expect(share, "2:b")
	require.Equal(t, 2, segments())

	f.restart()
	for scan, want := range map[*step.Scan]string{&whole: "1:a 2:b", &share: "2:b"} {
		f.expect(*scan, want)
		require.Equal(t, node.ScanSource{Segments: 1}, f.source(*scan))
	}
	f.Retain(whole.Table, []step.Object{third}, columns)
	require.Zero(t, segments())
	f.expect(share, "2:b")
	require.Zero(t, segments(), "a scan of the past builds nothing")
	share.Objects = []step.Object{third}
	f.expect(share, "3:c")
	require.Equal(t, 1, segments())
	f.Forget(whole.Table)
	require.Zero(t, segments())
}

func TestAStepReportsItsUsage(t *testing.T) {
	f := start(t, "")
	require.NoError(t, f.Run(t.Context(), &step.Step{SQL: "SELECT 1"}, nil)) // A worker's first step is charged with its start.
	before, usage := f.Load().CPU, &step.Usage{}
	require.NoError(t, f.Run(t.Context(), &step.Step{SQL: "SELECT max(md5(i::VARCHAR)) FROM range(300000) r(i)", Usage: usage}, nil))
	require.Greater(t, usage.CPU, 10*time.Millisecond)
	require.GreaterOrEqual(t, f.Load().CPU-before, usage.CPU*9/10)
	require.Positive(t, usage.Delay)
}
