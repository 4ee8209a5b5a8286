package node

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node/cache"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// The columns that every table has besides its own.
var (
	rowIDColumn   = step.Column{Field: schema.RowIDField, Type: types.Of(types.Int8)}
	addressColumn = step.Column{Field: step.AddressField, Type: types.Of(types.Int8)}
)

// source is a scan with the local files that supply it. Its SQL has this shape,
// less every part that the scan does not need:
//
//	SELECT columns FROM (
//	    SELECT columns FROM (segment UNION ALL segment UNION ALL parquet)
//	        WHERE address NOT IN deletes AND row id NOT IN superseded
//	    UNION ALL delta
//	) WHERE filter OFFSET 0
//
// One whole segment thus reduces to a projection, which the engine plans as it does the table itself.
type source struct {
	scan        *step.Scan
	number      int          // Among the step's scans.
	outside     *outsideScan // Set, in place of all that follows, for a foreign relation.
	shares      []cache.Share
	objects     []step.Object // Those in no share.
	objectFiles []string
	layout      []storedColumn    // Of all those objects, if that is known.
	deletes     []step.DeleteFile // Those that no segment has applied.
	deleteFiles []string
	unpurged    []*cache.Segment // Those whose purged rows are read too.
	unread      int64            // Bytes of those objects that the scan did not need to fetch.
}

// leadingWith matches a query whose own WITH the engine would lose if another were put in front.
var leadingWith = regexp.MustCompile(`^(?i)[\s(]*WITH\b`)

// withScans defines the scans in front of a query.
func withScans(sources []*source, query string) string {
	if len(sources) == 0 {
		return query
	}
	if leadingWith.MatchString(query) {
		query = "SELECT * FROM (" + query + ")"
	}
	return "WITH " + joinSQL(sources, ",\n", func(s *source) string {
		return workproto.QuoteName(s.scan.Name) + " AS NOT MATERIALIZED (" + s.sql() + ")"
	}) + "\n" + query
}

// ideal reports whether no new segment could serve the scan better.
func (s *source) ideal() bool {
	return len(s.scan.Objects) == 0 ||
		len(s.objects) == 0 && len(s.deletes) == 0 && len(s.shares) == 1 && s.shares[0].Whole() && s.shares[0].Segment.Matches(s.scan.Columns) &&
			s.shares[0].Segment.Arrangement.Version >= s.scan.Arrangement.Version
}

func (s *source) superseded() (step.Input, bool) {
	return s.input("superseded", s.scan.Superseded)
}

func (s *source) delta() (step.Input, bool) { return s.input("delta", s.scan.Delta) }

func (s *source) input(role string, rows *spool.Spool) (step.Input, bool) {
	if rows == nil || rows.Rows() == 0 {
		return step.Input{}, false
	}
	return step.Input{Name: fmt.Sprintf("scan%d_%s", s.number, role), Spool: rows}, true
}

func (s *source) inputs() (inputs []step.Input) {
	if s.outside != nil {
		inputs = s.outside.inputs()
	}
	if input, ok := s.superseded(); ok {
		inputs = append(inputs, input)
	}
	if input, ok := s.delta(); ok {
		inputs = append(inputs, input)
	}
	return inputs
}

