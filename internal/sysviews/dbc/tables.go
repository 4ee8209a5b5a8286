package dbc

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/partition"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
	"github.com/tarn-db/tarn/internal/sysviews/pgcatalog"
)

func init() {
	relationView{
		name: "tablesv", covers: func(r *schema.Relation) bool { return tableKind(r) != "" }, rows: tableRow,
		columns: `tablekind text, storage text, creatorname text, requesttext text, commentstring text, checkopt text, protectiontype text,
			partitioninglevels int4, commitopt text, createtimestamp timestamptz, lastaltertimestamp timestamptz,
			parentcount int4, childcount int4, queueflag text, journalflag text, version int4, lastaltername text, accesscount int8,
			lastaccesstimestamp timestamptz`,
	}.add()
	relationView{
		name: "columnsv", covers: func(r *schema.Relation) bool {
			return r.IsTable() || r.Foreign != nil || r.View != nil || r.Macro != nil
		}, rows: columnRows,
		columns: `columnname text, columnid int4, columntype text, columnlength int4, nullable text, defaultvalue text, columnformat text,
			columntitle text, decimaltotaldigits int4, decimalfractionaldigits int4, chartype int4, uppercaseflag text, idcoltype text,
			commentstring text, sqltype text`,
	}.add()
	relationView{
		name: "partitionsv", covers: func(r *schema.Relation) bool { return r.Partitioning != nil }, rows: partitionRows,
		columns: "partitionlevel int4, partitionnumber int4, partitionname text, condition text",
	}.add()
}

// tableKind returns Teradata's letter, or "" if it has none. A single-table join index is in IndicesV.
func tableKind(r *schema.Relation) string {
	switch {
	case r.View != nil, r.System:
		return "V"
	case r.Macro != nil:
		return "M"
	case r.Authorization != nil:
		return "X"
	case r.Server != nil:
		return "K"
	case r.Kind() == "procedure":
		return "P"
	case r.Function != nil:
		return "F"
	case r.JoinIndex != nil:
		return "I"
	case r.Foreign != nil:
		return "O"
	case !r.IsTable():
		return ""
	case len(r.Distribution.Columns) > 0 || r.InBFS() && len(r.Primary.Hashed) > 0:
		return "T"
	}
	return "O"
}

func commitOption(r *schema.Relation) any {
	switch {
	case !r.Temporary && !r.PerSession || !r.IsTable():
		return nil
	case r.EmptiedOnCommit:
		return "D"
	}
	return "P"
}

func tableRow(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	var storage, multiset, protection any
	switch {
	case r.InBFS():
		storage = "BFS"
	case r.InOFS():
		storage = "OFS"
	case r.Foreign != nil:
		storage = "NOS"
	}
	if holdsRows(r) {
		multiset, protection = flag(!r.NoDuplicates), "N"
	}
	var levels int
	if r.Partitioning != nil {
		levels = len(r.Partitioning.Levels)
	}
	text := dictionary.Late(func(d *dictionary.Dictionary) (any, error) {
		return dictionary.OrNull(requestText(d, r, writtenIn(r))), nil
	})
	emit(row{tableKind(r), storage, d.OwnerName(r.Guard), text, dictionary.OrNull(r.Comment), multiset, protection, levels, commitOption(r), r.Created, r.Altered,
		len(r.ForeignKeys), len(r.ReferencedBy), "N", "NN", nil, nil, nil, nil})
	return nil
}

// field is a column, or a macro's parameter, in Teradata's terms. What does not apply to its type is nil.
type field struct {
	schema.Column
	position                                  int
	code                                      string
	length, digits, places, charType, compare any
	value, identity                           any
}

var typeCodes = map[types.Kind]string{
	types.Int2: "I2", types.Int4: "I", types.Int8: "I8", types.Float4: "F", types.Float8: "F", types.Numeric: "N",
	types.Char: "CF", types.Varchar: "CV", types.Text: "CV", types.Name: "CV", types.Bytea: "BV", types.JSON: "JN", types.JSONB: "JN",
	types.Date: "DA", types.Time: "AT", types.Timestamp: "TS", types.Timestamptz: "SZ",
	types.PeriodDate: "PD", types.PeriodTime: "PT", types.PeriodTimestamp: "PS", types.PeriodTimestamptz: "PM",
}

