package console

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// steadyUser keeps its password, and has no sessions.
type steadyUser struct{}

func (steadyUser) Dial() net.Conn       { return nil }
func (steadyUser) Holds() (bool, error) { return true, nil }

func TestVisitsExpire(t *testing.T) {
	var all visits
	defer all.close()
	start := time.Now()
	add := func(at time.Duration) (*visit, string) {
		v := newVisit(steadyUser{}, "ann", "tarn", start.Add(at))
		token, err := all.add(v)
		require.NoError(t, err)
		return v, token
	}
	lives := func(token string, at time.Duration) bool {
		_, err := all.find(token, start.Add(at))
		return err == nil
	}

	_, idle := add(0)
	require.True(t, lives(idle, maxIdle-time.Second))
	all.sweep(start.Add(maxIdle))
	require.False(t, lives(idle, 0))

	v, busy := add(0)
	v.use(1, start)
	require.True(t, lives(busy, maxAge-time.Second))
	require.False(t, lives(busy, maxAge))

	_, first := add(0)
	_, second := add(1)
	for range maxVisitsOfUser - 1 {
		add(2)
	}
	require.False(t, lives(first, 2))
	require.True(t, lives(second, 2))
}
