package catalog

import (
	"encoding/binary"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// changeLog lists the ids of the relations that have been defined or dropped lately, each as eight bytes, big-endian.
var changeLog = family(32)

func noteChange(tx *txn.Txn, id schema.ID) {
	tx.Append(changeLog, binary.BigEndian.AppendUint64(nil, uint64(id)))
}

// Version is the state of the relations that a transaction saw. The zero Version is none.
type Version struct {
	at  txn.Timestamp
	own txn.Mark
	set bool
}

// Committed reports whether v has none of its transaction's own changes. Otherwise it means nothing to another.
func (v Version) Committed() bool { return v.own == txn.Mark{} }

// Stands reports whether the transaction that saw v has undone none of it.
func (v Version) Stands(tx *txn.Txn) bool { return tx.Stands(v.own) }

// Before reports whether v is of an older snapshot than another.
func (v Version) Before(other Version) bool { return v.at < other.at }

// Changes returns the version that tx sees and, in order of id, at least the relations in which it differs from
// another, which stands and may be older or newer. They are not known if that is none, or too old.
func (c *Catalog) Changes(tx *txn.Txn, other Version) (now Version, ids []schema.ID, known bool, err error) {
	entries, own, err := tx.OwnEntries(changeLog, other.own)
	if now = (Version{tx.Timestamp(), own, true}); err != nil || !other.set {
		return now, nil, false, err
	}
	err = tx.At(max(now.at, other.at)).ReadLog(changeLog, min(now.at, other.at), func(committed txn.Timestamp, entry []byte) error {
		if committed != txn.Uncommitted {
			entries = append(entries, slices.Clone(entry))
		}
		return nil
	})
	if sqlerr.Is(err, sqlerr.SnapshotTooOld) {
		return now, nil, false, nil
	}
	for _, entry := range entries {
		ids = append(ids, schema.ID(binary.BigEndian.Uint64(entry)))
	}
	slices.Sort(ids)
	return now, slices.Compact(ids), err == nil, err
}

// Follow names a function to call before old changes are forgotten, so that a reader of [Catalog.Changes] can first catch up.
func (c *Catalog) Follow(catchUp func() error) { c.catchUp.Store(&catchUp) }

func (c *Catalog) forgetChanges(horizon txn.Timestamp) error {
	if catchUp := c.catchUp.Load(); catchUp != nil {
		if err := (*catchUp)(); err != nil {
			return err
		}
	}
	return c.txns.TrimLog(changeLog, horizon)
}
