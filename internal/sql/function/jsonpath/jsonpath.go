// Package jsonpath runs the common core of the SQL/JSON path language on jsonb text.
//
// A malformed path fails with 42601, and a part of the language that is missing
// with 0A000. A path that does not suit a document fails with an error of class
// 22, which a filter takes for unknown; see [IsMismatch]. The work of one
// evaluation is bounded by the sizes of its inputs, and past that fails with 54000.
package jsonpath

import (
	"errors"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

// The limits of a path.
const (
	maxLength    = 10_000    // Bytes, which also bounds nesting.
	baseSteps    = 1_000_000 // Items visited in one evaluation, whatever the input.
	stepsPerByte = 100       // Further items for each byte of input.
)

// Path is a compiled path. It is not safe for concurrent use.
type Path struct {
	items sequence
	lax   bool
}

// Compile parses a path.
func Compile(text string) (*Path, error) {
	if len(text) > maxLength {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the JSON path is longer than %d bytes", maxLength)
	}
	p := &parser{rest: text}
	p.advance()
	if p.lax = !p.accept("strict"); p.lax {
		p.accept("lax")
	}
	p.tolerant = p.lax
	whole := p.disjunction()
	if p.token != "" {
		p.unexpected()
	}
	if p.err != nil {
		return nil, p.err
	}
	return &Path{whole.asItems(), p.lax}, nil
}

// Query returns the items that the path finds in doc; after an error, those found before it.
// Vars is an object that holds the path's variables.
func (p *Path) Query(doc, vars string) ([]string, error) { return p.items.collect(newScope(doc, vars)) }

// Exists reports whether the path finds an item.
func (p *Path) Exists(doc, vars string) (bool, error) {
	return p.items.exists(newScope(doc, vars), p.lax)
}

// IsMismatch reports whether err says that a path does not suit a document, which a silent call ignores.
func IsMismatch(err error) bool {
	return err != nil && strings.HasPrefix(string(sqlerr.From(err).Code), "22")
}

// evaluation is what all parts of a path share.
type evaluation struct {
	root, vars string
	steps      int // How many more items may be visited.
}

// scope gives @ and last their meanings.
type scope struct {
	*evaluation
	current string
	last    int
}

func newScope(doc, vars string) scope {
	return scope{evaluation: &evaluation{doc, vars, baseSteps + stepsPerByte*(len(doc)+len(vars))}}
}

func (e *evaluation) spend() error {
	if e.steps--; e.steps < 0 {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the JSON path visits too many items")
	}
	return nil
}

// sink receives items, each as jsonb text.
type sink func(item string) error

// sequence is an expression: it hands each of its items to emit.
type sequence func(s scope, emit sink) error

func (q sequence) collect(s scope) (items []string, err error) {
	err = q(s, func(item string) error {
		items = append(items, item)
		return nil
	})
	return items, err
}

var errFound = errors.New("an item is found")

// exists stops at the first item in lax mode. In strict mode a later error still counts.
func (q sequence) exists(s scope, lax bool) (found bool, err error) {
	err = q(s, func(string) error {
		if found = true; lax {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		err = nil
	}
	return found, err
}

// then applies a step to each item.
func (q sequence) then(next step) sequence {
	return func(s scope, emit sink) error {
		return q(s, func(item string) error {
			if err := s.spend(); err != nil {
				return err
			}
			return next(s, item, emit)
		})
	}
}

func constant(item string) sequence { return func(_ scope, emit sink) error { return emit(item) } }

func variable(name string) sequence {
	return func(s scope, emit sink) error {
		if value := jsontext.Field(s.vars, name); value != "" {
			return emit(value)
		}
		return sqlerr.New(sqlerr.UndefinedObject, "the JSON path has no variable named %q", name)
	}
}
