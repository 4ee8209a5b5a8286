package audit

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

func TestEachLogIsBoundedByItself(t *testing.T) {
	quiet := slog.New(slog.DiscardHandler)
	store, err := bfs.Open(t.TempDir(), bfs.Options{Log: quiet})
	require.NoError(t, err)
	defer store.Close()
	txns := txn.NewManager(store)
	log := Open(txns, quiet)
	defer log.Close()
	objects := func() (all []string) {
		tx := txns.Begin(txn.ReadCommitted)
		defer tx.Rollback()
		events, err := log.Events(tx, func(*Event) bool { return true })
		require.NoError(t, err)
		for _, e := range events {
			all = append(all, e.Object)
		}
		return all
	}

	require.NoError(t, txns.Update(t.Context(), func(tx *txn.Txn) error {
		RecordAccess(tx, Event{Time: time.Now(), Kind: "GRANT", Object: "granted"})
		return nil
	}))
	for i := range 5 {
		log.Note(Event{Time: time.Now(), Kind: LoginFailed, Object: fmt.Sprint(i)})
		require.Len(t, objects(), i+2)
	}
	require.NoError(t, log.trim(time.Now().Add(-time.Hour), 2))
	require.Equal(t, []string{"granted", "3", "4"}, objects())

	// No count limits the changes of access, and the early loss of other changes is recorded.
	for i := range 3 {
		require.NoError(t, txns.Update(t.Context(), func(tx *txn.Txn) error {
			RecordAccess(tx, Event{Time: time.Now(), Kind: "REVOKE", Object: "revoked"})
			Record(tx, Event{Time: time.Now(), Kind: "DROP TABLE", Object: fmt.Sprint("t", i)})
			return nil
		}))
	}
	require.NoError(t, log.trim(time.Now().Add(-time.Hour), 1))
	require.Equal(t, []string{"granted", "4", "revoked", "revoked", "revoked", "t2", "2"}, objects())

	require.NoError(t, log.trim(time.Now(), 2))
	require.Empty(t, objects())
}

func TestANewerFormatIsRefused(t *testing.T) {
	entry := Event{Kind: Login}.encode()
	entry[0]++
	_, err := decode(entry)
	require.True(t, sqlerr.Is(err, sqlerr.FeatureNotSupported))
}
