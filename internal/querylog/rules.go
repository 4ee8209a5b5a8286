package querylog

import (
	"context"
	"encoding/json"
	"reflect"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// The characters of QueryText unless a rule says otherwise, and the most that one may ask for.
const (
	DefaultTextLimit = 200
	MaxTextLimit     = 10_000
)

// Rule says what is logged of a user's statements.
type Rule struct {
	Off       bool  `json:"off,omitempty"`
	TextLimit int64 `json:"textLimit"`
	WithSQL   bool  `json:"withSQL,omitempty"` // Up to MaxText bytes are kept, whatever QueryText shows.
}

// Rules are never changed. They are one row of BFS:
//
//	version (1 byte) | Rules as JSON
type Rules struct {
	All   Rule               `json:"all"`
	Users map[schema.ID]Rule `json:"users,omitempty"`
}

const rulesVersion = 1

var rulesKey = bfs.NewKey(bfs.SystemSpace, 0).Text("query log rules")

// For returns a user's own rule, or else that for all.
func (r *Rules) For(user schema.ID) Rule {
	if own, found := r.Users[user]; found {
		return own
	}
	return r.All
}

// Rules returns those in force: the same pointer, until they change.
func (l *Log) Rules() *Rules { return l.rules.Load() }

// SetRule gives some users a rule once tx commits. With no users it replaces every rule.
func (l *Log) SetRule(ctx context.Context, tx *txn.Txn, rule Rule, users []schema.ID) error {
	if err := tx.Lock(ctx, rulesKey, txn.Exclusive); err != nil {
		return err
	}
	rules, err := readRules(tx.Latest())
	if err != nil {
		return err
	}
	if len(users) == 0 {
		rules = &Rules{All: rule}
	}
	for _, user := range users {
		rules.Users[user] = rule
	}
	text, _ := json.Marshal(rules) // It has only numbers and booleans.
	tx.Put(rulesKey, append([]byte{rulesVersion}, text...))
	tx.AfterEnd(func(bool) { l.mirror.Changed() })
	return nil
}

func (l *Log) loadRules() error {
	tx := l.txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	tx.StartStatement()
	rules, err := readRules(tx)
	if err == nil && !reflect.DeepEqual(rules, l.Rules()) {
		l.rules.Store(rules)
	}
	return err
}

func readRules(r txn.Reader) (*Rules, error) {
	rules := &Rules{All: Rule{TextLimit: DefaultTextLimit}, Users: map[schema.ID]Rule{}}
	switch row, found, err := r.Get(rulesKey); {
	case err != nil || !found:
		return rules, err
	case len(row) > 0 && row[0] > rulesVersion:
		return nil, sqlerr.Unsupported("rules of the query log in format %d", row[0])
	case len(row) == 0 || json.Unmarshal(row[1:], rules) != nil:
		return nil, sqlerr.New(sqlerr.DataCorrupted, "the rules of the query log are damaged")
	}
	return rules, nil
}
