package pool

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/workload/tier"
)

func inTier(level tier.Tier) claim { return claim{class: tier.Class{Tier: level}} }

func TestTheQueueGoesByTierAndAge(t *testing.T) {
	low := ticketAt(0, inTier(tier.Low))
	require.Less(t, ticketAt(time.Second, inTier(tier.Top)), low)
	require.Greater(t, ticketAt(5*time.Second, inTier(tier.Top)), low)
	require.Positive(t, ticketAt(0, claim{urgent: true}))
}

func TestAWorkloadKeepsToItsShareOfMemoryAndHoldsUpNoOther(t *testing.T) {
	limited := claim{class: tier.Class{Workload: 7, MemoryShare: 20}}
	grants, _ := fourGiB.admit(nil, []claim{limited, limited, limited, {}})
	require.LessOrEqual(t, grants[0]+grants[1]+grants[2], fourGiB.budget/5)
	require.Positive(t, grants[0])
	require.Zero(t, grants[2])
	require.Positive(t, grants[3])

	limited.outgrew = grants[0]
	grants, _ = fourGiB.admit(nil, []claim{limited})
	require.InEpsilon(t, fourGiB.budget/5, grants[0], 0.001)
}

func TestSeats(t *testing.T) {
	p := newPolicy(4096*mib, false, true)
	sitter := func(level tier.Tier, age time.Duration, emitted bool) claim {
		return claim{class: tier.Class{Tier: level}, reserved: true, grant: p.seatSize, age: age, emitted: emitted}
	}
	top, tactical := inTier(tier.Top), inTier(tier.Tactical)
	for name, c := range map[string]struct {
		running, waiting []claim
		seated           []bool
		evict            int
	}{
		"not for the lower tiers":     {nil, []claim{inTier(tier.High)}, []bool{false}, -1},
		"the last is for tactical":    {nil, []claim{top, top}, []bool{true, false}, -1},
		"the best right goes first":   {nil, []claim{top, tactical, {urgent: true}}, []bool{false, true, true}, -1},
		"a demoted task leaves":       {[]claim{sitter(tier.Low, time.Second, false)}, []claim{top}, []bool{false}, 0},
		"but not at once":             {[]claim{sitter(tier.Low, 0, false)}, []claim{top}, []bool{false}, -1},
		"nor if it has sent rows":     {[]claim{sitter(tier.Low, time.Second, true)}, []claim{top}, []bool{false}, -1},
		"nor for one that is its own": {[]claim{sitter(tier.Top, time.Second, false)}, []claim{top}, []bool{false}, -1},
	} {
		seated, evict := p.admitToReserve(c.running, c.waiting, make([]int64, len(c.waiting)))
		require.Equal(t, c.seated, seated, name)
		require.Equal(t, c.evict, evict, name)
	}
}

func TestOnlyWhatIsUnusedIsTrimmed(t *testing.T) {
	keeps := func(c claim) int64 {
		c.grant, c.age = 3072*mib, time.Second
		return fourGiB.trim([]claim{c}, make([]claim, 3), 2)[0] / mib
	}
	require.EqualValues(t, 768, keeps(claim{resident: 100 * mib}))
	require.EqualValues(t, 2000, keeps(claim{resident: 1000 * mib}))
	require.EqualValues(t, 3072, keeps(claim{resident: 2000 * mib}))
	require.EqualValues(t, 3072, keeps(claim{resident: 100 * mib, emitted: true}))
}
