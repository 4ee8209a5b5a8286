package dbc

import (
	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

func init() {
	dictionary.AddSetFunction("show procedure(text)", shownColumns, eachProcedure(show), dictionary.Hidden)
	dictionary.AddSetFunction("help procedure(text)", "Parameter Name text, Type text, Parameter Type text, SQL Type text",
		eachProcedure(helpParams), dictionary.Hidden)
}

// eachProcedure gives the rows of each procedure that an argument names.
func eachProcedure(rows func(*dictionary.Dictionary, *schema.Relation, emit) error) func(*dictionary.Dictionary, []types.Value, emit) error {
	return func(d *dictionary.Dictionary, args []types.Value, emit emit) error {
		overloads, err := findFunctions(d, args[0].Str())
		for i := 0; err == nil && i < len(overloads); i++ {
			if r := overloads[i]; r.Function.Procedure {
				err = rows(d, r, emit)
			} else {
				err = sqlerr.New(sqlerr.WrongObjectType, "function %s is not a procedure", r.Name)
			}
		}
		return err
	}
}

func helpParams(_ *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	for _, p := range r.Function.Params {
		mode := "I"
		if p.InOut {
			mode = "B"
		} else if p.Out {
			mode = "O"
		}
		emit(row{p.Name, describeField(schema.Column{Type: p.Type}).code, mode, deparse.Type(p.Type)})
	}
	return nil
}
