package reject

import (
	"strconv"

	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Stored is the [Policy] of a foreign table, which finds its error table under any name.
type Stored struct {
	Limit int64     `json:"limit,omitempty"`
	Table schema.ID `json:"table,omitempty"`
}

// Define makes the error table that some clauses name, if it is missing, and adds them to a foreign table's.
func Define(s Session, clauses []ast.Option, foreign *schema.Foreign) (Stored, error) {
	p, _, err := Take(clauses)
	if err != nil {
		return Stored{}, err
	}
	stored := Stored{Limit: p.Limit}
	if p.Table != nil {
		table, err := Prepare(s, p.Table)
		if err != nil {
			return stored, err
		} else if table.Temporary {
			return stored, sqlerr.Unsupported("a temporary error table for a foreign table")
		}
		name, err := nameOf(s, table.ID)
		if err != nil {
			return stored, err
		}
		stored.Table, foreign.Needs = table.ID, append(foreign.Needs, table.ID)
		quoted := parser.QuoteIdent(name[0]) + "." + parser.QuoteIdent(name[1])
		foreign.Clauses, foreign.Options = foreign.Clauses+" LOG INTO "+quoted, append(foreign.Options, "log_into="+quoted)
	}
	limit := strconv.FormatInt(p.Limit, 10)
	if p.Limit == Unlimited {
		limit = "unlimited"
	}
	if p.Limit != 0 {
		foreign.Clauses, foreign.Options = foreign.Clauses+" PER NODE REJECT LIMIT '"+limit+"'", append(foreign.Options, "reject_limit="+limit)
	}
	return stored, nil
}

func nameOf(s Session, id schema.ID) ([]string, error) {
	scope := s.Scope()
	table, err := scope.Catalog.RelationByID(scope.Txn, id)
	if err != nil {
		return nil, err
	} else if table == nil {
		return nil, sqlerr.New(sqlerr.UndefinedTable, "the error table no longer exists")
	}
	home, err := scope.Catalog.SchemaByID(scope.Txn, table.Schema)
	if err != nil {
		return nil, err
	}
	return []string{home.Name, table.Name}, nil
}

// Open returns the log of a scan.
func (p Stored) Open(s Session, spools *spool.Store) (_ *Log, err error) {
	policy := Policy{Limit: p.Limit}
	if p.Table != 0 {
		if policy.Table, err = nameOf(s, p.Table); err != nil {
			return nil, err
		}
	}
	return Open(s, spools, policy)
}
