package replica

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/consensus"
	"github.com/tarn-db/tarn/internal/cluster/layout"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/cluster/peer"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// imageCall's request is a page's number, and its answer the page. Page 0 starts an image, and is the layout.
const imageCall = "replica.image"

// imageLife is how long after its last use an image is kept, and the log that follows it.
const imageLife = 30 * time.Second

// images are those that members are fetching.
type images struct {
	mu       sync.Mutex
	byMember map[member.ID]*image
}

type image struct {
	*bfs.Image // Nil once it has all been sent.
	index      uint64
	page       uint64
	used       time.Time
}

func (i *image) release() {
	if i != nil && i.Image != nil {
		_ = i.Close() // Next has reported any error.
		i.Image = nil
	}
}

// pin returns how far the log may be trimmed.
func (s *images) pin() uint64 {
	if !s.mu.TryLock() {
		return 0
	}
	defer s.mu.Unlock()
	index := uint64(math.MaxUint64)
	for id, i := range s.byMember {
		if index = min(index, i.index); time.Since(i.used) > imageLife {
			i.release()
			delete(s.byMember, id)
		}
	}
	return index
}

// forget follows a member's attachment, after which it speaks for its own needs.
func (s *images) forget(id member.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byMember[id].release()
	delete(s.byMember, id)
}

func (s *images) close() {
	for _, i := range s.byMember {
		i.release()
	}
}

func (r *Replica) serveImage(_ context.Context, from member.ID, request []byte) ([]byte, error) {
	s, page := &r.images, (&peer.Fields{Rest: request}).Number()
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.byMember[from]
	if page == 0 {
		if i.release(); s.byMember == nil {
			s.byMember = map[member.ID]*image{}
		}
		i = &image{index: r.machine.shown.get().Index, used: time.Now()}
		l := r.layout()
		var err error
		if i.Image, err = r.store.Image(); err != nil {
			return nil, err
		}
		s.byMember[from] = i
		return json.Marshal(l)
	}
	if i == nil || i.Image == nil || page != i.page+1 {
		return nil, errors.New("the image is no longer kept")
	}
	i.page, i.used = page, time.Now()
	data, err := i.Next(lastPage)
	if len(data) == 0 {
		i.release()
	}
	return data, err
}

var errForgotten = errors.New("the data folder lacks commits that the cluster knows it to have had, as an old copy of it would; empty it, and the member joins anew")

// install replaces what the store has with the leader's image.
func (r *Replica) install(leader string) (done bool, err error) {
	self := *r.identity.Load()
	err = r.visit(leader, toLeader, func(send func(string, []byte) ([]byte, error)) error {
		first, err := send(imageCall, peer.Numbers(nil, 0))
		var l layout.Layout
		if err == nil {
			err = json.Unmarshal(first, &l)
		}
		switch {
		case err != nil:
			return err
		case l.Member(self.ID) == nil:
			return ErrRemoved
		case l.Share(self.ID).Kept != 0:
			return errForgotten
		}
		j := r.store.Journal()
		j.Clear()
		j.SetOwn(leftoversRecord, nil)
		for number, err := uint64(1), j.Sync(); ; number++ {
			var page []byte
			if err == nil {
				page, err = send(imageCall, peer.Numbers(nil, number))
			}
			if len(page) == 0 || err != nil {
				return err
			}
			err = r.store.Install(page)
		}
	})
	if err != nil {
		return errors.Is(err, ErrRemoved) || errors.Is(err, errForgotten), err
	}
	var start position
	if err := readState(r.store, positionState, &start); err != nil {
		return true, err
	}
	j := r.store.Journal()
	consensus.Start(j, start.Place)
	self.Behind = false
	err = errors.Join(r.saveIdentity(j, self), r.store.Close())
	if r.store = nil; err == nil {
		r.store, err = r.OpenStore()
	}
	return true, err
}
