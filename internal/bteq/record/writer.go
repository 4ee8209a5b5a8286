package record

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Writer writes rows as binary records.
type Writer struct {
	out        io.Writer
	fields     []field
	indicators int
	charset    *copyio.Charset
	buffer     []byte
}

// NewWriter fails if a column has no form that a reader could know. The charset is nil for UTF-8.
func NewWriter(out io.Writer, mode Mode, columns []pgconn.FieldDescription, charset *copyio.Charset) (*Writer, error) {
	w := &Writer{out: out, indicators: indicatorBytes(mode, len(columns)), charset: charset}
	for _, c := range columns {
		t, _ := types.FromOID(c.DataTypeOID)
		if t = t.WithModifier(c.TypeModifier); t.Is(types.Numeric) && t.Form != types.Declared {
			return nil, fmt.Errorf("column %q has no stated precision, which a binary record needs; cast it to DECIMAL(p,s)", c.Name)
		}
		w.fields = append(w.fields, fieldOf(t))
	}
	return w, nil
}

func indicatorBytes(mode Mode, fields int) int {
	if mode == IndicData {
		return (fields + 7) / 8
	}
	return 0
}

// Row writes a row, in which nil is NULL.
func (w *Writer) Row(cells [][]byte) (err error) {
	w.buffer = append(w.buffer[:0], make([]byte, 2+w.indicators)...)
	record := w.buffer
	for i, cell := range cells {
		if cell == nil && w.indicators > 0 {
			record[2+i/8] |= 0x80 >> (i % 8)
		}
		if cell != nil && w.charset != nil {
			cell, err = w.charset.NewEncoder().Bytes(cell)
		}
		if err == nil {
			record, err = w.fields[i].encode(record, cell)
		}
		if err != nil {
			return fmt.Errorf("column %d: %w", i+1, err)
		}
	}
	if len(record)-2 > math.MaxUint16 {
		return fmt.Errorf("a row of %d bytes is longer than a record's %d", len(record)-2, math.MaxUint16)
	}
	binary.LittleEndian.PutUint16(record, uint16(len(record)-2))
	record = append(record, '\n')
	w.buffer = record
	_, err = w.out.Write(record)
	return err
}

// Close ends the result.
func (w *Writer) Close() error { return nil }