func (s *source) sql() string {
	columns := s.scan.Columns
	var parts []string
	hides := false
	held, lacking := s.codes()
	if len(s.scan.Objects) > 0 {
		var stored string
		stored, hides = s.storedSQL(slices.Concat(columns, held))
		parts = append(parts, stored)
	} else if s.outside != nil && len(s.outside.Files) > 0 {
		superseded, _ := s.superseded()
		var stored string
		stored, hides = s.outside.sql(superseded.Name)
		parts = append(parts, stored)
	}
	if delta, ok := s.delta(); ok {
		parts = append(parts, project(columns, func(i int, _ step.Column) string { return "c" + strconv.Itoa(i) })+" FROM "+delta.Name)
	}
	if len(parts) == 0 {
		parts = append(parts, project(columns, func(_ int, c step.Column) string { return null(c.Type) })+" WHERE false")
	}
	sql := strings.Join(parts, " UNION ALL ")
	if lacking != nil {
		sql = "SELECT *, " + joinSQL(lacking, ", ", func(c step.Column) string {
			return step.ColumnName(c.Field) + " AS " + step.ColumnName(c.Field.Codes())
		}) + " FROM (" + sql + ")"
	}
	if s.scan.Filter != "" {
		sql = "SELECT * FROM (" + sql + ") WHERE " + s.scan.Filter
	}
	if hides && s.scan.Barrier {
		// The engine moves no expression under a limit.
		sql = "SELECT * FROM (" + sql + ") OFFSET 0"
	}
	return sql
}

// codes returns the columns of codes that the scan can read, and the coded columns that must stand in for their own.
// Each segment has its own codes, so they serve only where one has all the rows.
func (s *source) codes() (held, lacking []step.Column) {
	_, hasDelta := s.delta()
	for _, c := range s.scan.Coded {
		if len(s.shares) == 1 && len(s.objects) == 0 && !hasDelta && s.shares[0].Segment.Arrangement.Codes(c.Field) {
			held = append(held, c.Codes())
		} else {
			lacking = append(lacking, c)
		}
	}
	return held, lacking
}

// storedSQL returns the visible rows of the objects, and whether its files hold others.
func (s *source) storedSQL(wanted []step.Column) (sql string, hides bool) {
	columns := wanted
	var visible []string
	for _, h := range s.hidings() {
		columns, visible = including(columns, h.by), append(visible, h.spares())
	}
	var parts []string
	for _, share := range s.shares {
		for _, table := range s.tablesOf(share.Segment) {
			parts = append(parts, segmentSQL(share, table, columns))
		}
		hides = hides || !share.Whole()
	}
	if described := describedObjectsSQL(s.objectFiles, s.layout, columns); described != "" {
		parts = append(parts, described)
	} else if len(s.objects) > 0 {
		parts = append(parts, objectsSQL(s.objects, s.objectFiles, columns))
	}
	sql = strings.Join(parts, " UNION ALL ")
	if visible == nil {
		return sql, hides
	}
	names := project(wanted, func(_ int, c step.Column) string { return step.ColumnName(c.Field) })
	return names + " FROM (" + sql + ") stored WHERE " + strings.Join(visible, " AND "), true
}

// segmentTable is the main table in a segment's file.
func segmentTable(alias string) string { return alias + ".segment_rows" }

func segmentSQL(share cache.Share, table string, columns []step.Column) string {
	sql := project(columns, func(_ int, c step.Column) string {
		name := step.ColumnName(c.Field)
		held, ok := share.Segment.Type(c.Field)
		switch {
		case !ok:
			return null(c.Type)
		case held.Engine() == c.Type.Engine():
			return name
		case narrower(held, c.Type):
			return "CAST(" + name + " AS " + c.Type.Engine() + ")"
		}
		// The scan is of a time before the column was widened. Its own rows fit; the segment's others may not.
		return "TRY_CAST(" + name + " AS " + c.Type.Engine() + ")"
	}) + " FROM " + table
	if share.Whole() {
		return sql
	}
	return sql + " WHERE " + joinSQL(share.Ranges(), " OR ", func(r cache.Range) string {
		return fmt.Sprintf("%s BETWEEN %d AND %d", step.ColumnName(step.AddressField), r.First, r.Last)
	})
}

