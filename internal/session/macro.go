package session

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/session/plancache"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/workload/demand"
)

const (
	maxMacroDepth = 16
	// maxMacroStatements bounds one EXEC, which macros that each run the next twice would make exponential.
	maxMacroStatements = 10_000
)

// openMacro is a macro as one session runs it.
type openMacro struct {
	*schema.Relation
	planScope string
	body      Request
	// columns are those of its one statement that returns rows, once it has been described.
	columns   []Column
	described bool
}

// scopedMacro is a macro and its caller's plan scope.
type scopedMacro struct {
	macro *schema.Relation
	scope string
}

func (r *run) openMacro(macro *schema.Relation) (*openMacro, error) {
	macros, key := r.knownNow().macros, scopedMacro{macro, r.planScope()}
	if macros[key] == nil {
		m := &openMacro{Relation: macro, planScope: r.planScopeFor(macro.Macro.SearchPath, macro.Owner)}
		if err := r.engine.plans.Open(&m.body, m.planScope, macroText(macro.Macro)); err != nil {
			return nil, err
		}
		macros[key] = m
	}
	return macros[key], nil
}

// macroFrame is a macro whose statements are being bound or run.
type macroFrame struct {
	*openMacro
	depth      int
	statements *int // Those of the outermost EXEC so far.
}

// inMacro calls body with names meaning what they do in a macro. An error's position
// would be one in the macro's text, so the error names the macro instead.
func (s *Session) inMacro(macro *openMacro, body func() error) error {
	outer := s.macro
	frame := &macroFrame{openMacro: macro, statements: new(int)}
	if outer != nil {
		frame.depth, frame.statements = outer.depth+1, outer.statements
	}
	if frame.depth == maxMacroDepth {
		return sqlerr.New(sqlerr.StatementTooComplex, "macros are nested more than %d deep", maxMacroDepth)
	}
	defer func(spoken dialect.Dialect) { s.macro, s.dialect = outer, spoken }(s.dialect)
	s.macro, s.dialect = frame, macro.body.Dialect()
	err := body()
	if err == nil {
		return nil
	}
	placed := *sqlerr.From(err)
	if placed.Position = 0; placed.Where == "" {
		placed.Where = "macro " + parser.QuoteIdent(macro.Name)
	}
	return &placed
}

func (f *macroFrame) count() error {
	if *f.statements++; *f.statements > maxMacroStatements {
		return sqlerr.New(sqlerr.StatementTooComplex, "a macro runs more than %d statements", maxMacroStatements)
	}
	return nil
}

func macroText(m *schema.Macro) plancache.Text {
	params, quoted := make([]ast.MacroParam, len(m.Params)), make([]string, len(m.Params))
	for i, p := range m.Params {
		params[i] = ast.MacroParam{Name: ast.Ident{Name: p.Name}, Format: p.Format}
		quoted[i] = parser.QuoteIdent(p.Name) + strconv.Quote(p.Format)
	}
	parse := func(d dialect.Dialect, body string) ([]ast.Statement, error) {
		return parser.ParseMacro(d, body, params)
	}
	d, body := parser.Disclose(m.Body)
	return plancache.Text{SQL: body, Dialect: d, Variant: ":" + strings.Join(quoted, ","), Parse: parse}
}

// asExec returns a statement as the call of a macro, or nil if it is not one. EXECUTE prefers a prepared statement.
func (s *Session) asExec(tree ast.Statement) *ast.Exec {
	switch st := tree.(type) {
	case *ast.Exec:
		return st
	case *ast.Execute:
		if s.prepared[st.Name] == nil || s.macro != nil || s.routine != nil {
			return execOf(st)
		}
	}
	return nil
}

func (r *run) bindExec(st *ast.Exec, b *binder.Binder) (*openMacro, []plan.Expr, error) {
	r.tx.StartStatement()
	macro, args, err := b.Exec(st)
	if err != nil {
		return nil, nil, err
	}
	open, err := r.openMacro(macro)
	return open, args, err
}

// macroCall returns the macro that a statement names, and the values of its parameters.
func (r *run) macroCall(st *ast.Exec) (*openMacro, []Argument, error) {
	r.requestIs(demand.Exec)
	macro, exprs, err := r.bindExec(st, r.binder())
	if err != nil {
		return nil, nil, err
	}
	args, err := r.evaluate(exprs)
	for i, arg := range args {
		if p := macro.Macro.Params[i]; p.NotNull && arg.Value.IsNull() {
			err = sqlerr.New(sqlerr.NullValueNotAllowed, "parameter %q of macro %q cannot be null", p.Name, macro.Name).At(st.Position())
		}
	}
	return macro, args, err
}

