package procedure

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var (
	anyType    types.Type
	boolType   = types.Of(types.Bool)
	intType    = types.Of(types.Int4)
	bigintType = types.Of(types.Int8)
	textType   = types.Of(types.Text)
	bareType   = types.Of(types.Numeric)
)

func text(s string) plan.Const { return plan.Const{Of: textType, Value: types.NewString(s)} }

func bigint(n int64) plan.Const { return plan.Const{Of: bigintType, Value: types.NewInt(n)} }

func null(t types.Type) plan.Const {
	if t == bareType {
		return steadied(plan.Const{Of: types.Decimal(1, 0, types.Derived)}, t)
	}
	return plan.Const{Of: t}
}

// steadied gives a number that keeps its digits one of two precisions, so that a running total does not need a plan for each.
func steadied(v plan.Const, declared types.Type) plan.Const {
	const fewDigits = 11
	if declared != bareType || v.Of.Form == types.Trimmed && v.Of.Precision == types.MaxPrecision {
		return v
	}
	whole := v.Of.Precision - v.Of.Scale
	if v.Of.Precision = types.MaxPrecision; whole <= fewDigits {
		v.Of.Precision = min(fewDigits+v.Of.Scale, types.MaxPrecision)
	}
	if v.Of.Form == types.Declared {
		v.Of.Form = types.Derived
	}
	return v
}

// variable holds a value or, if it is a record, fields.
type variable struct {
	plan.Const
	shape  *shape // Nil until a record is assigned.
	fields []plan.Const
}

// shape is the fields of a record. It does not change.
type shape struct {
	names    []string
	declared []types.Type
}

func shapeOf(table *schema.Relation) *shape {
	s := &shape{}
	for _, c := range table.Columns {
		s.names, s.declared = append(s.names, c.Name), append(s.declared, c.Type)
	}
	return s
}

func (v *variable) reset(d *declaration) {
	if v.Const, v.shape, v.fields = null(d.of), d.shape, v.fields[:0]; d.shape != nil {
		for _, t := range d.shape.declared {
			v.fields = append(v.fields, null(t))
		}
	}
}

func unassigned(d *declaration) error {
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "record %q is not assigned yet", d.name)
}

// target is a variable or a field that is assigned.
type target struct {
	*declaration
	field string
	last  *shape // That of the last row, which the next is likely to share.
}

func (c *compiler) target(t ast.Target) *target {
	d, field := c.names.resolve(t.Parts)
	switch name := strings.Join(t.Parts, "."); {
	case d == nil && c.names.find(cursorKind, name) != nil:
		panic(unsupported(t, "assigning to a cursor"))
	case d == nil:
		panic(mistakeAt(t, sqlerr.SyntaxError, "%q is not a known variable", name))
	case d.constant:
		panic(mistakeAt(t, errorInAssignment, "%q is a constant or an IN parameter, and cannot be assigned", d.name))
	}
	return &target{declaration: d, field: field}
}

func (c *compiler) targets(written []ast.Target) (all []*target) {
	for _, w := range written {
		t := c.target(w)
		if w.Index != nil {
			panic(unsupported(w, "an element of an array as this target"))
		} else if t.isRow() && len(written) > 1 {
			panic(mistakeAt(w, sqlerr.SyntaxError, "record %q cannot be one of several targets", t.name))
		}
		all = append(all, t)
	}
	return all
}

func (t *target) isRow() bool { return t.record && t.field == "" }

// place returns where the target's value is, and its declared type.
func (a *activation) place(t *target) (*plan.Const, types.Type, error) {
	v := &a.variables[t.slot]
	if t.field == "" {
		return &v.Const, t.of, nil
	}
	if v.shape == nil {
		return nil, anyType, unassigned(t.declaration)
	}
	at := slices.Index(v.shape.names, t.field)
	if at < 0 {
		return nil, anyType, sqlerr.New(sqlerr.UndefinedColumn, "record %q has no field %q", t.name, t.field)
	}
	return &v.fields[at], v.shape.declared[at], nil
}

func (a *activation) convert(v plan.Const, to types.Type) (plan.Const, error) {
	if v.Of == to || to == anyType {
		return v, nil
	}
	return a.host.Convert(v, to)
}

func (a *activation) set(t *target, v plan.Const) error {
	place, declared, err := a.place(t)
	if err == nil {
		v, err = a.convert(v, declared)
	}
	if err != nil {
		return err
	}
	return t.store(place, v, declared)
}

func (t *target) store(place *plan.Const, v plan.Const, declared types.Type) error {
	if t.notNull && t.field == "" && v.Value.IsNull() {
		return sqlerr.New(sqlerr.NullValueNotAllowed, "null value cannot be assigned to variable %q declared NOT NULL", t.name)
	}
	*place = steadied(v, declared)
	return nil
}

// row is values with their names and types. Without values, it is a row of NULLs.
type row struct {
	names  []string
	types  []types.Type
	values []types.Value
}

func (r row) at(i int) plan.Const {
	if r.values == nil {
		return plan.Const{Of: r.types[i]}
	}
	return plan.Const{Of: r.types[i], Value: r.values[i]}
}

// rowAt returns one of the rows or, if there is no such row, one of NULLs.
func rowAt(rows Rows, n int64) (r row, err error) {
	if r = (row{names: rows.Names(), types: rows.Types()}); n >= 0 && n < rows.Len() {
		r.values, err = rows.Row(n)
	}
	return r, err
}

