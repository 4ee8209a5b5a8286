package session

import (
	"github.com/tarn-db/tarn/internal/session/plancache"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// Dictionary implements [types.Catalog]. Most statements never call it, and so pay nothing.
func (r *run) Dictionary() types.Dictionary {
	if r.dictionary == nil {
		r.dictionary = r.engine.systemRows.Open(dictionary.Statement{
			Ctx: r.ctx, Scope: r.scopeIn(r.tx), Epoch: plancache.Epoch(r.tx), Env: r.env,
			Tables: r.engine.tables, Trees: r.engine.trees, Host: r.Session,
		})
	}
	return r.dictionary
}
