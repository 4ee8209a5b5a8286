package shell

import (
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// Format is a way to print rows. A pointer to it serves as a flag's value.
type Format int

// The formats.
const (
	Table Format = iota
	CSV
	JSON
)

var formatNames = []string{Table: "table", CSV: "csv", JSON: "json"}

func (f Format) String() string { return formatNames[f] }

// Type is what a usage message shows for the value.
func (Format) Type() string { return "table|csv|json" }

// Set chooses a format by name.
func (f *Format) Set(name string) error {
	i := slices.Index(formatNames, name)
	if i < 0 {
		return errors.New("the formats are table, csv and json")
	}
	*f = Format(i)
	return nil
}

// printer writes one result. A result that fails is never ended, so that it does not look whole.
type printer interface {
	// row takes the cells' text, with nil for NULL, and does not keep it.
	row(cells [][]byte) error
	end() error
}

func (s *Shell) newPrinter(columns []pgconn.FieldDescription) printer {
	switch s.options.Format {
	case CSV:
		return newCSVPrinter(s.out, columns, s.options.Exact)
	case JSON:
		return newJSONPrinter(s.out, columns)
	}
	return newTablePrinter(s.out, columns)
}

func isNumber(oid uint32) bool {
	switch oid {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID, pgtype.NumericOID, pgtype.Float4OID, pgtype.Float8OID:
		return true
	}
	return false
}
