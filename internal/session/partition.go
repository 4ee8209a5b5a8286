package session

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/partition"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func (d definer) BindPartitioning(def *ast.Partitioning, t *schema.Relation) (*schema.Partitioning, error) {
	return d.storedBinder().Partitioning(def, t)
}

func (d definer) BindRanges(defs []ast.RangeDef, t types.Type) ([]partition.Clause, error) {
	return d.binder().Clauses(defs, t)
}

func (d definer) FindPartition(t *schema.Relation, ref ast.PartitionRef) (int, error) {
	return d.binder().PartitionNumber(t, ref)
}

func (d definer) HasRows(ctx context.Context, t *schema.Relation, selected partition.Selection) (found bool, err error) {
	q, err := d.binder().FirstSelected(t, selected)
	if err != nil {
		return false, err
	}
	rows, err := d.start(q)
	if err != nil {
		return false, err
	}
	err = rows.Each(ctx, func(batch arrow.RecordBatch) error {
		found = found || batch.NumRows() > 0
		return nil
	})
	return found, err
}

func (d definer) DeleteRows(_ context.Context, t *schema.Relation, rows partition.Selection) error {
	m, err := d.binder().DeleteSelected(t, rows)
	if err == nil {
		_, err = d.write(m)
	}
	return err
}
