package stream

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// maxValues are given to one statement.
const maxValues = 60_000

// template is a statement about the table t, given a list of rows s whose columns are c0, c1 and so on.
type template func(source string) string

// exec runs a statement for some rows, whose values it binds.
func (a *applier) exec(ctx context.Context, statement template, columns []schema.Column, rows [][]types.Value) error {
	bind, names := asArrays, make([]string, len(columns))
	for i, c := range columns {
		if names[i] = "c" + strconv.Itoa(i); c.Type.Array || c.Type.Kind > types.JSONB || !a.table.InBFS() {
			bind = asValues
		}
	}
	for some := range slices.Chunk(rows, maxValues/len(columns)) {
		source, args := bind(columns, some)
		sql := statement(source + " AS s (" + strings.Join(names, ", ") + ")")
		if err := a.session.Run(ctx, func(s Statement) error { return s.Exec(sql, args) }); err != nil {
			return err
		}
	}
	return nil
}

// asArrays binds each column as one array, so the statement is as quick to parse and plan for many rows as for one.
func asArrays(columns []schema.Column, rows [][]types.Value) (source string, args []plan.Const) {
	parameters := make([]string, len(columns))
	for i, c := range columns {
		values := make([]types.Value, len(rows))
		for at, row := range rows {
			values[at] = row[i]
		}
		parameters[i], args = "$"+strconv.Itoa(i+1), append(args, plan.Const{Of: c.Type.ArrayOf(), Value: types.NewArray(values)})
	}
	return "unnest(" + strings.Join(parameters, ", ") + ")", args
}

// asValues binds each value, which suits a worker, and the types that no array can hold.
func asValues(columns []schema.Column, rows [][]types.Value) (source string, args []plan.Const) {
	list := []byte("(VALUES ")
	args = make([]plan.Const, 0, len(rows)*len(columns))
	for _, row := range rows {
		list = append(list, '(')
		for i, v := range row {
			args = append(args, plan.Const{Of: columns[i].Type, Value: v})
			list = append(strconv.AppendInt(append(list, '$'), int64(len(args)), 10), ',')
		}
		list = append(list[:len(list)-1], "),"...)
	}
	return string(list[:len(list)-1]) + ")", args
}

func (t *target) spelled() string {
	return parser.QuoteIdent(t.name[0]) + "." + parser.QuoteIdent(t.name[1]) + " AS t"
}

// equations pairs some of the table's columns with the source's.
func (t *target) equations(prefix string, places []int, sourceOf func(place int) int, separator string) string {
	pairs := make([]string, len(places))
	for i, place := range places {
		pairs[i] = fmt.Sprintf("%s%s = s.c%d", prefix, parser.QuoteIdent(t.columns[place].Name), sourceOf(place))
	}
	return strings.Join(pairs, separator)
}

func (t *target) inKey(place int) int { return slices.Index(t.key, place) }

// deletion takes keys.
func (t *target) deletion() template {
	return func(source string) string {
		return "DELETE FROM " + t.spelled() + " USING " + source + " WHERE " + t.equations("t.", t.key, t.inKey, " AND ")
	}
}

func (t *target) inNewKey(place int) int { return len(t.key) + t.inKey(place) }

// yielder takes an old key and then a new one, and deletes the row with the old if the new is taken.
func (t *target) yielder() template {
	taken := " AND EXISTS (SELECT 1 FROM " + t.spelled() + " WHERE " + t.equations("t.", t.key, t.inNewKey, " AND ") + ")"
	return func(source string) string { return t.deletion()(source) + taken }
}

// mover takes an old key and then a new one.
func (t *target) mover() template {
	set := t.equations("", t.key, t.inNewKey, ", ")
	return func(source string) string {
		return "UPDATE " + t.spelled() + " SET " + set + " FROM " + source + " WHERE " + t.equations("t.", t.key, t.inKey, " AND ")
	}
}

// merger takes the columns at some places, which include the key's.
func (t *target) merger(places []int) template {
	sourceOf := func(place int) int { return slices.Index(places, place) }
	var clauses string
	assigned := slices.DeleteFunc(slices.Clone(places), func(place int) bool { return t.inKey(place) >= 0 })
	if len(assigned) > 0 {
		clauses = " WHEN MATCHED THEN UPDATE SET " + t.equations("", assigned, sourceOf, ", ")
	}
	names, values := t.namesOf(places), make([]string, len(places))
	for i := range places {
		names[i], values[i] = parser.QuoteIdent(names[i]), "s.c"+strconv.Itoa(i)
	}
	clauses += " WHEN NOT MATCHED THEN INSERT (" + strings.Join(names, ", ") + ") VALUES (" + strings.Join(values, ", ") + ")"
	return func(source string) string {
		return "MERGE INTO " + t.spelled() + " USING " + source + " ON " + t.equations("t.", t.key, sourceOf, " AND ") + clauses
	}
}
