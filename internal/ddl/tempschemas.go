package ddl

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/txn"
)

// The name of a temporary schema ends in a number. Its low bits count a member's sessions, and the rest say which member.
const (
	tempSchemaPrefix = "pg_temp_"
	sessionBits      = 40
)

const (
	// abandonAfter is how long a member must stay down before its sessions' temporary tables are dropped.
	abandonAfter    = 5 * time.Minute
	abandonmentTick = 5 * time.Second
)

// TempSchemas names the temporary schemas of a member's sessions, and drops those that nobody will come back for.
type TempSchemas struct {
	Executor *Executor
	Txns     *txn.Manager
	Log      *slog.Logger

	last atomic.Uint64
}

// Start drops what this member's last run left, and from then on what lost members leave. It precedes the first session.
// The caller calls stop even after an error.
func (s *TempSchemas) Start(ctx context.Context) (stop func(), _ error) {
	members, stop := s.Txns.Members(), func() {}
	if members.Shared() {
		stop = members.WhileLeading(s.watchForAbandonment)
	}
	return stop, s.dropLeft(ctx, func(m member.Info) (ended, cutOff bool) { return m.ID == members.Self(), false })
}

// NewName returns that of a new session's schema.
func (s *TempSchemas) NewName() string {
	return tempSchemaPrefix + strconv.FormatUint(uint64(s.Txns.Members().Self()-1)<<sessionBits+s.last.Add(1), 10)
}

func memberOfTempSchema(name string) member.ID {
	number, _ := strconv.ParseUint(strings.TrimPrefix(name, tempSchemaPrefix), 10, 64) // Only the server names them.
	return member.ID(number>>sessionBits + 1)
}

// dropLeft drops the temporary tables of those who are members no longer, and of the members that judge picks.
func (s *TempSchemas) dropLeft(ctx context.Context, judge func(member.Info) (ended, cutOff bool)) error {
	return s.Txns.Update(ctx, func(tx *txn.Txn) error {
		status := s.Txns.Members().Status() // It is later than the snapshot, so it lacks no member that has since joined.
		return s.Executor.dropLeftTemporary(ctx, tx, func(name string) (ended, cutOff bool) {
			if m, known := status.Member(memberOfTempSchema(name)); known {
				return judge(m)
			}
			return true, false
		})
	})
}

// watchForAbandonment cleans up after the members that are removed, or stay down.
func (s *TempSchemas) watchForAbandonment(ctx context.Context) {
	type life struct {
		id     member.ID
		number uint64
	}
	lastUp := map[life]time.Time{} // By this member's clock.
	isLost := func(m member.Info) (ended, cutOff bool) {
		at, seen := lastUp[life{m.ID, m.Life}]
		return false, !m.Up && seen && time.Since(at) > abandonAfter
	}
	for ticks, cleaned := time.Tick(abandonmentTick), ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		var present string
		for _, m := range s.Txns.Members().Status().Members {
			if _, seen := lastUp[life{m.ID, m.Life}]; m.Up || !seen {
				lastUp[life{m.ID, m.Life}] = time.Now()
			}
			if _, lost := isLost(m); !lost {
				present += m.ID.String()
			}
		}
		if present == cleaned {
			continue
		}
		if err := s.dropLeft(ctx, isLost); err == nil {
			cleaned = present
		} else if ctx.Err() == nil {
			s.Log.Warn("a lost member's temporary tables could not be dropped, which will be tried again", "error", err)
		}
	}
}
