package meter_test

import (
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/compute/meter"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

var (
	january  = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	february = january.AddDate(0, 1, 0)
)

func newRecords(t *testing.T) *txn.Manager {
	rows, err := bfs.Open("bfs", bfs.Options{FS: vfs.NewMem()})
	require.NoError(t, err)
	txns := txn.NewManager(rows)
	t.Cleanup(func() {
		require.NoError(t, txns.Close())
		require.NoError(t, rows.Close())
	})
	return txns
}

func open(t *testing.T, records meter.Records) *meter.Meter {
	m, err := meter.Open(records, 7)
	require.NoError(t, err)
	return m
}

func TestUseIsSplitAtTheTurnOfTheMonth(t *testing.T) {
	m := open(t, newRecords(t))
	m.AddNodes(february.Add(-10*time.Second).In(time.FixedZone("west", -8*3600)), 2)
	require.Equal(t, 10.0, m.ThisMonth(february.Add(-5*time.Second)).NodeSeconds())
	m.AddNodes(february.Add(3*time.Second), -1)
	m.AddNodes(february.Add(4*time.Second), -1)
	require.Equal(t, []meter.Month{{january, 20e6}, {february, 7e6}}, m.Months(february.Add(time.Hour)))
	require.Zero(t, m.ThisMonth(february.AddDate(0, 1, 0)).NodeSeconds(), "a budget starts again")
}

func TestWhatWasSavedOutlastsTheMeter(t *testing.T) {
	records := newRecords(t)
	m := open(t, records)
	m.AddNodes(february.Add(-time.Second), 4)
	require.NoError(t, m.Save(february.Add(2*time.Second)))
	m.AddNodes(february.Add(3*time.Second), -4)

	later := february.Add(time.Hour)
	require.Equal(t, []meter.Month{{january, 4e6}, {february, 8e6}}, open(t, records).Months(later))
	require.NoError(t, m.Remove())
	require.Equal(t, []meter.Month{{february, 0}}, open(t, records).Months(later))
}

func TestALateSaveNeitherUndoesNorDoubles(t *testing.T) {
	records := newRecords(t)
	deposed, successor := open(t, records), open(t, records)
	deposed.AddNodes(january, 1)
	successor.AddNodes(january, 1)
	require.NoError(t, successor.Save(january.Add(9*time.Second)))
	require.NoError(t, deposed.Save(january.Add(2*time.Second)))
	require.Equal(t, 9.0, open(t, records).ThisMonth(january).NodeSeconds())
}

func TestUnknownRecordsAreRefused(t *testing.T) {
	records := newRecords(t)
	for code, record := range map[sqlerr.Code][]byte{sqlerr.FeatureNotSupported: {2}, sqlerr.DataCorrupted: {1, 0, 0}} {
		require.NoError(t, records.SetRecord(bfs.NewKey(bfs.SystemSpace, 7).Text("node-seconds"), record))
		_, err := meter.Open(records, 7)
		require.True(t, sqlerr.Is(err, code), err)
	}
}
