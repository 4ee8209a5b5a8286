package ofs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
	"github.com/tarn-db/tarn/internal/storage/ofs/tuning"
	"github.com/tarn-db/tarn/internal/txn"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// sampledBytes bounds a sampled string. Longer ones are neither coded nor ordered.
const sampledBytes = 256

// Tuning is what has been chosen and proved for a table.
type Tuning struct {
	tuning.Choice
	Scans    int       `json:"scans"` // How many it was last examined for.
	Examined time.Time `json:"examined"`
	// Unique are the columns that repeat no value, until [pointer.Filled] moves on from ProvedOf.
	Unique   []step.Column `json:"unique,omitempty"`
	ProvedOf string        `json:"provedOf,omitempty"`
}

// tuningOf returns as much of a table's tuning as holds of a view of it.
func (s *Store) tuningOf(r txn.Reader, t *schema.Relation, v view) (Tuning, error) {
	found, ok, err := s.table(t.ID).tunings.read(r, tuningPart.of(t.ID))
	if !ok || err != nil {
		return Tuning{}, err
	}
	columns := storedColumns(t)
	found.Arrangement = found.Within(columns)
	found.Unique = slices.DeleteFunc(slices.Clone(found.Unique), func(c step.Column) bool { return !v.unfilledSince(found.ProvedOf) || !slices.Contains(columns, c) })
	return found, nil
}

// Tuning describes how a table has been tuned.
func (s *Store) Tuning(ctx context.Context, r txn.Reader, t *schema.Relation) (Tuning, error) {
	v, err := s.viewOf(ctx, r, t.ID)
	if err != nil {
		return Tuning{}, err
	}
	return s.tuningOf(r, t, v)
}

// tune examines some tables for their workloads. In the background it stops when the budget is spent.
func (s *Store) tune(ctx context.Context, tables []schema.ID, m manner) (err error) {
	s.tuner.tuning.Lock()
	defer s.tuner.tuning.Unlock()
	for _, id := range tables {
		began := time.Now()
		if m.background && !s.tuner.budget.Allows(began) {
			break
		}
		rebuild, failure := s.tuneTable(ctx, id, s.tuner.take(id), m)
		s.tuner.budget.Spend(time.Now(), time.Since(began)+rebuild)
		err = errors.Join(err, failure)
	}
	return err
}

// tuneTable stores a table's tuning, and returns the work that it will cause.
func (s *Store) tuneTable(ctx context.Context, id schema.ID, uses []tuning.Use, m manner) (rebuild time.Duration, err error) {
	if uses != nil && !s.policy.Untuned {
		if err := s.merge(ctx, id, m); err != nil && !errors.Is(err, errGaveWay) { // A key is proved only of objects.
			return 0, err
		}
	}
	tx := s.txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	tx.StartStatement()
	snap, err := s.snapshotByID(ctx, tx, id)
	if snap == nil || err != nil {
		return 0, err
	}
	defer snap.Close()
	t, next := snap.layout.Table, snap.tuning
	switch off := s.policy.Untuned || t.Untuned; {
	case off && !next.Examined.IsZero():
		next = Tuning{Choice: tuning.Choice{Arrangement: step.Arrangement{Version: next.Version + 1}}}
	case off || uses == nil:
		return 0, nil
	default:
		if next, err = s.examineUses(ctx, tx, snap, uses, m.background); err != nil {
			return 0, err
		}
	}
	tx.Put(tuningPart.of(id), encodeRecord(next))
	if err := tx.Commit(ctx); err != nil || next.Version == snap.tuning.Version {
		return 0, err
	}
	s.node.Arrange(id, next.Arrangement)
	return tuning.Rebuild(snap.view.rows(), len(t.Columns)), nil
}

// snapshotByID returns nil if the table is gone, or has left OFS.
func (s *Store) snapshotByID(ctx context.Context, tx *txn.Txn, id schema.ID) (*Snapshot, error) {
	t, err := s.catalog.RelationByID(tx, id)
	if t == nil || err != nil || !t.InOFS() {
		return nil, err
	}
	return s.Snapshot(ctx, tx, t)
}

