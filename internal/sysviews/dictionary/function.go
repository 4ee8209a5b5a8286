package dictionary

import (
	"cmp"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Option changes a function from stable, strict and listed.
type Option uint8

// The options.
const (
	SeesNulls Option = 1 << iota // It is called even if an argument is NULL.
	Volatile                     // It is called exactly once for each row.
	Hidden                       // It serves statements that are rewritten, and no list of functions shows it.
)

// AddFunction registers a function that reads the catalog, with a signature such as "pg_get_userbyid(oid) name".
// The body runs in the coordinator, wherever the query does, and must not keep args.
func AddFunction(signature string, body func(d *Dictionary, args []types.Value) (types.Value, error), options ...Option) {
	x := external(signature, options)
	x.Body = func(env *types.Env, args []types.Value) (types.Value, error) {
		d, err := dictionaryOf(env, signature)
		if err != nil {
			return types.Null, err
		}
		v, err := body(d, args)
		return v, cmp.Or(d.err, err)
	}
	x.Add()
}

// AddSetFunction registers a function that returns rows. Either the signature
// ends in the type of their one value, or columns is as in [Table].
func AddSetFunction(signature, columns string, body func(d *Dictionary, args []types.Value, emit func(Row)) error, options ...Option) {
	x := external(signature, options)
	var shape []schema.Column
	if columns == "" {
		_, result, _ := strings.Cut(signature, ")")
		shape = parseColumns("value " + result)
	} else {
		shape = parseColumns(columns)
		for _, c := range shape {
			x.Columns = append(x.Columns, function.Column{Name: c.Name, Type: c.Type})
		}
	}
	x.Rows = func(env *types.Env, args []types.Value, visit func([]types.Value) error) error {
		d, err := dictionaryOf(env, signature)
		if err != nil {
			return err
		}
		rows, err := d.collect(signature, shape, func(emit func(Row)) error { return body(d, args, emit) })
		for i := 0; err == nil && i < len(rows); i++ {
			err = visit(rows[i].values)
		}
		return err
	}
	x.Add()
}

func external(signature string, options []Option) function.External {
	var all Option
	for _, option := range options {
		all |= option
	}
	return function.External{Signature: signature, SeesNulls: all&SeesNulls != 0, Volatile: all&Volatile != 0, Hidden: all&Hidden != 0}
}

func dictionaryOf(env *types.Env, signature string) (*Dictionary, error) {
	if env == nil || env.Catalog == nil {
		name, _, _ := strings.Cut(signature, "(")
		return nil, sqlerr.Unsupported("function %s here", name)
	}
	return env.Catalog.Dictionary().(*Dictionary), nil
}
