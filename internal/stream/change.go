package stream

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/stream/event"
	"github.com/tarn-db/tarn/internal/stream/kafka"
)

// change is an event with its values, or the sum of several that have one key.
type change struct {
	op  event.Op
	key []types.Value // That of the row as it is stored.
	// row has a value for each column, and given a byte that is 1 if the event has one.
	row   []types.Value
	given []byte
	// deleted says, of a sum, that the stored row goes first.
	deleted bool
}

var errNoKey = sqlerr.New(sqlerr.NullValueNotAllowed, "the event lacks a value of the key")

// rows returns the values of each message that was converted, by its place.
func (c *converter) rows(messages int) [][]types.Value {
	rows := make([][]types.Value, messages)
	for _, b := range c.batches {
		values := make([]types.Value, 0, int(b.rows.NumRows())*len(c.types))
		row := 0
		for converted := range batch.Rows(c.types, b.rows) {
			values = append(values, converted...)
			rows[b.place(row)], row = slices.Clip(values[len(values)-len(converted):]), row+1
		}
	}
	return rows
}

// leastShare of messages is worth a goroutine.
const leastShare = 2048

// decode returns a change for each message. That of a bad one does nothing.
func (a *applier) decode(ctx context.Context, messages []*kafka.Message) ([]change, []fault, error) {
	changes, share := make([]change, len(messages)), max(len(messages)/runtime.GOMAXPROCS(0)+1, leastShare)
	faults := make([][]fault, len(messages)/share+1)
	var group errgroup.Group
	for first := 0; first < len(messages); first += share {
		group.Go(func() error {
			return copyio.Guard(func() error {
				end := min(first+share, len(messages))
				found, err := a.decodeShare(ctx, messages[first:end], changes[first:end])
				for _, f := range found {
					faults[first/share] = append(faults[first/share], fault{first + f.at, f.cause})
				}
				return err
			})
		})
	}
	err := group.Wait()
	return changes, slices.Concat(faults...), err
}

func (a *applier) decodeShare(ctx context.Context, messages []*kafka.Message, changes []change) ([]fault, error) {
	after, err := newConverter(a.settings, a.columns, a.session.Env())
	if err != nil {
		return nil, err
	}
	before, err := newConverter(a.settings, pick(a.columns, a.key), a.session.Env())
	if err != nil {
		return nil, err
	}
	reader := a.settings.events
	reader.TypeOf = func(key string) (t types.Type, found bool) {
		if at := after.ColumnOf(key); at >= 0 {
			return a.columns[at].Type, true
		}
		return t, false
	}
	width := len(a.columns)
	given := make([]byte, len(messages)*width)
	var faults []fault
	err = eachMessage(ctx, messages, func(at int, text string) error {
		if messages[at].Value == nil { // A tombstone follows a delete, for the sake of compaction.
			return nil
		}
		e, err := reader.Read(text)
		if err != nil {
			faults = append(faults, fault{at, sqlerr.From(err)})
			return nil
		}
		if changes[at].op = e.Op; e.Op == event.Put {
			changes[at].given = after.shapeOf(e.After, given[at*width:][:width])
			err = after.Add(e.After, int64(at))
		}
		if e.Op != event.Skip && e.Before != "" && err == nil {
			err = before.Add(e.Before, int64(at))
		}
		return err
	})
	for _, c := range []*converter{after, before} {
		if err == nil {
			err = c.Flush()
		}
		faults = append(faults, c.faults...)
	}
	if err != nil {
		return nil, err
	}
	for _, f := range faults {
		changes[f.at].op = event.Skip
	}
	rows, oldKeys := after.rows(len(messages)), before.rows(len(messages))
	for at := range changes {
		if c := &changes[at]; c.op != event.Skip && !a.complete(c, rows[at], oldKeys[at]) {
			c.op, faults = event.Skip, append(faults, fault{at, errNoKey})
		}
	}
	return faults, nil
}

