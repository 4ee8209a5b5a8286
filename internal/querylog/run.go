package querylog

import (
	"encoding/binary"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// A run is some entries of one session and one class. It can be read without any other.
// A number is a signed varint, and a string is its length and its bytes. Each entry is
//
//	flags (1 byte)
//	source           if hasSource; otherwise it is that of the entry before
//	kind, text       if hasText; otherwise the place of an earlier pair among those that had isShared
//	number, start    each less that of the entry before
//	end, first response, rows    the two times less the start
//	code, message    if hasFailure
//	count, total, number of steps, steps    if hasWork
//	reads            if hasReads
//	use              if hasUse
//
// So a prepared statement that is run again takes about 13 bytes.
const (
	hasSource = 1 << iota
	hasText
	isShared
	isCached
	hasFailure
	hasWork
	hasUse
	hasReads
)

// maxShared is the most texts that a run shares. They are searched for each prepared statement.
const maxShared = 32

type statement struct{ kind, text string }

// position is what an entry of a run is written against.
type position struct {
	source        *Source
	shared        []statement
	number, start int64
	workload      Workload
}

// runWriter makes one run after another in the same memory.
type runWriter struct {
	position
	data    []byte
	entries int64
}

func (w *runWriter) reset() {
	clear(w.shared)
	*w = runWriter{position: position{shared: w.shared[:0]}, data: w.data[:0]}
}

func (w *runWriter) add(e *Entry) {
	data, flagsAt, flags := w.data, len(w.data), byte(0)
	data = append(data, 0)
	if e.Source != w.source {
		if w.source != nil && w.source.Rule != e.Rule {
			clear(w.shared) // They were cut by another rule. Their places stay taken.
		}
		flags, w.source, data = hasSource, e.Source, appendSource(data, e.Source)
	}
	place, own := -1, statement{e.Kind, e.Text}
	shares := e.Prepared && e.Text != "" && len(e.Text) <= MaxText
	if shares {
		place = slices.Index(w.shared, own)
	}
	if place >= 0 {
		data = binary.AppendVarint(data, int64(place))
	} else {
		flags, data = flags|hasText, appendString(appendString(data, e.Kind), e.Rule.kept(e.Text))
		if shares && len(w.shared) < maxShared {
			flags, w.shared = flags|isShared, append(w.shared, own)
		}
	}
	for _, n := range [...]int64{e.Number - w.number, e.Start - w.start, e.End - e.Start, e.FirstResponse - e.Start, e.Rows} {
		data = binary.AppendVarint(data, n)
	}
	if e.Cached {
		flags |= isCached
	}
	if e.Failure != nil {
		flags, data = flags|hasFailure, appendString(appendString(data, string(e.Failure.Code)), keptMessage(e))
	}
	if e.Work != nil && e.Work.Count > 0 {
		flags, data = flags|hasWork, appendWork(data, e.Work)
		if e.Work.onWorker && e.Work.Reads != "" {
			flags, data = flags|hasReads, appendString(data, e.Work.Reads)
		}
	}
	if e.Use.Workload.ID != 0 {
		flags, data = flags|hasUse, w.appendUse(data, &e.Use)
	}
	data[flagsAt] = flags
	w.data, w.number, w.start = data, e.Number, e.Start
	w.entries++
}

// These four list the stored fields, in order, for both writing and reading.

func (s *Source) texts() [8]*string {
	return [...]*string{&s.UserName, &s.Role, &s.Account, &s.Application, &s.Client, &s.Database, &s.DefaultSchema, &s.QueryBand}
}

func (s *Source) numbers() [2]*int64 { return [...]*int64{&s.Session, &s.Rule.TextLimit} }

func (s *Step) texts() [3]*string { return [...]*string{&s.Kind, &s.Group, &s.Cluster} }

func (s *Step) numbers() [12]*int64 {
	return [...]*int64{
		&s.Start, &s.End, &s.Delay, &s.Nodes, &s.CPU, &s.MaxCPU, &s.MinCPU,
		&s.EstimatedRows, &s.Rows, &s.SpoolBytes, &s.MovedBytes, &s.ObjectBytes,
	}
}

func appendString(data []byte, s string) []byte {
	return append(binary.AppendVarint(data, int64(len(s))), s...)
}

// appendFields writes a source or a step: its strings, its numbers, and its one flag as 0 or 1.
func appendFields(data []byte, texts []*string, numbers []*int64, flag bool) []byte {
	const longest = 5000 // Two whole query bands fit.
	for _, s := range texts {
		data = appendString(data, printable(firstCharacters(*s, longest)))
	}
	for _, n := range numbers {
		data = binary.AppendVarint(data, *n)
	}
	if flag {
		return binary.AppendVarint(data, 1)
	}
	return binary.AppendVarint(data, 0)
}

func appendSource(data []byte, s *Source) []byte {
	texts, numbers := s.texts(), s.numbers()
	return appendFields(data, texts[:], numbers[:], s.Rule.WithSQL)
}

func appendStep(data []byte, s *Step) []byte {
	texts, numbers := s.texts(), s.numbers()
	return appendFields(data, texts[:], numbers[:], s.Failed)
}

func appendWork(data []byte, w *Work) []byte {
	data = appendStep(binary.AppendVarint(data, w.Count), &w.Total)
	data = binary.AppendVarint(data, int64(len(w.Steps)))
	for i := range w.Steps {
		data = appendStep(data, &w.Steps[i])
	}
	return data
}

// runReader reads one run after another into the same entry, whose strings are parts of the run.
type runReader struct {
	position
	rest    string
	damaged bool

	entry     Entry
	ownSource Source
	failure   sqlerr.Error
	work      Work
}

func (r *runReader) open(run string) {
	r.position, r.rest, r.damaged = position{shared: r.shared[:0]}, run, false
}

// next reports false at the end of the run, or if it is damaged.
func (r *runReader) next() bool {
	if r.rest == "" {
		return false
	}
	e, flags := &r.entry, r.rest[0]
	if r.rest = r.rest[1:]; flags&hasSource != 0 {
		r.source = &r.ownSource
		texts, numbers := r.source.texts(), r.source.numbers()
		r.source.Rule.WithSQL = r.fields(texts[:], numbers[:])
	}
	if flags&hasText != 0 {
		e.Kind, e.Text = r.string(), r.string()
	} else if place := r.int(); uint64(place) < uint64(len(r.shared)) {
		e.Kind, e.Text = r.shared[place].kind, r.shared[place].text
	} else {
		r.damaged = true
	}
	if flags&isShared != 0 {
		r.shared = append(r.shared, statement{e.Kind, e.Text})
	}
	r.number += r.int()
	r.start += r.int()
	e.Source, e.Number, e.Start, e.Cached = r.source, r.number, r.start, flags&isCached != 0
	e.End, e.FirstResponse, e.Rows = e.Start+r.int(), e.Start+r.int(), r.int()
	if e.Failure = nil; flags&hasFailure != 0 {
		e.Failure, r.failure.Code, r.failure.Message = &r.failure, sqlerr.Code(r.string()), r.string()
	}
	if e.Work = nil; flags&hasWork != 0 {
		e.Work = r.readWork()
	}
	if r.work.Reads = ""; flags&hasReads != 0 {
		r.work.Reads = r.string()
	}
	if e.Use = (Use{}); flags&hasUse != 0 {
		r.readUse(&e.Use)
	}
	r.damaged = r.damaged || r.source == nil
	return !r.damaged
}

func (r *runReader) readWork() *Work {
	w := &r.work
	w.Count, w.Steps = r.int(), w.Steps[:0]
	r.step(&w.Total)
	for n := r.int(); n > 0 && !r.damaged; n-- {
		w.Steps = append(w.Steps, Step{})
		r.step(&w.Steps[len(w.Steps)-1])
	}
	return w
}

func (r *runReader) step(s *Step) {
	texts, numbers := s.texts(), s.numbers()
	s.Failed = r.fields(texts[:], numbers[:])
}

func (r *runReader) fields(texts []*string, numbers []*int64) (flag bool) {
	for _, s := range texts {
		*s = r.string()
	}
	for _, n := range numbers {
		*n = r.int()
	}
	return r.int() != 0
}

// int is [binary.Varint] for a string.
func (r *runReader) int() int64 {
	var bits uint64
	for i := 0; i < len(r.rest) && i < binary.MaxVarintLen64; i++ {
		b := r.rest[i]
		if bits |= uint64(b&0x7f) << (7 * i); b < 0x80 {
			r.rest = r.rest[i+1:]
			return int64(bits>>1) ^ -int64(bits&1)
		}
	}
	r.damaged = true
	return 0
}

func (r *runReader) string() (s string) {
	if n := r.int(); uint64(n) <= uint64(len(r.rest)) {
		s, r.rest = r.rest[:n], r.rest[n:]
	} else {
		r.damaged = true
	}
	return s
}
