package session

import (
	"context"
	"time"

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

// warmDictionary reads the catalog ahead of the first client that asks about it. A very large one is finished in the background.
func (e *Engine) warmDictionary() {
	const patience = time.Second
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := e.systemRows.Warm(ctx, e.catalog, e.txns); err != nil && ctx.Err() == nil {
			e.log.Warn("the catalog could not be read ahead", "error", err)
		}
	}()
	e.onClose(func() {
		cancel()
		<-done
	})
	select {
	case <-done:
	case <-time.After(patience):
	}
}
