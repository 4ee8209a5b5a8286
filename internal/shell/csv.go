package shell

import (
	"bytes"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// csvPrinter writes what COPY (FORMAT csv, HEADER) reads. Package encoding/csv
// cannot, because it writes an empty string the way that COPY spells NULL.
type csvPrinter struct {
	out io.Writer
	// guarded marks the columns whose cells must not pass for formulas.
	guarded []bool
	// pending holds the header until the first row, so that a query that fails at once prints nothing.
	pending []byte
}

func newCSVPrinter(out io.Writer, columns []pgconn.FieldDescription, exact bool) *csvPrinter {
	p := &csvPrinter{out: out}
	for _, c := range columns {
		// The minus sign of a number or interval is the server's, and nobody's text follows it.
		p.guarded = append(p.guarded, !exact && !isNumber(c.DataTypeOID) && c.DataTypeOID != pgtype.IntervalOID)
		p.pending = append(appendCSVField(p.pending, []byte(c.Name), !exact), ',')
	}
	p.pending[len(p.pending)-1] = '\n'
	return p
}

func (p *csvPrinter) row(cells [][]byte) error {
	for i, cell := range cells {
		if cell != nil {
			p.pending = appendCSVField(p.pending, cell, p.guarded[i])
		}
		p.pending = append(p.pending, ',')
	}
	p.pending[len(p.pending)-1] = '\n'
	return p.end()
}

func (p *csvPrinter) end() error {
	_, err := p.out.Write(p.pending)
	p.pending = p.pending[:0]
	return err
}

func appendCSVField(dst, text []byte, guarded bool) []byte {
	formula := guarded && looksLikeFormula(text)
	// Spreadsheets also split at semicolons and tabs, and a line of \. would end COPY's input.
	if !formula && len(text) > 0 && !bytes.ContainsAny(text, ",\"\r\n;\t") && string(text) != `\.` {
		return append(dst, text...)
	}
	if dst = append(dst, '"'); formula {
		dst = append(dst, '\'')
	}
	for _, c := range text {
		if c == '"' {
			dst = append(dst, '"')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}

// looksLikeFormula looks past blanks, which some spreadsheets trim, and knows the full-width signs.
func looksLikeFormula(text []byte) bool {
	first, _ := utf8.DecodeRune(bytes.TrimLeftFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || r == '\ufeff'
	}))
	return strings.ContainsRune("=+-@＝＋－＠", first)
}
