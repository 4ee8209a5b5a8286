package delta

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

const (
	// lengthKey is where Spark records that a string column was declared as char(n) or varchar(n).
	lengthKey = "__CHAR_VARCHAR_TYPE_STRING"
	// maxFolderName keeps a partition's folder within what file systems allow. The log, and not the name, has its value.
	maxFolderName = 120

	// The days of 0001-01-01 and 10000-01-01, between which a date's text is the same to all engines.
	firstDay, endDay = -719_162, 2_932_897
	microsInDay      = 86_400_000_000
)

// checkValues refuses what Tarn's types hold and the table's do not.
func (s *snapshot) checkValues(ctx context.Context, change *external.Change) error {
	checks := make([]func(types.Value) error, len(s.shape.columns))
	for i, c := range s.shape.columns {
		checks[i] = c.check()
	}
	var pace governor.Pace
	defer pace.Rest()
	return change.Each(ctx, func(rows arrow.RecordBatch) error {
		for i, check := range checks {
			if check == nil {
				continue
			}
			for row, read := 0, batch.Reader(s.shape.columns[i].Type, rows.Column(i)); row < int(rows.NumRows()); row++ {
				if v := read(row); !v.IsNull() {
					if err := check(v); err != nil {
						return err
					}
				}
			}
		}
		return pace.Step(ctx)
	})
}

// check returns the test of a value that is not NULL, or nil if all pass.
func (c *column) check() func(types.Value) error {
	unless := func(fits func(types.Value) bool, err error) func(types.Value) error {
		return func(v types.Value) error {
			if fits(v) {
				return nil
			}
			return err
		}
	}
	never := func(types.Value) bool { return false }
	declared, _ := c.field.Metadata[lengthKey].(string)
	switch t := c.Type; {
	case t.Is(types.JSON), t.Is(types.Bytea) && c.isPartition, declared != "" && !strings.HasPrefix(declared, "varchar("):
		name := cmp.Or(declared, c.field.Type.Name)
		return unless(never, sqlerr.Unsupported("writing column %q, which has the type %.100s,", c.Name, name).WithHint("Leave it NULL."))
	case c.field.Type.Name == "byte":
		return unless(func(v types.Value) bool { return v.Int() == int64(int8(v.Int())) },
			sqlerr.New(sqlerr.NumericValueOutOfRange, "column %q holds only the numbers from -128 to 127", c.Name))
	case t.Is(types.Date), t.Is(types.Timestamp), t.Is(types.Timestamptz):
		return unless(func(v types.Value) bool { return hasPlainYear(t, v) },
			sqlerr.New(sqlerr.DatetimeFieldOverflow, "column %q of a Delta table holds only the years from 1 to 9999", c.Name))
	case t.Is(types.Text) && (declared != "" || c.isPartition):
		limit := math.MaxInt
		_, _ = fmt.Sscanf(declared, "varchar(%d)", &limit) // If it is not declared, there is none.
		return func(v types.Value) error {
			if v.Str() == "" && c.isPartition {
				return sqlerr.New(sqlerr.InvalidParameterValue, "partition column %q cannot hold an empty string", c.Name).
					WithDetail("Delta Lake would read it as NULL.").WithHint("Use NULLIF if that is what you want.")
			} else if utf8.RuneCountInString(v.Str()) > limit {
				return sqlerr.New(sqlerr.StringDataRightTruncation, "a value is too long for column %q, which is %s", c.Name, declared)
			}
			return nil
		}
	}
	return nil
}

func hasPlainYear(t types.Type, v types.Value) bool {
	if t.Is(types.Date) {
		return v.Int() >= firstDay && v.Int() < endDay
	}
	return v.Int() >= firstDay*microsInDay && v.Int() < endDay*microsInDay
}

// partitionText spells a value that is not NULL.
func partitionText(t types.Type, v types.Value) string {
	switch t.Kind {
	case types.Bool:
		return fmt.Sprint(v.Bool())
	case types.Timestamptz:
		return time.UnixMicro(v.Int()).UTC().Format("2006-01-02T15:04:05.000000Z")
	case types.Timestamp:
		return time.UnixMicro(v.Int()).UTC().Format("2006-01-02 15:04:05.000000")
	}
	return string(types.AppendText(nil, t, v, utc))
}

// partitionFolder names folders as Hive does, with nothing in them that a URI would escape but the percent sign.
func (s *shape) partitionFolder(partition []types.Value) string {
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	var folder strings.Builder
	for i, c := range s.partitions {
		text := nullFolder
		if !partition[i].IsNull() {
			text = partitionText(c.Type, partition[i])
		}
		if name := escape(c.physical()) + "=" + escape(text); len(name) <= maxFolderName {
			folder.WriteString(name + "/")
		}
	}
	return folder.String()
}

func (s *shape) statsOf(f lake.Written) string {
	least, greatest, nulls := map[string]any{}, map[string]any{}, map[string]int64{}
	for id, r := range f.Bounds {
		c := s.byID[id]
		if c.isPartition {
			continue
		}
		nulls[c.physical()] = r.Nulls
		if low, high := statistic(c.Type, r.Min, false), statistic(c.Type, r.Max, true); low != nil && high != nil && !r.HasNaN {
			least[c.physical()], greatest[c.physical()] = low, high
		}
	}
	text, _ := json.Marshal(map[string]any{"numRecords": f.Rows, "minValues": least, "maxValues": greatest, "nullCount": nulls}) // Each is valid.
	return string(text)
}

// statistic returns a bound as JSON has it, or nil. A time is moved outward to a millisecond.
func statistic(t types.Type, v types.Value, isMax bool) any {
	switch {
	case v.IsNull(), t.Is(types.Bytea), t.IsFloat() && math.IsInf(v.Float(), 0):
		return nil
	case t.Is(types.Bool):
		return v.Bool()
	case t.IsFloat():
		return v.Float()
	case t.IsInteger(), t.Is(types.Numeric):
		return json.Number(partitionText(t, v))
	case t.Is(types.Timestamp), t.Is(types.Timestamptz):
		micros, layout := v.Int(), "2006-01-02T15:04:05.000"
		if isMax {
			micros = min(micros+time.Millisecond.Microseconds(), endDay*microsInDay) - 1
		}
		if t.Is(types.Timestamptz) {
			layout += "Z"
		}
		return time.UnixMicro(micros).UTC().Format(layout)
	}
	return partitionText(t, v)
}
