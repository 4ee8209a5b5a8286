package lru_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/lru"
)

func TestDropsTheLeastRecentlyUsed(t *testing.T) {
	c := lru.New[string, int](10)
	has := func(key string) bool {
		_, ok := c.Get(key)
		return ok
	}
	c.Put("a", 1, 4)
	c.Put("b", 2, 6)
	c.Put("b", 3, 4)
	require.True(t, has("a"), "a replaced value no longer counts")
	c.Put("c", 4, 4)
	require.Equal(t, []bool{true, false, true}, []bool{has("a"), has("b"), has("c")})
	c.Put("huge", 5, 100)
	require.Equal(t, []bool{false, false, true}, []bool{has("a"), has("c"), has("huge")})
}
