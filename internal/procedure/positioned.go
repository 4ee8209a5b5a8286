package procedure

import (
	"fmt"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file runs WHERE CURRENT OF. The cursor's query also reads the columns that tell its table's rows apart,
// and the change finds its row by those, so it can take the keyed path.

// keyedRows are those of a cursor through which a table is changed. The key follows the columns that were asked for.
type keyedRows struct {
	Rows
	table *schema.Relation
	key   []string
	moved map[int64][]plan.Const // The keys that updates have changed.
}

func (r *keyedRows) width() int          { return len(r.Rows.Names()) - len(r.key) }
func (r *keyedRows) Names() []string     { return r.Rows.Names()[:r.width()] }
func (r *keyedRows) Types() []types.Type { return r.Rows.Types()[:r.width()] }

func (r *keyedRows) Row(n int64) ([]types.Value, error) {
	values, err := r.Rows.Row(n)
	if err != nil {
		return nil, err
	}
	return values[:r.width()], nil
}

func (r *keyedRows) keyAt(n int64) ([]plan.Const, error) {
	if key := r.moved[n]; key != nil {
		return key, nil
	}
	whole, err := rowAt(r.Rows, n)
	var key []plan.Const
	for i := 0; err == nil && i < len(r.key); i++ {
		key = append(key, whole.at(r.width()+i))
	}
	return key, err
}

// amended runs the fragment with more arguments, after amend has changed its tree. The variant says how it will.
func (f *fragment) amended(a *activation, variant string, more []plan.Const, amend func(*linked)) (Outcome, error) {
	if f.linked != nil && f.linked.variant != variant {
		f.linked = nil
	}
	l, err := f.gather(a)
	if err != nil {
		return Outcome{}, err
	}
	if l.variant == "" {
		amend(l)
		l.variant = variant
		l.key.WriteString(variant)
	}
	a.args = append(a.args, more...)
	return l.run(a)
}

func columnIn(t *ast.TableRef, name string) ast.Expr {
	qualifier := t.Alias.Name
	if qualifier == "" {
		qualifier = t.Last()
	}
	return &ast.ColumnRef{Name: ast.Name{Pos: t.Pos, Parts: []string{qualifier, name}}}
}

func withKey(items []ast.SelectItem, t *ast.TableRef, key []string) []ast.SelectItem {
	for i, name := range key { // ORDER BY must not find a name twice.
		items = append(items, ast.SelectItem{Expr: columnIn(t, name), Alias: fmt.Sprint("cursor key ", i+1)})
	}
	return items
}

// soleTable returns nil unless a statement is a query whose rows are those of one table.
func soleTable(tree ast.Statement) (*ast.Select, *ast.TableRef) {
	q, _ := tree.(*ast.Query)
	if q == nil || q.With != nil {
		return nil, nil
	}
	s, _ := q.Body.(*ast.Select)
	if s == nil || len(s.From) != 1 || s.Distinct || s.DistinctOn != nil || s.GroupBy != nil || s.Having != nil || s.Normalize != nil {
		return nil, nil
	}
	t, _ := s.From[0].(*ast.TableRef)
	if t == nil || t.AsOf != nil || t.Server != "" || t.Alias.Columns != nil {
		return nil, nil
	}
	return s, t
}

// keyedQuery runs the query of a cursor through which its table is changed.
func (f *fragment) keyedQuery(a *activation) (Outcome, error) {
	_, ref := soleTable(f.Statement)
	t, err := a.host.Table(ref.Parts)
	if err != nil {
		return Outcome{}, err
	}
	rows := &keyedRows{table: t}
	for _, place := range t.Identifying() {
		rows.key = append(rows.key, t.Columns[place].Name)
	}
	if rows.key == nil {
		return Outcome{}, sqlerr.Unsupported("WHERE CURRENT OF on %q, which is neither a SET table nor one with a unique key,", t.Name)
	}
	out, err := f.amended(a, fmt.Sprintf(" with %q", rows.key), nil, func(l *linked) {
		s, ref := soleTable(l.tree)
		s.Items = withKey(s.Items, ref, rows.key)
	})
	if err == nil {
		rows.Rows, out.Rows = out.Rows, rows
	}
	return out, err
}

// positioned compiles an UPDATE or a DELETE of a cursor's row.
func (c *compiler) positioned(f *fragment) source {
	d := c.cursorNamed(f.CurrentOf)
	var read *ast.TableRef
	if d.cursor != nil && d.cursor.Source.Static != nil {
		_, read = soleTable(d.cursor.Source.Static.Statement)
	}
	if read == nil {
		panic(unsupported(f.CurrentOf, "WHERE CURRENT OF a cursor that is not declared for the rows of one table"))
	}
	var changed *ast.TableRef
	switch st := f.Statement.(type) {
	case *ast.Update:
		if st.From == nil && st.Where == nil && st.Else == nil {
			changed = st.Table
		}
	case *ast.Delete:
		if st.Using == nil && st.Where == nil {
			changed = st.Table
		}
	}
	if changed == nil {
		panic(unsupported(f.CurrentOf, "WHERE CURRENT OF in anything but an UPDATE or a DELETE of one table"))
	}
	d.cursor.keyed = true
	return func(a *activation, _ []*fragment) (Outcome, error) {
		k := &a.open[d.slot]
		rows, _ := k.rows.(*keyedRows)
		if k.looping != nil {
			rows, _ = k.looping.(*keyedRows)
		}
		if rows == nil || k.position < 1 || k.position > rows.Len() {
			return Outcome{}, sqlerr.New(notOnRow, "cursor %q is not on a row", d.name)
		}
		if t, err := a.host.Table(changed.Parts); err != nil {
			return Outcome{}, err
		} else if t.ID != rows.table.ID {
			return Outcome{}, sqlerr.New(notOnRow, "cursor %q does not read table %q", d.name, t.Name)
		}
		out, err := f.changeRow(a, rows, k.position-1)
		if err == nil && out.Count == 0 {
			return Outcome{}, sqlerr.New(notOnRow, "the row that cursor %q is on has been deleted or changed", d.name)
		}
		return out, err
	}
}

const notOnRow sqlerr.Code = "24000"

func (f *fragment) changeRow(a *activation, rows *keyedRows, n int64) (Outcome, error) {
	key, err := rows.keyAt(n)
	if err != nil {
		return Outcome{}, err
	}
	var nulls []bool
	for _, v := range key {
		nulls = append(nulls, v.Value.IsNull())
	}
	update, _ := f.Statement.(*ast.Update)
	moves := update != nil && slices.ContainsFunc(update.Set, func(set ast.Assignment) bool {
		return slices.ContainsFunc(set.Columns, func(c ast.Ident) bool { return slices.Contains(rows.key, c.Name) })
	})
	known := slices.DeleteFunc(slices.Clone(key), func(v plan.Const) bool { return v.Value.IsNull() })
	out, err := f.amended(a, fmt.Sprintf(" at %q%v", rows.key, nulls), known, func(l *linked) {
		switch st := l.tree.(type) {
		case *ast.Delete:
			st.Where = keyIs(st.Table, rows.key, nulls, len(l.reads))
		case *ast.Update:
			if st.Where = keyIs(st.Table, rows.key, nulls, len(l.reads)); moves {
				st.Returning = withKey(st.Returning, st.Table, rows.key)
			}
		}
	})
	if err != nil || out.Rows == nil {
		return out, err
	}
	if moves && out.Count > 0 {
		returned := &keyedRows{Rows: out.Rows, key: rows.key}
		if rows.moved == nil {
			rows.moved = map[int64][]plan.Const{}
		}
		rows.moved[n], err = returned.keyAt(0)
		out.Rows = returned
	}
	if err != nil || out.Count == 0 || len(out.Rows.Names()) == 0 {
		out.Rows.Close()
		out.Rows = nil
	}
	return out, err
}

// keyIs compares the columns of a key with the parameters after so many, or with NULL.
func keyIs(t *ast.TableRef, key []string, nulls []bool, params int) ast.Expr {
	var all []ast.Expr
	for i, name := range key {
		if nulls[i] {
			all = append(all, &ast.Is{Pos: t.Pos, Operand: columnIn(t, name), Test: "null"})
		} else {
			params++
			all = append(all, &ast.Operator{Pos: t.Pos, Op: "=", Left: columnIn(t, name), Right: &ast.Param{Pos: t.Pos, Number: params}})
		}
	}
	return ast.And(all...)
}
