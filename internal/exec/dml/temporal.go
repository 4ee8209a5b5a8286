package dml

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

// ErrOvertaken is the [txn.ErrConflict] of a transaction that meets the work of one whose time is later than its own.
// To go on would write history out of order, so the statement may run again only at a later time.
var ErrOvertaken = fmt.Errorf("%w", txn.ErrConflict)

// stretch is a period, in the unit of its bounds.
type stretch struct{ begin, end int64 }

// periodAt says where rows hold a period. It has no places if they do not.
type periodAt struct {
	of     types.Type
	places []int
}

func periodOf(t *schema.Relation, d schema.Dimension) periodAt {
	if p := t.Time(d); p != nil {
		return periodAt{p.Type, t.PlacesOf(p.Columns)}
	}
	return periodAt{}
}

func (p periodAt) read(row []types.Value) (s stretch, known bool) {
	switch {
	case p.places == nil || row[p.places[0]].IsNull():
		return s, false
	case len(p.places) == 1:
		s.begin, s.end = row[p.places[0]].Period()
		return s, true
	}
	return stretch{row[p.places[0]].Int(), row[p.places[1]].Int()}, true
}

func (p periodAt) write(row []types.Value, s stretch) (err error) {
	if len(p.places) == 1 {
		row[p.places[0]], err = types.NewPeriod(p.of, s.begin, s.end)
	} else {
		row[p.places[0]], row[p.places[1]] = types.NewInt(s.begin), types.NewInt(s.end)
	}
	return err
}

// boundAt returns the bound that a moment has.
func (p periodAt) boundAt(moment time.Time, zone *time.Location) int64 {
	at := moment.UnixMicro()
	switch p.of.Kind {
	case types.PeriodDate:
		at, _ = chrono.SplitIn(at, zone)
	case types.PeriodTimestamp:
		at += chrono.Offset(at, zone)
	}
	return p.of.Floor(at)
}

// history carries out the updates and deletes of a temporal table, by ending rows and adding others.
type history struct {
	*Change
	valid, recorded periodAt
	scratch         []types.Value
	// unchanged has the parts of each row that are left, while a join may find the row again for another portion.
	unchanged map[string][]part
}

// part is a stored row and its valid time.
type part struct {
	stretch
	id types.Value
}

func newHistory(c *Change) *history {
	if !c.plan.Portioned && !c.plan.Versioned {
		return nil
	}
	t := c.table.def
	return &history{Change: c, valid: periodOf(t, schema.ValidTime), recorded: periodOf(t, schema.TransactionTime), scratch: make([]types.Value, len(t.Columns))}
}

// take applies a row of the source, and reports whether it is the first for its stored row.
func (h *history) take(action plan.Action, row []types.Value) (first bool, err error) {
	id, changed := row[h.idAt], row[:h.idAt]
	copy(h.old, row[h.oldAt:])
	if action == plan.Delete {
		changed = nil
	}
	parts, again := h.unchanged[id.Str()]
	if !again {
		if locked, err := h.table.lock(id, ast.ForUpdate); !locked {
			return false, err
		}
		whole, _ := h.valid.read(h.old)
		if h.plan.FromNow && whole.end <= h.valid.boundAt(time.Now(), h.run.Env.Zone) {
			return false, ErrOvertaken
		}
		parts = []part{{whole, id}}
	}
	var portion stretch
	if h.plan.Portioned {
		portion.begin, portion.end = row[h.oldAt+len(h.old)].Period()
	}
	if again && (h.plan.Action == plan.Merge || h.plan.MatchesOnce) && !slices.ContainsFunc(parts, func(p part) bool { return p.begin <= portion.begin && portion.end <= p.end }) {
		return false, h.errChangedTwice()
	}
	if !again && changed != nil && h.changesNothing(changed) {
		return true, nil
	}
	var left []part
	for _, p := range parts {
		if h.plan.Portioned && (p.end <= portion.begin || portion.end <= p.begin) {
			left = append(left, p)
		} else if left, err = h.replace(p, again, portion, changed, left); err != nil {
			return false, err
		}
	}
	if h.plan.Repeats {
		if h.unchanged == nil {
			h.unchanged = map[string][]part{}
		}
		h.unchanged[id.Str()] = left
	}
	return !again, nil
}

