package replica

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/consensus"
	"github.com/tarn-db/tarn/internal/cluster/layout"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/cluster/peer"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// format covers the identity, the state and the commands that a member stores.
const format = 1

const identityRecord = "identity"

// identity is who a data folder is. One that was emptied is somebody new, since it has forgotten its votes.
type identity struct {
	Format  int
	Token   string
	Cluster string
	ID      member.ID
	Behind  bool // It needs an image before it can follow the log.
	hasData bool // It is a single server's.
}

// IsMember reports whether a store belongs to a cluster, and so lacks some of the rows.
func IsMember(store *bfs.Store) (bool, error) {
	self, err := identityOf(store)
	return self.ID != 0, err
}

func identityOf(store *bfs.Store) (self identity, err error) {
	data, err := store.Own(identityRecord)
	if data != nil {
		err = json.Unmarshal(data, &self)
	}
	if self.Format > format {
		err = sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the cluster's state has format %d, and this server reads formats up to %d", self.Format, format).
			WithHint("Run the newer release of Tarn that wrote it.")
	}
	return self, err
}

func (r *Replica) readIdentity() error {
	self, err := identityOf(r.store)
	if err != nil {
		return err
	}
	if self.hasData = self.ID == 0 && r.store.Ceiling() != 0; self.Token == "" {
		self.Format, self.Token = format, rand.Text()
		return r.saveIdentity(r.store.Journal(), self)
	}
	r.identity.Store(&self)
	return nil
}

func (r *Replica) saveIdentity(j *bfs.Journal, self identity) error {
	data, _ := json.Marshal(self) // It holds only strings and numbers.
	j.SetOwn(identityRecord, data)
	if err := j.Sync(); err != nil {
		return err
	}
	r.identity.Store(&self)
	return nil
}

func (r *Replica) introduce() peer.Identity {
	self := r.identity.Load()
	return peer.Identity{Cluster: self.Cluster, ID: self.ID, Address: r.Advertise}
}

// greeting is what a server tells any that knows the secret.
type greeting struct {
	Address string
	Token   string
	Peers   []string
	HasData bool
	Cluster string
	Layout  *layout.Layout // Nil until it follows the log.
	Leader  member.ID
}

// place is where the server stands in its own list, or -1 if it goes by another name there.
func (g greeting) place() int { return slices.Index(g.Peers, g.Address) }

var (
	helloCall = member.Call[struct{}, greeting]("replica.hello")
	joinCall  = member.Call[layout.Member, member.ID]("replica.join")
)

func (r *Replica) hello(context.Context, member.ID, struct{}) (greeting, error) {
	self := r.identity.Load()
	g := greeting{Address: r.Advertise, Token: self.Token, Peers: r.Peers, HasData: self.hasData, Cluster: self.Cluster}
	if r.serving.Load() {
		g.Layout, g.Leader = r.layout(), r.node.Leadership().Leader
	}
	return g, nil
}

// visit runs calls on a connection of their own to an address.
func (r *Replica) visit(address string, whom uint64, calls func(send func(string, []byte) ([]byte, error)) error) error {
	conn, err := r.endpoint.Dial(address)
	if err != nil {
		return err
	}
	defer conn.Close()
	return calls(func(name string, request []byte) ([]byte, error) { return r.call(r.ctx, conn, name, request, whom) })
}

// greetAll returns the greetings of the others that answer, the addresses of those that do not, and any refusal.
func (r *Replica) greetAll(addresses []string) (others []greeting, silent []string, refusal error) {
	greetings, failures := make([]greeting, len(addresses)), make([]error, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() {
			failures[i] = r.visit(address, toMember, func(send func(string, []byte) ([]byte, error)) (err error) {
				greetings[i], err = helloCall.Via(struct{}{}, send)
				return err
			})
		})
	}
	asking.Wait()
	for i, g := range greetings {
		switch {
		case sqlerr.Is(failures[i], sqlerr.ConnectionFailure):
			silent = append(silent, addresses[i])
		case failures[i] != nil:
			refusal = failures[i]
		case g.Token != r.identity.Load().Token || g.Address != r.Advertise:
			others = append(others, g)
		}
	}
	return others, silent, refusal
}

