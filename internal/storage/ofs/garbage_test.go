package ofs

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

func requireCode(t *testing.T, code sqlerr.Code, err error) {
	t.Helper()
	require.True(t, sqlerr.Is(err, code), "want %s, got %v", code, err)
}

func (f *fixture) versionNumbers(t *schema.Relation) (numbers []int64) {
	f.commit(func(tx *txn.Txn) {
		for _, v := range must(f.Versions(tx, t)) {
			numbers = append(numbers, v.Number)
		}
	})
	return numbers
}

func withoutRetention(t *schema.Relation) { t.Retention = 0 }

func TestVersionsAndTimes(t *testing.T) {
	f := newFixture(t)
	early := txn.TimestampAt(time.Now().Add(-time.Millisecond))
	table := f.create(accounts("t"))
	f.put(table, keys(0, 2, 1), balances{}, keys(0, 20, 2))
	f.vacuum(table)
	f.commit(func(tx *txn.Txn) {
		require.NoError(t, f.write(tx, table, balances{0: 3}))
		require.NoError(t, f.write(tx, table, keys(5, 20, gone)))
	})
	require.Equal(t, []int64{0, 1, 2, 3}, f.versionNumbers(table))

	tx := f.begin(txn.ReadCommitted)
	for i, want := range []balances{{}, keys(0, 2, 1), keys(0, 20, 2), keys(0, 5, 2).with(balances{0: 3})} {
		f.expect(tx.At(must(f.VersionTime(f.Context(), tx, table, int64(i)))), table, want)
		at := txn.TimestampAt(must(f.Versions(tx, table))[i].Time)
		require.NoError(t, f.CheckTime(f.Context(), tx, table, at))
		f.expect(tx.At(at), table, want)
	}
	for _, version := range []int64{-1, 4} {
		_, err := f.VersionTime(f.Context(), tx, table, version)
		requireCode(t, sqlerr.InvalidParameterValue, err)
	}
	requireCode(t, sqlerr.InvalidParameterValue, f.CheckTime(f.Context(), tx, table, early))
	requireCode(t, sqlerr.InvalidParameterValue, f.CheckTime(f.Context(), tx, table, txn.TimestampAt(time.Now().Add(time.Hour))))
}

func TestExpiry(t *testing.T) {
	f := newFixture(t)
	table := f.create(accounts("t"))
	f.put(table, keys(0, 20, 1), keys(0, 20, 2), balances{0: 3})
	want := keys(0, 20, 2).with(balances{0: 3})
	var first txn.Timestamp
	f.commit(func(tx *txn.Txn) { first = must(f.VersionTime(f.Context(), tx, table, 1)) })

	// A read that is under way outlasts the retention that it started with.
	traveller := f.begin(txn.ReadCommitted)
	require.NoError(t, f.CheckTime(f.Context(), traveller, table, first))
	table = f.alter(table, withoutRetention)
	f.vacuum(table)
	f.expect(traveller.At(first), table, keys(0, 20, 1))
	traveller.Rollback()

	reader := f.begin(txn.RepeatableRead)
	f.put(table, keys(0, 20, 4))
	f.vacuum(table)
	f.expect(reader, table, want)
	reader.Rollback()

	f.vacuum(table)
	require.Len(t, f.stored(table), 4, "an object, a manifest, a list and a metadata file")
	f.restart()
	// What has expired stays so when the retention is raised.
	table = f.alter(table, func(t *schema.Relation) { t.Retention = time.Hour })
	require.Equal(t, []int64{4}, f.versionNumbers(table))
	tx := f.begin(txn.ReadCommitted)
	requireCode(t, sqlerr.SnapshotTooOld, f.CheckTime(f.Context(), tx, table, first))
	_, err := f.VersionTime(f.Context(), tx, table, 3)
	requireCode(t, sqlerr.SnapshotTooOld, err)
	f.expect(tx.At(must(f.VersionTime(f.Context(), tx, table, 4))), table, keys(0, 20, 4))
}

func TestRestoredFilesOutliveTheirFirstVersion(t *testing.T) {
	f := newFixture(t)
	table := f.create(accounts("t"))
	f.put(table, keys(0, 20, 1), keys(0, 20, gone))
	table = f.alter(table, func(*schema.Relation) {})
	reader := f.begin(txn.RepeatableRead) // It stops expiry between the delete and the restore.
	f.commit(func(tx *txn.Txn) {
		require.NoError(t, f.Restore(t.Context(), tx, table, must(f.VersionTime(f.Context(), tx, table, 1))))
	})
	table = f.alter(table, withoutRetention)
	require.NoError(t, f.expire(t.Context(), table.ID))
	f.expectNoOrphans(table)
	f.expect(reader, table, balances{})
	f.expectLatest(table, keys(0, 20, 1))
}

