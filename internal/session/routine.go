package session

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// These are the methods by which functions, materialized views and generated columns are defined.

func (d definer) ChecksFunctionBodies() bool { return d.settings.CheckFunctionBodies() }

func (d definer) BindFunction(f *schema.Relation) ([]schema.ViewSource, error) {
	return d.storedBinder().Function(f)
}

func (d definer) CheckSources(text string, t *schema.Relation) ([]schema.ViewSource, error) {
	return d.storedBinder().CheckSources(text, t)
}

func (d definer) BindGenerated(e ast.Expr, t *schema.Relation) (map[string]schema.FieldID, types.Type, error) {
	return d.storedBinder().Generation(e, t)
}

func (d definer) BindMaterialized(text string) ([]schema.Column, []schema.ViewSource, error) {
	columns, sources, err := d.BindView(text)
	for i, c := range columns {
		columns[i].Type = roomyType(c.Type)
	}
	return columns, sources, err
}

// Refresh has a run of its own, in which the catalogs and the functions that read them answer to the view's owner too.
func (d definer) Refresh(view *schema.Relation) (int64, error) {
	d.standIn = view.Owner
	defer func() { d.standIn = 0 }()
	d.run = d.newRun(d.ctx, nil)
	m, err := d.storedBinder().Refresh(view)
	if err != nil {
		return 0, err
	}
	return d.write(m)
}