// enter returns once the store has a place in a cluster's log.
func (r *Replica) enter() error {
	self, addresses := r.identity.Load(), slices.Clone(r.Peers)
	var known *layout.Layout
	if readState(r.store, layoutState, &known) == nil && known != nil {
		addresses = addressesOf(known, addresses)
		if was := known.Member(self.ID); was != nil && was.Peer != r.Advertise {
			if twins, _, _ := r.greetAll([]string{was.Peer}); len(twins) > 0 && twins[0].Token == self.Token {
				return fmt.Errorf("the data folder is a copy of that of %s, which is running at %s; a new member needs an empty one", self.ID, was.Peer)
			}
		}
	}
	if self.ID != 0 && !self.Behind {
		if err := r.checkObjects(self.Cluster); errors.Is(err, errOtherStore) {
			return err
		}
		return nil // It may start during an outage.
	}
	for reported, began := "", time.Now(); ; {
		done, err := r.tryToEnter(addresses)
		if done {
			return err
		}
		if err != nil && err.Error() != reported && time.Since(began) > peer.Silence {
			reported = err.Error()
			r.Log.Info("waiting to enter the cluster", "because", err)
		}
		if err := r.pause(r.ctx); err != nil {
			return err
		}
		time.Sleep(2 * retryPause)
	}
}

func addressesOf(l *layout.Layout, addresses []string) []string {
	for _, m := range l.Members {
		if !slices.Contains(addresses, m.Peer) {
			addresses = append(addresses, m.Peer)
		}
	}
	return addresses
}

// tryToEnter is done if it succeeds, or if trying again would not help.
func (r *Replica) tryToEnter(addresses []string) (done bool, err error) {
	self := *r.identity.Load()
	others, silent, refusal := r.greetAll(addresses)
	formed := false
	for _, g := range others {
		if formed = formed || g.Cluster != ""; g.Layout == nil || self.ID != 0 && g.Cluster != self.Cluster {
			continue
		}
		if leader := g.Layout.Member(g.Leader); leader != nil {
			return r.join(g.Layout, leader.Peer)
		}
	}
	switch {
	case formed || self.ID != 0:
		return false, errors.New("the cluster has no leader")
	case refusal != nil:
		// It is the odd one out only if no other agrees with it. The others must outlast its refusal.
		return len(others) == 0 && time.Since(r.started) > layout.GiveUpAfter, refusal
	case len(silent) > 0:
		return false, fmt.Errorf("no member's peer port answers at %s; a new cluster needs all its --peers, and joining one needs any", strings.Join(silent, ", "))
	}
	return r.elect(self, others)
}

// elect has one of the first members found the cluster: the one with data, or else the first in --peers.
func (r *Replica) elect(self identity, others []greeting) (done bool, err error) {
	first, place := true, greeting{Address: r.Advertise, Peers: r.Peers}.place()
	for _, g := range others {
		if !slices.Equal(slices.Sorted(slices.Values(g.Peers)), slices.Sorted(slices.Values(r.Peers))) {
			return false, fmt.Errorf("the server at %s has other --peers, and the first members must agree", g.Address)
		} else if g.HasData && self.hasData {
			return true, fmt.Errorf("the server at %s has data too, and only one may bring its data to a cluster", g.Address)
		}
		first = first && !g.HasData && (self.hasData || cmp.Or(cmp.Compare(place, g.place()), cmp.Compare(self.Token, g.Token)) < 0)
	}
	if len(others) == len(r.Peers) {
		return false, errors.New("this server is not among its --peers, which have yet to form a cluster")
	} else if !first {
		return false, errors.New("another member is to found the cluster")
	}
	self.Cluster, self.ID = rand.Text(), 1
	if err := r.Objects.Write(r.ctx, markOf(self.Cluster), []byte(self.Cluster)); err != nil {
		return false, err
	}
	start := position{Place: consensus.Place{Index: 1, Term: 1}}
	replay := r.store.Replay()
	writeState(replay, positionState, start)
	writeState(replay, layoutState, layout.Found(self.Cluster, r.entry(), len(others)+1))
	if err := replay.Finish(r.store.Ceiling()); err != nil {
		return true, err
	}
	j := r.store.Journal()
	consensus.Start(j, start.Place)
	r.Log.Info("founded a cluster", "members", len(others)+1)
	return true, r.saveIdentity(j, self)
}