// changesNothing reports whether an update can leave its row whole, as it does in Teradata's own kind of table.
func (h *history) changesNothing(row []types.Value) bool {
	if h.plan.Repeats || len(h.valid.places) > 1 || len(h.recorded.places) > 1 {
		return false
	}
	return !differ(h.old, row, h.plan.Assigned)
}

// replace ends a stored row. It adds the changed one, unless that is nil, and the parts outside the portion, which it appends to left.
func (h *history) replace(p part, made bool, portion stretch, changed []types.Value, left []part) (_ []part, err error) {
	if made { // The statement itself stored this part.
		err = errors.Join(h.valid.write(h.old, p.stretch), h.stamp(h.old))
	}
	if err == nil {
		err = h.retire(p.id)
	}
	if err != nil {
		return nil, err
	}
	for _, rest := range [...]stretch{{p.begin, portion.begin}, {portion.end, p.end}} {
		if h.plan.Portioned && rest.begin < rest.end {
			id, err := h.add(h.old, rest)
			if err != nil {
				return nil, err
			}
			left = append(left, part{rest, id})
		}
	}
	if changed != nil {
		_, err = h.add(changed, stretch{max(p.begin, portion.begin), min(p.end, portion.end)})
	}
	return left, err
}

func (h *history) stamp(row []types.Value) error {
	if !h.plan.Versioned {
		return nil
	}
	return h.recorded.write(row, stretch{h.run.Env.Now.UnixMicro(), h.recorded.of.LastBound()})
}

func (h *history) add(values []types.Value, valid stretch) (id types.Value, err error) {
	row := h.scratch
	if copy(row, values); h.plan.Portioned {
		err = h.valid.write(row, valid)
	}
	if err = errors.Join(err, h.stamp(row)); err == nil {
		err = h.table.rules.test(row)
	}
	if err != nil {
		return id, err
	}
	return h.table.insert(row)
}

// retire closes the old row. It removes one that no history needs: nobody else has seen what the transaction has just written.
func (h *history) retire(id types.Value) error {
	t, tx, now := h.table, h.run.Txn, h.run.Env.Now.UnixMicro()
	if !h.plan.Versioned {
		return t.lockAndRemove(id, h.old)
	}
	held, _ := h.recorded.read(h.old)
	switch {
	case held.begin < now:
		copy(h.scratch, h.old)
		err := h.recorded.write(h.scratch, stretch{held.begin, now})
		if err == nil {
			_, err = t.update(id, h.old, h.scratch)
		}
		return err
	case held.begin == now:
		if _, committed, err := tx.At(tx.Timestamp()).Get(tree.RowKey(t.def, id)); err != nil {
			return err
		} else if !committed {
			return t.lockAndRemove(id, h.old)
		}
	}
	return overtakenAt(held.begin, t.def)
}

// overtakenAt is the error for meeting a change that was made at or after the transaction's time.
func overtakenAt(stamp int64, t *schema.Relation) error {
	if stamp <= time.Now().UnixMicro() {
		return ErrOvertaken
	}
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "a row of table %q has a transaction time that is in the future", t.Name).
		WithHint("Check the server's clock.")
}

// admitHistory lets a load bring transaction times of its own only to an empty table, which has no history to change.
func (c *Change) admitHistory(load *plan.Load) error {
	t := c.table
	if !slices.ContainsFunc(periodOf(t.def, schema.TransactionTime).places, func(place int) bool { return slices.Contains(load.Supplied, place) }) {
		return nil
	}
	if err := t.lockAll(ast.ForUpdate); err != nil {
		return err
	}
	id, err := newFinder(t.primary.tree).first(c.run.Txn.Latest(), nil)
	if err == nil && !id.IsNull() {
		return sqlerr.New(sqlerr.GeneratedAlways, "COPY can give transaction times only to an empty table, and %q has rows", t.def.Name)
	}
	return err
}
