package route

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"
	lru "github.com/hashicorp/golang-lru/v2"
)

var knownOwners, _ = lru.New[Route, []int](128) // Only a size below 1 is an error.

// Owners returns the slot of each of at most [MaxBuckets] buckets. The slots' counts differ by
// at most one, and most buckets stay where they are as slots are added. The caller must not change it.
func Owners(buckets, slots int) []int {
	key := Route{Slots: slots, Buckets: buckets}
	owners, ok := knownOwners.Get(key)
	if !ok {
		items := make([]item, buckets)
		for i := range items {
			items[i] = item{position: i, hash: scramble(uint64(i)), weight: 1}
		}
		owners = place(items, slots)
		knownOwners.Add(key, owners)
	}
	return owners
}

// Assign returns a slot for each key, whatever their order. The slots' weights are as even as the
// lightest keys allow, and most keys stay where they are as others come and go and as slots are added.
func Assign(keys []string, weights []int64, slots int) []int {
	items := make([]item, len(keys))
	for i, key := range keys {
		items[i] = item{position: i, hash: xxhash.Sum64String(key), weight: max(weights[i], 1)}
	}
	return place(items, slots)
}

type item struct {
	position int
	hash     uint64
	weight   int64
}

// place is rendezvous hashing with bounded load. Each item, heaviest first, takes the slot that it
// ranks highest among those which it does not lift above the mean, or else among the least loaded.
func place(items []item, slots int) []int {
	slices.SortFunc(items, func(a, b item) int { return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.hash, b.hash)) })
	var total int64
	for _, it := range items {
		total += it.weight
	}
	placed, loads := make([]int, len(items)), make([]int64, slots)
	for _, it := range items {
		limit := max(total/int64(slots)-it.weight, slices.Min(loads))
		var best int
		var bestRank uint64
		for slot, load := range loads {
			if rank := scramble(it.hash + uint64(slot)); load <= limit && rank >= bestRank {
				best, bestRank = slot, rank
			}
		}
		placed[it.position] = best
		loads[best] += it.weight
	}
	return placed
}

// scramble is a step of SplitMix64.
func scramble(x uint64) uint64 {
	x = (x + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
