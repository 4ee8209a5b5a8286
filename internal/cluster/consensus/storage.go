package consensus

import (
	"encoding/json"
	"slices"
	"sort"
	"sync"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/tarn-db/tarn/internal/storage/bfs"
)

const (
	voteRecord  = "vote"
	startRecord = "log start"
	// recentBytes of the latest entries stay in memory, for applying them and for members that keep up.
	recentBytes = 16 << 20
)

// Place names an entry of the log.
type Place struct{ Index, Term uint64 }

type vote struct{ Term, Vote, Commit uint64 }

// Start makes a member's log begin after an entry whose effects its store has.
func Start(j *bfs.Journal, after Place) { j.SetOwn(startRecord, encode(after)) }

func encode(record any) []byte {
	data, _ := json.Marshal(record) // It holds only numbers.
	return data
}

func readOwn(store *bfs.Store, name string, into any) error {
	data, err := store.Own(name)
	if data == nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// storage is the member's copy of the log, as Raft reads it. Each entry is stored as Raft's protocol buffer.
type storage struct {
	store *bfs.Store
	vote  vote
	conf  *pb.ConfState

	mu         sync.Mutex
	terms      []Place // The entry before the first, and then the first of each term.
	last       uint64
	sizes      []int32 // Of each entry.
	size       int64
	recent     []*pb.Entry
	recentSize int
}

func openStorage(store *bfs.Store, applied uint64, conf *pb.ConfState) (*storage, error) {
	s := &storage{store: store, conf: conf, terms: make([]Place, 1)}
	if err := readOwn(store, startRecord, &s.terms[0]); err != nil {
		return nil, err
	}
	if err := readOwn(store, voteRecord, &s.vote); err != nil {
		return nil, err
	}
	s.last = s.terms[0].Index
	err := s.read(s.last+1, func(e *pb.Entry) bool {
		s.add([]*pb.Entry{e})
		return true
	})
	if s.vote.Term < s.terms[0].Term {
		s.vote = vote{Term: s.terms[0].Term}
	}
	s.vote.Commit = max(min(s.vote.Commit, s.last), applied)
	return s, err
}

func (s *storage) read(first uint64, visit func(*pb.Entry) (more bool)) error {
	return s.store.ReadJournal(first, func(_ uint64, data []byte) (bool, error) {
		e := &pb.Entry{}
		if err := proto.Unmarshal(data, e); err != nil {
			return false, err
		}
		return visit(e), nil
	})
}

// write puts entries in a journal, in place of any from their first index on, where last is the greatest so far.
func write(j *bfs.Journal, entries []*pb.Entry, last uint64) (newLast uint64, err error) {
	var data []byte
	newLast = last
	for _, e := range entries {
		if data, err = (proto.MarshalOptions{}).MarshalAppend(data[:0], e); err != nil {
			return 0, err
		}
		newLast = e.GetIndex()
		j.Put(newLast, data)
	}
	j.Remove(newLast+1, last+1, 0)
	return newLast, nil
}

// add shows Raft entries that have been written.
func (s *storage) add(entries []*pb.Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range entries {
		for ; s.last >= e.GetIndex(); s.last-- {
			s.size -= int64(s.sizes[len(s.sizes)-1])
			s.sizes = s.sizes[:len(s.sizes)-1]
			s.recent, s.recentSize = nil, 0
			if n := len(s.terms) - 1; s.terms[n].Index == s.last {
				s.terms = s.terms[:n]
			}
		}
		if s.last++; s.terms[len(s.terms)-1].Term != e.GetTerm() {
			s.terms = append(s.terms, Place{s.last, e.GetTerm()})
		}
		s.sizes, s.size = append(s.sizes, int32(len(e.Data))), s.size+int64(len(e.Data))
		s.recent, s.recentSize = append(s.recent, e), s.recentSize+len(e.Data)
	}
	for len(s.recent) > 1 && s.recentSize > recentBytes {
		s.forgetOldest()
	}
}

func (s *storage) forgetOldest() {
	s.recentSize -= len(s.recent[0].Data)
	s.recent[0], s.recent = nil, s.recent[1:]
}

// trim removes the entries up to one that has been applied.
func (s *storage) trim(upTo uint64) error {
	s.mu.Lock()
	start := s.terms[0].Index
	if upTo <= start {
		s.mu.Unlock()
		return nil
	}
	run := s.runOf(upTo)
	s.terms = s.terms[run:]
	s.terms[0].Index = upTo
	var freed int64
	for _, size := range s.sizes[:upTo-start] {
		freed += int64(size)
	}
	s.sizes, s.size = s.sizes[upTo-start:], s.size-freed
	for len(s.recent) > 0 && s.recent[0].GetIndex() <= upTo {
		s.forgetOldest()
	}
	j := s.store.Journal()
	Start(j, s.terms[0])
	s.mu.Unlock()
	j.Remove(start+1, upTo+1, freed)
	return j.Write()
}

func (s *storage) runOf(index uint64) int {
	return sort.Search(len(s.terms), func(i int) bool { return s.terms[i].Index > index }) - 1
}

func (s *storage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	return &pb.HardState{Term: new(s.vote.Term), Vote: new(s.vote.Vote), Commit: new(s.vote.Commit)}, s.conf, nil
}

func (s *storage) Entries(low, high, maxSize uint64) (entries []*pb.Entry, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if low <= s.terms[0].Index {
		return nil, raft.ErrCompacted
	} else if high > s.last+1 {
		return nil, raft.ErrUnavailable
	}
	end, size := low, uint64(0)
	for ; end < high; end++ {
		if size += uint64(s.sizes[end-s.terms[0].Index-1]); size > maxSize && end > low {
			break
		}
	}
	if first := s.last + 1 - uint64(len(s.recent)); low >= first {
		return slices.Clone(s.recent[low-first : end-first]), nil
	}
	err = s.read(low, func(e *pb.Entry) bool {
		entries = append(entries, e)
		return e.GetIndex()+1 < end
	})
	return entries, err
}

func (s *storage) Term(index uint64) (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if index < s.terms[0].Index {
		return 0, raft.ErrCompacted
	} else if index > s.last {
		return 0, raft.ErrUnavailable
	}
	return s.terms[s.runOf(index)].Term, nil
}

func (s *storage) LastIndex() (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last, nil
}

func (s *storage) FirstIndex() (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.terms[0].Index + 1, nil
}

// Snapshot holds no data. It tells a member how far the log has been trimmed, and the member fetches an image.
func (s *storage) Snapshot() (*pb.Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: new(s.terms[0].Index), Term: new(s.terms[0].Term), ConfState: s.conf}}, nil
}
