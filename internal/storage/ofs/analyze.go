package ofs

import (
	"context"
	"strings"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
	"github.com/tarn-db/tarn/internal/txn"
)

// Analyze estimates the distinct values of a table's columns, as tx sees them. It
// takes no lock: of concurrent analyses, the last to commit stands.
func (s *Store) Analyze(ctx context.Context, tx *txn.Txn, t *schema.Relation) error {
	return s.analyze(ctx, tx, t, false)
}

func (s *Store) analyze(ctx context.Context, tx *txn.Txn, t *schema.Relation, background bool) error {
	snap, err := s.Snapshot(ctx, tx, t)
	if err != nil {
		return err
	}
	defer snap.Close()
	var columns []step.Column
	var counts []string
	var result []types.Type
	for _, c := range snap.layout.Measured() {
		if bounds.Ordered(c.Type) {
			columns, result = append(columns, step.Column{Field: c.ID, Type: c.Type}), append(result, bigint)
			counts = append(counts, "approx_count_distinct("+step.ColumnName(c.ID)+")::BIGINT")
		}
	}
	found := analysis{Rows: snap.view.rows(), Distinct: map[schema.FieldID]int64{}}
	if len(columns) > 0 && found.Rows > 0 {
		err := snap.query(ctx, "SELECT "+strings.Join(counts, ", ")+" FROM "+source, columns, result, background, func(row []types.Value) {
			for i, c := range columns {
				found.Distinct[c.Field] = row[i].Int()
			}
		})
		if err != nil {
			return err
		}
	}
	tx.Put(analysisPart.of(t.ID), encodeRecord(found))
	tx.AfterEnd(s.table(t.ID).analyzed)
	return nil
}

// analyzed starts the count of changes anew, if an analysis has committed.
func (t *table) analyzed(committed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if committed {
		t.changed = 0
	}
}
