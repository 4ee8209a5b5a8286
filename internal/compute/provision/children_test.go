package provision

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/sql/schema"
)

func TestGrantsOnA24GiBMachine(t *testing.T) {
	const memory = 24 << 30 * 2 / 5
	for _, c := range []struct {
		clusters []int
		want     []string // For each node of each.
	}{
		{[]int{1}, []string{"3.2 GiB"}},
		{[]int{8, 2}, []string{"983 MiB", "492 MiB"}},
		{[]int{2, 2, 2}, []string{"2.4 GiB", "1.2 GiB", "614 MiB"}},
		{[]int{32, 4}, []string{"289 MiB", "0 B"}},
		{[]int{64}, []string{"0 B"}},
	} {
		free, got := int64(memory), []string{}
		for _, nodes := range c.clusters {
			each := grant(free, nodes)
			free, got = free-each*int64(nodes), append(got, size(each))
		}
		require.Equal(t, c.want, got)
	}
}

func TestReservationsStayWithinTheBounds(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		config := Config{Dir: dir, Memory: rapid.Int64Range(0, 64<<30).Draw(t, "memory"), CacheSize: 20 << 30, Log: slog.Default()}
		children, err := NewChildren(config)
		require.NoError(t, err)
		defer children.Close()
		var held []*brood
		for number, nodes := range rapid.SliceOf(rapid.IntRange(0, 16)).Draw(t, "nodes") {
			if nodes == 0 && len(held) > 0 {
				held[0].Release()
				held = held[1:]
			} else if r, err := children.Reserve(Spec{Number: number, Nodes: nodes + 1}); err == nil {
				held = append(held, r.(*brood))
			}
			var memory, cache int64
			for _, r := range held {
				require.GreaterOrEqual(t, r.memory, int64(MinNodeMemory))
				memory, cache = memory+r.memory*int64(r.spec.Nodes), cache+r.cacheSize*int64(r.spec.Nodes)
			}
			require.Equal(t, memory, children.granted)
			require.LessOrEqual(t, memory, config.Memory)
			require.LessOrEqual(t, cache, config.CacheSize)
		}
	})
}

func TestVacantFoldersMakeRoom(t *testing.T) {
	f := openFolders(t.TempDir(), 1000, slog.Default())
	defer f.close()
	seats := []seat{{1, 1, 0}, {2, 1, 0}, {3, 1, 0}, {4, 1, 0}}
	awaitOnly := func(kept ...seat) {
		t.Helper()
		require.Eventually(t, func() bool {
			return slices.Equal(kept, slices.DeleteFunc(slices.Clone(seats), func(s seat) bool { return folderSize(f.path(s)) == 0 }))
		}, time.Minute, time.Millisecond)
	}
	for _, s := range seats {
		f.occupy(s, 250)
		require.NoError(t, os.Mkdir(f.path(s), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(f.path(s), "segment"), make([]byte, 200), 0o600))
	}
	f.vacate(seats[1])
	f.vacate(seats[0])
	f.vacate(seats[2])
	f.occupy(seat{1, 2, 0}, 300)
	awaitOnly(seats[0], seats[2], seats[3])
	f.keep([]schema.ID{1})
	awaitOnly(seats[0], seats[3])
	f.vacate(seats[3])
	awaitOnly(seats[0])
}
