//go:build interop

package faults

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tarn-db/tarn/test/process"
	"github.com/tarn-db/tarn/test/stores"
)

// kind is a way to harm a cluster.
type kind struct {
	name string
	// strike does the harm, and returns what undoes it.
	strike func(*testbed, fault) (heal func() error, err error)

	victims  reach
	weight   int    // How often it is drawn.
	survived bool   // The other members must go on committing.
	kills    bool   // It may break connections.
	erases   bool   // It must wait until each AMP has two copies.
	code     string // A SQLSTATE that only this fault excuses.
}

// reach says which members a kind of fault strikes.
type reach int

const (
	minority reach = iota // Any one or, of five, two.
	leader
	single
	pair
	everyone
)

var (
	killAll = kind{name: "kill all", strike: kill, victims: everyone, weight: 1, kills: true}
	outage  = kind{name: "object store outage", strike: failStore, victims: everyone, weight: 1, code: "58030"}

	kinds = []kind{
		{name: "clock skew", strike: skewClock, weight: 2},
		{name: "kill", strike: kill, weight: 2, survived: true, kills: true},
		{name: "pause", strike: pause, weight: 3, survived: true},
		{name: "cut between", strike: cutBetween, victims: pair, weight: 2},
		{name: "cut all links", strike: cutBetween, victims: everyone, weight: 1},
		{name: "full disk", strike: fillDisk, weight: 2, code: "53100"},
		{name: "isolate", strike: cutOff, weight: 3, survived: true},
		{name: "kill the leader", strike: kill, victims: leader, weight: 2, survived: true, kills: true},
		killAll, outage,
		{name: "wipe", strike: wipe, victims: single, weight: 1, survived: true, kills: true, erases: true},
	}
)

// fault is all that the seed decides of one fault.
type fault struct {
	kind
	// A brief fault ends before the cluster has dealt with it. Any other that must be survived lasts until it has been.
	brief     bool
	hold      time.Duration // The least that it lasts.
	leaderToo bool          // The leader is among the victims.
	order     []int         // Members are taken as victims in this order.
	two       bool          // A minority is two, if it can be.
	variant   int           // It chooses among the forms of a kind.
	skew      time.Duration
	struck    []int // The victims, which depend on who leads at the time.
}

func drawFault(random *rand.Rand, k kind, members int) fault {
	f := fault{
		kind: k, brief: random.IntN(3) == 0, leaderToo: random.IntN(2) == 0, order: random.Perm(members),
		two: random.IntN(2) == 0, variant: random.IntN(12), hold: time.Duration(100+random.IntN(900)) * time.Millisecond,
		skew: []time.Duration{300 * time.Millisecond, 10 * time.Second, 5 * time.Minute}[random.IntN(3)] * time.Duration(1-2*random.IntN(2)),
	}
	if !f.brief {
		// Some end just as the cluster gives their victim up for dead.
		f.hold = time.Duration(1000+random.IntN(2500)) * time.Millisecond
	}
	return f
}

// aim chooses the victims.
func (f *fault) aim(leading int) {
	order := slices.DeleteFunc(slices.Clone(f.order), func(i int) bool { return i == leading })
	if f.leaderToo || f.victims == leader {
		order = slices.Insert(order, 0, leading)
	} else {
		order = append(order, leading)
	}
	count := 1
	switch {
	case f.victims == everyone:
		count = len(order)
	case f.victims == pair, f.victims == minority && f.two && len(order) >= 5:
		count = 2
	}
	f.struck = order[:count]
}

// mustBeSurvived is false for two victims, which may have both copies of an AMP.
func (f fault) mustBeSurvived() bool { return f.survived && !f.brief && len(f.struck) == 1 }

func (f fault) String() string { return fmt.Sprintf("%s %v, variant %d", f.name, f.struck, f.variant) }

func (b *testbed) each(members []int, do func(*process.Member) error) (err error) {
	for _, i := range members {
		err = errors.Join(err, do(b.Members[i]))
	}
	return err
}

func (b *testbed) restart(members []int) error {
	if err := b.each(members, (*process.Member).Launch); err != nil {
		return err
	}
	return b.each(members, (*process.Member).AwaitReady)
}

func kill(b *testbed, f fault) (func() error, error) {
	err := b.each(f.struck, (*process.Member).Pause) // So that all stop at one moment.
	for _, i := range f.struck {
		b.Members[i].Kill()
	}
	return func() error { return b.restart(f.struck) }, err
}

func wipe(b *testbed, f fault) (func() error, error) {
	return func() error { return b.restart(f.struck) }, b.each(f.struck, (*process.Member).Wipe)
}

func pause(b *testbed, f fault) (func() error, error) {
	return func() error { return b.each(f.struck, (*process.Member).Resume) }, b.each(f.struck, (*process.Member).Pause)
}

func cutOff(b *testbed, f fault) (func() error, error) {
	return b.partition(f, func(i, j int) bool { return slices.Contains(f.struck, i) && !slices.Contains(f.struck, j) })
}

func cutBetween(b *testbed, f fault) (func() error, error) {
	return b.partition(f, func(i, j int) bool { return slices.Contains(f.struck, i) && slices.Contains(f.struck, j) })
}

// partition resets connections, or makes a black hole that loses packets, or one that delays them.
func (b *testbed) partition(f fault, cut func(a, b int) bool) (func() error, error) {
	b.network.partition(f.variant%3 != 0, cut)
	return func() error {
		b.network.heal(f.variant%3 == 2)
		return nil
	}, nil
}

func (b *testbed) changeMachines(members []int, change func(*machine)) (err error) {
	for _, i := range members {
		change(&b.machines[i])
		err = errors.Join(err, b.saveMachine(i))
	}
	return err
}

// skewClock is not undone, so that later faults meet clocks that disagree.
func skewClock(b *testbed, f fault) (func() error, error) {
	return func() error { return nil }, b.changeMachines(f.struck, func(m *machine) { m.Skew = f.skew })
}

func fillDisk(b *testbed, f fault) (func() error, error) {
	set := func(s space) error { return b.changeMachines(f.struck, func(m *machine) { m.Disk = s }) }
	return func() error { return set(roomy) }, set([]space{full, full, nearlyFull}[f.variant%3])
}

func failStore(b *testbed, f fault) (func() error, error) {
	b.store.Inject(stores.Every(1, [][]stores.Fault{{stores.Busy}, {stores.Stall}, {stores.LoseReply}, {stores.CutOff, stores.Busy}}[f.variant%4]...))
	return func() error {
		b.store.Inject(nil)
		b.store.CloseClientConnections() // Or a stalled request would take ten seconds to give up.
		b.store.Take()
		return nil
	}, nil
}
