package node

import (
	"encoding/json"
	"errors"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var errEnoughRejects = errors.New("the reject limit is passed")

// rejects are the bad rows of a scan that has a reject limit.
type rejects struct {
	*spool.Spool
	limit, count int64
	held         *batch.Builder
}

// withRejects runs a decoding, and collects its bad rows if the scan tolerates any.
func (a *attempt) withRejects(o *outsideScan, decode func() error) error {
	if o.RejectLimit == 0 {
		return decode()
	}
	ts := []types.Type{types.Of(types.Text)}
	o.rejects = &rejects{Spool: a.node.spools.New(ts), limit: o.RejectLimit, held: batch.NewBuilder(ts)}
	defer o.rejects.Finish(nil)
	if err := decode(); err != nil && !errors.Is(err, errEnoughRejects) {
		return err
	}
	return o.rejects.Append(o.rejects.held.Finish())
}

// of returns the [copyio.Target.Reject] of a file.
func (r *rejects) of(file string) func(copyio.Reject) error {
	if r == nil {
		return nil
	}
	return func(bad copyio.Reject) error {
		const batchBytes = 1 << 20
		text, err := json.Marshal(step.Reject{File: file, Line: bad.Line, Raw: []byte(bad.Raw), Cause: bad.Cause})
		if err != nil {
			return err
		}
		r.held.Column(0).Append(types.NewString(string(text)))
		switch r.count++; {
		case r.limit > 0 && r.count > r.limit:
			return errEnoughRejects
		case r.held.Size() >= batchBytes:
			return r.Append(r.held.Finish())
		}
		return nil
	}
}
