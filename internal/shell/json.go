package shell

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

// jsonPrinter writes an array of objects, one to a line. Numbers keep the server's digits.
type jsonPrinter struct {
	out     io.Writer
	keys    [][]byte
	types   []uint32
	started bool
	line    bytes.Buffer
}

func newJSONPrinter(out io.Writer, columns []pgconn.FieldDescription) *jsonPrinter {
	p := &jsonPrinter{out: out}
	taken, repeats := map[string]bool{}, map[string]int{}
	for _, c := range columns {
		taken[c.Name] = true
	}
	for _, c := range columns {
		// Most readers keep one value for a repeated key, so later columns become name_2, name_3.
		key := c.Name
		for repeats[c.Name]++; repeats[c.Name] > 1; repeats[c.Name]++ {
			if key = fmt.Sprintf("%s_%d", c.Name, repeats[c.Name]); !taken[key] {
				break
			}
		}
		taken[key] = true
		p.keys, p.types = append(p.keys, append(jsontext.AppendQuoted(nil, key), ':')), append(p.types, c.DataTypeOID)
	}
	return p
}

func (p *jsonPrinter) row(cells [][]byte) error {
	p.line.Reset()
	if p.started {
		p.line.WriteString(",\n{")
	} else {
		p.line.WriteString("[\n{")
	}
	p.started = true
	for i, cell := range cells {
		if i > 0 {
			p.line.WriteByte(',')
		}
		p.line.Write(p.keys[i])
		p.writeValue(p.types[i], cell)
	}
	p.line.WriteByte('}')
	_, err := p.out.Write(p.line.Bytes())
	return err
}

func (p *jsonPrinter) writeValue(oid uint32, text []byte) {
	switch {
	case text == nil:
		p.line.WriteString("null")
	case oid == pgtype.BoolOID && string(text) == "t":
		p.line.WriteString("true")
	case oid == pgtype.BoolOID:
		p.line.WriteString("false")
	case (isNumber(oid) || oid == pgtype.JSONOID || oid == pgtype.JSONBOID) && json.Compact(&p.line, text) == nil:
		// Compact has written it. It writes nothing for NaN and Infinity, which become strings.
	default:
		p.line.Write(jsontext.AppendQuoted(p.line.AvailableBuffer(), string(text)))
	}
}

func (p *jsonPrinter) end() error {
	closing := "[]\n"
	if p.started {
		closing = "\n]\n"
	}
	_, err := io.WriteString(p.out, closing)
	return err
}