// complete gives a change its values, taking each part of the key from whichever image has it.
func (t *target) complete(c *change, row, oldKey []types.Value) bool {
	if c.row, c.key = row, oldKey; oldKey == nil {
		c.key = make([]types.Value, len(t.key))
	}
	for i, place := range t.key {
		switch {
		case row == nil:
		case c.given[place] == 0:
			row[place], c.given[place] = c.key[i], 1
		case c.key[i].IsNull():
			c.key[i] = row[place]
		}
		if c.key[i].IsNull() || row != nil && row[place].IsNull() {
			return false
		}
	}
	return true
}

func pick[T any](all []T, places []int) []T {
	picked := make([]T, len(places))
	for i, place := range places {
		picked[i] = all[place]
	}
	return picked
}

// change applies events. Those between two that move a row to another key are summed by key, and applied as sets.
func (a *applier) change(ctx context.Context, messages []*kafka.Message) ([]fault, error) {
	changes, faults, err := a.decode(ctx, messages)
	if err != nil {
		return nil, err
	}
	var sums []*change
	var encoded []byte
	byKey := make(map[string]*change, len(changes))
	for at := range changes {
		c := &changes[at]
		switch {
		case c.op == event.Skip:
			continue
		case c.op == event.Put && a.moves(c, true):
			if err = a.write(ctx, sums); err == nil {
				err = a.move(ctx, c)
			}
			if err != nil {
				return nil, err
			}
			sums, byKey = nil, map[string]*change{}
		}
		encoded = encoded[:0]
		for i, v := range c.key {
			encoded = keys.Append(encoded, a.columns[a.key[i]].Type, v, keys.Order{})
		}
		if sum := byKey[string(encoded)]; sum != nil {
			sum.add(c)
		} else {
			c.deleted, byKey[string(encoded)], sums = c.op == event.Delete, c, append(sums, c)
		}
	}
	return faults, a.write(ctx, sums)
}

// moves reports whether a change gives its row another key or, if spelling counts, spells its key in another way.
func (t *target) moves(c *change, spellingCounts bool) bool {
	for i, place := range t.key {
		typ := t.columns[place].Type
		if spellingCounts {
			typ = typ.Collated(types.Bytewise)
		}
		if types.Compare(typ, c.key[i], c.row[place]) != 0 {
			return true
		}
	}
	return false
}

// add makes a sum do what it did and then what a later change does.
func (sum *change) add(later *change) {
	if later.op == event.Delete || sum.op == event.Delete {
		sum.op, sum.row, sum.given, sum.deleted = later.op, later.row, later.given, true
		return
	}
	for place, given := range later.given {
		if given == 1 {
			sum.row[place], sum.given[place] = later.row[place], 1
		}
	}
}

// write applies changes that have different keys.
func (a *applier) write(ctx context.Context, sums []*change) error {
	var gone [][]types.Value
	var shapes []shape
	rows := map[shape][][]types.Value{}
	for _, sum := range sums {
		if sum.deleted {
			gone = append(gone, sum.key)
		}
		if sum.op == event.Put {
			alike := rows[shape(sum.given)]
			if rows[shape(sum.given)] = append(alike, sum.row); alike == nil {
				shapes = append(shapes, shape(sum.given))
			}
		}
	}
	err := a.exec(ctx, a.deletion(), pick(a.columns, a.key), gone)
	for i := 0; err == nil && i < len(shapes); i++ {
		places, alike := placesIn(shapes[i]), rows[shapes[i]]
		for k := 0; len(places) < len(a.columns) && k < len(alike); k++ {
			alike[k] = pick(alike[k], places)
		}
		err = a.exec(ctx, a.merger(places), pick(a.columns, places), alike)
	}
	return err
}

// move gives a stored row its new key, so that it keeps its other values and its children. The rest of the change is then an ordinary one.
// If a row has that key already, as when a connector sends its events again, that one stays instead.
func (a *applier) move(ctx context.Context, c *change) error {
	key, moved := pick(a.columns, a.key), pick(c.row, a.key)
	columns, pair := slices.Concat[[]schema.Column](key, key), [][]types.Value{slices.Concat(c.key, moved)}
	if a.moves(c, false) {
		if err := a.exec(ctx, a.yielder(), columns, pair); err != nil {
			return err
		}
	}
	c.key = moved
	return a.exec(ctx, a.mover(), columns, pair)
}
