package dbc

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
	"github.com/tarn-db/tarn/internal/sysviews/pgcatalog"
)

const shownColumns = "Request Text text"

func init() {
	for _, kind := range []string{"table", "view", "macro", "join index", "sequence"} {
		addInquiry("show "+kind, shownColumns, kind, show)
		for _, reader := range []dialect.Dialect{dialect.TeradataBTET, dialect.TeradataANSI} {
			addInquiry("show "+kind+" in "+strings.ToLower(reader.String()), shownColumns, kind, showIn(reader))
		}
	}
	dictionary.AddSetFunction("show function(text)", shownColumns, showFunctions, dictionary.Hidden)
}

// addInquiry defines a function whose argument names a relation of some kind.
func addInquiry(name, columns, kind string, rows func(*dictionary.Dictionary, *schema.Relation, emit) error) {
	dictionary.AddSetFunction(name+"(text)", columns, func(d *dictionary.Dictionary, args []types.Value, emit emit) error {
		r, err := find(d, args[0].Str(), kind)
		if err != nil {
			return err
		}
		return rows(d, r, emit)
	}, dictionary.Hidden)
}

const tableOrView, anyKind = "table or view", ""

// find returns the relation that a name means, if the role sees it and it is of the kind that is wanted.
func find(d *dictionary.Dictionary, name, kind string) (*schema.Relation, error) {
	r, err := schema.FindSpelled(name, func(parts []string) (*schema.Relation, error) {
		if outside, err := findOutside(d, parts); outside != nil || err != nil {
			return outside, err
		}
		found, err := d.Scope().Find(parts)
		if found == nil {
			return nil, err
		}
		return d.Relation(found.ID), nil
	})
	if err != nil {
		return nil, err
	}
	if is := kindOf(d, r); is != kind && kind != anyKind && (kind != tableOrView || is != "table" && is != "view") {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%s %q is not a %s", is, r.Name, kind)
	}
	return r, nil
}

// kindOf returns the words by which HELP and SHOW know r's kind.
func kindOf(d *dictionary.Dictionary, r *schema.Relation) string {
	if _, index := singleTableJoinIndex(d, r); index != nil {
		return "join index"
	} else if r.Materialized != nil || r.System {
		return "view"
	} else if r.Foreign != nil {
		return "table"
	}
	return r.Kind()
}

// singleTableJoinIndex returns the one whose name r holds, if any, and its table.
func singleTableJoinIndex(d *dictionary.Dictionary, r *schema.Relation) (*schema.Relation, *schema.Index) {
	if r.IndexOn == 0 {
		return nil, nil
	}
	t := d.Relation(r.IndexOn)
	for i, index := range t.Indexes {
		if index.Name == r.Name && index.Kind == schema.SingleTableJoin {
			return t, &t.Indexes[i]
		}
	}
	return nil, nil
}

var show = showIn(dialect.Postgres)

// showIn returns the SHOW whose text is to be run in a dialect.
func showIn(reader dialect.Dialect) func(*dictionary.Dictionary, *schema.Relation, emit) error {
	return func(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
		return showFor(d, r, reader, emit)
	}
}

// writtenIn returns the dialect of a view or a macro, if that is Teradata's.
func writtenIn(r *schema.Relation) (d dialect.Dialect) {
	if r.View != nil {
		d, _ = parser.Disclose(r.View.SQL)
	} else if r.Macro != nil {
		d, _ = parser.Disclose(r.Macro.Body)
	}
	if !d.Teradata() {
		return dialect.Postgres
	}
	return d
}

func showFor(d *dictionary.Dictionary, r *schema.Relation, reader dialect.Dialect, emit emit) error {
	if r.System {
		return sqlerr.Unsupported("SHOW of what is built in").WithHint("HELP VIEW lists its columns.")
	}
	if r.ID == 0 && r.Foreign != nil { // A datalake's table has its whole text.
		emit(row{r.Foreign.Clauses})
		return nil
	}
	text := requestText(d, r, reader)
	if text == "" {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "the definition of %s %q tells of more than this role may see", kindOf(d, r), r.Name)
	}
	emit(row{text})
	return nil
}

