package schema

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// Dimension is a time that a table keeps for its rows.
type Dimension string

// The dimensions.
const (
	ValidTime       Dimension = "validtime"       // When a row is true, as users say.
	TransactionTime Dimension = "transactiontime" // When the table held it. Only the system sets this.
)

// Period is a span that each row of a table has: one column of a period type, or a named pair of bounds.
type Period struct {
	Name      string     `json:"name,omitempty"` // Empty for one column.
	Columns   []FieldID  `json:"columns"`
	Type      types.Type `json:"type"`
	Dimension Dimension  `json:"dimension,omitempty"` // Empty if the period is plain data.
}

// KeySpan says which rows with equal keys break a [TemporalKey].
type KeySpan string

// The spans.
const (
	FromNow    KeySpan = "current"      // Those valid at one instant that is not past.
	EachMoment KeySpan = "sequenced"    // Those valid at one instant.
	AllRows    KeySpan = "nonsequenced" // Any two.
)

// TemporalKey is a unique key of a temporal table. Rows that are closed in transaction time do not count.
type TemporalKey struct {
	Span    KeySpan `json:"span"`
	Primary bool    `json:"primary,omitempty"`
}

// Time returns the period of a dimension, or nil.
func (r *Relation) Time(d Dimension) *Period {
	if i := slices.IndexFunc(r.Periods, func(p Period) bool { return p.Dimension == d }); i >= 0 {
		return &r.Periods[i]
	}
	return nil
}

// IsTemporal reports whether r keeps valid time or transaction time.
func (r *Relation) IsTemporal() bool {
	return r.Time(ValidTime) != nil || r.Time(TransactionTime) != nil
}

// PeriodName returns the name by which a query reads p.
func (r *Relation) PeriodName(p *Period) string {
	if p.Name != "" {
		return p.Name
	}
	return r.Columns[r.IndexOfField(p.Columns[0])].Name
}

// Records reports whether a column holds r's transaction time, or a bound of it.
func (r *Relation) Records(column string) bool {
	p := r.Time(TransactionTime)
	return p != nil && slices.Contains(r.PlacesOf(p.Columns), r.IndexOf(column))
}

// StatedKind returns the kind that the index was asked for as. A temporal primary key is kept as a unique one.
func (x *Index) StatedKind() IndexKind {
	if x.Over != nil && x.Over.Primary {
		return PrimaryKey
	}
	return x.Kind
}

// StatedUnique reports whether the index was asked for as unique, in time or outright.
func (x *Index) StatedUnique() bool { return x.Unique || x.Over != nil }
