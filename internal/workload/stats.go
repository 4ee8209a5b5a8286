package workload

import (
	"cmp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/workload/tier"
)

// Buckets are the upper bounds of the durations by which requests are counted.
var Buckets = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 10 * time.Millisecond,
	25 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, time.Second, 10 * time.Second, time.Minute, 10 * time.Minute,
}

// stats outlast changes to their workload's definition.
type stats struct {
	shards                                           [16]shard // So that sessions on different cores seldom share a counter.
	delays, delay, rejected, moved, aborted, noticed atomic.Int64
}

type shard struct {
	took, cpu, io atomic.Int64
	counts        [len(Buckets) + 1]atomic.Int64
}

func (s *stats) shard(session uint32) *shard { return &s.shards[int(session)%len(s.shards)] }

func (s *shard) add(took time.Duration, use tier.Use) {
	bucket := 0
	for bucket < len(Buckets) && took > Buckets[bucket] {
		bucket++
	}
	s.counts[bucket].Add(1)
	s.took.Add(int64(took))
	add(&s.cpu, int64(use.CPU))
	add(&s.io, use.IO)
}

// Totals count a workload's requests, and what happened to them.
type Totals struct {
	Requests                                 int64
	Within                                   [len(Buckets)]int64 // Those that took no longer than each bucket.
	Took, CPU, Delay                         time.Duration
	IO                                       int64
	Delays, Rejected, Moved, Aborted, Logged int64
}

func (t *Totals) add(more Totals) {
	for i, n := range more.Within {
		t.Within[i] += n
	}
	t.Requests, t.IO, t.Delays = t.Requests+more.Requests, t.IO+more.IO, t.Delays+more.Delays
	t.Took, t.CPU, t.Delay = t.Took+more.Took, t.CPU+more.CPU, t.Delay+more.Delay
	t.Rejected, t.Moved, t.Aborted, t.Logged = t.Rejected+more.Rejected, t.Moved+more.Moved, t.Aborted+more.Aborted, t.Logged+more.Logged
}

func (s *stats) totals() Totals {
	t := Totals{
		Delays: s.delays.Load(), Delay: time.Duration(s.delay.Load()),
		Rejected: s.rejected.Load(), Moved: s.moved.Load(), Aborted: s.aborted.Load(), Logged: s.noticed.Load(),
	}
	for i := range s.shards {
		shard, within := &s.shards[i], int64(0)
		for bucket := range Buckets {
			within += shard.counts[bucket].Load()
			t.Within[bucket] += within
		}
		t.Requests += within + shard.counts[len(Buckets)].Load()
		t.Took += time.Duration(shard.took.Load())
		t.CPU += time.Duration(shard.cpu.Load())
		t.IO += shard.io.Load()
	}
	return t
}

// log writes no text of the statement, which could hold a secret.
func (s *Session) log(message, event string, w *Workload, more ...any) {
	if m := s.manager; m.events.Allow() {
		facts := []any{"event", event, "workload", w.Name, "session", s.backend.PID, "user", s.backend.UserName}
		m.cfg.Log.Info(message, append(facts, more...)...)
	}
}

func (s *Session) reportRefusal(w *Workload, reason string) {
	w.stats.rejected.Add(1)
	s.log("a request was rejected", "reject", w, "reason", reason)
}

func (s *Session) reportMatch(filter *Workload) {
	filter.stats.noticed.Add(1)
	s.log("a request matched a filter that only logs", "filter", filter)
}

func (s *Session) reportException(e event) {
	w, facts := e.owner, []any{"action", strings.ToLower(string(e.Action)), "passed", e.Describe()}
	switch e.Action {
	case catalog.Abort:
		w.stats.aborted.Add(1)
	case catalog.Log:
		w.stats.noticed.Add(1)
	case catalog.Move:
		if facts = append(facts, "target", e.Target.Name); e.everywhere {
			w.stats.moved.Add(1)
		}
		if IsBuiltIn(w.ID) && !w.tactical() { // Sinking is the rule, and no news.
			return
		}
	}
	if !e.everywhere {
		facts = append(facts, "node", cmp.Or(e.node, "primary"))
	}
	if e.Rule != "" {
		facts = append(facts, "rule", e.Rule)
	}
	s.log("a request passed a limit of its workload", "exception", w, facts...)
}
