package pgcatalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

const internalLanguage, sqlLanguage, plpgsqlLanguage, splLanguage = 12, 14, 13600, 13601

var languages = map[string]int{"": sqlLanguage, ast.PLpgSQL: plpgsqlLanguage, ast.SPL: splLanguage}

// routine is a row of pg_proc: a built-in function, a user's function, or a macro as a procedure.
type routine struct {
	oid, schema schema.ID
	schema.Guard
	name, kind, volatility         string
	strict, returnsSet, orderedSet bool
	params                         []parameter
	result                         uint32
	stored                         *schema.Relation // Nil if it is built in.
}

// parameter has a mode of pg_proc.proargmodes.
type parameter struct {
	name, mode string
	of         uint32
	initial    string // Its default, as SQL.
}

func (p parameter) isInput() bool { return p.mode != "o" && p.mode != "t" }

func (r *routine) inputs() []parameter {
	return slices.DeleteFunc(slices.Clone(r.params), func(p parameter) bool { return !p.isInput() })
}

func (r *routine) inputTypes() []uint32 {
	return append([]uint32{}, mapped(r.inputs(), func(p parameter) uint32 { return p.of })...)
}

// routineOf returns nil unless r, which may be nil, is a function or a macro.
func routineOf(r *schema.Relation) *routine {
	if r == nil || r.Function == nil && r.Macro == nil {
		return nil
	}
	described := &routine{oid: r.ID, schema: r.Schema, Guard: r.Guard, stored: r}
	input := func(name, mode string, t types.Type, initial string) {
		initial = deparse.Printer{Style: deparse.Full}.Default(schema.Column{Type: t, Default: initial})
		described.params = append(described.params, parameter{name, mode, t.OID(), initial})
	}
	if r.Macro != nil {
		described.name, described.kind, described.volatility, described.result = r.Name, "p", "v", types.Of(types.Void).OID()
		for _, p := range r.Macro.Params {
			input(p.Name, "i", p.Type, p.Default)
		}
		return described
	}
	f := r.Function
	described.name, described.kind, described.volatility = f.Name, choose(f.Procedure, "p", "f"), f.Volatility[:1]
	described.strict, described.returnsSet = f.Strict, f.ReturnsSet
	described.result = choose(f.Result.Kind == types.Unknown, recordType, f.Result.OID())
	for _, p := range f.Params {
		input(p.Name, choose(p.InOut, "b", choose(p.Out, "o", "i")), p.Type, p.Default)
	}
	if f.Variadic {
		described.params[len(f.Params)-1].mode = "v"
	}
	if f.Procedure && r.Columns != nil {
		described.result = recordType
	}
	for _, c := range choose(f.RowOf == 0 && !f.Procedure, r.Columns, nil) {
		if !slices.ContainsFunc(f.Params, func(p schema.FunctionParam) bool { return p.InOut && p.Name == c.Name }) {
			described.params = append(described.params, parameter{name: c.Name, mode: choose(f.ReturnsTable, "t", "o"), of: c.Type.OID()})
		}
	}
	return described
}

func routineByOID(d *dict, oid schema.ID) *routine {
	if r := builtIns().function(oid); r != nil {
		return r
	}
	return routineOf(d.Relation(oid))
}