func (s *Store) examineUses(ctx context.Context, tx *txn.Txn, snap *Snapshot, uses []tuning.Use, background bool) (next Tuning, err error) {
	p := tuning.Problem{Uses: uses, Present: snap.tuning.Choice, KeepOrder: len(snap.layout.Table.OrderBy) > 0}
	filtered, keys := tuning.Fields(uses)
	fields := slices.Concat(filtered, keys, tuning.Codable(uses))
	for _, key := range p.Present.Order {
		fields = append(fields, key.Field)
	}
	if p.Sample, err = snap.sample(ctx, fields, background); err != nil {
		return next, err
	}
	if p.Partners, err = s.samplePartners(ctx, tx, uses, background); err != nil {
		return next, err
	}
	var pace governor.Pace
	next = Tuning{Scans: len(uses), Examined: time.Now()}
	next.Choice, err = tuning.Choose(p, func() error { return pace.Step(ctx) })
	if pace.Rest(); err == nil && snap.view.unfilledSince(snap.view.pointer.Filled) {
		next.ProvedOf = snap.view.pointer.Filled
		next.Unique, err = snap.proveKeys(ctx, slices.DeleteFunc(keys, p.Sample.Repeats), background)
	}
	return next, err
}

// samplePartners samples the tables whose conditions narrow some scans through joins.
func (s *Store) samplePartners(ctx context.Context, tx *txn.Txn, uses []tuning.Use, background bool) (map[schema.ID]*tuning.Sample, error) {
	samples := map[schema.ID]*tuning.Sample{}
	for id, fields := range tuning.Partners(uses) {
		snap, err := s.snapshotByID(ctx, tx, id)
		if snap != nil {
			samples[id], err = snap.sample(ctx, fields, background)
			snap.Close()
		}
		if err != nil {
			return nil, err
		}
	}
	return samples, nil
}

// sample leaves out the columns whose values have no order.
func (s *Snapshot) sample(ctx context.Context, fields []schema.FieldID, background bool) (*tuning.Sample, error) {
	columns := slices.DeleteFunc(storedColumns(s.layout.Table), func(c step.Column) bool {
		return !slices.Contains(fields, c.Field) || !bounds.Ordered(c.Type) || c.Type.IsCollated() || c.Type.Is(types.Bytea)
	})
	items, values := make([]string, len(columns)), make([][]types.Value, len(columns))
	for i, c := range columns {
		if items[i] = step.ColumnName(c.Field); c.Type.IsString() {
			items[i] = fmt.Sprintf("left(%s, %d)", items[i], sampledBytes)
		}
	}
	address, rows := step.ColumnName(step.AddressField), s.view.rows()
	query := fmt.Sprintf("SELECT %s FROM %s WHERE hash(%s) %% %d = 0 AND %[3]s IS NOT NULL ORDER BY %[3]s",
		strings.Join(items, ", "), source, address, rows/tuning.SampleRows+1)
	var err error
	if len(columns) > 0 {
		err = s.query(ctx, query, append(slices.Clip(columns), addressColumn), typesOf(columns), background, func(row []types.Value) {
			for i, v := range row {
				if columns[i].Type.IsString() && !v.IsNull() {
					v = types.NewString(strings.Clone(v.Str()))
				}
				values[i] = append(values[i], v)
			}
		})
	}
	return tuning.NewSample(rows, columns, values), err
}

// proveKeys returns those of some fields that repeat no value, and those that were known not to.
func (s *Snapshot) proveKeys(ctx context.Context, fields []schema.FieldID, background bool) ([]step.Column, error) {
	unique := slices.Clone(s.tuning.Unique)
	for _, c := range storedColumns(s.layout.Table) {
		if !slices.Contains(fields, c.Field) || slices.Contains(unique, c) || c.Type.IsFloat() { // Floats that differ may be equal.
			continue
		}
		query := fmt.Sprintf("SELECT count(DISTINCT %s) = count(%[1]s) FROM %s", step.ColumnName(c.Field), source)
		err := s.query(ctx, query, []step.Column{c}, []types.Type{types.Of(types.Bool)}, background, func(row []types.Value) {
			if row[0].Bool() {
				unique = append(unique, c)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return unique, nil
}

// query runs SQL that reads some columns of all the snapshot's rows. A row is valid only during its visit.
func (s *Snapshot) query(ctx context.Context, sql string, columns []step.Column, result []types.Type, background bool, visit func([]types.Value)) error {
	scan, _, err := s.Scan(ctx, columns, nil)
	if err != nil {
		return err
	}
	q := newStep(result, background)
	q.SQL, q.Scans, q.Ordered = sql, []step.Scan{scan}, true
	return s.store.node.Run(ctx, q, func(rows arrow.RecordBatch) error {
		for row := range batch.Rows(result, rows) {
			visit(row)
		}
		return nil
	})
}
