// Package pattern finds the runs of rows that match a regular expression over symbols.
//
// A match is the longest that starts at its row. If its rows could stand for symbols in several ways, earlier
// repetitions take all they can, and earlier alternatives win. Finding them all takes time linear in the number of rows.
package pattern

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The limits of a pattern. Repetitions count as if they were written out.
const (
	MaxSymbols = 63
	maxNesting = 100
	maxStates  = 4000
	maxLinks   = 100_000
)

var errTooLarge = sqlerr.New(sqlerr.ProgramLimitExceeded,
	"the Pattern is too large: with its repetitions written out, it may have %d symbols and operators, and %d ways for one symbol to follow another", maxStates, maxLinks)

type operator int

const (
	symbol operator = iota
	atStart
	atEnd
	sequence
	choice
	repeat
	accept
)

const unbounded = -1

type term struct {
	operator    operator
	symbol      int
	parts       []*term
	least, most int
}

type parser struct {
	text    []rune
	at      int
	symbols []string
	nesting int
	err     error
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = sqlerr.New(sqlerr.InvalidParameterValue, "the Pattern is not valid at character %d: "+format, append([]any{p.at + 1}, args...)...)
	}
}

// peek returns the next character that is not a blank, or 0 at the end or after an error.
func (p *parser) peek() rune {
	for p.at < len(p.text) && unicode.IsSpace(p.text[p.at]) {
		p.at++
	}
	if p.at == len(p.text) || p.err != nil {
		return 0
	}
	return p.text[p.at]
}

func (p *parser) take(r rune) bool {
	found := p.peek() == r
	if found {
		p.at++
	}
	return found
}

func (p *parser) expect(r rune) {
	if !p.take(r) {
		p.fail("expected %q", r)
	}
}

func (p *parser) word() string {
	p.peek()
	from := p.at
	for p.at < len(p.text) && (unicode.IsLetter(p.text[p.at]) || unicode.IsDigit(p.text[p.at]) || p.text[p.at] == '_') {
		p.at++
	}
	return string(p.text[from:p.at])
}

func (p *parser) choice() *term {
	t := &term{operator: choice}
	for more := true; more; more = p.take('|') {
		t.parts = append(t.parts, p.sequence())
	}
	return t
}

func (p *parser) sequence() *term {
	t := &term{operator: sequence}
	for more := true; more; more = p.take('.') {
		if p.take('^') {
			t.parts = append(t.parts, &term{operator: atStart})
		}
		t.parts = append(t.parts, p.repeated())
		if p.take('$') {
			t.parts = append(t.parts, &term{operator: atEnd})
		}
	}
	return t
}

func (p *parser) repeated() *term {
	t := &term{operator: repeat, parts: []*term{p.atom()}, most: unbounded}
	switch {
	case p.take('*'):
	case p.take('+'):
		t.least = 1
	case p.take('?'):
		t.most = 1
	case p.take('{'):
		t.least = p.count()
		if !p.take(',') {
			t.most = t.least
		} else if p.peek() != '}' {
			t.most = p.count()
		}
		if t.most != unbounded && t.most < max(t.least, 1) {
			p.fail("the greatest count must be at least 1, and not below the least")
		}
		p.expect('}')
	default:
		return t.parts[0]
	}
	return t
}

func (p *parser) count() int {
	n, err := strconv.ParseUint(p.word(), 10, 31)
	if err != nil {
		p.fail("expected a count")
	}
	return int(n)
}

func (p *parser) atom() *term {
	if p.take('(') {
		if p.nesting++; p.nesting > maxNesting {
			p.fail("parentheses nest more than %d deep", maxNesting)
			return nil
		}
		t := p.choice()
		p.nesting--
		p.expect(')')
		return t
	}
	name := p.word()
	position := slices.IndexFunc(p.symbols, func(s string) bool { return strings.EqualFold(s, name) })
	if name == "" {
		p.fail("expected a symbol")
	} else if position < 0 {
		p.at -= len([]rune(name))
		p.fail("Symbols does not define %q", name)
	}
	return &term{operator: symbol, symbol: position}
}

