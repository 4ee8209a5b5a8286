package parser

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
)

// ParseNameIn parses a dotted name, as in the ENVIRONMENT of APPLY.
func ParseNameIn(d dialect.Dialect, text string) (ast.Name, error) {
	return run(d, text, (*parser).name)
}
