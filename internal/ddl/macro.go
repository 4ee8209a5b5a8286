package ddl

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// createMacro stores a macro whose statements the session has checked.
func (r *run) createMacro(s *ast.CreateMacro) error {
	home, err := r.homeFor(s.Name, false)
	if err != nil {
		return err
	}
	macro := &schema.Relation{Schema: home.ID, Name: s.Name.Last(), Temporary: home.Temporary}
	if macro.Macro, err = r.defineMacro(s); err != nil {
		return err
	}
	old, err := r.Catalog.Relation(r.tx, home.ID, macro.Name)
	switch {
	case err != nil:
		return err
	case old == nil:
		return r.create(macro)
	case !s.Replace:
		return relationExists(macro.Name, s.Name)
	case old.Macro == nil:
		return wrongKind(s.Name, ast.MacroObject)
	}
	if err := r.succeed(old, macro); err != nil {
		return at(s.Name, err)
	}
	return r.Catalog.UpdateRelation(r.ctx, r.tx, macro)
}

func (r *run) defineMacro(s *ast.CreateMacro) (*schema.Macro, error) {
	macro := &schema.Macro{Body: s.Body}
	var err error
	if macro.SearchPath, err = r.permanentPath(); err != nil {
		return nil, err
	}
	for _, def := range s.Params {
		p := schema.MacroParam{Name: def.Name.Name, NotNull: def.NotNull}
		if p.Type, err = r.session.Type(def.Type); err != nil {
			return nil, err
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
