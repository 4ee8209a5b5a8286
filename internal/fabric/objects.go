package fabric

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/storage/ofs/divide"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
)

// Divide has a node share out the rows of some pieces, with no worker. The output has a piece
// for each slot of the plan, and then one with the [divide.Divider.List] of their partitions.
func (r *Request) Divide(ctx context.Context, n *Node, pieces []Piece, p *divide.Plan) (*Output, error) {
	t := &Task{Step: &step.Step{}, Pulled: []Pulled{{Types: p.Types, Pieces: pieces}}}
	out, _, err := r.run(ctx, n, t, &taskSpec{Divide: p}, nil)
	return out, err
}

func (t *task) divide(ctx context.Context, rows *spool.Spool) error {
	divider, err := divide.New(t.Divide)
	if err != nil {
		return err
	}
	return t.makePieces(t.Divide.Slots+1, func(parts *spool.Gatherer) error {
		result := t.Divide.Result()
		emit := func(slot int, b arrow.RecordBatch) error {
			return parts.Add(slot, int(b.NumRows()), batch.Vectors(result, b))
		}
		if err := rows.Each(ctx, func(b arrow.RecordBatch) error { return divider.Add(b, emit) }); err != nil {
			return err
		}
		if err := divider.Flush(emit); err != nil || len(t.Divide.Keys) == 0 {
			return err
		}
		return parts.AddFrame(t.Divide.Slots, batch.AppendFrame(nil, divider.ListTypes(), divider.List()))
	})
}

type deleteFile struct {
	Content meta.Deletes
	Key     string
}

// StoreDeletes has a node make a delete file in the object store, and returns its size.
// If the call is canceled or the node is lost, the file may yet appear.
func (r *Request) StoreDeletes(ctx context.Context, n *Node, d meta.Deletes, key string) (int64, *Output, error) {
	out, files, err := r.run(ctx, n, &Task{Step: &step.Step{}}, &taskSpec{Deletes: &deleteFile{d, key}}, nil)
	if err != nil {
		return 0, nil, err
	}
	return files[0].Size, out, nil
}

func (t *task) storeDeletes(ctx context.Context) error {
	size, err := t.Deletes.Content.Store(ctx, t.server.config.Node.Objects, t.Deletes.Key)
	t.answer.Files = []fileSpec{{Size: size}}
	return err
}
