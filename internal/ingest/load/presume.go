package load

import (
	"context"
	"errors"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/textfile"
)

// errUnfinished says that a file which was presumed to need one commit needs more.
var errUnfinished = errors.New("the file is longer than its first part")

// loadPresuming tries to make and fill a new table in one reading of its file, with the types that the first rows show. The server
// refuses any value that might have led to other types, and nothing is committed before the last row. So it either makes
// the very table that looking at every row first would, or reports that it has done nothing.
func (r *run) loadPresuming(ctx context.Context) (loaded bool, _ error) {
	f := r.files[0]
	if r.table != nil || len(r.files) > 1 || r.DryRun || r.Cast || r.RejectLimit != 0 || f.size > r.PartBytes {
		return false, nil
	}
	if err := r.inspect(ctx, f, textfile.Enough); err != nil {
		return false, f.blame(err)
	}
	if text, ok := f.source.(textSource); !ok || !text.Partial || !text.Foretells() || f.compressed && f.size > r.PartBytes/usualCompression {
		return false, nil
	}
	r.presuming = true
	defer func() { r.presuming = false }()
	if err := r.plan(ctx); err != nil {
		return false, err
	}
	err := r.loadFile(ctx, f)
	if err == nil || !errors.Is(err, errUnfinished) && !strings.HasPrefix(string(sqlerr.From(err).Code), string(sqlerr.DataException[:2])) {
		return err == nil, f.blame(err)
	}
	r.table, f.columns, f.fields = nil, nil, nil
	_, err = r.server.exec(ctx, "ROLLBACK")
	return false, err
}

// usualCompression is about the most that text shrinks.
const usualCompression = 10
