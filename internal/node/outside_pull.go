package node

import (
	"context"

	"github.com/tarn-db/tarn/internal/ingest/gds"
)

// pull is decode for the chunks of tarn gds, which are converted as they arrive and never cached.
func (a *attempt) pull(ctx context.Context, o *outsideScan) error {
	var columns []string
	for _, m := range o.stored {
		columns = append(columns, m.Names[0])
	}
	a.startDecoded(o)
	defer o.decoded.Finish(nil)
	for number, f := range o.Files {
		if err := gds.Pull(ctx, o.Layout, f.Key, columns, o.adder(number), o.rejects.of); err != nil {
			return err
		}
	}
	return nil
}
