package stream

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/ingest/reject"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/stream/kafka"
	"github.com/tarn-db/tarn/internal/txn"
)

// applier applies one batch, within its transaction.
type applier struct {
	*Manager
	*schema.Stream
	settings *settings
	session  Session
	tx       *txn.Txn
	allowed  int64 // How many rejects; negative for any number.

	target
	done    int   // The messages at the start of the batch that are settled,
	applied int64 // those of them that were data and are not rejects,
	rejects []rejected
}

// target is a stream's table as its batch has locked it.
type target struct {
	table   *schema.Relation
	name    []string
	columns []schema.Column
	key     []int // Places in columns.
}

type rejected struct {
	message *kafka.Message
	cause   *sqlerr.Error
}

// fault is what is wrong with the message at a place in a run.
type fault struct {
	at    int
	cause *sqlerr.Error
}

// hold locks a relation's definition, and returns it with its name.
func (m *Manager) hold(ctx context.Context, tx *txn.Txn, id schema.ID) (*schema.Relation, []string, error) {
	if err := m.Catalog.LockRelation(ctx, tx, id, txn.Shared); err != nil {
		return nil, nil, err
	}
	relation, err := m.Catalog.RelationByID(tx, id)
	if err != nil {
		return nil, nil, err
	}
	home, err := m.Catalog.SchemaByID(tx, relation.Schema)
	if err != nil {
		return nil, nil, err
	}
	return relation, []string{home.Name, relation.Name}, nil
}

func (m *Manager) targetOf(ctx context.Context, tx *txn.Txn, s *schema.Stream) (t target, err error) {
	if t.table, t.name, err = m.hold(ctx, tx, s.Table); err != nil {
		return t, err
	}
	for _, c := range s.Columns {
		t.columns = append(t.columns, t.table.Columns[t.table.IndexOfField(c.ID)])
	}
	if s.Columns == nil {
		t.columns = writable(t.table)
	}
	for _, k := range s.Key {
		at := slices.IndexFunc(t.columns, func(c schema.Column) bool { return c.ID == k.ID })
		if t.key = append(t.key, at); at < 0 {
			return t, invalid("column %q is part of the stream's key, but is not one that messages give", k.Name)
		}
	}
	return t, nil
}

func writable(t *schema.Relation) []schema.Column {
	return slices.DeleteFunc(slices.Clone(t.Columns), func(c schema.Column) bool { return c.Generated != nil || t.Records(c.Name) })
}

func (a *applier) prepare(ctx context.Context, s Statement) (err error) {
	if a.target, err = a.targetOf(ctx, a.tx, a.Stream); err != nil || len(a.table.ForeignKeys)+len(a.table.ReferencedBy) == 0 {
		return err
	}
	return s.Exec("SET CONSTRAINTS ALL IMMEDIATE", nil) // A failure at the commit could not be traced to its message.
}

// apply writes a run of messages together. If one of them breaks a rule of the table, it undoes that and
// takes each half in turn. So the outcome is that of applying them one by one, and a few bad ones cost little.
func (a *applier) apply(ctx context.Context, messages []*kafka.Message) error {
	if len(messages) == 0 {
		return nil
	}
	start := a.tx.Savepoint()
	write := a.insert
	if a.settings.changes() {
		write = a.change
	}
	faults, err := write(ctx, messages)
	if err != nil {
		if !blamesRow(err) {
			return err
		}
		if a.tx.RollbackTo(start); len(messages) > 1 {
			half := len(messages) / 2
			if err := a.apply(ctx, messages[:half]); err != nil {
				return err
			}
			return a.apply(ctx, messages[half:])
		}
		faults = []fault{{0, sqlerr.From(err)}}
	}
	slices.SortStableFunc(faults, func(x, y fault) int { return cmp.Compare(x.at, y.at) })
	faults = slices.CompactFunc(faults, func(x, y fault) bool { return x.at == y.at })
	if room := int(a.allowed) - len(a.rejects); a.allowed >= 0 && len(faults) > room {
		a.tx.RollbackTo(start)
		if err := a.apply(ctx, messages[:faults[room].at]); err != nil {
			return err
		}
		return a.haltAt(messages[faults[room].at], faults[room].cause)
	}
	for _, f := range faults {
		a.rejects = append(a.rejects, rejected{messages[f.at], withoutLine(f.cause)})
	}
	for _, m := range messages {
		if !m.Attrs.IsControl() {
			a.applied++
		}
	}
	a.done, a.applied = a.done+len(messages), a.applied-int64(len(faults))
	return nil
}

// blamesRow reports whether an error comes of some row's values, and not of the stream's definition or the server's state.
func blamesRow(err error) bool {
	switch code := sqlerr.From(err).Code; code[:2] {
	case "21", "22", "23", "44":
		return code != sqlerr.SequenceLimitExceeded
	default:
		return code == sqlerr.ProgramLimitExceeded
	}
}

// withoutLine takes from an error the number of its line, which a message does not have.
func withoutLine(e *sqlerr.Error) *sqlerr.Error {
	plain := *e
	if rest, numbered := strings.CutPrefix(e.Message, "line "); numbered {
		plain.Message = strings.TrimLeft(rest, "0123456789,: ")
	}
	plain.Hint = respell(e.Hint)
	return &plain
}

func (a *applier) haltAt(m *kafka.Message, cause *sqlerr.Error) error {
	e := withoutLine(cause)
	e.Message = fmt.Sprintf("partition %d, offset %d: %s", m.Partition, m.Offset, e.Message)
	if a.ErrorTable == 0 {
		return &halt{e.WithHint("%s", strings.TrimSpace(e.Hint+" ALTER STREAM ... LOG INTO a table sets such messages aside."))}
	}
	return &halt{reject.OverLimit(*a.RejectLimit, e).WithHint("ALTER STREAM ... RESUME starts the count again.")}
}

func (a *applier) logRejects(ctx context.Context) error {
	if len(a.rejects) == 0 {
		return nil
	}
	rows, now := batch.NewBuilder(reject.Types()), time.Now()
	for _, r := range a.rejects {
		place := fmt.Sprintf("%s/%d", a.Topic, r.message.Partition)
		rows.AppendRow(reject.Row(0, now, place, copyio.Reject{Line: r.message.Offset, Raw: string(r.message.Value), Cause: r.cause}))
	}
	logged := rows.Finish()
	return a.session.Run(ctx, func(s Statement) error {
		_, name, err := a.hold(ctx, a.tx, a.ErrorTable)
		if err != nil {
			return err
		}
		return reject.Write(s, name, func(emit func(arrow.RecordBatch) error) error { return emit(logged) })
	})
}
