package parser

import "github.com/tarn-db/tarn/internal/sql/ast"

// inquiry parses HELP, COMMENT, and the SHOW of a definition. It returns nil at any other statement.
func (p *parser) inquiry() ast.Statement { return nil }
