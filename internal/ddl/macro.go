package ddl

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function/phrase"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// createMacro stores a macro whose statements the session has checked.
func (r *run) createMacro(s *ast.CreateMacro) error {
	return r.createOrReplace(s.Name, ast.MacroObject, s.Replace, func(macro *schema.Relation) (err error) {
		macro.Macro, err = r.defineMacro(s)
		return err
	})
}

// createOrReplace stores a relation whose whole definition define gives.
func (r *run) createOrReplace(name ast.Name, kind ast.ObjectKind, replace bool, define func(*schema.Relation) error) error {
	home, err := r.homeFor(name, false)
	if err != nil {
		return err
	}
	fresh := &schema.Relation{Schema: home.ID, Name: name.Last(), Temporary: home.Temporary}
	if err := define(fresh); err != nil {
		return err
	}
	old, err := r.Catalog.Relation(r.tx, home.ID, fresh.Name)
	switch {
	case err != nil:
		return err
	case old == nil:
		return r.create(fresh)
	case !replace:
		return relationExists(fresh.Name, name)
	case kindOf(old) != kind:
		return wrongKind(name, kind)
	}
	if err := r.succeed(old, fresh); err != nil {
		return at(name, err)
	}
	return r.Catalog.UpdateRelation(r.ctx, r.tx, fresh)
}

func (r *run) defineMacro(s *ast.CreateMacro) (*schema.Macro, error) {
	macro := &schema.Macro{Body: s.Body}
	var err error
	if macro.SearchPath, err = r.permanentPath(); err != nil {
		return nil, err
	}
	for _, def := range s.Params {
		p := schema.MacroParam{Name: def.Name.Name, NotNull: def.NotNull, Format: def.Format}
		if p.Type, err = r.session.Type(def.Type); err != nil {
			return nil, err
		}
		if p.Format != "" {
			if _, err := phrase.Compile(p.Format, p.Type); err != nil {
				return nil, sqlerr.From(err).At(def.Name.Position())
			}
		}
		if def.Default != nil {
			if err := r.session.BindDefault(def.Default.Expr, p.Type); err != nil {
				return nil, err
			}
			p.Default = def.Default.Text
		}
		macro.Params = append(macro.Params, p)
	}
	return macro, nil
}
