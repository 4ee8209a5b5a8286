package ast

// AnalyticCall is an entry of FROM such as TD_ScaleFit (ON ... USING ...).
type AnalyticCall struct {
	Pos
	Name      string // In lower case, as are the roles and the arguments' names.
	Inputs    []AnalyticInput
	Outputs   []AnalyticOutput
	Returns   []ColumnDef
	Arguments []AnalyticArgument
	Alias     Alias
}

// AnalyticInput is an ON clause. A table that it names is a query of all its columns.
type AnalyticInput struct {
	Pos
	Query          *Query
	Role           string // Empty if it has none.
	Any, Dimension bool
	PartitionBy    []Expr // Those of HASH BY too.
	OrderBy        []OrderItem
}

// AnalyticOutput is OUT TABLE role(name).
type AnalyticOutput struct {
	Pos
	Role     string
	Table    Name
	Volatile bool
}

// AnalyticArgument is name(values). A value is a parameter or a literal, and a bare word is a string.
type AnalyticArgument struct {
	Pos
	Name   string
	Values []Expr
	Syntax Node // In place of Values, for an argument that has a grammar of its own.
}

func (*AnalyticCall) tableExpr() {}

// TimeGrouping is GROUP BY TIME. Its SELECT's GroupBy has [BucketStart], and then the keys of the series.
type TimeGrouping struct {
	Pos
	Micros, Months int64  // One of them is the width of a bucket.
	Calendar       string // "day", "month" or "year", if buckets begin with one.
	Timecode       Expr
	Fill           string // "nulls", "previous", "next", "constant", or empty to leave gaps.
	Constant       Expr
}

// The names of a bucket's start, which only the parser uses, of its period and of its number.
const (
	BucketStart   = "$td_bucket_start"
	TimecodeRange = "$td_timecode_range"
	TimeBucket    = "$td_group_by_time"
)
