package ddl

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// RoutineSession is what functions, materialized views and generated columns need of a [Session].
type RoutineSession interface {
	// ChecksFunctionBodies reports whether a body that is a string is tested when it is defined.
	ChecksFunctionBodies() bool
	// BindFunction binds the body of a function that is in the catalog, and returns what its names mean.
	BindFunction(*schema.Relation) ([]schema.ViewSource, error)
	// CheckRoutine compiles an interpreted routine that is in the catalog.
	CheckRoutine(*schema.Relation) error
	// KeepDialect returns the body of one as it is to be stored, and Header what that says first if it is SPL.
	KeepDialect(body string) string
	Header(text string) (params []schema.FunctionParam, resultSets int, err error)
	// CheckSources returns the functions that the text of a CHECK constraint calls.
	CheckSources(text string, t *schema.Relation) ([]schema.ViewSource, error)
	// FixMoments spells out the constants of stored text that depend on the time or the zone. The text
	// is a condition if it is over a table, a value if it has a type, and otherwise a query.
	FixMoments(text string, over *schema.Relation, of types.Type) string
	// BindGenerated is BindIndexed for a generated column.
	BindGenerated(ast.Expr, *schema.Relation) (map[string]schema.FieldID, types.Type, error)
	// BindMaterialized is BindView for columns that are to be stored.
	BindMaterialized(text string) ([]schema.Column, []schema.ViewSource, error)
	// Refresh inserts its query's rows into an empty materialized view.
	Refresh(*schema.Relation) (rows int64, err error)
}

func badFunction(place ast.Node, format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidFunctionDefinition, format, args...).At(place.Position())
}

func functionExists(f *schema.Relation, place ast.Node) error {
	return sqlerr.New(sqlerr.DuplicateFunction, "%s %s already exists", f.Kind(), f.Name).At(place.Position())
}

// createFunction stores a function before it binds the body, so that a body which leads back to it is found out.
func (r *run) createFunction(s *ast.CreateFunction) error {
	home, err := r.homeFor(s.Name, false)
	if err != nil {
		return err
	}
	f := &schema.Function{
		Name: s.Name.Last(), ReturnsSet: s.ReturnsSet, ReturnsTable: s.ReturnsTable, Volatility: "volatile",
		Body: schema.View{SQL: s.Body, Invoker: true}, Quoted: s.Quoted, Procedure: s.Procedure, Language: s.Language,
	}
	made := &schema.Relation{Schema: home.ID, Temporary: home.Temporary, Function: f}
	if err := r.defineSignature(made, s); err != nil {
		return err
	}
	if f.MakersPath, err = r.permanentPath(); err != nil {
		return err
	}
	if len(f.MakersPath) == 0 { // As in a dump.
		f.MakersPath = []string{home.Name, "public"}
	} else if !slices.Contains(f.MakersPath, home.Name) {
		f.MakersPath = append(f.MakersPath, home.Name)
	}
	made.Name = f.Signature()
	if err := r.applyFunctionOptions(f, s.Options); err != nil {
		return err
	}
	if err := r.storeFunction(made, s); err != nil {
		return err
	}
	r.warnIfBuiltIn(f)
	if s.Quoted && !r.session.ChecksFunctionBodies() {
		return nil
	}
	if f.Language != "" {
		return at(s.BodyPos, r.session.CheckRoutine(made))
	}
	sources, err := r.session.BindFunction(made)
	if err != nil || s.Quoted {
		return at(s.BodyPos, reposition(err, func(position int) int {
			if s.Quoted { // Escapes make the places in a string unlike those in the statement.
				return s.BodyPos.Position()
			}
			return s.BodyPos.Position() + position - 1
		}))
	}
	f.Body.Sources = append(f.Body.Sources, sources...)
	return r.Catalog.UpdateRelation(r.ctx, r.tx, made)
}

