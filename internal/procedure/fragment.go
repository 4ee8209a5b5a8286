package procedure

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// fragment is a statement or an expression of SQL in a routine.
type fragment struct {
	*ast.Fragment
	names   *scope
	spreads bool    // It is ROW(...), and is to give a column for each field.
	linked  *linked // Nil until it first runs, when the fields of records are known.
}

// linked is a fragment's tree, with each variable in it tied to an argument.
type linked struct {
	tree    ast.Statement
	reads   []read
	records []recordUse
	key     strings.Builder // All that decides the tree's meaning.
	variant string          // How WHERE CURRENT OF has amended it.

	expression, statement Prepared
}

// read is where an argument comes from.
type read struct {
	*declaration
	field int // -1 for the variable itself.
}

// recordUse is the shape that a record had when a fragment was linked.
type recordUse struct {
	slot  int
	shape *shape
}

func (c *compiler) fragment(f *ast.Fragment) *fragment {
	if f == nil {
		return nil
	}
	ast.Inspect(f.Statement, func(n ast.Node) bool {
		if ref, ok := n.(*ast.ColumnRef); ok && slices.Contains(f.Marked, ref.Pos) {
			if d, _ := c.names.resolve(ref.Parts); d == nil {
				panic(mistakeAt(ref, sqlerr.UndefinedParameter, "there is no variable or parameter named %q", strings.Join(ref.Parts, ".")))
			}
		}
		return true
	})
	return &fragment{Fragment: f, names: c.names}
}

func (c *compiler) fragments(written []*ast.Fragment) (all []*fragment) {
	for _, f := range written {
		all = append(all, c.fragment(f))
	}
	return all
}

// soleExpr returns x if a statement is SELECT x and no more, and otherwise nil.
func soleExpr(tree ast.Statement) ast.Expr {
	q, ok := tree.(*ast.Query)
	if !ok {
		return nil
	}
	s, ok := q.Body.(*ast.Select)
	if !ok || len(s.Items) != 1 || !reflect.DeepEqual(q, &ast.Query{Pos: q.Pos, Body: &ast.Select{Pos: s.Pos, Items: s.Items}}) {
		return nil
	}
	return s.Items[0].Expr
}

// withVariables returns the part of a statement that can read variables. A definition outlasts them.
func withVariables(tree ast.Statement) ast.Node {
	switch st := tree.(type) {
	case *ast.CreateTable:
		return st.Query
	case ast.Definition:
		return nil
	}
	return tree
}

// linker ties the names in one tree to variables.
type linker struct {
	*activation
	*fragment
	made  *linked
	taken []string // The names of its tables and outputs.
	err   error
}

func (f *fragment) link(a *activation) (*linked, error) {
	l := &linker{activation: a, fragment: f, made: &linked{tree: parser.Reparse(a.Dialect, f.Fragment)}}
	fmt.Fprint(&l.made.key, f.spreads, strconv.Quote(f.Text))
	root := withVariables(l.made.tree)
	if !a.isSPL() {
		l.spellOutRecords(root)
	}
	done := map[ast.Node]bool{} // The parser may put one node in several places.
	ast.Inspect(root, func(n ast.Node) bool {
		if done[n] {
			return false
		}
		switch done[n] = true; n := n.(type) {
		case *ast.ColumnRef:
			l.name(n)
		case *ast.Param:
			l.param(n)
		}
		return true
	})
	if f.spreads {
		s := l.made.tree.(*ast.Query).Body.(*ast.Select)
		fields := s.Items[0].Expr.(*ast.Row).Fields
		s.Items = nil
		for i, e := range fields {
			s.Items = append(s.Items, ast.SelectItem{Expr: e, Alias: "f" + strconv.Itoa(i+1)})
		}
	}
	if e := soleExpr(l.made.tree); e != nil {
		l.made.expression = a.host.Expression(e)
	}
	return l.made, l.err
}

// number returns that of the argument which a variable or a field is.
func (l *linker) number(r read) int {
	if !slices.Contains(l.made.reads, r) {
		l.made.reads = append(l.made.reads, r)
	}
	return slices.Index(l.made.reads, r) + 1
}

