package binder

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// constants returns the values of a call's arguments, as ts. A parameter is NULL until the statement runs.
func (b *Binder) constants(name string, args []plan.Expr, at ast.Node, ts ...types.Type) []types.Value {
	values := make([]types.Value, len(ts))
	for i, arg := range args {
		switch arg := b.assignable(arg, ts[i], name, at).(type) {
		case *plan.Const:
			values[i] = arg.Value
		default:
			if !b.Describing {
				panic(unsupported(at, "%s of an argument that is not constant", name))
			}
		}
	}
	return values
}

// setting binds current_setting. A plan that is reused reads the value as it runs, so a policy can name a tenant by one.
func (b *Binder) setting(args []plan.Expr, at ast.Node) plan.Expr {
	if _, constant := plan.Constants(args); !constant || b.Reuse != nil {
		return b.resolve("current_setting", args, nil, at)
	}
	values := b.constants("current_setting", args, at, textType, boolType)
	value, err := b.Catalog.Setting(values[0].Str())
	if missingOK := values[1].Bool(); values[0].IsNull() || err != nil && missingOK {
		return &plan.Const{Of: textType}
	}
	if sqlerr.Is(err, sqlerr.UndefinedObject) { // A definition may name one that only its readers set.
		return b.resolve("current_setting", args, nil, at)
	}
	check(err, at)
	return text(value)
}

// setConfig allows only a call whose runs can be counted, and that the client wrote itself. One that is sure to
// run once changes the setting as it is bound, so that the items after it see the change.
func (b *Binder) setConfig(args []plan.Expr, at ast.Node) plan.Expr {
	once, isItem := b.plainItems[at]
	if !isItem || b.Configure == nil && !b.Describing {
		panic(unsupported(at, "set_config anywhere but as an item of a SELECT that has no clause besides FROM and WHERE"))
	}
	if !once {
		return b.apply(function.SetConfig, at, args...)
	}
	values := b.constants("set_config", args, at, textType, textType, boolType)
	if b.Describing {
		return &plan.Const{Of: textType}
	}
	now, err := b.Configure(values[0], values[1], values[2].Bool())
	check(err, at)
	return text(now)
}

// plainItems returns the items of a query that computes each once for each row, and says whether there is just one row.
func plainItems(q *ast.Query) map[ast.Node]bool {
	s, ok := q.Body.(*ast.Select)
	if !ok || s.GroupBy != nil || s.Having != nil || s.Qualify != nil || s.Sample != nil || q.Limit != nil || q.Offset != nil {
		return nil
	}
	items := map[ast.Node]bool{}
	for _, item := range s.Items {
		items[item.Expr] = s.From == nil && s.Where == nil
	}
	return items
}

func (b *Binder) identityCall(name string, at ast.Node) plan.Expr {
	identity := func() Identity {
		id, err := b.Catalog.Identity()
		check(err, at)
		return id
	}
	named := func(name string) plan.Expr {
		if name == "" {
			return &plan.Const{Of: types.Of(types.Name)}
		}
		return &plan.Const{Of: types.Of(types.Name), Value: types.NewString(name)}
	}
	switch name {
	case "current_user", "current_role", "user":
		if b.definer != nil {
			return named(b.definer.Name)
		}
		return named(b.caller(at).User)
	case "session_user":
		return named(b.caller(at).SessionUser)
	case "current_database", "current_catalog":
		return named(b.caller(at).Database)
	case "current_schema":
		return named(identity().Schema)
	case "pg_backend_pid":
		return integer(int64(identity().ProcessID))
	}
	return nil
}
