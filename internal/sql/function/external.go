package function

import (
	"fmt"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// External is a function that reads the catalog, through [types.Env]. Its body is in a package above this one.
type External struct {
	Signature string // As for define. One with Columns has no result.
	Columns   []Column
	Body      Body
	Rows      Lister // In place of Body, for a set-returning function.

	SeesNulls, Volatile, Hidden bool
}

// Add puts x in the table. It is for a package's initialisation, and panics if x is malformed.
func (x External) Add() {
	e := define("%s", x.Signature).stable().does(x.Body)
	e.ReadsCatalog, e.SeesNulls, e.unlisted = true, x.SeesNulls, x.Hidden
	if x.Volatile { // A worker's step may be run twice, and its calls in any order.
		e.volatile().OnCoordinator = true
	}
	if x.Rows == nil {
		return
	}
	if e.Columns = x.Columns; x.Columns != nil {
		e.derives(func(*Call, []Arg) (types.Type, error) { return x.Columns[0].Type, nil })
	}
	e.list = func(*Call) Lister { return x.list }
	e.kind(SetReturning).does(x.pack).emits(x.unpackSQL)
}

// columnTypes returns the types of a set-returning function's row.
func (x External) columnTypes() (row []types.Type) {
	for _, c := range x.Columns {
		row = append(row, c.Type)
	}
	if row == nil {
		_, result, _ := strings.Cut(x.Signature, ") ")
		row = append(row, parseParam(result).Type())
	}
	return row
}

func (x External) list(env *types.Env, args []types.Value, visit func([]types.Value) error) error {
	for _, arg := range args {
		if arg.IsNull() && !x.SeesNulls {
			return nil
		}
	}
	return x.Rows(env, args, visit)
}

// packsAsHeld reports whether a value crosses to a worker as the string that holds it, and not as it prints.
func packsAsHeld(t types.Type) bool { return !t.Array && types.Of(t.Kind.Held()).IsString() }

// pack returns all the rows as [packedRows].
func (x External) pack(env *types.Env, args []types.Value) (types.Value, error) {
	var rows packedRows
	columns := x.columnTypes()
	texts := make([]types.Value, len(columns))
	err := x.Rows(env, args, func(row []types.Value) error {
		for i, t := range columns {
			if texts[i] = row[i]; !row[i].IsNull() && !packsAsHeld(t) {
				texts[i] = types.NewString(string(types.AppendText(nil, t, row[i], env)))
			}
		}
		return rows.add(texts...)
	})
	return rows.value(), err
}

func (x External) unpackSQL(site *Site) string {
	text, whole := types.Of(types.Text), *site.Call
	whole.Result = text
	rows := castSQL("from_json("+site.with(&whole).callbackOn(sqlOf(site.Args))+`, '[["VARCHAR"]]')`, "VARCHAR[][]")
	var fields []string
	var value string
	for i, t := range x.columnTypes() {
		if value = fmt.Sprintf("packed[%d]", i+1); !packsAsHeld(t) {
			parse, err := Cast(text, t, Explicit)
			if err != nil {
				panic(err)
			}
			value = Emit(site.with(parse, Operand{SQL: value, Type: text})).SQL
		}
		fields = append(fields, fmt.Sprintf("c%d := %s", i, value))
	}
	if len(fields) > 1 {
		value = "struct_pack(" + strings.Join(fields, ", ") + ")"
	}
	return "list_transform(" + rows + ", lambda packed: " + value + ")"
}
