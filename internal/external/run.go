package external

import (
	"context"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// Filler is what a kind needs of a session to make a table outside from a query.
type Filler interface {
	Describe(context.Context, *ast.Query) ([]schema.Column, error)
	Insert(*ast.Insert) (rows int64, err error)
}

// Runner carries out a definition of something outside. It returns no tag, and no error, for one that is not its kind's.
type Runner func(*Statement, Filler, ast.Definition) (tag string, err error)

// Run offers a definition to each kind.
func (s *Statement) Run(filler Filler, st ast.Definition) (tag string, err error) {
	for i := 0; tag == "" && err == nil && i < len(s.Kinds); i++ {
		if run := s.Kinds[i].Run; run != nil {
			tag, err = run(s, filler, st)
		}
	}
	return tag, err
}