func init() {
	add("pg_proc", pgProc, dictionary.Table{
		Columns: `oid oid, proname name, pronamespace oid, proowner oid, prolang oid, procost float4, prorows float4, provariadic oid, prosupport regproc,
			prokind char, prosecdef bool, proleakproof bool, proisstrict bool, proretset bool, provolatile char, proparallel char,
			pronargs int2, pronargdefaults int2, prorettype oid, proargtypes oidvector, proallargtypes oid[], proargmodes char[], proargnames text[],
			proargdefaults pg_node_tree, protrftypes oid[], prosrc text, probin text, prosqlbody pg_node_tree, proconfig text[], proacl aclitem[]`,
		RelationKeys: keys("oid"), NameKeys: keys("proname"), Keys: keys("pronamespace"),
		Rows: general(func(d *dict, emit func(row)) {
			for _, r := range builtIns().functions {
				emit(r.row(d))
			}
		}),
		OfRelation: each(func(d *dict, stored *schema.Relation, emit func(row)) {
			if r := routineOf(stored); r != nil {
				emit(r.row(d))
			}
		}),
	})
	for name, answer := range map[string]func(*routine, *dict) types.Value{
		"pg_get_function_arguments":          func(r *routine, _ *dict) types.Value { return types.NewString(r.arguments(true)) },
		"pg_get_function_identity_arguments": func(r *routine, _ *dict) types.Value { return types.NewString(r.arguments(false)) },
		"pg_get_function_result":             func(r *routine, d *dict) types.Value { return textOrNull(r.returns(d)) },
		"pg_get_function_sqlbody":            func(r *routine, d *dict) types.Value { return textOrNull(r.sqlBody(d)) },
	} {
		addOfRoutine(name+"(oid) text", func(d *dict, r *routine, _ []types.Value) (types.Value, error) { return answer(r, d), nil })
	}
	addOfRoutine("pg_get_function_arg_default(oid, int4) text", func(_ *dict, r *routine, args []types.Value) (types.Value, error) {
		if n := int(args[1].Int()); n >= 1 && n <= len(r.params) {
			return textOrNull(r.params[n-1].initial), nil
		}
		return types.Null, nil
	})
	addOfRoutine("pg_get_functiondef(oid) text", func(d *dict, r *routine, _ []types.Value) (types.Value, error) {
		if r.kind == "a" {
			return types.Null, sqlerr.New(sqlerr.WrongObjectType, "%s is an aggregate, which has no definition to print", r.name)
		}
		return textOrNull(r.definition(d)), nil
	})
	addOfRoutine("pg_function_is_visible(oid) bool", func(d *dict, r *routine, _ []types.Value) (types.Value, error) {
		return types.NewBool(r.stored == nil || d.OnPath(r.stored)), nil
	})
}

func addOfRoutine(signature string, body func(*dict, *routine, []types.Value) (types.Value, error)) {
	dictionary.AddFunction(signature, func(d *dict, args []types.Value) (types.Value, error) {
		if r := routineByOID(d, idOf(args[0])); r != nil {
			return body(d, r, args)
		}
		return types.Null, nil
	})
}

// function returns the definition of a user's function, and an empty one for any other routine.
func (r *routine) function() *schema.Function {
	if r.stored == nil || r.stored.Function == nil {
		return &schema.Function{Parallel: choose(r.stored == nil, "safe", ""), Body: schema.View{Invoker: r.stored == nil}}
	}
	return r.stored.Function
}

func (r *routine) row(d *dict) row {
	const cost, rows = 100, 1000 // PostgreSQL's defaults. Neither steers a plan.
	var variadic uint32
	var names, modes, defaults, config, acl []string
	var allTypes []uint32
	for _, p := range r.params {
		names, modes, allTypes = append(names, p.name), append(modes, p.mode), append(allTypes, p.of)
		if variadic = choose(p.mode == "v", p.of, variadic); p.initial != "" {
			defaults = append(defaults, p.initial)
		}
	}
	if !slices.ContainsFunc(modes, func(mode string) bool { return mode != "i" }) {
		modes, allTypes = nil, nil
	}
	f := r.function()
	if f.SearchPath != nil {
		config = []string{"search_path=" + strings.Join(mapped(f.SearchPath, deparse.Ident), ", ")}
	}
	if r.stored != nil {
		acl = relationACL(d, r.stored)
	}
	return row{
		r.oid, r.name, r.schema, ownerOf(r.Guard), choose(r.stored == nil, internalLanguage, languages[f.Language]), cost, choose(r.returnsSet, rows, 0), variadic, noReg,
		r.kind, !f.Body.Invoker, false, r.strict, r.returnsSet, r.volatility, (f.Parallel + "u")[:1],
		len(r.inputs()), len(defaults), r.result, r.inputTypes(), allTypes, modes, choose(strings.Join(names, "") == "", nil, names),
		textOrNull(strings.Join(defaults, ", ")), nil, r.source(d), nil, printed(r.sqlBody), config, acl,
	}
}

