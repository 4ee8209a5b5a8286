package txn

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/storage/bfs"
)

func startOnDisk(b *testing.B, files vfs.FS) *Manager {
	s, err := bfs.Open(b.TempDir(), bfs.Options{FS: files, Memory: 2 << 30})
	require.NoError(b, err)
	m := NewManager(s)
	b.Cleanup(func() { require.NoError(b, m.Close()); require.NoError(b, s.Close()) })
	return m
}

// measure reports the process's CPU time for each of b.N operations, which a busy machine does not distort.
func measure(b *testing.B, work func()) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	b.ReportAllocs()
	b.ResetTimer()
	before := cpu()
	work()
	b.ReportMetric(float64(cpu()-before)/float64(b.N), "cpu-ns/op")
}

// setRow turns a key that rowKey made into another row's.
func setRow(key bfs.Key, row int) bfs.Key {
	binary.BigEndian.PutUint64(key[bfs.StemLength:], uint64(row))
	binary.BigEndian.PutUint16(key[len(key)-2:], uint16(row*40503))
	return key
}

func fill(t testing.TB, m *Manager, tree, count, size int) {
	tx, key, value := m.Begin(ReadCommitted), rowKey(tree, 0), make([]byte, size)
	for row := range count {
		binary.BigEndian.PutUint64(value, uint64(row))
		tx.Put(setRow(key, row), value)
	}
	require.NoError(t, tx.Commit(context.Background()))
}

func BenchmarkLoad(b *testing.B) {
	for _, order := range []string{"sorted", "random"} {
		for _, tested := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/tested=%t", order, tested), func(b *testing.B) {
				tx, key, value := startOnDisk(b, nil).Begin(ReadCommitted), rowKey(1, 0), make([]byte, 16)
				measure(b, func() {
					for row := range b.N {
						if setRow(key, row); order == "random" {
							setRow(key, int(uint32(row)*2654435761))
						}
						if tested {
							if _, found, err := tx.Get(key); found || err != nil {
								b.Fatal(found, err)
							}
						}
						tx.Put(key, value)
					}
					require.NoError(b, tx.Commit(b.Context()))
				})
			})
		}
	}
}

func BenchmarkRead(b *testing.B) {
	const count = 1_000_000
	m := startOnDisk(b, nil)
	fill(b, m, 1, count, 100)
	key, end := rowKey(1, 0), treeStem(1).PrefixEnd()
	tx := m.Begin(RepeatableRead)
	defer tx.Rollback()
	ranged := func(r bfs.Range, left int) int {
		if err := tx.Range(r, func(bfs.Key, []byte) (bool, error) { left--; return left > 0, nil }); err != nil {
			b.Fatal(err)
		}
		return left
	}
	for _, reverse := range []bool{false, true} {
		b.Run(fmt.Sprint("range/reverse=", reverse), func(b *testing.B) {
			measure(b, func() {
				for left := b.N; left > 0; {
					left = ranged(bfs.Range{Low: treeStem(1), High: end, Reverse: reverse}, left)
				}
			})
		})
	}
	point := func(name string, read func()) {
		b.Run(name, func(b *testing.B) {
			measure(b, func() {
				for range b.N {
					setRow(key, rand.IntN(count))
					read()
				}
			})
		})
	}
	point("seek", func() { ranged(bfs.Range{Low: key, High: end}, 1) })
	point("uncached", func() { _, _, _ = m.store.Probe(key, tx.at) })
	for row := range count {
		_, _, _ = tx.Get(setRow(key, row))
	}
	point("cached", func() { _, _, _ = tx.Get(key) })
	point("nothing", func() {
		empty := m.Begin(ReadCommitted)
		empty.StartStatement()
		empty.BeforeStatement()
		_ = empty.Commit(context.Background())
	})
}

// Sixteen clients lock eight tables, update three rows and insert one.
func BenchmarkSmallWrite(b *testing.B) {
	sizes := []int{1_000_000, 100, 10}
	m := startOnDisk(b, nil)
	for tree, count := range sizes {
		fill(b, m, tree, count, 100)
	}
	var inserted atomic.Int64
	client := func(n int) {
		ctx, value, table := b.Context(), make([]byte, 100), x.Uint64(0)
		keys := []bfs.Key{rowKey(0, 0), rowKey(1, 0), rowKey(2, 0), rowKey(3, 0)}
		for range n {
			tx := m.Begin(ReadCommitted)
			for i := range 8 {
				table[len(table)-1] = byte(i)
				_ = tx.Lock(ctx, table, Shared)
			}
			for tree, count := range sizes {
				key := setRow(keys[tree], rand.IntN(count))
				_ = tx.Lock(ctx, key, Updating)
				tx.StartStatement()
				_, _, _ = tx.BeforeStatement().Get(key)
				_ = tx.CheckUnchanged(key)
				tx.Put(key, value)
			}
			tx.Put(setRow(keys[3], int(inserted.Add(1))), value[:40])
			if err := tx.Commit(ctx); err != nil {
				b.Error(err)
			}
		}
	}
	b.Run("clients=16", func(b *testing.B) {
		measure(b, func() {
			var clients sync.WaitGroup
			for range 16 {
				clients.Go(func() { client((b.N + 15) / 16) })
			}
			clients.Wait()
		})
	})
}
