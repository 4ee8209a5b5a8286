package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/cluster/relay"
)

// Silence is counted in beats of the gateway's own, so that none passes while the gateway itself is paused.
const (
	beat        = relay.ReportPace
	doubtBeats  = 6  // A member that is silent for so long gets no new connection,
	giveUpBeats = 12 // and for so long, loses those that it has.
)

// identity tells a member from any other, even of another cluster.
type identity struct {
	cluster string
	id      member.ID
}

// health is what a member is good for. The better come later.
type health int

const (
	lost health = iota
	doubtful
	draining
	serving
)

func (h health) String() string { return [...]string{"lost", "doubtful", "draining", "serving"}[h] }

// watch is what has been heard at one address.
type watch struct {
	stop    context.CancelFunc
	link    *link // Nil while there is none.
	member  identity
	report  relay.Report
	silence int   // Beats since the last report.
	failure error // Why there is no link.
}

func (w *watch) fresh() bool { return w.link != nil && w.silence < doubtBeats }

// standing is a member as last judged.
type standing struct {
	health  health
	address string
}

// roster follows the members and their health, and shares connections among them. It is safe for concurrent use.
type roster struct {
	Config
	watching sync.WaitGroup

	mu       sync.Mutex
	watches  map[string]*watch
	cluster  string // The one that new connections go to.
	members  map[identity]standing
	load     map[identity]int
	lastUsed member.ID
}

func newRoster(cfg Config) *roster {
	return &roster{Config: cfg, watches: map[string]*watch{}, load: map[identity]int{}}
}

