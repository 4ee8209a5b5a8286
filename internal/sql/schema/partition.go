package schema

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// Partitioning divides a table's rows, and each level divides the partitions of the one before.
// It is never changed in place, so tables may share one.
type Partitioning struct {
	Levels []*PartitionLevel `json:"levels"`
}

// PartitionLevel is one RANGE_N, CASE_N or PARTITION BY RANGE. Its partitions are numbered from 1:
// the ranges or cases, then the one for other rows, then the one for unknown rows.
type PartitionLevel struct {
	Operand *Expression  `json:"operand,omitempty"` // Nil for CASE_N.
	Type    types.Type   `json:"type,omitzero"`     // Of the bounds. It represents values as the operand's type does.
	Ranges  []Range      `json:"-"`                 // Ascending and disjoint.
	Cases   []Expression `json:"cases,omitempty"`
	// Named is set for PARTITION BY RANGE, whose ranges leave no gaps and take NULL as the greatest value.
	Named   bool `json:"named,omitempty"`
	Other   bool `json:"other,omitempty"`
	Unknown bool `json:"unknown,omitempty"`
	Shared  bool `json:"shared,omitempty"` // One partition takes both other and unknown rows.
}

// Range is the values from Low to just before High. A NULL bound is no bound.
type Range struct {
	ID        int // Unlike its number, it stays as other ranges come and go.
	Name      string
	Low, High types.Value
	Closed    bool // High belongs to the range.
}

// Columns returns the columns that decide a row's partition. p may be nil.
func (p *Partitioning) Columns() []FieldID {
	if p == nil {
		return nil
	}
	var columns []FieldID
	for _, level := range p.Levels {
		if level.Operand != nil {
			columns = slices.AppendSeq(columns, maps.Values(level.Operand.Columns))
		}
		for _, c := range level.Cases {
			columns = slices.AppendSeq(columns, maps.Values(c.Columns))
		}
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

// storedLevel is a level in the catalog, where bounds are text and times are in UTC.
type storedLevel struct {
	*levelFields
	Ranges []storedRange `json:"ranges,omitempty"`
}

type levelFields PartitionLevel

type storedRange struct {
	ID     int     `json:"id"`
	Name   string  `json:"name,omitempty"`
	Low    *string `json:"low,omitempty"`
	High   *string `json:"high,omitempty"`
	Closed bool    `json:"closed,omitempty"`
}

var inUTC = &types.Env{Zone: time.UTC}

// Text prints a value of the level's type that is not NULL.
func (l *PartitionLevel) Text(v types.Value) string {
	return string(types.AppendText(nil, l.Type, v, inUTC))
}

// MarshalJSON implements [json.Marshaler].
func (l *PartitionLevel) MarshalJSON() ([]byte, error) {
	text := func(v types.Value) *string {
		if v.IsNull() {
			return nil
		}
		return new(l.Text(v))
	}
	stored := storedLevel{levelFields: (*levelFields)(l)}
	for _, r := range l.Ranges {
		stored.Ranges = append(stored.Ranges, storedRange{r.ID, r.Name, text(r.Low), text(r.High), r.Closed})
	}
	return json.Marshal(stored)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (l *PartitionLevel) UnmarshalJSON(data []byte) error {
	stored := storedLevel{levelFields: (*levelFields)(l)}
	err := json.Unmarshal(data, &stored)
	value := func(text *string) (v types.Value) {
		if text != nil && err == nil {
			v, err = types.ParseText(l.Type, *text, inUTC)
		}
		return v
	}
	for _, r := range stored.Ranges {
		l.Ranges = append(l.Ranges, Range{r.ID, r.Name, value(r.Low), value(r.High), r.Closed})
	}
	return err
}