// describedObjectsSQL reads objects of one layout by position. Only then does the engine
// take bounds from their footers, without which it may order joins very badly. It returns
// "" if the layout lacks a column.
func describedObjectsSQL(files []string, layout []storedColumn, columns []step.Column) string {
	isMissing := func(c step.Column) bool {
		return !slices.ContainsFunc(layout, func(stored storedColumn) bool { return stored.field == c.Field })
	}
	if layout == nil || slices.ContainsFunc(columns, isMissing) {
		return ""
	}
	return project(columns, func(_ int, c step.Column) string {
		return decode("CAST("+step.ColumnName(c.Field)+" AS "+encodedType(c.Type)+")", c.Type)
	}) + fmt.Sprintf(" FROM read_parquet([%s], hive_partitioning = false, union_by_name = %t) objects(%s)",
		joinSQL(files, ", ", workproto.QuoteText), len(files) > 1, joinSQL(layout, ", ", func(c storedColumn) string { return step.ColumnName(c.field) }))
}

// mostListedObjects bounds a list of addresses, which the engine copies for each batch of rows.
const mostListedObjects = 1000

// objectsSQL returns every row of some objects, in order.
func objectsSQL(objects []step.Object, files []string, columns []step.Column) string {
	if half := len(objects) / 2; len(objects) > mostListedObjects {
		return "(" + objectsSQL(objects[:half], files[:half], columns) + ") UNION ALL (" + objectsSQL(objects[half:], files[half:], columns) + ")"
	}
	var rows int64
	hasRowIDs := false
	for _, o := range objects {
		rows += o.Rows
		hasRowIDs = hasRowIDs || o.HasRowIDs
	}
	firstAddresses := joinSQL(objects, ", ", func(o step.Object) string { return strconv.FormatInt(o.FirstAddress, 10) })
	address := "([" + firstAddresses + "]::BIGINT[])[file_index::BIGINT + 1] + file_row_number"
	// The reader needs at least one field, and any object may be asked for the row id.
	fields := slices.DeleteFunc(slices.Clone(including(columns, rowIDColumn)), func(c step.Column) bool { return c.Field == step.AddressField })
	return project(columns, func(_ int, c step.Column) string {
		name := step.ColumnName(c.Field)
		switch {
		case c.Field == schema.RowIDField && hasRowIDs:
			return "coalesce(" + name + ", " + address + ")"
		case c.Field == schema.RowIDField || c.Field == step.AddressField:
			return address
		}
		return decode(name, c.Type)
	}) + " FROM " + readParquet(files, rows, fields)
}

// readParquet reads fields by id, as their Parquet types and under their generated names.
func readParquet(files []string, rows int64, fields []step.Column) string {
	return fmt.Sprintf("read_parquet([%s], hive_partitioning = false, explicit_cardinality = %d, schema = MAP {%s})",
		joinSQL(files, ", ", workproto.QuoteText), rows, joinSQL(fields, ", ", func(c step.Column) string {
			return fmt.Sprintf("%d: {name: '%s', type: '%s', default_value: NULL}", c.Field, step.ColumnName(c.Field), encodedType(c.Type))
		}))
}

// project returns a SELECT clause that gives each column its generated name.
func project(columns []step.Column, value func(int, step.Column) string) string {
	if len(columns) == 0 {
		return "SELECT true AS present"
	}
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = value(i, c) + " AS " + step.ColumnName(c.Field)
	}
	return "SELECT " + strings.Join(list, ", ")
}

// including returns columns with c among them, and leaves its argument alone.
func including(columns []step.Column, c step.Column) []step.Column {
	if slices.ContainsFunc(columns, func(other step.Column) bool { return other.Field == c.Field }) {
		return columns
	}
	return append(slices.Clip(columns), c)
}

// narrower orders two types that one column has had. Widening raises the kind or a numeric's precision.
func narrower(a, b types.Type) bool {
	return a.Kind < b.Kind || a.Kind == b.Kind && a.Precision < b.Precision
}

func null(t types.Type) string { return "NULL::" + t.Engine() }

func joinSQL[T any](items []T, separator string, sql func(T) string) string {
	list := make([]string, len(items))
	for i, item := range items {
		list[i] = sql(item)
	}
	return strings.Join(list, separator)
}