// keep watches the members until ctx ends. At each beat it names those that have connections and should not.
func (r *roster) keep(ctx context.Context, rouse func(ailing []identity)) {
	defer r.watching.Wait()
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for ctx.Err() == nil {
		if ailing := r.advance(ctx); ailing != nil {
			rouse(ailing)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

func (r *roster) advance(ctx context.Context) (ailing []identity) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, w := range r.watches {
		if w.silence++; w.silence%giveUpBeats == 0 && w.link != nil {
			w.link.abort() // A new one may get through.
		}
	}
	r.judge()
	r.follow(ctx)
	for id := range r.load {
		if r.adviceFor(id) != serving {
			ailing = append(ailing, id)
		}
	}
	return ailing
}

// authority returns the best informed of a cluster's members that can be heard, or nil.
func (r *roster) authority(cluster string) (best *watch) {
	for _, w := range r.watches {
		if w.fresh() && w.member.cluster == cluster && w.report.Status.Leader != 0 && (best == nil || w.report.Tenure > best.report.Tenure) {
			best = w
		}
	}
	return best
}

// follow watches the addresses that were given, and those of the members that the cluster now has.
func (r *roster) follow(ctx context.Context) {
	wanted := slices.Clone(r.Members)
	if best := r.authority(r.cluster); best == nil {
		wanted = slices.AppendSeq(wanted, maps.Keys(r.watches))
	} else if best.report.Status.Cluster != "" {
		for _, m := range best.report.Status.Members {
			wanted = append(wanted, m.Reachable())
		}
	}
	for address, w := range r.watches {
		if !slices.Contains(wanted, address) {
			w.stop()
			delete(r.watches, address)
		}
	}
	for _, address := range wanted {
		if address != "" && r.watches[address] == nil {
			life, stop := context.WithCancel(ctx)
			w := &watch{stop: stop, silence: giveUpBeats}
			r.watches[address] = w
			r.watching.Go(func() { r.watch(life, address, w) })
		}
	}
}

func (r *roster) judge() {
	if r.authority(r.cluster) == nil {
		for _, address := range r.Members {
			if w := r.watches[address]; w != nil && r.authority(w.member.cluster) != nil {
				r.cluster = w.member.cluster
				break
			}
		}
	}
	members := map[identity]standing{}
	for _, address := range slices.Sorted(maps.Keys(r.watches)) {
		w := r.watches[address]
		if h := r.healthOf(w); h > members[w.member].health {
			members[w.member] = standing{h, address}
		}
	}
	for id, now := range members {
		if now.health != r.members[id].health {
			r.Log.Info("a member is "+now.health.String(), "member", id.id.String(), "address", now.address)
		}
	}
	for id, was := range r.members {
		if members[id].health == lost {
			r.Log.Info("a member is lost", "member", id.id.String(), "address", was.address)
		}
	}
	r.members = members
}

func (r *roster) healthOf(w *watch) health {
	if w.silence >= giveUpBeats {
		return lost
	}
	own, _ := w.report.Status.Member(w.member.id)
	judged := own
	if best := r.authority(w.member.cluster); best != nil {
		judged, _ = best.report.Status.Member(w.member.id)
	}
	switch {
	case !judged.Up:
		return lost
	case !w.fresh() || w.report.Status.Leader == 0:
		return doubtful
	case own.Draining || judged.Draining:
		return draining
	}
	return serving
}

// watch keeps a link to an address, and takes its reports.
func (r *roster) watch(ctx context.Context, address string, w *watch) {
	for ctx.Err() == nil {
		l, err := dial(ctx, r.End, address, relay.Purpose{})
		if err == nil {
			err = r.listen(ctx, l, w)
		}
		r.mu.Lock()
		if ctx.Err() == nil && (w.failure == nil || isRefusal(err) && err.Error() != w.failure.Error()) {
			r.Log.Warn("cannot watch a member", "address", address, "error", err)
		}
		w.link, w.failure = nil, err
		r.judge()
		r.mu.Unlock()
		pause(ctx, beat)
	}
}

func (r *roster) listen(ctx context.Context, l *link, w *watch) error {
	defer l.close()
	defer context.AfterFunc(ctx, l.abort)()
	for first := true; ctx.Err() == nil; first = false {
		messages, err := l.in.next()
		if err != nil {
			return err
		}
		var last []byte
		for len(messages) > 0 {
			last, messages = firstMessage(messages)
		}
		if last[0] == 'E' {
			return relay.ErrorOf(last[relay.HeaderSize:])
		}
		var report relay.Report
		if err := json.Unmarshal(last[relay.HeaderSize:], &report); err != nil {
			return err
		}
		if first {
			_ = l.socket.SetDeadline(time.Time{})
		}
		r.mu.Lock()
		// A single server has no cluster's name, and shares its sessions with no other.
		w.link, w.member, w.report, w.silence, w.failure = l, identity{cmp.Or(report.Status.Cluster, l.address), report.Self}, report, 0, nil
		if first {
			r.judge()
		}
		r.mu.Unlock()
	}
	return ctx.Err()
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// advice says why a member's connections should leave it: it is lost, or draining. It is serving if they should not, or have nowhere better.
func (r *roster) advice(id identity) health {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.adviceFor(id)
}

func (r *roster) adviceFor(id identity) health {
	if own := r.members[id].health; own == lost || own == draining {
		for other, s := range r.members {
			if other.cluster == id.cluster && s.health > max(own, doubtful) {
				return own
			}
		}
	}
	return serving
}

// pick takes a place on the healthiest member of a cluster, or of the current one for "". Among
// equals it prefers one that has not been tried, then the least loaded, and then the next in turn.
func (r *roster) pick(cluster string, least health, tried map[identity]int) (best identity, address string, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	rank := func(id identity) []uint64 {
		return []uint64{uint64(serving - r.members[id].health), uint64(tried[id]), uint64(r.load[id]), uint64(id.id - r.lastUsed - 1)}
	}
	for id, s := range r.members {
		if id.cluster == cmp.Or(cluster, r.cluster) && s.health >= least && (!found || slices.Compare(rank(id), rank(best)) < 0) {
			best, address, found = id, s.address, true
		}
	}
	if found {
		r.load[best]++
		r.lastUsed = best.id
	}
	return best, address, found
}

// vacate gives back a place that pick took.
func (r *roster) vacate(id identity) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.load[id]--; r.load[id] == 0 {
		delete(r.load, id)
	}
}

// refusal returns a reason that some member has given for not being watched, such as another secret or version; or nil.
func (r *roster) refusal() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, w := range r.watches {
		if isRefusal(w.failure) {
			return w.failure
		}
	}
	return nil
}
