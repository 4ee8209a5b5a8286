package node

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// The SQL of a scan of outside files has this shape, less every part that it does not need:
//
//	SELECT columns FROM (
//	    SELECT each column, or its constant for the file, FROM (segment UNION ALL parquet UNION ALL decoded rows)
//	) WHERE place NOT IN deletes AND row id NOT IN superseded AND NOT EXISTS equality delete
//
// Each branch of the union gives the stored columns, the number of a row's file and its position there. Constants
// are looked up by that number, which the engine does once for each vector, and so no segment holds one.
const (
	fileColumn     = "file_number"
	positionColumn = "file_position"
	// A row's place is its file's number times maxFileRows, plus its position.
	maxFileRows = 1 << 36
)

// inputs returns the spools that the scan's SQL reads.
func (o *outsideScan) inputs() (inputs []step.Input) {
	for role, rows := range map[string]*spool.Spool{"decoded": o.decoded, "deleted": o.deleted} {
		if rows != nil {
			inputs = append(inputs, step.Input{Name: o.inputName(role), Spool: rows})
		}
	}
	if o.rejects != nil {
		inputs = append(inputs, step.Input{Name: step.RejectsOf(o.scan.Name), Spool: o.rejects.Spool})
	}
	return inputs
}

func (o *outsideScan) inputName(role string) string { return fmt.Sprintf("scan%d_%s", o.number, role) }

// sql returns the visible rows, and whether the files and segments hold others. Superseded names an input, or is empty.
func (o *outsideScan) sql(superseded string) (sql string, hides bool) {
	values := []string{fileColumn, positionColumn}
	for _, m := range o.Mappings {
		values = append(values, o.valueOf(m)+" AS "+step.ColumnName(m.Field))
	}
	rowID := func() string {
		return o.byFile("BIGINT", func(f *step.OutsideFile) string { return strconv.FormatInt(f.FirstRow, 10) }) + " + " + positionColumn
	}
	visible := o.equalityTests()
	if deleted := o.deletedSQL(); deleted != "" {
		visible = append(visible, fmt.Sprintf("(%s::BIGINT * %d + %s IN (%s)) IS NOT TRUE", fileColumn, maxFileRows, positionColumn, deleted))
	}
	if superseded != "" {
		visible = append(visible, fmt.Sprintf("(%s IN (SELECT c0 FROM %s)) IS NOT TRUE", rowID(), superseded))
	}
	sql = project(o.scan.Columns, func(_ int, c step.Column) string {
		switch c.Field {
		case schema.RowIDField:
			return rowID()
		case step.PositionField:
			return positionColumn
		}
		return step.ColumnName(c.Field)
	}) + " FROM (SELECT " + strings.Join(values, ", ") + " FROM (" + o.storedSQL() + ")) stored"
	if visible != nil {
		return sql + " WHERE " + strings.Join(visible, " AND "), true
	}
	return sql, slices.ContainsFunc(o.segments, func(s outsideShare) bool { return slices.Contains(s.numbers, -1) })
}

// storedSQL returns every row of the files.
func (o *outsideScan) storedSQL() string {
	var parts []string
	for _, share := range o.segments {
		parts = append(parts, share.sql(o.stored))
	}
	if o.parquet != nil {
		parts = append(parts, parquetSQL(o.parquet, o.stored))
	}
	if o.decoded != nil {
		last := len(o.stored)
		parts = append(parts, branch(o.stored, func(i int) string { return "c" + strconv.Itoa(i) },
			"c"+strconv.Itoa(last), "c"+strconv.Itoa(last+1))+" FROM "+o.inputName("decoded"))
	}
	return strings.Join(parts, " UNION ALL ")
}

// branch returns the SELECT clause of one branch of the union.
func branch(columns []step.Mapping, value func(int) string, file, position string) string {
	var sql strings.Builder
	fmt.Fprintf(&sql, "SELECT %s AS %s, %s AS %s", file, fileColumn, position, positionColumn)
	for i, m := range columns {
		sql.WriteString(", " + value(i) + " AS " + step.ColumnName(m.Field))
	}
	return sql.String()
}

// lookup returns the one of some values of an engine type that a number from 0 picks.
func lookup(values []string, engineType, number string) string {
	if !slices.ContainsFunc(values, func(v string) bool { return v != values[0] }) {
		return "CAST(" + values[0] + " AS " + engineType + ")"
	}
	return "CAST([" + strings.Join(values, ", ") + "] AS " + engineType + "[])[" + number + "::BIGINT + 1]"
}

// byFile returns the value that a row's file has.
func (o *outsideScan) byFile(engineType string, value func(*step.OutsideFile) string) string {
	values := make([]string, len(o.Files))
	for i := range o.Files {
		values[i] = value(&o.Files[i])
	}
	return lookup(values, engineType, fileColumn)
}

func (o *outsideScan) valueOf(m step.Mapping) string {
	isConstant := func(f step.OutsideFile) bool { return f.Constants[m.Field] != "" }
	if !slices.ContainsFunc(o.Files, isConstant) {
		return step.ColumnName(m.Field)
	}
	constant := o.byFile(m.Type.Engine(), func(f *step.OutsideFile) string {
		if isConstant(*f) {
			return f.Constants[m.Field]
		}
		return null(m.Type)
	})
	if !slices.ContainsFunc(o.stored, func(stored step.Mapping) bool { return stored.Field == m.Field }) {
		return constant
	}
	has := o.byFile("BOOLEAN", func(f *step.OutsideFile) string { return strconv.FormatBool(isConstant(*f)) })
	return "CASE WHEN " + has + " THEN " + constant + " ELSE " + step.ColumnName(m.Field) + " END"
}

