package ofs

import (
	"context"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/txn"
)

// Edition names the metadata file through which another engine would read exactly the snapshot's values of
// some columns. If there is none, obstacle ends a sentence about the table. The files last as long as the snapshot's.
func (s *Snapshot) Edition(columns []schema.Column) (edition, obstacle string) {
	v := s.view
	switch {
	case !v.delta.Held.IsEmpty() || !v.delta.Superseded.IsEmpty():
		return "", "has rows in its delta that are not yet merged"
	case v.pointer.Metadata == "" && v.tree.Summary().Objects == 0:
		return "", "has no objects"
	case v.tree.Key() == "":
		return "", "has been changed by this transaction"
	}
	for _, c := range columns {
		if !v.tree.Describes(c) {
			return "", "has no metadata file with column " + c.Name + " as it now is"
		}
	}
	return meta.Edition(v.tree.Key()), ""
}

// Within reports whether the bounds of the snapshot's objects prove that a test, which holds
// throughout some range, holds for each value of a column. Rows that were deleted count too.
func (s *Snapshot) Within(field schema.FieldID, test func(types.Value) bool) bool {
	objects := s.view.tree.Summary()
	r, measured := objects.Bounds[field]
	return objects.Objects == 0 || measured && (r.Nulls == r.Rows || !r.Min.IsNull() && !r.Max.IsNull() && test(r.Min) && test(r.Max))
}

// EditionMetadata is [Store.Metadata] for the file that [Snapshot.Edition] named. The content is nil if the table has given that up.
func (s *Store) EditionMetadata(ctx context.Context, r txn.Reader, id schema.ID, edition string) (url string, content []byte, err error) {
	floor, err := floorOf(r, id)
	if err != nil {
		return "", nil, err
	}
	var key string
	err = pointerHistory(r, id, func(committed txn.Timestamp, p pointer) bool {
		if p.Metadata != "" && meta.Edition(p.Metadata) == edition {
			key = p.Metadata
		}
		return key == "" && committed > floor
	})
	if key == "" || err != nil {
		return "", nil, err
	}
	content, err = s.objects.Read(ctx, key)
	return s.objects.URL(key), content, err
}
