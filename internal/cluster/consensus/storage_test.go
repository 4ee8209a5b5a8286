package consensus

import (
	"log/slog"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// The log is appended to, overwritten, trimmed and opened again, beside Raft's own.
func TestStorageAgreesWithRafts(t *testing.T) {
	store, err := bfs.Open("store", bfs.Options{FS: vfs.NewMem(), Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	defer store.Close()
	s, err := openStorage(store, 0, nil)
	require.NoError(t, err)
	model, random, term := raft.NewMemoryStorage(), rand.New(rand.NewPCG(1, 1)), uint64(1)
	for range 1000 {
		first, _ := model.FirstIndex()
		last, _ := model.LastIndex()
		switch somewhere := first + random.Uint64N(last+2-first); random.IntN(8) {
		case 0:
			s, err = openStorage(store, 0, nil)
			require.NoError(t, err)
		case 1:
			require.NoError(t, s.trim(somewhere-1))
			_ = model.Compact(somewhere - 1) // It refuses to do nothing.
		default:
			from := last + 1
			if random.IntN(4) == 0 {
				from, term = somewhere, term+1
			}
			var entries []*pb.Entry
			for i := range 1 + random.Uint64N(5) {
				entries = append(entries, &pb.Entry{Index: new(from + i), Term: new(term), Data: []byte{byte(random.Uint32())}})
			}
			j := store.Journal()
			_, err := write(j, entries, last)
			require.NoError(t, err)
			require.NoError(t, j.Sync())
			s.add(entries)
			require.NoError(t, model.Append(entries))
		}
		first, _ = model.FirstIndex()
		last, _ = model.LastIndex()
		for index := max(first, 2) - 2; index <= last+1; index++ {
			want, wantErr := model.Term(index)
			got, err := s.Term(index)
			require.Equal(t, []any{want, wantErr}, []any{got, err}, index)
		}
		require.Equal(t, int64(last+1-first), s.size)
		if first <= last {
			want, _ := model.Entries(first, last+1, math.MaxUint64)
			got, err := s.Entries(first, last+1, math.MaxUint64)
			require.NoError(t, err)
			require.Len(t, got, len(want))
			for i, e := range want {
				require.Equal(t, []any{e.GetIndex(), e.GetTerm(), e.Data}, []any{got[i].GetIndex(), got[i].GetTerm(), got[i].Data})
			}
		}
	}
}
