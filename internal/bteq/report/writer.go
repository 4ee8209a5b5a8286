package report

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
)

// A column without a width is measured over this many rows, or about this many bytes.
const (
	measuredRows  = 1000
	measuredBytes = 4 << 20
)

// usualPageWidth is that across which a heading is centred, if the script has stated none.
const usualPageWidth = 75

// Writer prints one result. It prints nothing for one without rows.
type Writer struct {
	out     io.Writer
	layout  *Layout
	columns []*column
	ended   []byte          // A line with its end.
	onCut   func(width int) // Nil once it has been called.

	measuring bool
	held      [][][]byte
	heldBytes int

	line        []byte
	page, lines int
	err         error
}

// NewWriter returns a writer that calls onCut the first time that [Layout.Width] costs a line some text.
func NewWriter(out io.Writer, l *Layout, fields []pgconn.FieldDescription, onCut func(width int)) *Writer {
	w := &Writer{out: out, layout: l, onCut: onCut}
	for i, field := range fields {
		if !l.Omit.has(i+1) && (l.Columns == 0 || i < l.Columns) {
			c := newColumn(l, i, field)
			w.columns, w.measuring = append(w.columns, c), w.measuring || c.measured
		}
	}
	return w
}

// Row prints a row, in which nil is NULL. It does not keep the cells.
func (w *Writer) Row(cells [][]byte) error {
	if !w.measuring {
		w.print(cells)
		return w.err
	}
	kept := make([][]byte, len(cells))
	for _, c := range w.columns {
		if kept[c.place] = bytes.Clone(cells[c.place]); c.measured {
			c.width = max(c.width, utf8.RuneCount(w.text(c, cells)))
		}
		w.heldBytes += len(cells[c.place])
	}
	if w.held = append(w.held, kept); len(w.held) == measuredRows || w.heldBytes > measuredBytes {
		w.release()
	}
	return w.err
}

// Close ends the result.
func (w *Writer) Close() error {
	w.release()
	w.endPage()
	return w.err
}

func (w *Writer) release() {
	for _, cells := range w.held {
		w.print(cells)
	}
	w.measuring, w.held = false, nil
}

func (w *Writer) text(c *column, cells [][]byte) []byte {
	if cells[c.place] == nil {
		return []byte(w.layout.Null)
	}
	return c.spell(cells[c.place])
}

func (w *Writer) print(cells [][]byte) {
	startsPage := w.page == 0 || w.layout.Paged && w.lines >= w.layout.PageLength
	if startsPage {
		w.endPage()
		w.startPage()
	}
	changed := func(c *column) bool { return !bytes.Equal(c.above, w.text(c, cells)) }
	if !startsPage && slices.ContainsFunc(w.columns, func(c *column) bool { return c.skip && changed(c) }) {
		w.endLine()
	}
	w.printLine(func(c *column) []byte {
		text := w.text(c, cells)
		if c.skip || c.suppress {
			repeats := !startsPage && !changed(c)
			if c.above = append(c.above[:0], text...); repeats && c.suppress {
				return nil
			}
		}
		return text
	})
}

func (w *Writer) printLine(text func(*column) []byte) {
	for i, c := range w.columns {
		if w.layout.SideTitles {
			w.line = append(append(w.line, strings.Join(c.title, " ")...), ' ')
		}
		switch cell, ends := text(c), c.fold || i == len(w.columns)-1; {
		case ends && !c.right: // Its padding would only be trimmed.
			w.line = append(w.line, cell...)
			w.endLine()
		case ends:
			w.line = c.appendPadded(w.line, cell)
			w.endLine()
		default:
			w.line = append(c.appendPadded(w.line, cell), w.layout.Separator...)
		}
	}
}

func (w *Writer) endLine() {
	for line := range bytes.SplitSeq(bytes.TrimRight(w.line, " "), []byte("\n")) { // A value may hold several, as that of SHOW TABLE does.
		w.put(line)
	}
	w.line = w.line[:0]
}

func (w *Writer) put(line []byte) {
	width := w.layout.Width
	if width > 0 && len(line) > width && utf8.RuneCount(line) > width {
		if w.onCut != nil && len(bytes.Trim(line, "- "+w.layout.Separator)) > 0 {
			w.onCut(width)
			w.onCut = nil
		}
		line = []byte(string([]rune(string(line))[:width]))
	}
	if w.lines++; w.err == nil {
		w.ended = append(append(w.ended[:0], line...), '\n')
		_, w.err = w.out.Write(w.ended)
	}
}

func (w *Writer) startPage() {
	w.page, w.lines = w.page+1, 0
	if w.layout.Paged && w.layout.Heading != "" {
		w.centre(w.layout.Heading)
		w.endLine()
	}
	height := 0
	for _, c := range w.columns {
		height = max(height, len(c.title))
	}
	if w.layout.SideTitles || height == 0 {
		return
	}
	for line := range height {
		w.printLine(func(c *column) []byte {
			if own := line - height + len(c.title); own >= 0 {
				return []byte(c.title[own])
			}
			return nil
		})
	}
	if w.layout.Dashes {
		w.printLine(func(c *column) []byte { return bytes.Repeat([]byte{'-'}, c.width) })
	}
}

func (w *Writer) endPage() {
	if w.page > 0 && w.layout.Paged && w.layout.Footing != "" {
		w.endLine()
		w.centre(w.layout.Footing)
	}
}

func (w *Writer) centre(text string) {
	now, width := time.Now(), cmp.Or(w.layout.Width, usualPageWidth)
	text = strings.NewReplacer("&DATE", now.Format(time.DateOnly), "&TIME", now.Format("15:04"), "&PAGE", strconv.Itoa(w.page)).Replace(text)
	for line := range strings.SplitSeq(text, "//") {
		w.line = append(appendBlanks(w.line, (width-utf8.RuneCountInString(line))/2), line...)
		w.endLine()
	}
}