var identityCodes = map[string]any{"always": "GA", "by default": "GD"}

func describeField(c schema.Column) field {
	// Clients halve the length of a column whose CharType is that of Unicode.
	const unicode, bytesPerCharacter = 2, 2
	t := c.Type
	f := field{Column: c, code: cmp.Or(typeCodes[t.Kind], "UT"), identity: identityCodes[c.Identity]}
	if t.Size() > 0 {
		f.length = t.Size()
	}
	switch {
	case t.Array:
		f.code = "A1"
	case t.OneByte:
		f.code, f.length = "I1", 1
	case t.Is(types.Interval) && t.Fields != 0:
		f.code, f.digits = intervalCodes[t.Fields.First().String()+" "+t.Fields.Last().String()], t.Precision
	case t.IsString():
		f.length, f.charType, f.compare = dictionary.OrNull(t.Length*bytesPerCharacter), unicode, caseFlag(t)
	case t.Is(types.Numeric) && t.Form != types.Trimmed:
		f.code, f.length, f.digits, f.places = "D", decimalBytes(t.Precision), t.Precision, t.Scale
	case t.Is(types.Time), t.Is(types.Timestamp), t.Is(types.Timestamptz):
		f.places = cmp.Or(t.SecondDigits, 7) - 1
	}
	return f
}

var intervalCodes = map[string]string{
	"year year": "YR", "year month": "YM", "month month": "MO", "day day": "DY", "day hour": "DH", "day minute": "DM", "day second": "DS",
	"hour hour": "HR", "hour minute": "HM", "hour second": "HS", "minute minute": "MI", "minute second": "MS", "second second": "SC",
}

// decimalBytes returns the size of the least integer that holds some digits.
func decimalBytes(digits uint8) int {
	smaller, _ := slices.BinarySearch([]uint8{2, 4, 9, 18}, digits)
	return 1 << smaller
}

// fieldsOf returns the columns that the role sees, or the parameters of a macro.
func fieldsOf(d *dictionary.Dictionary, r *schema.Relation) (fields []field) {
	columns, printer := r.Columns, pgcatalog.Printer(d, deparse.Plain)
	if r.Macro != nil {
		for _, p := range r.Macro.Params {
			columns = append(columns, schema.Column{Name: p.Name, Type: p.Type, NotNull: p.NotNull, Default: p.Default})
		}
	}
	for i, c := range columns {
		if r.Macro != nil || d.Rights().SeesColumn(r, c.ID) {
			f := describeField(c)
			_, value := parser.Disclose(printer.Default(c))
			f.position, f.value = i+1, dictionary.OrNull(value)
			fields = append(fields, f)
		}
	}
	return fields
}

func columnRows(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	for _, f := range fieldsOf(d, r) {
		emit(row{
			f.Name, f.position, f.code, f.length, flag(!f.NotNull), f.value, dictionary.OrNull(f.Format), dictionary.OrNull(f.Title),
			f.digits, f.places, f.charType, f.compare, f.identity, dictionary.OrNull(f.Comment), deparse.Type(f.Type),
		})
	}
	return nil
}

func partitionRows(d *dictionary.Dictionary, t *schema.Relation, emit emit) error {
	if !seesColumns(d, t, t.Partitioning.Columns()) {
		return nil
	}
	printer := pgcatalog.Printer(d, deparse.Plain)
	for i, level := range t.Partitioning.Levels {
		var operand string
		if level.Operand != nil {
			operand = printer.Expression(t, level.Operand)
		}
		for number := 1; number <= partition.Count(level); number++ {
			name, condition := partition.Describe(level, operand, number)
			if number <= len(level.Cases) {
				condition = printer.Expression(t, &level.Cases[number-1])
			}
			emit(row{i + 1, number, dictionary.OrNull(name), condition})
		}
	}
	return nil
}
