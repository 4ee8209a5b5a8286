package stream

import (
	"context"
	"slices"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
	"github.com/tarn-db/tarn/internal/stream/kafka"
	"github.com/tarn-db/tarn/internal/textfile"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

const (
	messagesPerStep = 128
	byteOrderMark   = "\ufeff" // The stream writers of .NET start with one.
)

// converter turns messages into batches of some columns.
type converter struct {
	*textfile.Messages
	types   []types.Type
	batches []converted
	faults  []fault
}

// converted is a batch, and the place in its run of each row's message.
type converted struct {
	rows  arrow.RecordBatch
	place func(row int) int64
}

func newConverter(s *settings, columns []schema.Column, env *types.Env) (_ *converter, err error) {
	c := &converter{types: (&schema.Relation{Columns: columns}).Types()}
	to := &textfile.Target{Target: copyio.Target{Source: "a message", Columns: columns, Env: env, Reject: func(r copyio.Reject) error {
		c.faults = append(c.faults, fault{int(r.Line), r.Cause})
		return nil
	}}}
	c.Messages, err = textfile.NewMessages(s.text, to, func(rows arrow.RecordBatch, place func(int) int64) error {
		c.batches = append(c.batches, converted{rows, place})
		return nil
	})
	return c, err
}

// shape says which columns an object has keys for: a byte for each, 1 if it has.
type shape = string

// shapeOf uses scratch, which has a byte for each column.
func (c *converter) shapeOf(object string, scratch []byte) []byte {
	clear(scratch)
	for key := range jsontext.Members(object) {
		if at := c.ColumnOf(key); at >= 0 {
			scratch[at] = 1
		}
	}
	return scratch
}

// isForeign reports whether a text is a JSON object that names none of the columns, and so would be a row of NULLs.
func (c *converter) isForeign(text string) bool {
	for key := range jsontext.Members(text) {
		if c.ColumnOf(key) >= 0 {
			return false
		}
	}
	return jsontext.Validate(text) == nil && jsontext.KindOf(text) == jsontext.Object
}

var (
	errForeign = sqlerr.New(sqlerr.DataException, "no key of the object names a column")
	errEmpty   = sqlerr.New(sqlerr.DataException, "the message is empty")
)

// textOf is a view of a message's value, which nobody changes.
func textOf(m *kafka.Message) string {
	return strings.TrimPrefix(unsafe.String(unsafe.SliceData(m.Value), len(m.Value)), byteOrderMark)
}

// eachMessage visits, at a pace, those of a run that are data.
func eachMessage(ctx context.Context, messages []*kafka.Message, visit func(at int, text string) error) error {
	var pace governor.Pace
	defer pace.Rest()
	for at, m := range messages {
		if at%messagesPerStep == messagesPerStep-1 {
			if err := pace.Step(ctx); err != nil {
				return err
			}
		}
		if !m.Attrs.IsControl() {
			if err := visit(at, textOf(m)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *target) hasDefault(c schema.Column) bool {
	valid := t.table.Time(schema.ValidTime)
	return c.Default != "" || c.Identity != "" || valid != nil && slices.Contains(valid.Columns, c.ID)
}

// insert adds a row for each message. Objects that leave out different columns with defaults are loaded apart.
func (a *applier) insert(ctx context.Context, messages []*kafka.Message) ([]fault, error) {
	c, err := newConverter(a.settings, a.columns, a.session.Env())
	if err != nil {
		return nil, err
	}
	isJSON, scratch := a.settings.format == "json", make([]byte, len(a.columns))
	var shapes []shape
	var shapeAt []int // For each message, unless all are alike.
	numbers := map[shape]int{}
	if isJSON && slices.ContainsFunc(a.columns, a.hasDefault) {
		shapeAt = make([]int, len(messages))
	} else {
		shapes = []shape{shape(slices.Repeat([]byte{1}, len(scratch)))}
	}
	err = eachMessage(ctx, messages, func(at int, text string) error {
		switch {
		case text == "":
			c.faults = append(c.faults, fault{at, errEmpty})
			return nil
		case isJSON && c.isForeign(text):
			c.faults = append(c.faults, fault{at, errForeign})
			return nil
		case shapeAt != nil:
			c.shapeOf(text, scratch)
			for i := range a.columns {
				if !a.hasDefault(a.columns[i]) {
					scratch[i] = 1
				}
			}
			number, known := numbers[shape(scratch)]
			if !known {
				number, numbers[shape(scratch)], shapes = len(shapes), len(shapes), append(shapes, shape(scratch))
			}
			shapeAt[at] = number
		}
		return c.Add(text, int64(at))
	})
	if err == nil {
		err = c.Flush()
	}
	for number := 0; err == nil && number < len(shapes) && len(c.batches) > 0; number++ {
		batches := make([]arrow.RecordBatch, len(c.batches))
		for i, b := range c.batches {
			if batches[i] = b.rows; len(shapes) > 1 {
				batches[i] = batch.Filter(c.types, b.rows, func(row int) bool { return shapeAt[b.place(row)] == number })
			}
		}
		err = a.load(ctx, placesIn(shapes[number]), batches)
	}
	return c.faults, err
}

func placesIn(s shape) (places []int) {
	for i := range len(s) {
		if s[i] == 1 {
			places = append(places, i)
		}
	}
	return places
}

func (t *target) namesOf(places []int) []string {
	names := make([]string, len(places))
	for i, place := range places {
		names[i] = t.columns[place].Name
	}
	return names
}

// load adds rows that give some of the columns.
func (a *applier) load(ctx context.Context, places []int, batches []arrow.RecordBatch) error {
	if len(places) == 0 { // Only messages that were rejected have this shape.
		return nil
	}
	return a.session.Run(ctx, func(s Statement) error {
		to, err := s.Loader(a.name, a.namesOf(places))
		if err != nil {
			return err
		}
		_, err = to.Load(func(emit copyio.Emit) (err error) {
			for i := 0; err == nil && i < len(batches); i++ {
				err = emit(batch.Select(batches[i], places), nil)
			}
			return err
		})
		return err
	})
}