func TestOrphans(t *testing.T) {
	f := newFixture(t)
	neighbour := openFixture(t, f.files.Store, f.policy)
	theirs := neighbour.create(accounts("t"))
	neighbour.put(theirs, keys(0, 20, 1))

	table, unborn := f.create(accounts("t")), accounts("unborn")
	f.put(table, keys(0, 20, 1))
	crashed := f.begin(txn.ReadCommitted)
	f.createIn(crashed, unborn)
	require.NoError(t, f.write(crashed, table, keys(10, 40, 2)))
	require.NoError(t, f.write(crashed, unborn, keys(0, 20, 2)))
	stranger := f.folder(table) + "notes.txt"
	require.NoError(t, f.files.Write(t.Context(), stranger, nil))

	underWay := f.stored(table)
	require.NoError(t, f.Tidy(t.Context()))
	require.ElementsMatch(t, underWay, f.stored(table))
	f.expect(crashed, unborn, keys(0, 20, 2))

	crashed.Unlock(txn.Savepoint{}) // As when its member is given up.
	f.restart()
	require.NoError(t, f.Tidy(t.Context()))
	require.Empty(t, f.stored(unborn))
	require.Contains(t, f.stored(table), stranger)
	require.NoError(t, f.files.Delete(t.Context(), stranger))
	f.expectNoOrphans(table)
	f.expectLatest(table, keys(0, 20, 1))
	neighbour.expectNoOrphans(theirs)
}

func TestPurge(t *testing.T) {
	f := newFixture(t)
	kept, brief, temporary := accounts("kept"), accounts("brief"), accounts("temporary")
	brief.Retention, temporary.Temporary = 0, true
	tables := []*schema.Relation{kept, brief, temporary}
	for _, table := range tables {
		f.put(f.create(table), keys(0, 20, 1), balances{0: 2})
	}
	want := keys(0, 20, 1).with(balances{0: 2})
	reader := f.begin(txn.RepeatableRead)
	for _, table := range tables {
		f.commit(func(tx *txn.Txn) { require.NoError(t, f.catalog.DropRelation(t.Context(), tx, table.ID)) })
	}
	require.NoError(t, f.Tidy(t.Context()))
	f.expect(reader, brief, want)
	reader.Rollback()

	require.NoError(t, f.Tidy(t.Context()))
	require.Empty(t, f.stored(brief))
	require.Empty(t, f.stored(temporary))
	f.commit(func(tx *txn.Txn) {
		require.Len(t, must(f.catalog.Dropped(tx)), 1)
		must(f.catalog.Undrop(t.Context(), tx, kept.ID, f.public))
	})
	f.expectLatest(kept, want)
}

// member returns a second store on the same transactions and objects, which shares nothing else with the first.
func (f *fixture) member() *fixture {
	other := *f
	other.Store = must(Open(f.config))
	f.Cleanup(func() { require.NoError(f, other.Close()) })
	return &other
}

func TestASweepSparesAnotherMembersUpload(t *testing.T) {
	f := newFixture(t)
	other, table := f.member(), f.create(accounts("t"))
	f.commit(func(tx *txn.Txn) {
		require.NoError(t, f.write(tx, table, keys(0, 20, 1)))
		require.NoError(t, other.Tidy(t.Context()))
		f.files.atNextWrite(func() { require.NoError(t, other.sweep(t.Context(), table.ID)) }) // Amid the commit's metadata.
	})
	other.expectNoOrphans(table)
	other.expectLatest(table, keys(0, 20, 1))
}

func TestExpirySparesAnotherMembersTraveller(t *testing.T) {
	f := newFixture(t)
	other, table := f.member(), f.create(accounts("t"))
	f.put(table, keys(0, 20, 1), keys(0, 20, 2), keys(0, 20, 3))
	var first txn.Timestamp
	f.commit(func(tx *txn.Txn) { first = must(f.VersionTime(t.Context(), tx, table, 1)) })
	traveller := f.begin(txn.ReadCommitted)
	second := must(f.VersionTime(t.Context(), traveller, table, 2))
	other.vacuum(other.alter(table, withoutRetention))
	f.expect(traveller.At(second), table, keys(0, 20, 2))
	requireCode(t, sqlerr.SnapshotTooOld, f.CheckTime(t.Context(), traveller, table, first))
}

func TestNothingIsRemovedByOneWhoCannotCommit(t *testing.T) {
	f := newFixture(t)
	table := f.create(accounts("t"))
	f.put(table, keys(0, 20, 1), keys(0, 20, 2))
	table = f.alter(table, withoutRetention)
	inDoubt := f.begin(txn.ReadCommitted)
	require.NoError(t, f.write(inDoubt, table, keys(20, 40, 1)))
	inDoubt.Unlock(txn.Savepoint{})
	before := f.stored(table)
	require.NoError(t, f.txns.Close())
	require.Error(t, f.expire(t.Context(), table.ID))
	require.Error(t, f.sweep(t.Context(), table.ID))
	require.ElementsMatch(t, before, f.stored(table))
}
