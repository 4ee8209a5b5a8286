package binder

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// sessionless is a catalog that knows nothing of the connection.
type sessionless struct {
	Catalog
	err error
}

func (c sessionless) Setting(string) (string, error) { return "", c.err }
func (c sessionless) Identity() (Identity, error)    { return Identity{}, c.err }
func (c sessionless) Caller() (Caller, error)        { return Caller{}, c.err }

// IndexExpression binds a new index's key or condition, and returns the columns that it names and its type.
func (b *Binder) IndexExpression(e ast.Expr, t *schema.Relation, condition bool) (_ map[string]schema.FieldID, _ types.Type, err error) {
	defer catch(&err)
	columns, of := b.immutable(e, t, condition, "an index")
	return columns, of, nil
}

// immutable binds an expression that must give one answer for as long as a row of t exists.
func (b *Binder) immutable(e ast.Expr, t *schema.Relation, condition bool, clause string) (map[string]schema.FieldID, types.Type) {
	errMutable := sqlerr.New(sqlerr.InvalidObjectDefinition, "%s cannot depend on the time, the time zone, the session or chance", clause).
		WithHint("Use only immutable functions, and give each timestamptz constant its offset.")
	fields, named := b.watchedFields(t)
	bind := func(env types.Env) plan.Expr {
		trial := *b
		trial.Catalog, trial.Env = sessionless{b.Catalog, errMutable}, &env
		trial.Reuse = &Reuse{} // A call that reads the clock is then not folded.
		s := &scope{names: single(t.Name, fields), clause: clause, noSubqueries: true, anyQualifier: true}
		if condition {
			return trial.condition(e, s, "WHERE")
		}
		return trial.typed(trial.expr(e, s), textType)
	}
	// The text is bound again by every session, and constants are folded, so it is tried at another time and place.
	bound := bind(*b.Env)
	if !plan.Equal(bound, bind(anotherEnv(b.Env))) {
		check(errMutable, e)
	}
	plan.Contains(bound, func(part plan.Expr) bool {
		if call, ok := part.(*plan.Call); ok && call.Func.Volatility != function.Immutable {
			check(errMutable, e)
		} else if ok && call.Func.Approximate {
			panic(unsupported(e, "function %s in %s", call.Func.Name, clause))
		}
		return false
	})
	needGoBodies(bound, clause, e)
	return named(), bound.Type()
}

// watchedFields returns a table's fields, and a function that tells which of them have been named since.
func (b *Binder) watchedFields(t *schema.Relation) ([]field, func() map[string]schema.FieldID) {
	fields := tableFields(t, b.rowOf(t))
	used := make([]bool, len(fields))
	for i := range fields {
		fields[i].used = &used[i]
	}
	return fields, func() map[string]schema.FieldID {
		columns := map[string]schema.FieldID{}
		for i, c := range t.Columns {
			if used[i] {
				columns[c.Name] = c.ID
			}
		}
		return columns
	}
}
