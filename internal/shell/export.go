package shell

import (
	"io"

	"github.com/jackc/pgx/v5/pgconn"
)

// CSVWriter writes a result as tarn sql does, so that no spreadsheet takes a cell for a formula.
type CSVWriter struct{ printer *csvPrinter }

// NewCSVWriter starts a result, which must have a column.
func NewCSVWriter(out io.Writer, columns []pgconn.FieldDescription) CSVWriter {
	return CSVWriter{newCSVPrinter(out, columns, false)}
}

// Row writes cells in the protocol's text format, with nil for NULL.
func (c CSVWriter) Row(cells [][]byte) error { return c.printer.row(cells) }

// End writes the header, if no row has.
func (c CSVWriter) End() error { return c.printer.end() }

// IsNumber reports whether the type with this OID is one of numbers.
func IsNumber(oid uint32) bool { return isNumber(oid) }
