// Package sysviews supplies the built-in views of schema dbc. Their rows are
// computed when a statement is bound, from that statement's snapshot.
package sysviews

import (
	"context"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs"
)

// Source is what the views describe.
type Source struct {
	Scope  *catalog.Scope
	Tables *ofs.Store
}

// tableView has rows for each table of the current database, which start with the table's schema and name.
type tableView struct {
	columns []schema.Column
	rows    func(ctx context.Context, s Source, t *schema.Relation) ([][]types.Value, error)
}

func column(name string, kind types.Kind) schema.Column {
	return schema.Column{Name: name, Type: types.Of(kind)}
}

var views = map[string]tableView{
	"ofstablesv": {
		columns: []schema.Column{
			column("version", types.Int8), column("objects", types.Int8), column("deletefiles", types.Int8),
			column("bytes", types.Int8), column("deltarows", types.Int8), column("retention", types.Interval),
			column("metadatalocation", types.Text),
		},
		rows: storageRows,
	},
	"multiversioninfotblv": {
		columns: []schema.Column{column("ofsstartversionnumber", types.Int8), column("versiontimestamp", types.Timestamptz)},
		rows:    versionRows,
	},
}

// Read returns the columns and rows of the view with that name; nil columns if there is none.
func (s Source) Read(ctx context.Context, name []string) (columns []schema.Column, rows [][]types.Value, err error) {
	view, ok := views[name[len(name)-1]]
	if !ok || len(name) != 2 || name[0] != "dbc" {
		return nil, nil, nil
	}
	err = s.eachTable(func(home *catalog.Schema, t *schema.Relation) error {
		found, err := view.rows(ctx, s, t)
		for _, row := range found {
			rows = append(rows, append([]types.Value{types.NewString(home.Name), types.NewString(t.Name)}, row...))
		}
		return err
	})
	return append([]schema.Column{column("databasename", types.Text), column("tablename", types.Text)}, view.columns...), rows, err
}

func (s Source) eachTable(visit func(*catalog.Schema, *schema.Relation) error) error {
	schemas, err := s.Scope.Catalog.Schemas(s.Scope.Txn, s.Scope.Database.ID)
	if err != nil {
		return err
	}
	for _, home := range schemas {
		if home.Temporary && home.Name != s.Scope.TempSchema {
			continue
		}
		relations, err := s.Scope.Catalog.Relations(s.Scope.Txn, home.ID)
		if err != nil {
			return err
		}
		for _, r := range relations {
			if !r.InOFS() {
				continue
			}
			if err := visit(home, r); err != nil {
				return err
			}
		}
	}
	return nil
}