// state is a state of Thompson's automaton. A choice prefers next to other.
type state struct {
	operator    operator
	symbol      int
	next, other int
}

type builder struct{ states []state }

func (b *builder) add(s state) int {
	b.states = append(b.states, s)
	return len(b.states) - 1
}

func (b *builder) full() bool { return len(b.states) > maxStates }

// build adds states that match t and go on to next, and returns the first.
func (b *builder) build(t *term, next int) int {
	if b.full() {
		return next
	}
	switch t.operator {
	case sequence:
		for _, part := range slices.Backward(t.parts) {
			next = b.build(part, next)
		}
		return next
	case choice:
		first := b.build(t.parts[len(t.parts)-1], next)
		for _, part := range slices.Backward(t.parts[:len(t.parts)-1]) {
			first = b.add(state{operator: choice, next: b.build(part, next), other: first})
		}
		return first
	case repeat:
		first := next
		if t.most == unbounded {
			first = b.add(state{operator: choice, other: next})
			body := b.build(t.parts[0], first)
			b.states[first].next = body
		}
		for i := t.least; i < t.most && !b.full(); i++ {
			first = b.add(state{operator: choice, next: b.build(t.parts[0], first), other: next})
		}
		for i := 0; i < t.least && !b.full(); i++ {
			first = b.build(t.parts[0], first)
		}
		return first
	}
	return b.add(state{operator: t.operator, symbol: t.symbol, next: next})
}

// Pattern is a compiled pattern: the places in it at which a row can stand, and which may follow which.
type Pattern struct {
	places             []place
	opening, otherwise []int32 // Where a match can start: at a partition's first row, and at any other.
}

type place struct {
	symbol       int
	follow       []int32 // In order of preference.
	ends, closes bool    // A match may end here: anywhere, or at a partition's last row.
}

// Compile parses a pattern over at most [MaxSymbols] symbols, whose names are blind to case.
func Compile(text string, symbols []string) (*Pattern, error) {
	p := parser{text: []rune(text), symbols: symbols}
	root := p.choice()
	if p.peek(); p.at < len(p.text) {
		p.fail("unexpected %q", p.text[p.at])
	}
	if p.err != nil {
		return nil, p.err
	}
	var b builder
	first := b.build(root, b.add(state{operator: accept}))
	if b.full() {
		return nil, errTooLarge
	}
	compiled, places := &Pattern{}, make([]int32, len(b.states))
	for i, s := range b.states {
		if s.operator == symbol {
			places[i] = int32(len(compiled.places))
			compiled.places = append(compiled.places, place{symbol: s.symbol})
		}
	}
	compiled.opening, _ = b.reach(first, atStart, places)
	compiled.otherwise, _ = b.reach(first, choice, places)
	links := 0
	for i, s := range b.states {
		if s.operator == symbol {
			at := &compiled.places[places[i]]
			at.follow, at.ends = b.reach(s.next, choice, places)
			_, at.closes = b.reach(s.next, atEnd, places)
			if links += len(at.follow); links > maxLinks {
				return nil, errTooLarge
			}
		}
	}
	return compiled, nil
}

// reach returns the places that can be reached from a state without a row, through choices and one kind of anchor, and whether the end can.
func (b *builder) reach(from int, anchor operator, places []int32) (reached []int32, accepts bool) {
	seen := make([]bool, len(b.states))
	for pending := []int{from}; len(pending) > 0; {
		at := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[at] {
			continue
		}
		seen[at] = true
		switch s := b.states[at]; s.operator {
		case symbol:
			reached = append(reached, places[at])
		case accept:
			accepts = true
		case choice:
			pending = append(pending, s.other, s.next)
		case anchor:
			pending = append(pending, s.next)
		}
	}
	return reached, accepts
}