// permanentPath returns the names of the schemas on the search path that every session has.
func (r *run) permanentPath() (names []string, err error) {
	path, err := r.scope.Path()
	for _, home := range path {
		if !home.Temporary {
			names = append(names, home.Name)
		}
	}
	return names, err
}

func (r *run) storeFunction(made *schema.Relation, s *ast.CreateFunction) error {
	old, err := r.namesake(made)
	switch {
	case err != nil:
		return err
	case old == nil:
		return r.create(made)
	case !s.OrReplace || old.Function == nil:
		return functionExists(old, s.Name)
	}
	if old.Function.Procedure != s.Procedure {
		return wrongKind(s.Name, kindOf(made))
	}
	if err := r.succeed(old, made); err != nil {
		return at(s.Name, err)
	}
	if change := breakingChange(old, made); change != "" && old.Function.Language != ast.SPL {
		return badFunction(s.Name, "replacing function %s cannot %s", old.Name, change).WithHint("Drop it first.")
	}
	return r.Catalog.UpdateRelation(r.ctx, r.tx, made)
}

// breakingChange says what a replacement changes that a stored call could rely on.
func breakingChange(old, made *schema.Relation) string {
	was, now := old.Function, made.Function
	sameColumn := func(a, b schema.Column) bool { return a.Type == b.Type && a.Name == b.Name }
	if len(was.Params) != len(now.Params) {
		return "change its parameters"
	}
	if was.Result != now.Result || was.RowOf != now.RowOf || was.ReturnsSet != now.ReturnsSet || !slices.EqualFunc(old.Columns, made.Columns, sameColumn) {
		return "change what it returns"
	}
	if was.Variadic && !now.Variadic {
		return "remove VARIADIC"
	}
	for i, p := range was.Params {
		switch {
		case p.Name != "" && p.Name != now.Params[i].Name:
			return "rename a parameter"
		case p.Default != "" && now.Params[i].Default == "":
			return "remove the default of a parameter"
		}
	}
	return ""
}

// paramType resolves a type without its modifiers, which a function does not apply.
func (r *run) paramType(name ast.TypeName) (types.Type, error) {
	if name.OfColumn {
		return r.typeOfColumn(name)
	}
	if strings.HasPrefix(name.Name, "any") || slices.Contains([]string{"record", "void", "trigger", "unknown"}, name.Name) {
		return types.Type{}, sqlerr.Unsupported("the pseudo-type %s in a function", name.Name).At(name.Position())
	}
	name.Modifiers, name.FromField, name.ToField = nil, "", ""
	return r.session.Type(name)
}

// typeOfColumn resolves table.column%TYPE, once and for all.
func (r *run) typeOfColumn(name ast.TypeName) (types.Type, error) {
	parts := strings.Split(name.Name, ".")
	last := len(parts) - 1
	if last == 0 {
		return types.Type{}, sqlerr.New(sqlerr.SyntaxError, "%%TYPE needs a table and its column").At(name.Position())
	}
	table, err := r.scope.Find(parts[:last])
	if err != nil {
		return types.Type{}, at(name, err)
	} else if table == nil || !r.scope.Rights.Sees(table) {
		return types.Type{}, sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", parts[last-1]).At(name.Position())
	}
	i := table.IndexOf(parts[last])
	if i < 0 || !r.scope.Rights.SeesColumn(table, table.Columns[i].ID) {
		return types.Type{}, sqlerr.New(sqlerr.UndefinedColumn, "relation %q has no column %q", table.Name, parts[last]).At(name.Position())
	}
	of := table.Columns[i].Type
	return r.session.Type(ast.TypeName{Pos: name.Pos, Name: of.Kind.InternalName(), Array: of.Array})
}

