package lake

import (
	"context"
	"maps"
	"slices"

	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/external/source"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// groupField is a constant that a rewrite gives each file. No table has a column with so high an id.
const groupField schema.FieldID = 2_000_000_001

// Rewrite stores again the live rows of a listing's files, but for those whose ids are in a spool.
// Groups numbers each file from 0, and no new file has rows of two groups. If want is not negative, that many rows must be left.
func (w *Writer) Rewrite(ctx context.Context, listing *source.Listing, groups []int, without *spool.Spool, want int64) (written []Written, err error) {
	if len(listing.Files) == 0 {
		return nil, nil
	}
	var bytes int64
	for i := range listing.Files {
		f := &listing.Files[i]
		constants := map[schema.FieldID]types.Value{groupField: types.NewInt(int64(groups[i]))}
		maps.Copy(constants, f.Constants)
		f.Constants, bytes = constants, bytes+f.Size
	}
	listing.Dropped = append(listing.Dropped, schema.Column{ID: groupField, Type: bigint})
	var fields []schema.FieldID
	for _, c := range w.Layout.Columns {
		fields = append(fields, c.Field)
	}
	label, count := "", slices.Max(groups)+1
	if count > 1 {
		fields, label = append(fields, groupField), step.ColumnName(groupField)
	}

	crew := w.Lake.Statement.NewCrew()
	defer func() { crew.Close(err) }()
	slots, err := crew.Slots(bytes)
	if err != nil {
		return nil, err
	}
	scans, err := listing.Split(w.Table, fields, nil, slots)
	if err != nil {
		return nil, err
	}
	var steps []*step.Step
	for _, scan := range scans {
		if len(scan.Outside.Files) > 0 {
			s := w.newStep(step.ColumnName, label, count)
			scan.Name, scan.Superseded = input, without
			s.Scans, steps = []step.Scan{scan}, append(steps, s)
		}
	}
	written, err = w.run(ctx, crew, steps, func(label int) (Written, []types.Value) { return Written{Group: label}, nil })
	if err != nil || want < 0 {
		return written, err
	}
	return written, checkRows(written, want)
}
