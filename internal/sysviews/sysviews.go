// Package sysviews supplies the built-in views of schemas dbc and pg_catalog. Their
// rows are computed when a statement is bound, from that statement's snapshot.
package sysviews

import (
	"context"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs"
	"github.com/tarn-db/tarn/internal/storage/tree"
)

// Source is what the views describe.
type Source struct {
	Scope  *catalog.Scope
	Tables *ofs.Store
	Trees  *tree.Store
}

// view has rows for each relation of the current database that it covers.
type view struct {
	columns []schema.Column
	covers  func(*schema.Relation) bool
	rows    func(ctx context.Context, s Source, r *schema.Relation) ([][]types.Value, error)
}

func column(name string, kind types.Kind) schema.Column {
	return schema.Column{Name: name, Type: types.Of(kind)}
}

// The columns and rows of a view in dbc follow the relation's schema and name.
var views = map[string]view{
	"dbc.tablesv": {
		columns: []schema.Column{column("tablekind", types.Text), column("storage", types.Text)},
		covers:  func(r *schema.Relation) bool { return tableKind(r) != "" }, rows: tableRows,
	},
	"dbc.partitionsv": {
		columns: []schema.Column{
			column("partitionlevel", types.Int4), column("partitionnumber", types.Int4),
			column("partitionname", types.Text), column("condition", types.Text),
		},
		covers: func(r *schema.Relation) bool { return r.Partitioning != nil }, rows: partitionRows,
	},
	"dbc.ofstablesv": {
		columns: []schema.Column{
			column("version", types.Int8), column("objects", types.Int8), column("deletefiles", types.Int8),
			column("bytes", types.Int8), column("deltarows", types.Int8), column("retention", types.Interval),
			column("metadatalocation", types.Text),
		},
		covers: (*schema.Relation).InOFS, rows: storageRows,
	},
	"dbc.multiversioninfotblv": {
		columns: []schema.Column{column("ofsstartversionnumber", types.Int8), column("versiontimestamp", types.Timestamptz)},
		covers:  (*schema.Relation).InOFS, rows: versionRows,
	},
	"dbc.bfstablesv": {
		columns: []schema.Column{
			column("rowcount", types.Int8), column("bytes", types.Int8), column("distribution", types.Text),
			column("primaryindex", types.Text), column("uniqueflag", types.Text), column("partitioned", types.Bool),
		},
		covers: func(r *schema.Relation) bool { return r.IsTable() && r.InBFS() }, rows: rowTableRows,
	},
	"dbc.indicesv": {
		columns: []schema.Column{
			column("indexnumber", types.Int4), column("indextype", types.Text), column("uniqueflag", types.Text),
			column("indexname", types.Text), column("columnname", types.Text), column("columnposition", types.Int4),
		},
		covers: func(r *schema.Relation) bool { return r.IsTable() || r.JoinIndex != nil }, rows: indexRows,
	},
}

// Read returns the columns and rows of the view with that name; nil columns if there is none.
func (s Source) Read(ctx context.Context, name []string) (columns []schema.Column, rows [][]types.Value, err error) {
	if len(name) == 1 && strings.HasPrefix(name[0], "pg_") {
		name = []string{"pg_catalog", name[0]} // That schema is first on every search path.
	}
	if len(name) != 2 {
		return nil, nil, nil
	}
	v, ok := views[name[0]+"."+name[1]]
	if !ok {
		return nil, nil, nil
	}
	if name[0] == "dbc" {
		columns = []schema.Column{column("databasename", types.Text), column("tablename", types.Text)}
	}
	err = s.eachRelation(func(home *catalog.Schema, r *schema.Relation) error {
		if !v.covers(r) {
			return nil
		}
		found, err := v.rows(ctx, s, r)
		for _, row := range found {
			if columns != nil {
				row = append([]types.Value{types.NewString(home.Name), types.NewString(r.Name)}, row...)
			}
			rows = append(rows, row)
		}
		return err
	})
	return append(columns, v.columns...), rows, err
}

func (s Source) eachRelation(visit func(*catalog.Schema, *schema.Relation) error) error {
	schemas, err := s.Scope.Catalog.Schemas(s.Scope.Txn, s.Scope.Database.ID)
	if err != nil {
		return err
	}
	for _, home := range schemas {
		if home.Temporary && home.Name != s.Scope.TempSchema {
			continue
		}
		relations, err := s.Scope.Catalog.Relations(s.Scope.Txn, home.ID)
		for i := 0; err == nil && i < len(relations); i++ {
			err = visit(home, relations[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