func (l *linker) shapeOf(d *declaration) *shape {
	use := recordUse{d.slot, l.variables[d.slot].shape}
	if !slices.Contains(l.made.records, use) {
		l.made.records = append(l.made.records, use)
	}
	return use.shape
}

func (l *linker) name(ref *ast.ColumnRef) {
	d, field := l.names.resolve(ref.Parts)
	if d == nil || d.record && field == "" {
		return
	}
	v := &ast.Variable{Wins: l.Wins}
	if ref.Variable != nil || slices.Contains(l.Marked, ref.Pos) {
		v.Wins = ast.VariableWins
	}
	if !d.record {
		v.Number = l.number(read{d, -1})
	} else if s := l.shapeOf(d); s != nil && slices.Contains(s.names, field) {
		v.Number = l.number(read{d, slices.Index(s.names, field)})
	}
	ref.Variable = v
	fmt.Fprintf(&l.made.key, " %q%v", ref.Parts, *v)
}

func (l *linker) param(p *ast.Param) {
	d := l.names.find(variableKind, "$"+strconv.Itoa(p.Number))
	if d == nil {
		l.err = sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $%d", p.Number)
		return
	}
	p.Number = l.number(read{d, -1})
	fmt.Fprint(&l.made.key, " $", p.Number)
}

func (l *linked) fits(a *activation) bool {
	for _, use := range l.records {
		if now := a.variables[use.slot].shape; now != use.shape && (now == nil || use.shape == nil || !slices.Equal(now.names, use.shape.names)) {
			return false
		}
	}
	return true
}

// gather returns the fragment's tree, and leaves its arguments in the activation.
func (f *fragment) gather(a *activation) (l *linked, err error) {
	if l = f.linked; l == nil || !l.fits(a) {
		if l, err = f.link(a); err != nil {
			return nil, err
		}
		f.linked = l
	}
	a.args = a.args[:0]
	for _, r := range l.reads {
		if v := &a.variables[r.slot]; r.field < 0 {
			a.args = append(a.args, v.Const)
		} else {
			a.args = append(a.args, v.fields[r.field])
		}
	}
	return l, nil
}

func (l *linked) run(a *activation) (_ Outcome, err error) {
	if l.statement == nil {
		if l.statement, err = a.host.Statement(l.tree, l.key.String()); err != nil {
			return Outcome{}, err
		}
	}
	return a.host.Run(l.statement, a.args)
}

func (f *fragment) run(a *activation) (Outcome, error) {
	l, err := f.gather(a)
	if err != nil {
		return Outcome{}, err
	}
	return l.run(a)
}

// value computes an expression, as a type.
func (f *fragment) value(a *activation, to types.Type) (plan.Const, error) {
	l, err := f.gather(a)
	if err != nil {
		return plan.Const{}, err
	}
	if l.expression != nil {
		if v, done, err := a.host.Evaluate(l.expression, a.args, to); done || err != nil {
			return v, err
		}
	}
	out, err := l.run(a)
	if err != nil {
		return plan.Const{}, err
	}
	defer out.Rows.Close()
	r, err := rowAt(out.Rows, 0)
	switch {
	case err != nil:
		return plan.Const{}, err
	case len(r.types) != 1:
		return plan.Const{}, sqlerr.New(sqlerr.SyntaxError, "an expression gives %d columns", len(r.types))
	case out.Count > 1:
		return plan.Const{}, sqlerr.New(sqlerr.CardinalityViolation, "an expression gives more than one row")
	}
	return a.convert(r.at(0), to)
}

func (f *fragment) holds(a *activation) (bool, error) {
	v, err := f.value(a, boolType)
	return v.Value.Bool(), err
}

// required is value for what may not be NULL.
func (f *fragment) required(a *activation, to types.Type, what string) (plan.Const, error) {
	v, err := f.value(a, to)
	if err == nil && v.Value.IsNull() {
		err = sqlerr.New(sqlerr.NullValueNotAllowed, "%s cannot be null", what)
	}
	return v, err
}

func (a *activation) printed(v plan.Const) string {
	return string(types.AppendText(nil, v.Of, v.Value, a.host.Env()))
}
