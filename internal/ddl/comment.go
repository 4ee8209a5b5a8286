package ddl

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

func (r *run) comment(s *ast.Comment) error { return sqlerr.Unsupported("COMMENT ON").At(s.Position()) }
