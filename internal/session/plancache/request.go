package plancache

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
)

// Request is the text of some statements, which is parsed only if the cache cannot answer for
// it. It belongs to one goroutine, and may be opened again for another text.
type Request struct {
	cache    *Cache
	sql      string
	dialect  dialect.Dialect
	parse    func(dialect.Dialect, string) ([]ast.Statement, error)
	scope    string
	variant  string
	key      []byte
	literals []parser.Lifted
	shape    *shape          // Nil if the cache has no use for the text.
	trees    []ast.Statement // Nil until they are needed.
}

// Text is what makes a [Request].
type Text struct {
	SQL     string
	Dialect dialect.Dialect
	Parse   func(dialect.Dialect, string) ([]ast.Statement, error)
	// Variant holds whatever else gives the text its meaning, such as the types of its parameters.
	Variant string
}

// Open makes r the request for a text. It fails only if the text does not parse.
// Neither the scope nor the variant may hold a NUL.
func (c *Cache) Open(r *Request, scope string, text Text) error {
	r.cache, r.sql, r.dialect, r.parse, r.variant, r.trees = c, text.SQL, text.Dialect, text.Parse, text.Variant, nil
	return r.locate(scope)
}

func (r *Request) locate(scope string) error {
	r.scope, r.shape = scope, nil
	if len(r.sql) > parser.MaxShapeBytes {
		return r.needTrees()
	}
	prefix := append(append(append(append(r.key[:0], scope...), 0, '0'+byte(r.dialect)), r.variant...), 0)
	var regular bool
	if r.key, r.literals, regular = parser.Shape(r.dialect, prefix, r.literals[:0], r.sql); !regular {
		// With its literals left in, it can still be run again as it is. No shape holds a NUL.
		r.key, r.literals = append(append(prefix, 0), r.sql...), nil
	}
	if r.shape = r.cache.find(r.key); r.shape != nil {
		return nil
	}
	if err := r.needTrees(); err != nil {
		return err
	}
	if s := r.newShape(); s != nil {
		r.shape = r.cache.add(s)
	}
	return nil
}

func (r *Request) needTrees() (err error) {
	if r.trees == nil {
		r.trees, err = r.parse(r.dialect, r.sql)
	}
	return err
}

// newShape returns nil if no statement would gain by one.
func (r *Request) newShape() *shape {
	texts := []string{r.sql}
	if len(r.trees) > 1 {
		var last string
		if texts, last = parser.SplitIn(r.dialect, r.sql); last != "" {
			texts = append(texts, last)
		}
	}
	if len(texts) != len(r.trees) {
		return nil
	}
	statements, useful, counted := make([]entry, len(r.trees)), false, 0
	for i, tree := range r.trees {
		e := &statements[i]
		e.wait.Store(1) // A statement that comes only once is not worth a plan.
		if len(r.literals) > 0 {
			_, own, _ := parser.Shape(r.dialect, nil, nil, texts[i])
			e.first, e.past = counted, counted+len(own)
			counted = e.past
		}
		switch tree := tree.(type) {
		case *ast.Begin, *ast.Commit, *ast.Rollback:
			e.control = tree
		case *ast.Query, *ast.Insert, *ast.Update, *ast.Delete, *ast.Merge:
			e.plannable = true
		case *ast.Locking:
			e.plannable = tree.Statement != nil
		}
		useful = useful || e.plannable || e.control != nil
	}
	if !useful || counted != len(r.literals) {
		return nil
	}
	return &shape{key: string(r.key), statements: statements}
}

// literalAt returns the number of the first literal at or after a position, and whether it is just there.
func (r *Request) literalAt(position int) (int, bool) {
	return slices.BinarySearchFunc(r.literals, position, func(l parser.Lifted, position int) int {
		return cmp.Compare(l.Position, position)
	})
}

// Dialect returns that in which the text was opened, which it keeps.
func (r *Request) Dialect() dialect.Dialect { return r.dialect }

// Len returns how many statements the request has.
func (r *Request) Len() int {
	if r.shape != nil {
		return len(r.shape.statements)
	}
	return len(r.trees)
}

// Control returns statement i if that costs no parsing. It always does if the statement begins or ends a transaction.
func (r *Request) Control(i int) ast.Statement {
	if r.trees != nil {
		return r.trees[i]
	}
	return r.shape.statements[i].control
}

// Tree returns statement i. It can fail only over the value of a literal.
func (r *Request) Tree(i int) (ast.Statement, error) {
	if tree := r.Control(i); tree != nil {
		return tree, nil
	}
	if err := r.needTrees(); err != nil {
		return nil, err
	}
	return r.trees[i], nil
}

// Plannable reports whether the cache could have a plan for statement i, in the scope that now holds.
func (r *Request) Plannable(i int, scope string) bool {
	if r.shape != nil && (scope != r.scope || r.shape.evicted.Load()) {
		known := r.shape
		if r.locate(scope) != nil {
			r.shape, r.scope = known, "" // It keeps the request's length; Tree reports the error.
			return false
		}
	}
	return r.shape != nil && r.shape.statements[i].plannable
}

// Release forgets the text, which may be large.
func (r *Request) Release() {
	clear(r.literals)
	r.sql, r.trees, r.shape = "", nil, nil
}