// source returns a body that is kept as a string. Nothing records what that names, so only its owner is shown it.
func (r *routine) source(d *dict) string {
	switch {
	case r.stored == nil:
		return r.name
	case !d.Rights().Owns(r.Guard):
		return ""
	case r.stored.Macro != nil:
		return r.stored.Macro.Body
	}
	return choose(r.stored.Function.Quoted, r.stored.Function.Body.SQL, "")
}

// sqlBody returns a body that was written as RETURN or BEGIN ATOMIC.
func (r *routine) sqlBody(d *dict) string {
	if f := r.function(); f.Body.SQL != "" && !f.Quoted && seesSources(d, r.stored, f.Body.Sources) {
		return Printer(d, deparse.Full).Body(f)
	}
	return ""
}

var modeWords = map[string]string{"o": "OUT ", "b": "INOUT ", "v": "VARIADIC "}

func (p parameter) declaration() string {
	return choose(p.name == "", "", deparse.Ident(p.name)+" ") + typeByOID[p.of].sqlName
}

func (r *routine) arguments(withDefaults bool) string {
	var all []string
	for _, p := range r.params {
		if p.mode != "t" {
			mode := choose(r.kind == "p" && p.mode == "i", "IN ", modeWords[p.mode])
			all = append(all, mode+p.declaration()+choose(withDefaults && p.initial != "", " DEFAULT "+p.initial, ""))
		}
	}
	return strings.Join(all, ", ")
}

func (r *routine) returns(d *dict) string {
	f, name := r.function(), typeByOID[r.result].sqlName
	if r.kind == "p" {
		return ""
	}
	if f.ReturnsTable {
		return "TABLE(" + strings.Join(mapped(r.params[len(f.Params):], parameter.declaration), ", ") + ")"
	}
	if t := d.Relation(f.RowOf); t != nil {
		name = d.QualifiedName(t)
	}
	return choose(r.returnsSet, "SETOF ", "") + name
}

// FunctionDefinition returns the statement that would make a user's function again, or "" if its body is hidden from the role.
func FunctionDefinition(d *dictionary.Dictionary, r *schema.Relation) string {
	return routineOf(r).definition(d)
}

// definition returns the statement that would make the routine again, or "" if its body is hidden.
func (r *routine) definition(d *dict) string {
	name := deparse.Ident(schemaName(d, r.schema)) + "." + deparse.Ident(r.name)
	source, body := r.source(d), r.sqlBody(d)
	switch {
	case source == "" && body == "":
		return ""
	case r.stored != nil && r.stored.Macro != nil:
		return Printer(d, deparse.Plain).Macro(r.stored) + "\n"
	case body == "":
		quote := choose(r.kind == "p", "$procedure$", "$function$")
		for strings.Contains(source+"$", quote) {
			quote = strings.TrimSuffix(quote, "$") + "x$"
		}
		body = "AS " + quote + source + quote
	}
	f := r.function()
	traits := map[string]string{"i": " IMMUTABLE", "s": " STABLE"}[r.volatility] + choose(f.Parallel != "", " PARALLEL "+strings.ToUpper(f.Parallel), "") +
		choose(r.strict, " STRICT", "") + choose(f.Body.Invoker, "", " SECURITY DEFINER")
	if traits != "" {
		traits += "\n"
	}
	if f.SearchPath != nil {
		traits += " SET search_path TO " + choose(len(f.SearchPath) == 0, "''", strings.Join(mapped(f.SearchPath, deparse.String), ", ")) + "\n"
	}
	return "CREATE OR REPLACE " + choose(f.Procedure, "PROCEDURE ", "FUNCTION ") + name + "(" + r.arguments(true) + ")" +
		choose(f.Procedure, "", "\n RETURNS "+r.returns(d)) +
		"\n LANGUAGE " + choose(r.stored == nil, "internal", cmp.Or(f.Language, "sql")) + "\n" + traits + body + "\n"
}
