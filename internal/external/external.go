// Package external finds the source behind each mention of something outside Tarn, and hands it the changes that are made to it.
//
// A [Kind] of source is a package of its own below this one, and a line in package kinds. It opens a [Table] for a stored
// foreign table, for a name of another system, or for a table operator. A [Statement] opens each once, however often it is bound,
// so all its mentions see one state. Package source says how a table's rows are read.
package external

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/external/authorization"
	"github.com/tarn-db/tarn/internal/external/source"
	"github.com/tarn-db/tarn/internal/ingest/reject"
	"github.com/tarn-db/tarn/internal/node"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Opener opens what a request mentions. It changes nothing, since the statement may only be described or explained.
type Opener func(*Request) (*Table, error)

// Kind is a kind of source. Any of its functions may be nil. They are called by many statements at once.
type Kind struct {
	Name   string // That of [schema.Foreign.Kind].
	Define Definer
	// Stored opens a foreign table of this kind. The actor holds a privilege on it.
	Stored Opener
	// Named opens t@server, or a name of three parts that is not of this database. It returns nil for one that is not its own.
	Named Opener
	// Operators open the table operators, by their names in lower case.
	Operators map[string]Opener
	Run       Runner
}

// Services are the parts of a server that sources use.
type Services struct {
	Gate           *reach.Gate
	Authorizations *authorization.Store
	Node           *node.Node // The primary's.
	Spools         *spool.Store
	Log            *slog.Logger
}

// Session is the session that runs a statement.
type Session interface {
	reject.Session
	// Scope resolves names in the statement's transaction, with the rights of its current role.
	Scope() *catalog.Scope
	Env() *types.Env
	InTransactionBlock() bool
	Type(ast.TypeName) (types.Type, error)
	// Notice sends a notice, or a warning if its code is 01000.
	Notice(*sqlerr.Error)
	// StandsAlone reports whether the statement is a transaction of its own, and in no macro or function.
	StandsAlone() bool
	// BeginEffects fails in a read-only transaction. Otherwise the statement will not be run again after a conflict.
	BeginEffects() error
	// Cluster returns the nodes of the statement's compute group, for [Statement.NewCrew].
	Cluster() *dispatch.Crew
	// Start runs a query within the statement. Its keeper may be nil.
	Start(*plan.Query, dispatch.Keeper) (*dispatch.Rows, error)
}

// Request asks a kind to open a table. The table may keep it for as long as the statement lasts.
type Request struct {
	*binder.Mention
	*Statement
}

// Table is a foreign relation as one statement sees it.
type Table struct {
	// Columns have ids of the kind's choosing, from 1 and below 2,000,000,000. A stored table that leaves them nil has its own.
	Columns []schema.Column
	Hidden  int // Counts the last columns, which * leaves out.
	// Declared picks those of Columns that keep their collation; see [schema.Opened]. It may be nil.
	Declared func(schema.FieldID) bool
	// Guard decides who may read and change it, unless it is stored. With no owner, it is the actor's.
	Guard schema.Guard
	// Needs is the relation, such as a data lake or a server, without which a view could not read it; or 0.
	Needs schema.ID
	Where string // Ends the phrase "a scan of t in" in EXPLAIN. It holds no secret.
	Text  string // What SHOW TABLE says of it, unless it is stored.

	// One of Files and Rows is set.
	Files source.Files
	Rows  source.Rows
	// Private says that only the primary can reach the files.
	Private bool
	LeftOut float64 // See [schema.Opened].

	Sink   Sink
	Writes schema.Privileges // The changes that Sink takes: some of Insert, Update and Delete.
}

// Registry is a server's kinds.
type Registry struct {
	Services
	Kinds []Kind
}

// Statement is the [binder.Outside] of one statement. It belongs to that statement's goroutine.
type Statement struct {
	*Registry
	Session
	Ctx context.Context

	opened map[mention]*schema.Relation
	sinks  map[*schema.Relation]Sink
}

// mention is the same for any two that must see one state.
type mention struct {
	actor, stored schema.ID
	text          string
}

func keyOf(m *binder.Mention) mention {
	key := mention{actor: m.Actor.Role}
	switch op := m.Operator; {
	case op != nil && op.On != nil:
		key.text = fmt.Sprintf("%p", op) // Its input is its own.
	case op != nil:
		key.text, key.stored = op.Name, m.Needed
		for _, option := range op.Options {
			if key.text += fmt.Sprintf(" %s %q", option.Name, option.Value); option.Object != nil {
				key.text += fmt.Sprintf("%q", option.Object.Parts)
			}
		}
	case m.Stored != nil:
		key.stored = m.Stored.ID
	default:
		key.text = fmt.Sprintf("%q %q", m.Ref.Parts, m.Ref.Server)
	}
	if m.AsOf != nil {
		key.text += " " + types.Literal(m.AsOf.Of, m.AsOf.Value)
	}
	return key
}

// Open implements [binder.Outside].
func (s *Statement) Open(m *binder.Mention) (*schema.Relation, error) {
	key := keyOf(m)
	if relation := s.opened[key]; relation != nil {
		return relation, nil
	}
	kind, table, err := s.open(&Request{m, s})
	if table == nil || err != nil {
		return nil, err
	}
	relation := table.relation(kind, m)
	if s.opened == nil {
		s.opened, s.sinks = map[mention]*schema.Relation{}, map[*schema.Relation]Sink{}
	}
	s.opened[key], s.sinks[relation] = relation, table.Sink
	return relation, nil
}

func (s *Statement) open(r *Request) (kind string, table *Table, err error) {
	for _, k := range s.Kinds {
		var open Opener
		switch {
		case r.Operator != nil:
			open = k.Operators[r.Operator.Name]
		case r.Stored == nil:
			open = k.Named
		case r.Stored.Foreign.Kind == k.Name:
			open = k.Stored
		}
		if open == nil {
			continue
		}
		if table, err = open(r); table != nil || err != nil {
			return k.Name, table, err
		}
	}
	switch {
	case r.Operator != nil:
		err = sqlerr.Unsupported("the table operator %s", strings.ToUpper(r.Operator.Name))
	case r.Stored != nil:
		err = sqlerr.Unsupported("a foreign table of the kind %q", r.Stored.Foreign.Kind)
	}
	return "", nil, err
}

func (t *Table) relation(kind string, m *binder.Mention) *schema.Relation {
	relation, foreign := schema.Relation{Guard: t.Guard}, schema.Foreign{Kind: kind, Clauses: t.Text}
	switch {
	case m.Stored != nil:
		relation, foreign = *m.Stored, *m.Stored.Foreign
	case m.Operator != nil:
		relation.Name = m.Operator.Name
	case m.Ref.Server != "":
		relation.Name = strings.Join(m.Ref.Parts, ".") + "@" + m.Ref.Server
	default:
		relation.Name = strings.Join(m.Ref.Parts, ".")
	}
	if relation.Owner == 0 {
		relation.Owner = m.Actor.Role
	}
	if t.Columns != nil {
		relation.Columns = slices.Clip(t.Columns)
	}
	if t.Needs != 0 {
		foreign.Needs = []schema.ID{t.Needs}
	}
	foreign.Opened = &schema.Opened{Source: t.Files, Where: t.Where, Private: t.Private, Hidden: t.Hidden, LeftOut: t.LeftOut, Writes: t.Writes}
	foreign.Opened.Declared = func(id schema.FieldID) bool { return t.Columns == nil || t.Declared != nil && t.Declared(id) }
	if t.Files == nil {
		foreign.Opened.Source, foreign.Opened.Fed = t.Rows, true
	}
	relation.Foreign = &foreign
	return &relation
}
