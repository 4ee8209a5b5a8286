package session

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// RunOutside implements [ddl.OutsideSession].
func (d definer) RunOutside(st ast.Definition) (string, error) {
	return d.foreign().Run(outside{d}, st)
}

func (o outside) Insert(st *ast.Insert) (int64, error) {
	m, err := o.binder().Modify(st)
	if err != nil {
		return 0, err
	}
	return o.write(m)
}

// StandsAlone reports whether no other statement can fail after this one and undo its transaction.
func (o outside) StandsAlone() bool { return !o.inBlock() && o.macro == nil && !o.nested }

// OutsideRelation implements [dbc.OutsideHost].
func (s *Session) OutsideRelation(d *dictionary.Dictionary, name []string) (*schema.Relation, error) {
	r, rights := &run{Session: s, ctx: d.Context(), tx: d.Scope().Txn, env: d.Env()}, d.Rights()
	return r.foreign().Open(&binder.Mention{Ref: &ast.TableRef{Name: ast.Name{Parts: name}}, Actor: rights, Invoker: rights})
}
