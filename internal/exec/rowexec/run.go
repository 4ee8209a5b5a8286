package rowexec

import (
	"context"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

// Run is one execution of a statement.
type Run struct {
	Ctx  context.Context
	Txn  *txn.Txn
	Env  *types.Env
	Args []types.Value // The values of the plan's parameters.
}
