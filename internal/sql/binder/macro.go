package binder

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Exec returns the macro that a statement names, and an expression for each of its parameters.
func (b *Binder) Exec(st *ast.Exec) (macro *schema.Relation, args []plan.Expr, err error) {
	defer catch(&err)
	macro, err = b.Catalog.Relation(st.Name.Parts)
	check(err, st.Name)
	switch name := strings.Join(st.Name.Parts, "."); {
	case macro == nil:
		check(sqlerr.New(sqlerr.InvalidStatementName, "there is no macro or prepared statement named %q", name).Because(sqlerr.NoMacro), st.Name)
	case macro.Macro == nil:
		panic(errorAt(st.Name, sqlerr.WrongObjectType, "%q is not a macro", name))
	}
	b.need(macro, schema.Execute, st.Name)
	for i, written := range arrangeMacroArgs(macro, st) {
		p := macro.Macro.Params[i]
		args = append(args, b.columnValue(written, schema.Column{Name: p.Name, Type: p.Type, Default: p.Default, Format: p.Format}, &scope{clause: "EXEC", noSubqueries: true}))
		needGoBodies(args[i], "EXEC", st)
	}
	return macro, args, nil
}

// arrangeMacroArgs returns what is written for each parameter. One that is left out has its default, or NULL.
func arrangeMacroArgs(macro *schema.Relation, st *ast.Exec) []ast.Expr {
	params := macro.Macro.Params
	if len(st.Args) > len(params) {
		panic(errorAt(st, sqlerr.SyntaxError, "macro %q takes %d arguments, not %d", macro.Name, len(params), len(st.Args)))
	}
	arranged := make([]ast.Expr, len(params))
	for at, arg := range st.Args {
		if st.ArgNames != nil && st.ArgNames[at] != "" {
			name := st.ArgNames[at]
			if at = slices.IndexFunc(params, func(p schema.MacroParam) bool { return p.Name == name }); at < 0 {
				panic(errorAt(arg, sqlerr.UndefinedParameter, "macro %q has no parameter named %q", macro.Name, name))
			}
		}
		if arranged[at] != nil {
			panic(errorAt(arg, sqlerr.SyntaxError, "parameter %q is given more than once", params[at].Name))
		}
		arranged[at] = arg
	}
	for i, p := range params {
		switch {
		case arranged[i] != nil:
		case st.ArgNames == nil && p.Default == "":
			// A short list is more likely a mistake than a wish for NULL.
			panic(errorAt(st, sqlerr.SyntaxError, "macro %q needs a value for parameter %q", macro.Name, p.Name))
		default:
			arranged[i] = &ast.Default{Pos: st.Pos}
		}
	}
	return arranged
}
