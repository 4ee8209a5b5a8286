package bfs

import (
	"math/bits"
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
)

// AMPSet has a bit for each AMP.
type AMPSet uint32

// AllAMPs is what a single server has.
const AllAMPs AMPSet = 1<<keys.AMPs - 1

// Has reports whether the set holds an AMP.
func (s AMPSet) Has(amp int) bool { return s>>amp&1 != 0 }

// Covers reports whether a store that has these AMPs has a key. Only [SpreadSpace] is divided.
func (s AMPSet) Covers(key Key) bool {
	return s == AllAMPs || key.Space() != SpreadSpace || s.Has(key.AMP(keys.AMPs))
}

// Share is the part of [SpreadSpace] that a member's store has.
type Share struct {
	Kept   AMPSet // Commits to these are stored.
	Served AMPSet // Those of them that are whole.
}

// Version is one version of a row, as members tell each other. A row that has none is deleted at timestamp 0.
type Version struct {
	Committed Timestamp
	Live      bool
	Value     []byte
}

// Elsewhere is [Store.Version] on a member that serves the key.
type Elsewhere func(key Key, at Timestamp) (Version, error)

// membership is what a store needs when it is one member's.
type membership struct {
	elsewhere Elsewhere
	share     atomic.Pointer[Share]
	// replaying is the last commit that has begun to correct the caches.
	replaying atomic.Uint64
}

var wholeShare = &Share{AllAMPs, AllAMPs}

// ErrNotServed refuses a read of an AMP that the store does not serve.
var ErrNotServed = sqlerr.New(sqlerr.ConnectionFailure, "the member has no whole copy of that AMP")

// BecomeMember makes the store a cluster member's, which is written through [Replay] and swept no further than
// horizon. It hears of every commit, so it caches the rows of other members as it does its own. It must precede any read.
func (s *Store) BecomeMember(elsewhere Elsewhere, horizon Timestamp) {
	s.elsewhere = elsewhere
	s.replaying.Store(uint64(s.Ceiling()))
	s.garbage.horizon.Store(uint64(min(horizon, s.garbage.swept)))
	s.garbage.refused.Store(horizon)
}

// Share returns what [Store.SetShare] set.
func (s *Store) Share() Share { return *s.share.Load() }

// SetShare must not run beside a [Replay].
func (s *Store) SetShare(share Share) {
	old := s.Share()
	if share.Served&^old.Served != 0 {
		s.resetFamilies() // A copy's rows came in unannounced, and bear other timestamps than those that were cached.
	}
	if share != old {
		s.share.Store(&share)
	}
	if share.Served&^old.Served != 0 {
		s.resetFamilies()
	}
}

func (s *Store) resetFamilies() {
	for i := range s.families {
		s.families[i].reset()
	}
}

// Refuse makes reads of [SpreadSpace] before horizon fail, since some member may have swept that far.
func (s *Store) Refuse(horizon Timestamp) { s.garbage.refused.Raise(horizon) }

// Refused returns the time before which reads fail.
func (s *Store) Refused() Timestamp { return s.garbage.refused.Load() }

// Version reads a row for another member.
func (s *Store) Version(key Key, at Timestamp) (Version, error) {
	if !s.Share().Served.Covers(key) {
		return Version{}, ErrNotServed
	}
	v, err := s.versionAt(key, at, withValue|cacheRow)
	return Version{s.loads.list().committed(v.ts), v.tag == liveTag, v.value}, err
}

// find is seek on whichever member serves the row.
func (s *Store) find(key Key, at Timestamp, accept func(Timestamp) bool) (version, error) {
	for share := s.share.Load(); share.Served.Covers(key); {
		v, err := s.seek(key, at, accept)
		if now := s.share.Load(); now != share { // The rows may have been removed meanwhile.
			share = now
			continue
		}
		return v, err
	}
	v, err := s.elsewhere(key, min(at, Timestamp(s.replaying.Load())))
	if v.Live {
		return version{v.Committed, liveTag, v.Value}, err
	}
	return version{ts: v.Committed}, err
}

// scaled turns a size in this store into one for the whole cluster.
func (s *Store) scaled(key Key, size int64) int64 {
	if key.Space() != SpreadSpace {
		return size
	}
	return size * keys.AMPs / int64(max(bits.OnesCount32(uint32(s.Share().Kept)), 1))
}
