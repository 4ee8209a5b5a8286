package breadth

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestCasesAreWellFormed(t *testing.T) {
	groups, err := readGroups()
	require.NoError(t, err)
	for _, g := range groups {
		for _, s := range g.steps {
			for _, text := range s.fields {
				_, err := place{N: g.sizes[0], I: 1}.expand(text)
				require.NoError(t, err, "%s: %s", g.name, s.name)
			}
		}
	}
}

func TestRemarks(t *testing.T) {
	byWall := judge(func(c cost) time.Duration { return c.wall })
	remark := func(peer, cause string, milliseconds ...time.Duration) string {
		r := &result{group: &group{peer: peer, sizes: [2]int{1, 10}}, step: &step{cause: cause}}
		for size := range r.times {
			r.times[size] = &[2]cost{{wall: milliseconds[2*size] * time.Millisecond}, {wall: milliseconds[2*size+1] * time.Millisecond}}
		}
		return byWall.remark(r)
	}
	require.Empty(t, remark(duckDB, "Stale.", 10, 10, 100, 100))
	require.Equal(t, "Exact.", remark(duckDB, "Exact.", 10, 10, 100, 50))
	require.Equal(t, unexplained, remark(duckDB, "", 3, 1, 30, 10))
	require.Contains(t, remark(duckDB, "", 3, 1, 12, 10), "fixed cost")
	require.Equal(t, unexplained, remark(postgreSQL, "", 3, 1, 12, 10))
	require.Equal(t, unexplained, remark(duckDB, "", 10, 50, 400, 500))
	require.Contains(t, remark(duckDB, "", 10, 10, 400, 400), "grows alike")
}
