package replica

import (
	"context"
	"errors"

	"github.com/tarn-db/tarn/internal/cluster/layout"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

type drainage struct {
	Member   member.ID
	Draining bool
}

var (
	drainCall    = member.Call[drainage, struct{}]("replica.drain")
	announceCall = member.Call[member.Addresses, struct{}]("replica.announce")
	removeCall   = member.Call[member.ID, struct{}]("replica.remove")
)

// Announce implements [member.Cluster].
func (r *Replica) Announce(ctx context.Context, at member.Addresses) error {
	_, err := announceCall.AskLeader(ctx, r, at)
	return errors.Join(err, r.CatchUp())
}

func (t *tenure) announce(_ context.Context, from member.ID, at member.Addresses) (none struct{}, _ error) {
	return none, t.amend(func(l *layout.Layout) error {
		if m := l.Member(from); m != nil {
			m.SQL, m.HTTP = at.SQL, at.HTTP
		}
		return nil
	})
}

// Drain implements [member.Cluster].
func (r *Replica) Drain(ctx context.Context, id member.ID, draining bool) error {
	_, err := drainCall.AskLeader(ctx, r, drainage{id, draining})
	return errors.Join(err, r.CatchUp())
}

// Remove implements [member.Cluster].
func (r *Replica) Remove(ctx context.Context, id member.ID) error {
	if r.layout().Member(id) == nil {
		return member.Unknown(id)
	} else if id == r.Self() {
		return sqlerr.New(sqlerr.ObjectInUse, "%s cannot remove itself", id).WithHint("Connect to another member.")
	}
	_, err := removeCall.AskLeader(ctx, r, id)
	return errors.Join(err, r.CatchUp())
}

func (t *tenure) drain(_ context.Context, _ member.ID, d drainage) (none struct{}, _ error) {
	return none, t.amend(func(l *layout.Layout) error {
		m := l.Member(d.Member)
		if m == nil {
			return member.Unknown(d.Member)
		}
		if m.Draining = d.Draining; l.Find(func(m *layout.Member) bool { return !m.Draining && m.Up() }) == nil {
			return sqlerr.New(sqlerr.ObjectInUse, "no member would be left to take over from %s", m.ID).WithHint("Add another first.")
		} else if d.Draining && m.Up() && !l.CanDrain() {
			return sqlerr.New(sqlerr.ObjectInUse, "%s cannot be drained while another member is down", m.ID).WithHint("Start or remove that one first, or add another.")
		}
		return nil
	})
}

func (t *tenure) remove(_ context.Context, _ member.ID, id member.ID) (none struct{}, err error) {
	err = t.amend(func(l *layout.Layout) error {
		info, found := l.Status(t.Self()).Member(id)
		if !found {
			return errNoChange
		} else if info.Up && !info.Drained {
			return sqlerr.New(sqlerr.ObjectInUse, "%s is up, and has not been drained", id).WithHint("Drain it first.")
		}
		if err := l.Remove(id); err != nil || l.HasQuorum() {
			return err
		}
		return sqlerr.New(sqlerr.ObjectInUse, "without %s, too few voters would be up", id).WithHint("Start or remove those that are down first.")
	})
	if errors.Is(err, errNoChange) {
		err = nil
	}
	return none, err
}

func (t *tenure) leave(_ context.Context, from member.ID, _ struct{}) (none struct{}, _ error) {
	return none, t.amend(func(l *layout.Layout) error {
		m := l.Member(from)
		if m == nil || from == t.Self() {
			return member.ErrNotLeading
		}
		m.Link, m.Since = 0, t.Wall()
		return nil
	})
}
