package worker

import (
	"time"

	duckdb "github.com/duckdb/duckdb-go-bindings"
	"golang.org/x/sys/unix"
)

// A thread that has been without work for idleSpin sleeps between looks: for a share of the time that it has waited, up to longestNap.
const (
	idleSpin   = 300 * time.Microsecond
	napShare   = 16
	longestNap = 250 * time.Microsecond
)

// startStreaming runs a statement until it has rows to give. The engine would do that work in the first
// fetch, where this thread spins for as long as another has the only task, and so doubles the task's cost.
func startStreaming(statement duckdb.PreparedStatement, result *duckdb.Result) error {
	var pending duckdb.PendingResult
	defer duckdb.DestroyPending(&pending)
	if duckdb.PendingPreparedStreaming(statement, &pending) != duckdb.StateSuccess {
		return parseEngineError(duckdb.PendingError(pending))
	}
	for busyAt := time.Now(); ; {
		switch duckdb.PendingExecuteTask(pending) {
		case duckdb.PendingStateError:
			return parseEngineError(duckdb.PendingError(pending))
		case duckdb.PendingStateResultNotReady:
			busyAt = time.Now()
		case duckdb.PendingStateNoTasksAvailable:
			if idle := time.Since(busyAt); idle > idleSpin {
				nap(min(idle/napShare, longestNap))
			}
		default:
			duckdb.ExecutePending(pending, result)
			return resultError(result)
		}
	}
}

// nap is a sleep finer than the millisecond of Go's timers.
func nap(d time.Duration) {
	limit := unix.NsecToTimeval(d.Nanoseconds())
	_, _ = unix.Select(0, nil, nil, nil, &limit) // To be woken early is no harm.
}
