package activity

import (
	"context"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// watchPace is how often a member looks whether it has been given up.
const watchPace = 100 * time.Millisecond

var (
	errLocksLost = sqlerr.New(sqlerr.AdminShutdown, "the connection was ended, since its advisory locks were freed while its server was cut off from the cluster")
	errDropped   = sqlerr.New(sqlerr.AdminShutdown, "the connection was ended, since its database was dropped while its server was cut off from the cluster")
)

// life is the number under which this member holds its locks, or 0 if they have been freed.
func (r *Registry) life() uint64 {
	if self, _ := r.members.Status().Member(r.members.Self()); self.Up {
		return self.Life
	}
	return 0
}

// CheckLocks ends the session, and says why, if it has lost an advisory lock. It
// precedes each commit, so nothing is written in the belief that one is still held.
func (b *Backend) CheckLocks() error {
	if taken := b.advisories.life.Load(); taken == nil || *taken != 0 && *taken == b.registry.life() {
		return nil
	}
	b.End(errLocksLost)
	return errLocksLost
}

// watch ends the sessions that cannot go on after the member was given up.
func (r *Registry) watch(ctx context.Context, exists func(database schema.ID) (bool, error)) {
	for checked := r.life(); member.Pause(ctx, watchPace); {
		life := r.life()
		if life == checked && life != 0 {
			continue
		}
		all := r.All()
		for _, b := range all {
			_ = b.CheckLocks() // The session is told.
		}
		if life != 0 && endDropped(all, exists) == nil {
			checked = life
		}
	}
}

func endDropped(sessions []*Backend, exists func(schema.ID) (bool, error)) (err error) {
	known := map[schema.ID]bool{}
	for _, b := range sessions {
		if _, asked := known[b.Database]; !asked {
			if known[b.Database], err = exists(b.Database); err != nil {
				return err
			}
		}
		if !known[b.Database] {
			b.End(errDropped)
		}
	}
	return nil
}
