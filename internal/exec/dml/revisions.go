package dml

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs"
)

// revisions holds back the rows that a statement writes to a column table, so that it can change them again. The writer takes each row once.
type revisions struct {
	rows  []revision
	byID  map[int64]int
	bytes int
}

type revision struct {
	id       int64
	row      []types.Value
	inserted bool
}

// row returns nil if none is held under that id.
func (r *revisions) row(id int64) []types.Value {
	if r == nil {
		return nil
	}
	if at, held := r.byID[id]; held {
		return r.rows[at].row
	}
	return nil
}

// writeObject writes a row of a column table, now or later.
func (t *table) writeObject(w *ofs.Writer, next revision) error {
	r := t.revisions
	if r == nil {
		return next.write(w)
	}
	next.row = slices.Clone(next.row)
	if at, held := r.byID[next.id]; held {
		r.bytes -= types.RowBytes(r.rows[at].row)
		r.rows[at].row = next.row
	} else {
		if r.byID == nil {
			r.byID = map[int64]int{}
		}
		r.byID[next.id], r.rows = len(r.rows), append(r.rows, next)
	}
	if r.bytes += types.RowBytes(next.row); r.bytes < scanBytes {
		return nil
	}
	return r.release(w)
}

func (r revision) write(w *ofs.Writer) error {
	if r.inserted {
		return w.InsertRow(r.id, r.row)
	}
	return w.UpdateRow(r.id, r.row)
}

func (r *revisions) release(w *ofs.Writer) error {
	rows := r.rows
	*r = revisions{}
	for _, held := range rows {
		if err := held.write(w); err != nil {
			return err
		}
	}
	return nil
}