func (r *Replica) entry() layout.Member {
	return layout.Member{Token: r.identity.Load().Token, Addresses: member.Addresses{Peer: r.Advertise}, Release: member.Release(), Since: r.Wall()}
}

// markOf names the object by which members know that they share a store.
func markOf(cluster string) string { return "cluster-" + cluster }

var errOtherStore = sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "this member's object store is not the cluster's").
	WithHint("Give every member the same --object-store.")

func (r *Replica) checkObjects(cluster string) error {
	ctx, cancel := context.WithTimeout(r.ctx, layout.GiveUpAfter)
	defer cancel()
	_, err := r.Objects.Read(ctx, markOf(cluster))
	if errors.Is(err, fs.ErrNotExist) {
		return errOtherStore
	}
	return err
}

func (r *Replica) join(l *layout.Layout, leader string) (done bool, err error) {
	self := *r.identity.Load()
	if self.hasData {
		return true, errors.New("the data folder is a single server's, and the cluster has been formed without it; a new member needs an empty folder")
	}
	if self.ID == 0 {
		if err := r.checkObjects(l.Cluster); err != nil {
			return errors.Is(err, errOtherStore), err
		}
		err := r.visit(leader, toLeader, func(send func(string, []byte) ([]byte, error)) (err error) {
			self.ID, err = joinCall.Via(r.entry(), send)
			return err
		})
		if err != nil {
			return sqlerr.Is(err, sqlerr.ProgramLimitExceeded), err
		}
		self.Cluster, self.Behind = l.Cluster, true
		if err := r.saveIdentity(r.store.Journal(), self); err != nil {
			return true, err
		}
	}
	return r.install(leader)
}

// admit adds a member. It takes the place of any at its address, whose folder has evidently been lost.
func (t *tenure) admit(_ context.Context, _ member.ID, joining layout.Member) (id member.ID, err error) {
	for id == 0 && err == nil {
		err = t.amend(func(l *layout.Layout) error {
			if same := l.Find(func(m *layout.Member) bool { return m.Token == joining.Token }); same != nil {
				id = same.ID
				return nil
			}
			old := l.Find(func(m *layout.Member) bool { return m.Peer == joining.Peer })
			if old == nil {
				return l.Admit(joining)
			} else if old.Up() {
				return sqlerr.New(sqlerr.ObjectInUse, "%s is still up at %s", old.ID, old.Peer)
			}
			return l.Remove(old.ID)
		})
	}
	return id, err
}

// askIfRemoved is for a member that hears from no leader. None would tell it that it has been removed, or has the wrong secret.
func (r *Replica) askIfRemoved() {
	self := r.identity.Load()
	others, _, refusal := r.greetAll(addressesOf(r.layout(), slices.Clone(r.Peers)))
	if neverLinked := r.links.cutOff.Load() == nil && r.Life() == noLife; neverLinked && refusal != nil && len(others) == 0 {
		r.fail(refusal)
	}
	for _, g := range others {
		if l := g.Layout; l != nil && g.Cluster == self.Cluster && l.LastID >= self.ID && l.Member(self.ID) == nil {
			r.fail(ErrRemoved)
		}
	}
}
