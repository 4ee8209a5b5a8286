package rowexec

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

// maxCombinations bounds the seeks that several lists multiply to. Past it, the
// later lists are left to the filters, and the spans hold more rows.
const maxCombinations = 1 << 14

// Spans visits, in order and without overlap, spans that hold every entry that an access
// asks for. It reads the access's tree only to skip over a key. The span is reused.
func Spans(run *Run, a *plan.Access, r *tree.Reader, from txn.Reader, visit func(tree.Span) error) error {
	f := NewFrame(nil)
	f.Start(run)
	var s *seeker
	if err := attempt(func() { s = f.seeker(a, r, visit) }); err != nil {
		return err
	}
	return s.seek(from)
}

// seeker turns an access into spans.
type seeker struct {
	frame     *Frame
	reader    *tree.Reader
	visit     func(tree.Span) error
	matches   []match
	low, high *bound
	reverse   bool

	used   int // How many of the matches narrow the spans.
	prefix []types.Value
	span   tree.Span
}

// match is the values of one key. It has no eval if it takes them all.
type match struct {
	plan.Match
	eval    Eval
	nearest function.Nearest
	order   func(a, b types.Value) int // That in which the entries are read.
	room    []types.Value              // For one value.
	list    *buffer                    // For several.
	values  []types.Value              // Whichever of those holds them.
}

type bound struct {
	eval      Eval
	nearest   function.Nearest
	inclusive bool
	inward    int // 1 for a lower bound, and -1 for an upper.
	limit     tree.Limit
}

func (f *Frame) seeker(a *plan.Access, r *tree.Reader, visit func(tree.Span) error) *seeker {
	s := &seeker{frame: f, reader: r, visit: visit, reverse: a.Reverse, prefix: f.scratch(len(a.Matches))}
	s.matches = make([]match, len(a.Matches))
	for i, stated := range a.Matches {
		m, key := &s.matches[i], a.Index.Keys[i]
		if m.Match = stated; m.Value == nil {
			continue
		}
		t := m.Value.Type()
		if m.Any {
			t, m.list = t.Element(), f.newBuffer(1)
			m.order = valueOrder(key.Type, key.Descending != a.Reverse, key.NullsFirst != a.Reverse)
		}
		m.eval, m.nearest, m.room = f.eval(m.Value), nearest(t, key.Type), f.scratch(1)
	}
	end := func(b *plan.Bound, inward int) *bound {
		if b == nil {
			return nil
		}
		key := a.Index.Keys[len(a.Matches)]
		return &bound{eval: f.eval(b.Value), nearest: nearest(b.Value.Type(), key.Type), inclusive: b.Inclusive, inward: inward}
	}
	s.low, s.high = end(a.Low, 1), end(a.High, -1)
	return s
}

func nearest(from, key types.Type) function.Nearest {
	convert := function.NearestIn(key, from)
	if convert == nil {
		panic(refuse("seeking a value of type %s among keys of type %s", from, key))
	}
	return convert
}

func (s *seeker) seek(from txn.Reader) (err error) {
	s.used, s.span = len(s.matches), tree.Span{Reverse: s.reverse}
	combinations := 1
	for i := range s.matches {
		m := &s.matches[i]
		if m.eval == nil {
			continue
		}
		if err := m.evaluate(); err != nil || len(m.values) == 0 {
			return err
		}
		if combinations > 1 && len(m.values) > 1 && combinations*len(m.values) > maxCombinations {
			s.used = i
			return s.descend(from, 0)
		}
		combinations *= len(m.values)
	}
	var some bool
	if s.span.Low, some, err = s.low.evaluate(); !some {
		return err
	}
	if s.span.High, some, err = s.high.evaluate(); !some {
		return err
	}
	return s.descend(from, 0)
}

// descend visits the spans whose prefix starts with the depth values that are chosen.
func (s *seeker) descend(from txn.Reader, depth int) error {
	if depth == s.used {
		s.span.Prefix = s.prefix[:depth]
		return s.visit(s.span)
	}
	if s.matches[depth].eval == nil {
		return s.skip(from, depth)
	}
	for _, s.prefix[depth] = range s.matches[depth].values {
		if err := s.frame.pulse(); err != nil {
			return err
		}
		if err := s.descend(from, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// skip descends into each value that a key has.
func (s *seeker) skip(from txn.Reader, depth int) error {
	for after := (*types.Value)(nil); ; after = &s.prefix[depth] {
		v, found, err := s.reader.NextPrefix(from, s.prefix[:depth], after, s.reverse)
		if !found {
			return err
		}
		if err := s.frame.examine(); err != nil {
			return err
		}
		s.prefix[depth] = v
		if err := s.descend(from, depth+1); err != nil {
			return err
		}
	}
}

func (m *match) evaluate() error {
	m.values = nil
	v, err := m.eval()
	switch {
	case err != nil:
		return err
	case !m.Any:
		if m.admit(v) {
			m.values = m.room
		}
		return nil
	}
	m.list.release()
	for _, element := range v.Elements() {
		if m.admit(element) {
			if err := m.list.add(m.room); err != nil {
				return err
			}
		}
	}
	slices.SortFunc(m.list.values, m.order)
	m.values = slices.CompactFunc(m.list.values, func(a, b types.Value) bool { return m.order(a, b) == 0 })
	return nil
}

// admit puts in m.room the key that equals v, and reports whether there can be one.
func (m *match) admit(v types.Value) bool {
	if v.IsNull() {
		m.room[0] = v
		return m.Null
	}
	var side int
	m.room[0], side = m.nearest(v)
	return side == 0
}

// evaluate returns nil for a bound that leaves out no key, and false for one that leaves out all.
func (b *bound) evaluate() (_ *tree.Limit, some bool, _ error) {
	if b == nil {
		return nil, true, nil
	}
	v, err := b.eval()
	if err != nil || v.IsNull() {
		return nil, false, err
	}
	near, side := b.nearest(v)
	if near.IsNull() {
		return nil, side == b.inward, nil
	}
	b.limit = tree.Limit{Value: near, Inclusive: side == b.inward || side == 0 && b.inclusive}
	return &b.limit, true, nil
}