// execMacro runs a macro's statements, in the transaction that is open, and returns the first of their results.
func (s *Session) execMacro(ctx context.Context, st *ast.Exec, outerArgs []Argument) (first *Result, _ error) {
	macro, args, err := s.newRun(ctx, outerArgs).macroCall(st)
	if err != nil {
		return nil, err
	}
	err = s.inMacro(macro, func() error {
		body, next := &macro.body, &first
		for i := range body.Len() {
			if err := s.macro.count(); err != nil {
				return err
			}
			result, err := s.route(ctx, statement{request: body, index: i, args: args})
			if err != nil {
				return err
			}
			for *next = result; *next != nil; {
				next = &(*next).Following
			}
		}
		return nil
	})
	if err != nil {
		first.Close()
		return nil, err
	}
	return first, nil
}

// keepOne drops from a macro's results those without rows, but for the last if all are so.
func (r *Result) keepOne() {
	for r.Following != nil && (r.Columns == nil || r.Following.Columns == nil) {
		if release := r.release; r.Columns == nil {
			*r = *r.Following
			r.release = release
		} else {
			r.Following = r.Following.Following
		}
	}
}

// describeExec returns the columns of the one statement of a macro that returns rows.
func (r *run) describeExec(st *ast.Exec, b *binder.Binder) (columns []Column, _ error) {
	macro, _, err := r.bindExec(st, b)
	if err != nil {
		return nil, err
	}
	if macro.described {
		return macro.columns, nil
	}
	err = r.eachInMacro(macro, func(tree ast.Statement) error {
		own, err := r.describe(tree, r.macroBinder(macro.Macro))
		switch {
		case own == nil:
		case columns == nil:
			columns = own
		default:
			return sqlerr.Unsupported("preparing a macro that returns several sets of rows").
				WithHint("Send EXEC through the simple query protocol.")
		}
		return err
	})
	macro.columns, macro.described = columns, err == nil
	return columns, err
}

func (r *run) macroBinder(m *schema.Macro) *binder.Binder {
	b := r.binder()
	b.Describing, b.Params = true, make([]types.Type, len(m.Params))
	for i, p := range m.Params {
		b.Params[i] = p.Type
	}
	return b
}

func (r *run) eachInMacro(macro *openMacro, visit func(ast.Statement) error) error {
	return r.inMacro(macro, func() error {
		for i := range macro.body.Len() {
			tree, err := macro.body.Tree(i)
			if err = cmp.Or(err, r.macro.count()); err == nil {
				err = visit(tree)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// explainRequest explains a statement or, for EXEC, each of the macro's in turn.
func (r *run) explainRequest(st *ast.Explain) (*Result, error) {
	exec := r.asExec(st.Statement)
	if exec == nil {
		return r.explain(st)
	}
	macro, args, err := r.macroCall(exec)
	if err != nil {
		return nil, err
	}
	all := r.table("EXPLAIN", explainColumns, nil)
	return all, r.eachInMacro(macro, func(tree ast.Statement) error {
		r.tx.StartStatement()
		one := *st
		one.Statement, r.args = tree, args
		result, err := r.explainRequest(&one)
		if err == nil {
			if all.values != nil {
				all.values = append(all.values, types.NewString(""))
			}
			all.values = append(all.values, result.values...)
		}
		return err
	})
}

// checkMacro refuses a new macro whose statements could not run.
func (r *run) checkMacro(st *ast.CreateMacro) (err error) {
	m := &schema.Macro{Params: make([]schema.MacroParam, len(st.Params))}
	for i, p := range st.Params {
		if m.Params[i].Type, err = r.binder().Type(p.Type); err != nil {
			return err
		}
	}
	defer func(outer dialect.Dialect) { r.dialect = outer }(r.dialect)
	r.dialect = st.Enclosure.Dialect
	for _, tree := range st.Statements {
		switch tree := tree.(type) {
		case *ast.Query, *ast.Insert, *ast.Update, *ast.Delete, *ast.Merge, *ast.Locking, *ast.Abort:
			_, err = r.describe(tree, r.macroBinder(m))
		case *ast.Echo:
		case *ast.Exec:
			_, _, err = r.bindExec(tree, r.macroBinder(m))
		case *ast.Execute:
			_, _, err = r.bindExec(execOf(tree), r.macroBinder(m))
		case ast.AccessControl:
			err = sqlerr.Unsupported("a statement about roles or privileges in a macro").At(tree.Position())
		case ast.Definition:
			if len(st.Statements) > 1 {
				err = sqlerr.Unsupported("a definition beside other statements in a macro").At(tree.Position())
			}
		default:
			err = sqlerr.Unsupported("this kind of statement in a macro").At(tree.Position())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func execOf(st *ast.Execute) *ast.Exec {
	return &ast.Exec{Pos: st.Pos, Name: ast.Name{Pos: st.Pos, Parts: []string{st.Name}}, Args: st.Args}
}
