package shell

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/mattn/go-runewidth"
)

const (
	// A table is measured and printed a page at a time, which bounds its memory.
	pageRows  = 1000
	pageBytes = 4 << 20
	// A longer cell is printed whole, but the other rows are not padded to match it.
	maxColumnWidth = 200

	nullText = "NULL"
)

// cell holds the lines of a value.
type cell []cellLine

type cellLine struct {
	text  string
	width int
}

func newCell(text string) (c cell) {
	for line := range strings.SplitSeq(text, "\n") {
		line = visible(line)
		c = append(c, cellLine{line, runewidth.StringWidth(line)})
	}
	return c
}

// tablePrinter aligns columns. It repeats the header when a later page needs wider ones.
type tablePrinter struct {
	out         io.Writer
	header      []cell
	alignRight  []bool
	widths      []int
	needsHeader bool

	page     [][]cell
	pageSize int
	rows     int64
	line     []byte
}

func newTablePrinter(out io.Writer, columns []pgconn.FieldDescription) *tablePrinter {
	p := &tablePrinter{out: out, widths: make([]int, len(columns)), needsHeader: true}
	for _, c := range columns {
		p.header = append(p.header, newCell(c.Name))
		p.alignRight = append(p.alignRight, isNumber(c.DataTypeOID))
	}
	p.measure(p.header)
	return p
}

func (p *tablePrinter) measure(row []cell) {
	for i, c := range row {
		for _, line := range c {
			if width := min(line.width, maxColumnWidth); width > p.widths[i] {
				p.widths[i], p.needsHeader = width, true
			}
		}
	}
}

func (p *tablePrinter) row(values [][]byte) error {
	row := make([]cell, len(values))
	for i, value := range values {
		switch {
		case value == nil:
			row[i] = newCell(nullText)
		case string(value) == nullText:
			row[i] = newCell(`"` + nullText + `"`)
		default:
			row[i] = newCell(string(value))
		}
		p.pageSize += len(value)
	}
	p.measure(row)
	p.rows++
	if p.page = append(p.page, row); len(p.page) < pageRows && p.pageSize < pageBytes {
		return nil
	}
	return p.printPage()
}

func (p *tablePrinter) printPage() (err error) {
	if p.needsHeader {
		rules := make([]string, len(p.widths))
		for i, width := range p.widths {
			rules[i] = strings.Repeat("-", width+2)
		}
		if err = p.printRow(p.header); err == nil {
			_, err = fmt.Fprintln(p.out, strings.Join(rules, "+"))
		}
	}
	for i := 0; i < len(p.page) && err == nil; i++ {
		err = p.printRow(p.page[i])
	}
	clear(p.page)
	p.page, p.pageSize, p.needsHeader = p.page[:0], 0, false
	return err
}

// printRow marks with + each line of a value that goes on below.
func (p *tablePrinter) printRow(row []cell) error {
	for n, more := 0, true; more; n++ {
		p.line, more = p.line[:0], false
		for i, c := range row {
			if i > 0 {
				p.line = append(p.line, '|')
			}
			var part cellLine
			if n < len(c) {
				part = c[n]
			}
			before, after := 0, max(p.widths[i]-part.width, 0)
			if p.alignRight[i] {
				before, after = after, before
			}
			p.line = appendSpaces(append(appendSpaces(p.line, before+1), part.text...), after+1)
			if n+1 < len(c) {
				p.line[len(p.line)-1], more = '+', true
			}
		}
		p.line = append(bytes.TrimRight(p.line, " "), '\n')
		if _, err := p.out.Write(p.line); err != nil {
			return err
		}
	}
	return nil
}

func appendSpaces(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, ' ')
	}
	return dst
}

func (p *tablePrinter) end() error {
	if err := p.printPage(); err != nil {
		return err
	}
	noun := "rows"
	if p.rows == 1 {
		noun = "row"
	}
	_, err := fmt.Fprintf(p.out, "(%d %s)\n", p.rows, noun)
	return err
}
