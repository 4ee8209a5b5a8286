package member

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Patience is how long a member is given for an answer that takes no work. A silent one is given up sooner.
const Patience = 5 * time.Second

// Absent is the members that gave no answer.
type Absent []Info

// Up returns those that have not been given up.
func (a Absent) Up() (up Absent) {
	for _, m := range a {
		if m.Up {
			up = append(up, m)
		}
	}
	return up
}

// Warning says that something leaves them out. It is nil if there are none.
func (a Absent) Warning(leftOut string) *sqlerr.Error {
	if len(a) == 0 {
		return nil
	}
	names := make([]string, len(a))
	for i, m := range a {
		names[i] = m.ID.String()
	}
	return sqlerr.New(sqlerr.Warning, "the %s of %s could not be reached", leftOut, strings.Join(names, " and "))
}

// Survey asks every member that is up, and this one, at once. It returns the answers that come within [Patience], in order of member.
func (c Call[Request, Answer]) Survey(ctx context.Context, cluster Cluster, request Request) (answered []Reply[Answer], absent Absent) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	members := cluster.Status().Members
	replies := make([]*Reply[Answer], len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		if m.Up || m.ID == cluster.Self() {
			asking.Go(func() {
				if answer, err := c.Ask(ctx, cluster, m.ID, request); err == nil {
					replies[i] = &Reply[Answer]{From: m, Answer: answer}
				}
			})
		}
	}
	asking.Wait()
	for i, r := range replies {
		if r == nil {
			absent = append(absent, members[i])
		} else {
			answered = append(answered, *r)
		}
	}
	return answered, absent
}

// None is a request or an answer that says nothing.
type None struct{}

// Pause waits, and reports false if ctx ends first.
func Pause(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
