package dispatch

import (
	"github.com/tarn-db/tarn/internal/sql/joinindex"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/txn"
)

// behind, in a transaction's memo, marks a join index that lacks the transaction's changes.
type behind schema.ID

const anyJoinIndex behind = 0

// MarkBehind keeps the rest of a transaction's queries from reading a join index.
func MarkBehind(tx *txn.Txn, index schema.ID) {
	tx.Memo().Store(behind(index), nil)
	tx.Memo().Store(anyJoinIndex, nil)
}

// JoinIndexesBehind reports whether [MarkBehind] was called for tx, which
// then can share no plan that has join indexes with other transactions.
func JoinIndexesBehind(tx *txn.Txn) bool {
	_, marked := tx.Memo().Load(anyJoinIndex)
	return marked
}

// withJoinIndexes returns q, or a copy that reads those of its join indexes that tx may.
func (d *Dispatcher) withJoinIndexes(tx *txn.Txn, q *plan.Query) *plan.Query {
	var usable []joinindex.Candidate
	for _, index := range q.JoinIndexes {
		if _, marked := tx.Memo().Load(behind(index.Relation.ID)); !marked {
			usable = append(usable, joinindex.Candidate{JoinIndex: index, Rows: d.Trees.Statistics(index.Relation).Rows})
		}
	}
	if len(usable) == 0 {
		return q
	}
	d.estimate(q)
	return joinindex.Rewrite(q, usable)
}