func (r *run) defineParams(made *schema.Relation, defs []ast.FunctionParam) error {
	f := made.Function
	for _, def := range defs {
		t, err := r.paramType(def.Type)
		if err != nil {
			return err
		}
		sameName := func(p schema.FunctionParam) bool { return p.Name == def.Name }
		switch {
		case def.Name != "" && (def.In && slices.ContainsFunc(f.Params, sameName) || def.Out && made.IndexOf(def.Name) >= 0):
			return badFunction(def, "parameter name %q is used more than once", def.Name)
		case (def.In || f.Procedure) && f.Variadic, def.Variadic && !t.Array:
			return badFunction(def, "a VARIADIC parameter must be an array, and the last input")
		case def.Default != nil && !def.In:
			return badFunction(def, "only an input can have a default")
		case (def.In || f.Procedure) && def.Default == nil && len(f.Params) > 0 && f.Params[len(f.Params)-1].Default != "":
			return badFunction(def, "an input after one with a default must have a default too")
		case def.Out && len(made.Columns) >= MaxColumns:
			return sqlerr.New(sqlerr.TooManyColumns, "a function can return at most %d columns", MaxColumns).At(def.Position())
		}
		if def.Out {
			made.AddColumn(schema.Column{Name: def.Name, Type: t})
		}
		if !def.In && !f.Procedure {
			continue
		}
		p := schema.FunctionParam{Name: def.Name, Type: t, InOut: def.In && def.Out, Out: !def.In}
		if def.Default != nil {
			if err := r.session.BindDefault(def.Default.Expr, t); err != nil {
				return err
			}
			p.Default = r.session.FixMoments(def.Default.Text, nil, t)
		}
		f.Params, f.Variadic = append(f.Params, p), def.Variadic
	}
	for i := range made.Columns {
		if len(made.Columns) > 1 {
			made.Columns[i].Name = cmp.Or(made.Columns[i].Name, "column"+strconv.Itoa(i+1))
		}
	}
	return nil
}

func (r *run) defineResult(made *schema.Relation, s *ast.CreateFunction) (err error) {
	f, outputs := made.Function, made.Columns
	if len(outputs) == 1 {
		f.Result = outputs[0].Type
	}
	switch {
	case s.Returns == nil && outputs == nil:
		return badFunction(s.Name, "the function has neither RETURNS nor an OUT parameter")
	case s.Returns == nil, len(outputs) > 1 && s.Returns.Name == "record":
		return nil
	}
	if s.Returns.Name == "void" && outputs == nil && !s.Returns.Array && !s.ReturnsSet {
		f.Result = types.Of(types.Void)
		return nil
	}
	declared, err := r.paramType(*s.Returns)
	switch {
	case err == nil && outputs != nil && declared != f.Result:
		return badFunction(s.Returns, "RETURNS does not agree with the OUT parameters")
	case err == nil || outputs != nil || s.Returns.Array:
		f.Result = declared
		return err
	}
	rows, _ := r.scope.Find(strings.Split(s.Returns.Name, ".")) // Failing that, it is the type that is missing.
	if rows == nil || !rows.IsTable() && rows.View == nil {
		return err
	}
	if slices.ContainsFunc(rows.Columns, func(c schema.Column) bool { return !r.scope.Rights.SeesColumn(rows, c.ID) }) {
		return at(s.Returns, rows.Denied(schema.Select)) // A call would tell its columns.
	}
	f.RowOf, f.Body.Sources = rows.ID, []schema.ViewSource{{Position: -1, Relation: rows.ID}}
	return nil
}

func (r *run) applyFunctionOptions(f *schema.Function, o ast.FunctionOptions) (err error) {
	f.Volatility, f.Parallel = cmp.Or(o.Volatility, f.Volatility), cmp.Or(o.Parallel, f.Parallel)
	if f.Parallel == "unsafe" {
		f.Parallel = ""
	}
	if o.Strict != nil {
		f.Strict = *o.Strict
	}
	if o.Definer != nil {
		f.Body.Invoker = !*o.Definer
	}
	switch path := o.SearchPath; {
	case path == nil:
	case path.FromCurrent:
		f.SearchPath, err = r.permanentPath()
		f.SearchPath = append([]string{}, f.SearchPath...)
	default:
		f.SearchPath = path.Schemas
	}
	return err
}