// deletedSQL lists the places of the rows that are deleted by position, or is empty.
func (o *outsideScan) deletedSQL() string {
	var parts, paths []string
	if o.deleted != nil {
		parts = append(parts, "SELECT c0 FROM "+o.inputName("deleted"))
	}
	for number, f := range o.Files {
		if f.Path != "" {
			paths = append(paths, fmt.Sprintf("(%s, %d::BIGINT)", types.Literal(types.Of(types.Text), types.NewString(f.Path)), number*maxFileRows))
		}
	}
	if o.positionDeletes != nil && paths != nil {
		parts = append(parts, fmt.Sprintf("SELECT paths.first + deletes.f2 FROM (%s) deletes JOIN (VALUES %s) paths(path, first) ON deletes.f1 = paths.path "+
			"WHERE deletes.f2 BETWEEN 0 AND %d", parquetSQL(o.positionDeletes, positionDeleteColumns), strings.Join(paths, ", "), maxFileRows-1))
	}
	return strings.Join(parts, " UNION ALL ")
}

// equalityTests returns a condition for each set of fields by which rows are deleted, in one partition or in all.
func (o *outsideScan) equalityTests() (tests []string) {
	kindOf := func(f parquetFile) string {
		d := &o.EqualityDeletes[f.number]
		return fmt.Sprint(d.Fields, d.Partition == 0)
	}
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	for _, files := range groupBy(o.equalityDeletes, kindOf) {
		first := &o.EqualityDeletes[files[0].number]
		columns := o.mappingsOf(first.Fields)
		sequences, partitions := slices.Repeat([]string{"0"}, len(o.EqualityDeletes)), slices.Repeat([]string{"0"}, len(o.EqualityDeletes))
		for _, f := range files {
			d := &o.EqualityDeletes[f.number]
			sequences[f.number], partitions[f.number] = number(d.Sequence), strconv.Itoa(d.Partition)
		}
		matches := []string{"deletes.sequence > " + o.byFile("BIGINT", func(f *step.OutsideFile) string { return number(f.Sequence) })}
		if first.Partition != 0 {
			matches = append(matches, "deletes.part = "+o.byFile("INTEGER", func(f *step.OutsideFile) string { return strconv.Itoa(f.Partition) }))
		}
		var keys string
		for _, m := range columns {
			name := step.ColumnName(m.Field)
			keys, matches = keys+", "+name, append(matches, "deletes."+name+" IS NOT DISTINCT FROM stored."+name)
		}
		tests = append(tests, fmt.Sprintf("NOT EXISTS (SELECT 1 FROM (SELECT max(%s) AS sequence, %s AS part%s FROM (%s) GROUP BY ALL) deletes WHERE %s)",
			lookup(sequences, "BIGINT", fileColumn), lookup(partitions, "INTEGER", fileColumn), keys, parquetSQL(files, columns), strings.Join(matches, " AND ")))
	}
	return tests
}

// groupBy keeps the order in which the keys first come.
func groupBy[T any](items []T, key func(T) string) (groups [][]T) {
	places := map[string]int{}
	for _, item := range items {
		k := key(item)
		if _, known := places[k]; !known {
			places[k], groups = len(groups), append(groups, nil)
		}
		groups[places[k]] = append(groups[places[k]], item)
	}
	return groups
}

// parquetSQL reads the files of each layout together, and by position, so that no name of theirs reaches the engine as SQL.
func parquetSQL(files []parquetFile, columns []step.Mapping) string {
	return joinSQL(groupBy(files, func(f parquetFile) string { return f.Signature }), " UNION ALL ", func(alike []parquetFile) string {
		fields := alike[0].Fields
		numbers, firsts := make([]string, len(alike)), make([]string, len(alike))
		var rows int64
		for i, f := range alike {
			numbers[i], firsts[i], rows = strconv.Itoa(f.number), strconv.FormatInt(f.first, 10), rows+f.Rows
		}
		// The bounds of a row group leave out NaN, which is greater than any number.
		hasFloats := slices.ContainsFunc(columns, func(m step.Mapping) bool { return m.Type.IsFloat() })
		return branch(columns, func(i int) string { return columnOf(fields, columns[i]) }, lookup(numbers, "INTEGER", "file_index"),
			lookup(firsts, "BIGINT", "file_index")+" + file_row_number") +
			fmt.Sprintf(" FROM read_parquet([%s], hive_partitioning = false, explicit_cardinality = %d, can_have_nan = %t, maximum_files_for_stats = %d) objects(%s)",
				joinSQL(alike, ", ", func(f parquetFile) string { return workproto.QuoteText(f.name) }), rows, hasFloats, maxDescribedObjects,
				joinSQL(numbersOf(fields), ", ", storedName))
	})
}

func storedName(place int) string { return "p" + strconv.Itoa(place) }

// sql reads the share's rows. A segment numbers its own files from 0.
func (s *outsideShare) sql(columns []step.Mapping) string {
	numbers := make([]string, len(s.numbers))
	var ranges []string
	for i, number := range s.numbers {
		numbers[i] = strconv.Itoa(number)
		if number >= 0 && (i == 0 || s.numbers[i-1] < 0) {
			ranges = append(ranges, fmt.Sprintf("held.%s BETWEEN %d AND ", fileColumn, i))
		}
		if number >= 0 && (i == len(numbers)-1 || s.numbers[i+1] < 0) {
			ranges[len(ranges)-1] += strconv.Itoa(i)
		}
	}
	sql := branch(columns, func(i int) string { return "held." + step.ColumnName(s.fields[columns[i].Field]) },
		lookup(numbers, "INTEGER", "held."+fileColumn), "held."+positionColumn) + " FROM " + segmentTable(s.segment.ID) + " held"
	if slices.Contains(s.numbers, -1) {
		sql += " WHERE " + strings.Join(ranges, " OR ")
	}
	return sql
}
