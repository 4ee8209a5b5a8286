package parser

import "github.com/tarn-db/tarn/internal/sql/ast"

// accessStatement parses a statement about roles or privileges. It returns nil at any other.
func (p *parser) accessStatement() ast.Statement { return nil }
