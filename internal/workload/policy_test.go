package workload

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/workload/tier"
)

func TestGlobAgreesWithARegularExpression(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, text := rapid.StringMatching(`[aé*?\[]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[aé*\[]{0,7}`).Draw(t, "text")
		expression := strings.NewReplacer("*", ".*", "?", ".", "[", `\[`).Replace(pattern)
		require.Equal(t, regexp.MustCompile("^"+expression+"$").MatchString(text), glob(pattern, text))
	})
}

func compiled(t *testing.T, workloads ...catalog.Workload) *Ruleset {
	for i := range workloads {
		workloads[i].ID = schema.ID(100 + i)
	}
	rules, err := Compile(&catalog.WorkloadRules{Workloads: workloads})
	require.NoError(t, err)
	return rules
}

func (c *course) charge(node string, cpu time.Duration) []event {
	c.node(node).use.CPU += cpu
	return c.review(0, 0)
}

func TestOneNodeIsDemotedAloneAndTheSumDemotesAll(t *testing.T) {
	rules, c := compiled(t), &course{}
	c.join(verdict{workload: rules.Find(Tactical)})
	for _, node := range []string{tier.Primary, "a", "b", "c"} {
		require.Empty(t, c.charge(node, 0))
	}
	require.Len(t, c.charge("a", 5*time.Second), 1)
	require.Equal(t, []schema.ID{Low, Tactical, Tactical}, []schema.ID{c.workloadOn("a").ID, c.workloadOn("b").ID, c.present.ID})
	require.Empty(t, c.charge("b", time.Second))
	require.True(t, c.charge("c", time.Millisecond)[0].everywhere)
	require.Equal(t, []schema.ID{Tactical, Low, Low}, []schema.ID{c.first.ID, c.present.ID, c.workloadOn("b").ID})
	require.Empty(t, c.charge("b", time.Minute))
	require.Equal(t, [2]int{1, 0}, [2]int{c.cpuNodes, c.ioNodes})
}

func TestSkewIsAmongTheNodesOfACluster(t *testing.T) {
	w := Define("w", "HIGH")
	w.Limits.Skew = 40
	c := &course{}
	c.join(verdict{workload: compiled(t, w).Find(100), claimed: true})
	c.node("b")
	require.Empty(t, c.charge(tier.Primary, time.Minute))
	require.Empty(t, c.charge("a", skewAfter/2), "it is too early to tell")
	require.Empty(t, c.charge("b", skewAfter/2))
	require.Empty(t, c.charge("a", skewAfter))
	require.Equal(t, catalog.Abort, c.charge("a", 2*skewAfter)[0].Action)
}

func TestALaterPlanFreesARequestOfNothing(t *testing.T) {
	strict, quick := Define("strict", "MEDIUM"), Define("quick", "TOP")
	strict.Limits.CPU = time.Hour
	rules, c := compiled(t, strict, quick), &course{}
	c.join(verdict{workload: rules.Find(Low)})
	c.join(verdict{workload: rules.Find(100), claimed: true})
	c.join(verdict{workload: rules.Find(101), claimed: true})
	c.join(verdict{workload: rules.Find(Tactical)})
	require.Empty(t, c.charge(tier.Primary, time.Minute))
	require.Equal(t, [2]string{"strict", "strict"}, [2]string{c.first.Name, c.present.Name})
	c.join(verdict{workload: rules.Find(Low)})
	require.Equal(t, catalog.Abort, c.charge(tier.Primary, time.Hour)[0].Action)
}

func TestAQueueIsByPriorityUntilAgeTells(t *testing.T) {
	rules, g, start := compiled(t), newGate(1, false), time.Unix(0, 0)
	arrive := func(session uint32, after time.Duration, w schema.ID) *ticket {
		t := &ticket{session: session, size: 1, turn: turnOf(start.Add(after), rules.Find(w))}
		g.enter(t)
		return t
	}
	running := arrive(1, 0, Low)
	arrive(2, 0, Low)
	arrive(3, time.Second, Top)
	arrive(4, time.Second, Top)
	arrive(5, time.Minute, Top)
	for _, want := range []uint32{3, 4, 2, 5} {
		running = g.leave(running)[0]
		require.Equal(t, want, running.session)
	}
}

func TestAGateKeepsItsLimitAndLeavesNobodyWaitingInVain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const capacity, largest, workloads = 8, 4, 3
		g, now := newGate(capacity, rapid.Bool().Draw(t, "shared")), time.Unix(0, 0)
		var tickets []*ticket
		t.Repeat(map[string]func(*rapid.T){
			"enter": func(t *rapid.T) {
				now = now.Add(time.Second)
				tickets = append(tickets, &ticket{
					workload: schema.ID(rapid.IntRange(1, workloads).Draw(t, "workload")), size: rapid.Int64Range(1, largest).Draw(t, "size"),
					turn: now.Add(time.Duration(rapid.IntRange(0, 5).Draw(t, "rank")) * headStart),
				})
				g.enter(tickets[len(tickets)-1])
			},
			"leave": func(t *rapid.T) {
				if len(tickets) > 0 {
					at := rapid.IntRange(0, len(tickets)-1).Draw(t, "which")
					g.leave(tickets[at])
					tickets = append(tickets[:at], tickets[at+1:]...)
				}
			},
			"": func(t *rapid.T) {
				most := int64(capacity)
				if g.shared {
					most += (workloads - 1) * largest
				}
				require.LessOrEqual(t, g.used, most)
				require.Len(t, tickets, len(g.running)+len(g.waiting))
				require.Empty(t, g.advance())
			},
		})
	})
}

func TestACycleOfTwoThrottlesIsBrokenOnce(t *testing.T) {
	a, b := newGate(1, false), newGate(1, false)
	for _, at := range []struct {
		gate    *gate
		session uint32
	}{{a, 1}, {b, 2}, {a, 3}, {b, 1}, {a, 2}} {
		at.gate.enter(&ticket{session: at.session, size: 1})
	}
	noLocks := func(uint32) []uint32 { return nil }
	admitted := breakCycles([]*gate{a, b}, noLocks)
	require.Len(t, admitted, 1)
	require.EqualValues(t, 2, admitted[0].session)
	require.Empty(t, breakCycles([]*gate{a, b}, noLocks))
}

// A session leaves its request, whose work goes on, and queues for the next, all after it has answered a census.
func TestASessionDoesNotBorrowFromARequestThatItHasLeft(t *testing.T) {
	g := newGate(1, false)
	left, next := &place{ticket: ticket{session: 1, size: 1}}, &place{ticket: ticket{session: 1, size: 1, admitted: make(chan struct{})}}
	require.True(t, g.enter(&left.ticket))
	require.False(t, g.enter(&next.ticket))
	b := &book{gates: map[lane]*gate{{}: g}, places: map[uint64]*place{1: left, 2: next}}
	b.breakCycles(nil, map[uint64]*place{1: left})
	require.False(t, next.runs())

	b.breakCycles(nil, b.places)
	require.True(t, next.runs(), "a later census has found that the session is still in the first request")
}
