package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestProjection(t *testing.T) {
	// A query has 64 s of work that divides, and 1 s that every node repeats. Each node receives 125 MB.
	on := func(nodes time.Duration) cost {
		busiest := 64*time.Second/nodes + time.Second
		return cost{primary: nodes * time.Millisecond, nodes: nodes * busiest, busiest: busiest, moved: int64(nodes) * 125e6}
	}
	want := on(64)
	want.elapsed = (64 + 2000 + 100) * time.Millisecond
	require.Equal(t, want, project(on(4), on(8), 4, 8, 64))

	// Noise that makes a larger cluster look cheaper is not carried further.
	lucky := cost{nodes: 8 * time.Second, busiest: time.Second}
	require.Equal(t, 125*time.Millisecond, project(on(4), lucky, 4, 8, 64).elapsed)
}
