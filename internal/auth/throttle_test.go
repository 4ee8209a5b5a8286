package auth

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	noon         = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	home, abroad = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("198.51.100.1")
)

func nth(i int) netip.Addr { return netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)}) }

// verdicts makes attempts all at once, and counts those that are answered.
func verdicts(t *Throttle, attempts int, of func(i int) (string, netip.Addr)) (answered int) {
	for i := range attempts {
		user, from := of(i)
		if _, ok := t.Turn(noon, user, from, false); ok {
			answered++
		}
	}
	return answered
}

func TestDelaysGrowToABoundAndAreForgotten(t *testing.T) {
	throttle, now := NewThrottle(), noon
	var waits []time.Duration
	for range 12 {
		wait, ok := throttle.Turn(now, "ann", home, false)
		require.True(t, ok)
		waits, now = append(waits, wait/time.Millisecond), now.Add(wait)
	}
	require.Equal(t, []time.Duration{0, 0, 0, 0, 100, 200, 400, 800, 1600, 3200, 5000, 5000}, waits)
	wait, _ := throttle.Turn(now, "ann", home, true)
	require.Equal(t, maxDelay, wait, "the right password is answered no sooner than a wrong one")

	now = now.Add(maxDelay + memory)
	throttle.Turn(now, "ann", home, false)
	wait, _ = throttle.Turn(now, "ann", home, true)
	require.Zero(t, wait)
}

func TestAttemptsInParallelGainNothing(t *testing.T) {
	require.Less(t, verdicts(NewThrottle(), 1000, func(int) (string, netip.Addr) { return "ann", abroad }), 15)
	require.Less(t, verdicts(NewThrottle(), 1000, func(i int) (string, netip.Addr) { return fmt.Sprint(i), abroad }), 20)
	require.Less(t, verdicts(NewThrottle(), 1000, func(i int) (string, netip.Addr) {
		return "ann", netip.MustParseAddr(fmt.Sprintf("2001:db8::%x", i))
	}), 15, "one IPv6 network is one client")
	const addresses = 100
	require.LessOrEqual(t, verdicts(NewThrottle(), 10_000, func(i int) (string, netip.Addr) { return "ann", nth(i % addresses) }), addresses*freeForPair+15)
}

func TestAStrangerDelaysNobodyElse(t *testing.T) {
	throttle := NewThrottle()
	throttle.Turn(noon, "bob", abroad, true)
	verdicts(throttle, 1000, func(int) (string, netip.Addr) { return "ann", abroad })
	verdicts(throttle, 1000, func(i int) (string, netip.Addr) { return "ann", nth(i % 50) })
	for _, attempt := range []struct {
		user   string
		from   netip.Addr
		proved bool
	}{{"ann", home, false}, {"ann", home, true}, {"bob", abroad, true}} {
		wait, ok := throttle.Turn(noon, attempt.user, attempt.from, attempt.proved)
		require.True(t, ok)
		require.Zero(t, wait)
	}
}

func TestTheThrottlesMemoryIsBounded(t *testing.T) {
	throttle := NewThrottle()
	verdicts(throttle, 2*maxRemembered, func(i int) (string, netip.Addr) { return fmt.Sprint(i), nth(i) })
	require.Equal(t, 3*maxRemembered, throttle.pairs.Len()+throttle.addresses.Len()+throttle.users.Len())
}
