package dictionary

import (
	"time"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// BuiltInBinder returns one that knows only what is built in, and describes statements without running them.
func BuiltInBinder() *binder.Binder {
	return &binder.Binder{Catalog: builtInNames{}, Env: &types.Env{Zone: time.UTC}, Describing: true}
}

// UsesUnknownNames reports whether a query of built-in relations names a column or a function that PostgreSQL's dialect lacks.
func UsesUnknownNames(st ast.Statement) bool {
	if _, isQuery := st.(*ast.Query); !isQuery {
		return false
	}
	_, _, err := BuiltInBinder().Statement(st)
	return sqlerr.Is(err, sqlerr.UndefinedColumn) || sqlerr.Is(err, sqlerr.UndefinedFunction)
}

// builtInNames is a [binder.Catalog] that holds only what is built in.
type builtInNames struct{}

var errNotBuiltIn = sqlerr.New(sqlerr.InternalError, "only system relations can be read away from a session")

func (builtInNames) Relation(name []string) (*schema.Relation, error) {
	if len(name) != 2 {
		return nil, nil
	}
	return BuiltIn(name[0], name[1]), nil
}

func (builtInNames) RelationByID(id schema.ID) (*schema.Relation, error) { return BuiltInByID(id), nil }

func (builtInNames) Past(*schema.Relation, *plan.Const) (*schema.Relation, uint64, error) {
	return nil, 0, errNotBuiltIn
}

func (n builtInNames) NamesFor(schema.ID) binder.Names { return n }

func (builtInNames) Functions([]string) ([]*schema.Relation, error) { return nil, nil }

func (builtInNames) Rights(schema.ID) (*schema.Rights, error) {
	return &schema.Rights{Superuser: true}, nil
}

func (builtInNames) Caller() (binder.Caller, error)     { return binder.Caller{}, nil }
func (builtInNames) Writable(*schema.Relation) error    { return errNotBuiltIn }
func (builtInNames) Setting(string) (string, error)     { return "", nil }
func (builtInNames) Identity() (binder.Identity, error) { return binder.Identity{}, nil }
