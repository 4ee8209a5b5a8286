package session

import (
	"context"

	upkeep "github.com/tarn-db/tarn/internal/exec/joinindex"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/joinindex"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

func (d definer) BindNewJoinIndex(text string) (*joinindex.Definition, []schema.ViewSource, error) {
	return d.storedBinder().NewJoinIndex(text)
}

func (d definer) BindJoinIndex(index *schema.Relation) (*joinindex.Definition, error) {
	return d.storedBinder().JoinIndex(index)
}

func (d definer) FillJoinIndex(ctx context.Context, index *schema.Relation) error {
	definition, err := d.BindJoinIndex(index)
	if err != nil {
		return err
	}
	maintainer := upkeep.Maintainer{Dispatcher: d.engine.dispatcher, Trees: d.engine.trees, Catalog: d.engine.catalog}
	return maintainer.Fill(&rowexec.Run{Ctx: ctx, Txn: d.tx, Env: d.env}, definition.JoinIndex)
}
