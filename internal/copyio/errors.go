package copyio

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Place names the source and line of an error and, unless it is empty, the column.
func Place(err error, source string, line int64, column string) *sqlerr.Error {
	placed := *sqlerr.From(err)
	where := fmt.Sprintf("line %d", line)
	if column != "" {
		where += ", column " + column
	}
	placed.Message = where + ": " + placed.Message
	placed.Where = source + ", " + where
	return &placed
}

// place is [Place] for a column of the target, or for none if that is negative.
func (t *Target) place(err error, line int64, column int) *sqlerr.Error {
	if column < 0 {
		return Place(err, t.Source, line, "")
	}
	return Place(err, t.Source, line, t.Columns[column].Name)
}

func fieldCount(n int) string {
	if n == 1 {
		return "1 field"
	}
	return fmt.Sprintf("%d fields", n)
}

func (t *Target) expectedFields() string {
	if len(t.Columns) == 1 {
		return "1 is"
	}
	return fmt.Sprintf("%d are", len(t.Columns))
}

// shapeError reports a row that has count fields, too few or too many.
func (t *Target) shapeError(count int, line int64) *sqlerr.Error {
	if 0 <= count && count < len(t.Columns) {
		return t.place(sqlerr.New(sqlerr.BadCopyFileFormat,
			"the value is missing: the row has %s, but %s expected", fieldCount(count), t.expectedFields()), line, count)
	}
	return t.place(sqlerr.New(sqlerr.BadCopyFileFormat,
		"there is data after the last column: the row has %s, but %s expected", fieldCount(count), t.expectedFields()), line, len(t.Columns)-1)
}

// rowError explains the row at the start of rest, which failed with cause in a column.
// A row of the wrong shape is reported as that, since its values are then in the wrong columns.
func (f *textFormat) rowError(rest string, line int64, column int, cause error) *sqlerr.Error {
	s := NewScanner(f.Punctuation, rest, line)
	fields, count, splitErr := s.Row(len(f.Columns) + 1)
	var err *sqlerr.Error
	var hint string
	switch {
	case splitErr != nil:
		err = f.place(splitErr, line, min(count, len(f.Columns))-1)
	case count < len(f.Columns) && !f.fillMissing, count > len(f.Columns) && !f.ignoreExtra:
		err = f.shapeError(count, line)
		hint = cmp.Or(f.delimiterHint(rest), f.shapeHint(fields, count, line))
	default:
		err = f.place(cause, line, column)
		hint = cmp.Or(f.valueHint(fields, column, err.Code), f.headerHint)
	}
	if s.Line > line+1 && splitErr == nil && f.CSV {
		err.Detail = strings.TrimSpace(fmt.Sprintf("%s Quotes continue this row to line %d.", err.Detail, s.Line-1))
	}
	if line <= 2 {
		hint = cmp.Or(fileHint(rest), hint)
	}
	if !f.foreign { // The hints are in COPY's syntax.
		err.Hint = cmp.Or(hint, err.Hint)
	}
	return err
}

// fileHint recognises the start of a file that is not what COPY was told.
func fileHint(start string) string {
	for _, kind := range []struct{ signature, hint string }{
		{binarySignature, "The file is in COPY's binary format. Add FORMAT binary."},
		{"PK\x03\x04", "The file is a ZIP archive or an Excel workbook. Unpack it, or save the sheet as CSV."},
		{"\xd0\xcf\x11\xe0", "The file is an Excel workbook. Save the sheet as CSV."},
		{"\x1f\x8b", "The file is compressed with gzip. Decompress it first."},
		{"PAR1", "The file is Parquet. COPY reads text, CSV and its own binary format."},
		{"sep=", "This line is Excel's note of the delimiter. Add HEADER and leave out DELIMITER, or remove the line."},
	} {
		if strings.HasPrefix(start, kind.signature) {
			return kind.hint
		}
	}
	if start = start[:min(len(start), 16)]; strings.Count(start, "\x00") > len(start)/3 {
		return "The file looks like UTF-16 without a byte order mark. Save it as UTF-8."
	}
	return ""
}

// delimiterHint names the options under which the row at the start of rest has the right shape.
func (f *textFormat) delimiterHint(rest string) string {
	asCSV := f.Punctuation
	if !f.CSV {
		asCSV.CSV, asCSV.Quote, asCSV.Escape = true, '"', '"'
	}
	fitting := f.fittingDelimiters(NewScanner(asCSV, rest, 0), []byte(usualDelimiters))
	if len(fitting) == 0 || len(f.Columns) < 2 {
		return ""
	}
	shown := "'" + string(fitting[0]) + "'"
	if fitting[0] == '\t' {
		shown = `E'\t'`
	}
	if f.CSV {
		return fmt.Sprintf("The fields seem to be separated by %s. Use DELIMITER %[1]s.", shown)
	}
	return fmt.Sprintf("The fields seem to be separated by %s. Use FORMAT csv, DELIMITER %[1]s.", shown)
}

func (f *textFormat) shapeHint(fields []string, count int, line int64) string {
	switch {
	case count == len(f.Columns)+1 && fields[count-1] == "":
		return "The row ends with a delimiter. Remove it, or give the table a last column for the empty field."
	case count > len(f.Columns) && count == f.headerFields:
		return "The header also has more columns than are copied. Load the file into a table that has them all."
	case count > len(f.Columns) && f.CSV:
		return fmt.Sprintf("A value that holds %q must be in quotes.", f.Delimiter)
	case count > len(f.Columns):
		return ""
	case count == 1 && line <= maxTitleLines && f.header == noHeader:
		return "If this line is a title, remove it. With HEADER, titles above a line that names the table's columns are skipped."
	case count == 1:
		return "If this line is a title or a note, remove it."
	}
	return "To load only some columns, list them after the table's name."
}

var nullSpellings = []string{"", "null", `\n`, "na", "n/a", "#n/a", "none", "nil", "-"}

func (f *textFormat) valueHint(fields []string, column int, code sqlerr.Code) string {
	if column < 0 || column >= len(fields) {
		return ""
	}
	switch value := fields[column]; {
	case f.namesColumns(fields, len(fields)) && f.header == noHeader:
		return "This line names the columns. Add HEADER to skip it."
	case f.namesColumns(fields, len(fields)):
		return "This line repeats the header. Remove it."
	case code == sqlerr.CharacterNotInRepertoire && !strings.Contains(value, "\x00"):
		return "The file is not UTF-8. State its encoding; ENCODING 'WIN1252' is usual for files from Windows."
	case value == f.Null && f.CSV && !f.forceNotNull[column]:
		return "A value in quotes is never NULL, unless FORCE_NULL lists its column."
	case value != f.Null && slices.Contains(nullSpellings, strings.ToLower(value)):
		return fmt.Sprintf("If this stands for a missing value, add NULL '%s'.", value)
	}
	return ""
}
