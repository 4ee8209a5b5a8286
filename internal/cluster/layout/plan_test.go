package layout

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/cluster/member"
)

// world plays the members' part: they attach, build what they are given, and take the lead.
type world struct {
	*testing.T
	*Layout
	Facts
}

func newWorld(t *testing.T, members int) *world {
	w := &world{t, Found("c", Member{Link: 1}, members), Facts{Leader: 1, Horizon: 1, Silent: map[member.ID]bool{}, Lost: map[member.ID]bool{}}}
	for range members - 1 {
		require.NoError(t, w.Admit(Member{Link: 1}))
	}
	w.settle()
	return w
}

func (w *world) upCopies(l *Layout, amp int) int {
	return l.count(func(m *Member) bool { return m.Up() && !w.Silent[m.ID] && slices.Contains(l.AMPs[amp].Copies, m.ID) })
}

// step reports whether anything happened.
func (w *world) step() bool {
	next, successor := Plan(w.Layout, w.Facts)
	if successor != 0 {
		w.Leader = successor
		return true
	}
	if next != nil {
		staying := w.count(func(m *Member) bool { return !m.Draining })
		for amp := range next.AMPs {
			require.GreaterOrEqual(w, w.upCopies(next, amp), min(w.upCopies(w.Layout, amp), copies, staying), "AMP %d lost a copy", amp)
			require.NotEmpty(w, next.AMPs[amp].Copies)
		}
		require.LessOrEqual(w, next.count(func(m *Member) bool { return m.Voter != w.Member(m.ID).Voter }), 1)
		require.True(w, next.Member(w.Leader).Voter)
		w.Layout = next
		return true
	}
	for _, a := range w.AMPs {
		for i, b := range a.Builds {
			if b.Ready == 0 && w.Member(b.Member).Up() {
				a.Builds[i].Ready = 1
				return true
			}
		}
	}
	return false
}

func (w *world) settle() {
	for steps := 0; w.step(); steps++ {
		require.Less(w, steps, 500, "the plan never rests")
	}
}

func (w *world) loads() (loads []int) {
	for _, m := range w.Members {
		loads = append(loads, bits.OnesCount32(uint32(w.Share(m.ID).Kept)))
	}
	return loads
}

func TestThreeMembersKeepTwoCopiesAndOneLog(t *testing.T) {
	w := newWorld(t, 3)
	status := w.Status(w.Leader)
	require.True(t, status.Settled)
	require.ElementsMatch(t, []int{5, 5, 6}, w.loads())
	for _, a := range status.AMPs {
		require.Len(t, a.Copies, 2)
		require.Len(t, a.Secondary, 1)
	}
}

func TestAMemberThatIsDownKeepsItsCopiesUntilItIsLost(t *testing.T) {
	w := newWorld(t, 3)
	before := w.loads()
	w.Silent[3] = true
	w.settle()
	require.Equal(t, before, w.loads())
	for _, a := range w.AMPs {
		require.NotEqual(t, member.ID(3), a.Copies[0], "the standby takes over")
	}
	w.Lost[3] = true
	w.settle()
	require.Equal(t, []int{8, 8, 0}, w.loads())
}

func TestADrainingMemberKeepsCopiesThatNoOtherCanTake(t *testing.T) {
	w := newWorld(t, 3)
	w.Member(2).Draining, w.Silent[3], w.Lost[3] = true, true, true
	w.settle()
	require.Equal(t, []int{8, 8, 0}, w.loads())
	require.False(t, w.Status(w.Leader).Settled)
	w.Member(3).Link, w.Silent[3], w.Lost[3] = 1, false, false
	w.settle()
	require.Equal(t, []int{8, 0, 8}, w.loads())
}

func TestTheOnlyCopyIsNeverGivenUp(t *testing.T) {
	w := newWorld(t, 5)
	for _, id := range w.AMPs[7].Copies {
		w.Silent[id], w.Lost[id] = true, true
	}
	w.Leader = w.Find(func(m *Member) bool { return m.Voter && !w.Silent[m.ID] }).ID
	w.settle()
	holders := slices.Clone(w.AMPs[7].Copies)
	require.Len(t, holders, 2)
	require.NoError(t, w.Remove(holders[0]))
	require.ErrorContains(t, w.Next().Remove(holders[1]), "only copy")
}

func TestAnyHistoryEndsBalanced(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			w := newWorld(t, 1+random.IntN(6))
			for range 30 {
				switch m := &w.Members[random.IntN(len(w.Members))]; random.IntN(5) {
				case 0:
					require.NoError(t, w.Admit(Member{Link: 1}))
				case 1:
					m.Draining = !m.Draining && w.count(fit) > 1
				case 2:
					w.Silent[m.ID] = m.ID != w.Leader
				case 3:
					w.Lost[m.ID] = !m.Up()
				default:
					m.Link, w.Silent[m.ID], w.Lost[m.ID] = 1, false, false
				}
				for range random.IntN(12) {
					w.step()
				}
			}
			for i := range w.Members {
				w.Members[i].Link = 1
			}
			clear(w.Silent)
			clear(w.Lost)
			w.settle()
			status := w.Status(w.Leader)
			require.True(t, status.Settled)
			for _, m := range status.Members {
				if require.Equal(t, m.Draining, m.Drained, m.ID); m.Drained {
					require.NoError(t, w.Remove(m.ID))
				}
			}
			require.Equal(t, min(len(w.Members), voters), w.count(isVoter))
			require.LessOrEqual(t, slices.Max(w.loads())-slices.Min(w.loads()), 1, w.loads())
			for _, a := range w.AMPs {
				require.Len(t, a.Copies, min(len(w.Members), copies))
			}
		})
	}
}