// showFunctions gives a row for each overload of a name.
func showFunctions(d *dictionary.Dictionary, args []types.Value, emit emit) error {
	overloads, err := findFunctions(d, args[0].Str())
	for i := 0; err == nil && i < len(overloads); i++ {
		err = show(d, overloads[i], emit)
	}
	return err
}

func findFunctions(d *dictionary.Dictionary, name string) (overloads []*schema.Relation, err error) {
	_, err = schema.FindSpelled(name, func(parts []string) (_ *schema.Relation, err error) {
		if overloads, err = d.Scope().Functions(parts); err != nil {
			return nil, err
		}
		overloads = slices.DeleteFunc(slices.Clone(overloads), func(r *schema.Relation) bool { return d.Relation(r.ID) == nil })
		if len(overloads) == 0 {
			return nil, sqlerr.New(sqlerr.UndefinedFunction, "no function named %s has been created", name)
		}
		return overloads[0], nil
	})
	return overloads, err
}

// requestText returns the statements that would make r today, or "" if they would tell of what the role may not see.
func requestText(d *dictionary.Dictionary, r *schema.Relation, reader dialect.Dialect) string {
	scope := d.Scope()
	printer := deparse.Printer{
		Reader: reader,
		// Beyond what is checked below, it finds only the sequences of columns, which are a part of their table.
		Find: func(id schema.ID) *schema.Relation {
			if found := d.Relation(id); found != nil {
				return found
			}
			found, _ := scope.Catalog.RelationByID(scope.Txn, id)
			if found == nil || found.Sequence == nil || found.Sequence.Owner != r.ID {
				return nil
			}
			return found
		},
		Qualifier: func(r *schema.Relation) string {
			if home := d.Schema(r.Schema); home != nil && !home.Temporary {
				return home.Name
			}
			return ""
		},
	}
	switch t, index := singleTableJoinIndex(d, r); {
	case r.Datalake != nil:
		return datalakeText(d, r)
	case r.Macro != nil:
		if d.Rights().Owns(r.Guard) { // To hold EXECUTE is to know nothing of the tables behind it.
			return printer.Macro(r)
		}
	case r.Authorization != nil:
		return authorizationText(printer.Name(r), r.Authorization)
	case r.Sequence != nil:
		return printer.Sequence(r)
	case r.Function != nil && r.Function.Language == ast.SPL:
		if _, text := parser.Disclose(r.Function.Body.SQL); d.Rights().Owns(r.Guard) {
			return "REPLACE PROCEDURE " + printer.Name(r) + " " + text + ";"
		}
	case r.Function != nil:
		return pgcatalog.FunctionDefinition(d, r)
	case r.View != nil, r.Materialized != nil:
		if pgcatalog.Definition(d, r, deparse.Plain) != "" {
			return printer.View(r)
		}
	case r.JoinIndex != nil:
		return printer.JoinIndex(r)
	case index != nil:
		if seesWhole(d, t) {
			return printer.SingleTableJoinIndex(t, index)
		}
	case r.Foreign != nil && seesWhole(d, r):
		return foreignTableText(d, printer.Name(r), r)
	case seesWhole(d, r):
		return printer.Table(r)
	}
	return ""
}

// seesWhole reports whether the role sees every column of a table, and all that its foreign keys refer to.
func seesWhole(d *dictionary.Dictionary, t *schema.Relation) bool {
	return !slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return !d.Rights().SeesColumn(t, c.ID) }) &&
		!slices.ContainsFunc(t.ForeignKeys, func(key schema.ForeignKey) bool {
			parent := d.Relation(key.Parent)
			return parent == nil || !seesColumns(d, parent, key.ParentColumns)
		})
}
