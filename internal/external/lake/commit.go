package lake

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	maxAttempts  = 20
	firstBackoff = 10 * time.Millisecond
	maxBackoff   = time.Second
	// settleTime is how long a commit, or the clearing up after one, may go on once its statement is canceled.
	settleTime = 2 * time.Minute
)

// ErrConflict says that another writer committed first, and that nothing was changed.
var ErrConflict = sqlerr.New(sqlerr.SerializationFailure, "another writer has changed the table")

// Conflict is the failure of a change that cannot follow what another writer has done. [Retry] does not repeat it.
func Conflict(name Name, format string, args ...any) error {
	return sqlerr.New(sqlerr.SerializationFailure, "table %q was changed by another writer while this statement ran", name.String()).
		WithDetail(format, args...).WithHint("Nothing was changed. Run the statement again.")
}

// Unknown is the failure of a commit that may yet have been made. Its files must be kept.
func Unknown(name Name, cause error) error {
	return sqlerr.New(sqlerr.TransactionResolutionUnknown, "it is not known whether the change to table %q was committed", name.String()).
		WithDetail("The cause: %s.", sqlerr.From(cause).Message).WithHint("Look at the table before running the statement again.")
}

// IsUnknown reports whether err came from [Unknown].
func IsUnknown(err error) bool { return sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) }

// Settling returns a context for work that must not stop half done: a commit under way, or the removal of a failed one's files.
func Settling(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), settleTime)
}

// Retry repeats an attempt, after a growing and random pause, for as long as it fails with [ErrConflict].
func Retry(ctx context.Context, name Name, attempt func() error) error {
	for n := range maxAttempts {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := attempt(); !errors.Is(err, ErrConflict) {
			return err
		}
		Pause(ctx, n)
	}
	return Conflict(name, "Others committed first %d times.", maxAttempts)
}

// Pause waits after the nth failure, counting from 0, or until the context ends.
func Pause(ctx context.Context, n int) {
	select {
	case <-time.After(rand.N(min(firstBackoff<<n, maxBackoff))):
	case <-ctx.Done():
	}
}
