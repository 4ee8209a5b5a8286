package pool

import (
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/workload/tier"
)

const (
	minSeat, maxSeat = 192 << 20, 1 << 30
	// seatLease is how long a task keeps its seat from one that is less than urgent but has the better right.
	seatLease = 250 * time.Millisecond
	// trimAfter is how long a task has to show what memory it needs.
	trimAfter = 100 * time.Millisecond
)

// A task queues as if it had come this much earlier. So the queue goes by tier, and yet none is passed for ever.
var advances = map[tier.Tier]time.Duration{
	tier.Tactical: 30 * time.Second, tier.SLG: 8 * time.Second, tier.Top: 4 * time.Second, tier.High: 2 * time.Second, tier.Medium: time.Second,
}

const urgentAdvance = time.Minute

func (c claim) advance() time.Duration {
	if c.urgent {
		return urgentAdvance
	}
	return advances[c.class.Tier]
}

// ticketAt returns the place, which is above 0, of a claim that arrives now.
func ticketAt(now time.Duration, c claim) int64 { return int64(now+urgentAdvance-c.advance()) + 1 }

// newPolicy sets aside a reserve if one is wanted, and is no more than a fourth of the memory.
func newPolicy(memory int64, roomy, reserve bool) policy {
	p := policy{roomy: roomy, seatSize: min(max(memory/32, minSeat), maxSeat)}
	switch {
	case !reserve || memory < 4*minSeat:
	case memory < 2<<30:
		p.seats = 1
	default:
		p.seats = int(min(max(memory/16/p.seatSize, 2), 8))
	}
	p.budget = memory - int64(p.seats)*p.seatSize
	return p
}

// admitToReserve seats those of the highest tiers that have no grant. If there are several seats the last is
// kept for tactical and urgent claims. It also returns which running claim must give up its seat, or -1.
func (p policy) admitToReserve(running, waiting []claim, grants []int64) (seated []bool, evict int) {
	seated, evict = make([]bool, len(waiting)), -1
	free, holders := p.seats, slices.Clone(running)
	for _, c := range running {
		if c.reserved {
			free--
		}
	}
	var wanting []int
	for i, c := range waiting {
		if c.grant = grants[i]; c.grant > 0 {
			holders = append(holders, c)
		} else if !c.background && !c.unseated && c.outgrew == 0 && c.advance() >= advances[tier.Top] {
			wanting = append(wanting, i)
		}
	}
	slices.SortStableFunc(wanting, func(a, b int) int { return int(waiting[b].advance() - waiting[a].advance()) })
	for _, i := range wanting {
		switch c := waiting[i]; {
		case !c.urgent && p.allowance(c, holders) < p.seatSize:
		case free > 1 || free == 1 && (p.seats == 1 || c.advance() >= advances[tier.Tactical]):
			c.grant = p.seatSize
			seated[i], holders, free = true, append(holders, c), free-1
		case evict < 0:
			evict = slices.IndexFunc(running, func(sitter claim) bool {
				return sitter.reserved && !sitter.emitted && sitter.advance() < c.advance() && (c.urgent || sitter.age >= seatLease)
			})
		}
	}
	return seated, evict
}

// lacksRoom reports whether the budget, rather than its own share or a need for most of it, keeps some task waiting.
func (p policy) lacksRoom(running, waiting []claim) bool {
	return p.room(running, nil) < p.least() && slices.ContainsFunc(waiting, func(c claim) bool {
		return !c.background && c.outgrew == 0 && p.allowance(c, running) >= p.need(c)
	})
}

// trim returns the grants that running claims keep when others lack room. A task that began alone was given most of the
// budget, and would shut out the rest for as long as it ran. It keeps what it would get now, or twice what it uses if that
// is more. One that could not run again, should that prove too little, keeps all.
func (p policy) trim(running, waiting []claim, cores int) []int64 {
	fair := max(most(p.budget/int64(len(running)+len(waiting))), p.least(), grantFor(int64(cores)*workproto.MemoryPerThread))
	grants := make([]int64, len(running))
	for i, c := range running {
		keeps := max(fair, 2*c.resident)
		if c.background || c.reserved || c.emitted || c.outgrew > 0 || c.resident == 0 || c.age < trimAfter || c.grant-keeps < p.least()/2 {
			keeps = c.grant
		}
		grants[i] = keeps
	}
	return grants
}

// grantFor is the inverse of [engineLimit].
func grantFor(limit int64) int64 { return limit/85*100 + bareWorker }
