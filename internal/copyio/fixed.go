package copyio

import (
	"bytes"
	"context"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// fixedFormat reads lines in which each column has the same bytes. Those are counted in the
// file's own encoding, so each field is converted by itself. A field of spaces is NULL.
type fixedFormat struct {
	Options
	*Target
}

func openFixed(ctx context.Context, in *Input, o *Options, to *Target) (Format, error) {
	f := &fixedFormat{*o, to}
	if err := in.fill(ctx, BlockBytes); err != nil {
		return nil, err
	}
	if o.charset == nil {
		in.buffer = bytes.TrimPrefix(in.buffer, []byte("\ufeff"))
	}
	if !o.StatesLineEnd() {
		f.FindNewline(in.text())
	}
	return f, o.passPlainHeader(in, f.Punctuation)
}

func (f *fixedFormat) Parse(b Block, out *Output) error {
	columns := make([]Column, len(f.Columns))
	for i, c := range f.Columns {
		columns[i] = NewColumn(out.Vector(i), c.Type, f.Env)
	}
	line := b.Line - 1
	for row := range strings.SplitSeq(b.Data, string(f.Newline)) {
		if line, row = line+1, strings.TrimRight(row, "\r"); row == "" {
			continue
		}
		if column, err := f.parseRow(row, columns); err == nil {
			out.EndRow(line)
		} else if err := out.Reject(line, row, f.place(err, line, column)); err != nil {
			return err
		}
	}
	return nil
}

func (f *fixedFormat) parseRow(row string, columns []Column) (column int, err error) {
	if end := f.positions[len(columns)-1].end; !f.ignoreExtra && len(row) > end && strings.TrimRight(row[end:], " ") != "" {
		return -1, sqlerr.New(sqlerr.BadCopyFileFormat, "the line has %d bytes, but the last column ends after %d", len(row), end)
	}
	for i, p := range f.positions {
		if p.start >= len(row) && !f.fillMissing {
			return i, sqlerr.New(sqlerr.BadCopyFileFormat, "the line has %d bytes, and so ends before %s", len(row), p)
		}
		text := strings.TrimRight(row[min(p.start, len(row)):min(p.end, len(row))], " ")
		if f.charset != nil {
			if text, err = f.charset.NewDecoder().String(text); err != nil {
				return i, err
			}
		}
		if text = f.mended(text); text == "" {
			columns[i].AppendNull()
		} else if err := f.charset.Check(text); err != nil {
			return i, err
		} else if err := columns[i].Append(text); err != nil {
			return i, err
		}
	}
	return -1, nil
}

// appendFixed appends a line, or sets the encoder's error. Numbers stand to the right of their fields.
func (e *Encoder) appendFixed(dst []byte, field func(column int) []byte) []byte {
	start := len(dst)
	for i, p := range e.positions {
		text, t := field(i), e.columns[i].Type
		var err error
		if e.converter != nil {
			text, err = e.converter.Bytes(text)
		}
		switch name := e.columns[i].Name; {
		case err != nil:
			return e.fail(dst[:start], sqlerr.New(sqlerr.UntranslatableCharacter, "column %s has a character that encoding %s lacks", name, e.charset.name))
		case len(text) > p.end-p.start:
			return e.fail(dst[:start], sqlerr.New(sqlerr.StringDataRightTruncation, "column %s needs %d bytes, which is more than %s has", name, len(text), p))
		case bytes.ContainsAny(text, "\r\n"):
			return e.fail(dst[:start], sqlerr.New(sqlerr.BadCopyFileFormat, "column %s holds a line break, which the fixed format cannot", name))
		}
		at := p.start
		if t.IsInteger() || t.IsFloat() || t.Is(types.Numeric) {
			at = p.end - len(text)
		}
		for len(dst) < start+p.end {
			dst = append(dst, ' ')
		}
		copy(dst[start+at:], text)
	}
	return e.appendLineEnd(dst)
}
