package session

import (
	"context"
	"strconv"
	"strings"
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

func (e *Engine) newTempSchemaName() string {
	return tempSchemaPrefix + strconv.FormatUint(uint64(e.txns.Members().Self()-1)<<sessionBits+e.lastSession.Add(1), 10)
}

func memberOfTempSchema(name string) member.ID {
	number, _ := strconv.ParseUint(strings.TrimPrefix(name, tempSchemaPrefix), 10, 64) // Only the server names them.
	return member.ID(number>>sessionBits + 1)
}

// openTemporary drops what this member's last run left. It precedes the first session.
func (e *Engine) openTemporary(ctx context.Context) error {
	members := e.txns.Members()
	if members.Shared() {
		stop := members.WhileLeading(e.watchForAbandonment)
		e.closers = append(e.closers, func() error {
			stop()
			return nil
		})
	}
	return e.dropLeftTemporary(ctx, func(m member.Info) (ended, cutOff bool) { return m.ID == members.Self(), false })
}

// dropLeftTemporary drops the temporary tables of those who are members no longer, and of the members that judge picks.
func (e *Engine) dropLeftTemporary(ctx context.Context, judge func(member.Info) (ended, cutOff bool)) error {
	return e.txns.Update(ctx, func(tx *txn.Txn) error {
		status := e.txns.Members().Status() // It is later than the snapshot, so it lacks no member that has since joined.
		return e.ddl.DropLeftTemporary(ctx, tx, func(name string) (ended, cutOff bool) {
			if m, known := status.Member(memberOfTempSchema(name)); known {
				return judge(m)
			}
			return true, false
		})
	})
}

// watchForAbandonment cleans up after the members that are removed, or stay down.
func (e *Engine) watchForAbandonment(ctx context.Context) {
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
		for _, m := range e.txns.Members().Status().Members {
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
		if err := e.dropLeftTemporary(ctx, isLost); err == nil {
			cleaned = present
		} else if ctx.Err() == nil {
			e.log.Warn("a lost member's temporary tables could not be dropped, which will be tried again", "error", err)
		}
	}
}
