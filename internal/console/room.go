package console

import (
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// maxKeptBytes bounds all the results and uploads that a console keeps.
const maxKeptBytes = 8 << 30

var errNoRoom = sqlerr.New(sqlerr.ProgramLimitExceeded, "the console already keeps %d GiB of results and uploads", maxKeptBytes>>30).
	WithHint("Try again later, or use tarn load.")

// room counts the bytes that are kept.
type room struct{ used atomic.Int64 }

func (r *room) take(bytes int64) error {
	if r.used.Add(bytes) > maxKeptBytes {
		r.give(bytes)
		return errNoRoom
	}
	return nil
}

func (r *room) give(bytes int64) { r.used.Add(-bytes) }