func (r *run) warnIfBuiltIn(f *schema.Function) {
	args := make([]function.Arg, len(f.Params))
	for i, p := range f.Params {
		args[i].Type = p.Type
	}
	kind, _ := function.Lookup(f.Name)
	if _, err := function.Resolve(f.Name, args); err == nil || kind != function.Scalar {
		r.notify(sqlerr.New(sqlerr.Warning, "a built-in function takes the calls of %s", f.Signature()).WithHint("Call this one with its schema."))
	}
}

// findFunction is [run.findAny] for a name with a signature.
func (r *run) findFunction(name ast.Name, ifExists bool) (*schema.Relation, error) {
	found, err := r.scope.Functions(name.Parts)
	if err != nil {
		return nil, at(name, err)
	}
	wanted := dotted(name)
	if name.Signature.Listed {
		f := schema.Function{Name: name.Last()}
		for _, written := range name.Signature.Types {
			t, err := r.paramType(written)
			if err != nil { // No function has such a parameter.
				return nil, r.skipIf(ifExists, sqlerr.From(err))
			}
			f.Params = append(f.Params, schema.FunctionParam{Type: t})
		}
		wanted = strings.TrimSuffix(wanted, f.Name) + f.Signature()
		found = slices.DeleteFunc(found, func(other *schema.Relation) bool { return other.Name != f.Signature() })
	}
	switch len(found) {
	case 0:
		return nil, r.skipIf(ifExists, sqlerr.New(sqlerr.UndefinedFunction, "function %s does not exist", wanted).At(name.Position()))
	case 1:
		return found[0], nil
	}
	return nil, sqlerr.New(sqlerr.AmbiguousFunction, "more than one function is named %s", wanted).
		WithHint("Give the types of its parameters, as in %s.", found[0].Name).At(name.Position())
}

// alterFunction applies the actions that differ for a function, and reports whether this is one.
func (a *alteration) alterFunction(action ast.AlterAction) (handled bool, err error) {
	f := new(*a.draft.Function)
	switch action := action.(type) {
	case *ast.AlterFunction:
		a.draft.Function = f
		return true, a.applyFunctionOptions(f, action.Options)
	case *ast.Rename:
		if err := a.needCreateBeside(a.draft); err != nil {
			return true, err
		}
		if !f.Quoted {
			f.FormerName = cmp.Or(f.FormerName, f.Name)
		}
		f.Name = action.To.Name
		a.draft.Function, a.draft.Name = f, f.Signature()
		if taken, err := a.Catalog.Relation(a.tx, a.draft.Schema, a.draft.Name); taken != nil || err != nil {
			return true, cmp.Or(err, functionExists(a.draft, action.To))
		}
		return true, nil
	}
	return false, nil
}

func callsAny(sources []schema.ViewSource, gone func(schema.ViewSource) bool) bool {
	return slices.ContainsFunc(sources, func(s schema.ViewSource) bool { return s.Function && gone(s) })
}

// describeCalls names a table's defaults and checks that call some functions.
func (r *run) describeCalls(table *schema.Relation, gone func(schema.ViewSource) bool) (names []string) {
	for _, c := range table.Columns {
		if callsAny(c.DefaultSources, gone) {
			names = append(names, r.describeDefault(table, c))
		}
	}
	for _, check := range table.Checks {
		if callsAny(check.Sources, gone) {
			names = append(names, "constraint "+parser.QuoteIdent(check.Name)+" on "+r.describe(table))
		}
	}
	return names
}

// withoutCalls takes those from a draft.
func withoutCalls(table *schema.Relation, gone func(schema.ViewSource) bool) {
	for i, c := range table.Columns {
		if callsAny(c.DefaultSources, gone) {
			table.Columns[i].Default, table.Columns[i].DefaultSources = "", nil
		}
	}
	table.Checks = slices.DeleteFunc(slices.Clone(table.Checks), func(c schema.Check) bool { return callsAny(c.Sources, gone) })
}