// setRow assigns a row to a record, or to variables in turn.
func (a *activation) setRow(targets []*target, r row) error {
	if targets[0].isRow() {
		return a.setRecord(targets[0], r)
	}
	if a.isSPL() && len(targets) != len(r.types) {
		return sqlerr.New(sqlerr.SyntaxError, "the row has %d columns, but INTO names %d variables", len(r.types), len(targets))
	}
	for i, t := range targets {
		v := plan.Const{Of: textType}
		if i < len(r.types) {
			v = r.at(i)
		}
		if err := a.set(t, v); err != nil {
			return err
		}
	}
	return nil
}

func (a *activation) setRecord(t *target, r row) error {
	v := &a.variables[t.slot]
	if t.shape != nil {
		fields := make([]plan.Const, len(t.shape.declared))
		for i, declared := range t.shape.declared {
			if fields[i] = null(declared); i < len(r.types) && r.values != nil {
				value, err := a.convert(r.at(i), declared)
				if err != nil {
					return err
				}
				fields[i] = steadied(value, declared)
			}
		}
		v.fields = fields
		return nil
	}
	if t.last == nil || !slices.Equal(t.last.declared, r.types) || !slices.Equal(t.last.names, r.names) {
		t.last = &shape{slices.Clone(r.names), slices.Clone(r.types)}
	}
	v.shape, v.fields = t.last, v.fields[:0]
	for i := range r.types {
		v.fields = append(v.fields, r.at(i))
	}
	return nil
}

func (c *compiler) assign(s *ast.Assign) step {
	t := c.target(s.Target)
	if s.Index == nil {
		return c.assignment(t, s.Value)
	}
	index, value := c.fragment(s.Index), c.fragment(s.Value)
	call := &ast.Call{Name: ast.Name{Parts: []string{function.AssignElement}}, Args: []ast.Expr{&ast.Param{Number: 1}, &ast.Param{Number: 2}, &ast.Param{Number: 3}}}
	var replace Prepared
	return func(a *activation) error {
		place, declared, err := a.place(t)
		if err != nil {
			return err
		}
		subscript := intType
		if declared.Is(types.JSONB) {
			subscript = anyType
		} else if !declared.Array {
			return sqlerr.New(sqlerr.DatatypeMismatch, "a value of type %s has no subscripts", declared.Name())
		}
		at, err := index.value(a, subscript)
		if err != nil {
			return err
		}
		element, err := value.value(a, declared.Element())
		if err == nil {
			element, err = a.exactly(element, declared.Element())
		}
		if err != nil {
			return err
		}
		if replace == nil {
			replace = a.host.Expression(call)
		}
		changed, done, err := a.host.Evaluate(replace, []plan.Const{*place, element, at}, declared)
		if err != nil {
			return err
		} else if !done {
			return sqlerr.New(sqlerr.DatatypeMismatch, "a subscript cannot have type %s", at.Of.Name())
		}
		return t.store(place, changed, declared)
	}
}

// exactly converts a value to the very type, even a number that could have kept its digits.
func (a *activation) exactly(v plan.Const, to types.Type) (_ plan.Const, err error) {
	if v, err = a.convert(v, to); err != nil || v.Of == to {
		return v, err
	}
	cast, err := function.Cast(v.Of, to, function.Assignment)
	if err == nil {
		v.Value, err = cast.Body()(a.host.Env(), []types.Value{v.Value})
	}
	return plan.Const{Of: to, Value: v.Value}, err
}

func (c *compiler) assignment(t *target, written *ast.Fragment) step {
	if t.isRow() {
		value := c.rowValue(written)
		return func(a *activation) error {
			r, err := value(a)
			if err == nil && r.types == nil {
				a.variables[t.slot].reset(t.declaration)
			} else if err == nil {
				err = a.setRecord(t, r)
			}
			return err
		}
	}
	value := c.fragment(written)
	return func(a *activation) error {
		place, declared, err := a.place(t)
		if err != nil {
			return err
		}
		v, err := value.value(a, declared)
		if err != nil {
			return err
		}
		return t.store(place, v, declared)
	}
}

// rowValue compiles a record, ROW(...) or NULL, for which it gives a row of no columns.
func (c *compiler) rowValue(written *ast.Fragment) func(*activation) (row, error) {
	switch e := soleExpr(written.Statement).(type) {
	case *ast.Literal:
		if e.Kind == ast.NullLiteral {
			return func(*activation) (row, error) { return row{}, nil }
		}
	case *ast.ColumnRef:
		if d, field := c.names.resolve(e.Parts); d != nil && d.record && field == "" {
			return func(a *activation) (r row, _ error) {
				if v := &a.variables[d.slot]; v.shape != nil {
					r = rowOf(v.fields)
					r.names = v.shape.names
				}
				return r, nil
			}
		}
	case *ast.Row:
		fields := c.fragment(written)
		fields.spreads = true
		return func(a *activation) (row, error) {
			out, err := fields.run(a)
			if err != nil {
				return row{}, err
			}
			defer out.Rows.Close()
			r, err := rowAt(out.Rows, 0)
			return row{slices.Clone(r.names), slices.Clone(r.types), slices.Clone(r.values)}, err
		}
	}
	panic(mistake{sqlerr.Unsupported("this expression as a row").WithHint("Write a record, ROW(...) or SELECT ... INTO.").At(written.Position())})
}

func rowOf(values []plan.Const) row {
	r := row{types: make([]types.Type, len(values)), values: make([]types.Value, len(values))}
	for i, v := range values {
		r.types[i], r.values[i] = v.Of, v.Value
	}
	return r
}
