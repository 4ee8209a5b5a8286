package node

import (
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// admitOperator fails if a step ends in a body that is not for a node of this role.
func (n *Node) admitOperator(op *step.Operator) error {
	if op == nil || !op.Analytic || n.config.Role == Analytic {
		return nil
	}
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%s runs only on an ANALYTIC compute group", op.Function).
		WithHint("Choose one that has a running or suspended profile, with SET SESSION COMPUTE GROUP.")
}
