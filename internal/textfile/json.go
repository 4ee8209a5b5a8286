package textfile

import (
	"cmp"
	"iter"
	"strings"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

const jsonSeparators = " \t\r\n,"

// valueCutter cuts between JSON values, whatever their lines.
type valueCutter struct{ copyio.Punctuation }

func (*valueCutter) Cut(data string) (end int) {
	for {
		rest := strings.TrimLeft(data[end:], jsonSeparators)
		n := valueEnd(rest)
		if n < 0 {
			return end
		}
		end = len(data) - len(rest) + n
	}
}

// valueEnd returns the length of the value at the start of text, or -1 if it may go on.
func valueEnd(text string) int {
	depth := 0
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			for at++; at < len(text) && text[at] != '"'; at++ {
				if text[at] == '\\' {
					at++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth <= 0 {
				return at + 1
			}
		case ',', '\n':
			if depth == 0 {
				return at
			}
		}
	}
	return -1
}

// record is a JSON value that has not been checked.
type record struct {
	text     string
	line     int64
	unclosed bool // It runs to the end of the file.
}

func (l *Layout) jsonRecords(b copyio.Block) iter.Seq[record] {
	return func(yield func(record) bool) {
		d := l.punctuation()
		for data, line := b.Data, b.Line; ; {
			rest := strings.TrimLeft(data, jsonSeparators)
			if line += int64(d.Lines(data[:len(data)-len(rest)])); rest == "" {
				return
			}
			var n int
			if l.Form == JSONLines {
				n = strings.IndexByte(rest, d.Newline)
			} else {
				n = valueEnd(rest)
			}
			r := record{line: line, unclosed: n < 0 && l.Form != JSONLines && strings.IndexAny(rest, `{["`) == 0}
			if n < 0 {
				n = len(rest)
			}
			if r.text, data = strings.TrimRight(rest[:n], jsonSeparators), rest[n:]; !yield(r) {
				return
			}
			if l.Form != JSONLines {
				line += int64(d.Lines(rest[:n]))
			}
		}
	}
}

func checkObject(text string) error {
	if err := jsontext.Validate(text); err != nil {
		invalid := *sqlerr.From(err)
		if invalid.Code == sqlerr.StatementTooComplex { // It is a fault of this record alone.
			invalid.Code = sqlerr.InvalidTextRepresentation
		}
		return &invalid
	}
	if kind := jsontext.KindOf(text); kind != jsontext.Object {
		return malformed("the record is a JSON %s, not an object", kind)
	}
	return nil
}

func (l *Layout) surveyJSON(b copyio.Block, turn *copyio.Turn) findings {
	found, places, rules := findings{keys: []string{}}, map[string]int{}, l.dateRules()
	// The keys of one essence share a use: the latest record that had one, and which that was.
	type use struct{ record, key int }
	var uses []*use
	byEssence, number := map[string]*use{}, 0
	for r := range l.jsonRecords(b) {
		if turn.Step(); checkObject(r.text) != nil {
			continue
		}
		number++
		for quoted, value := range jsontext.Members(r.text) {
			at, known := places[quoted]
			if !known {
				key, err := jsontext.Unquote(quoted)
				if err != nil || !copyio.IsValidText(key) {
					continue
				}
				at, places[quoted] = len(found.keys), len(found.keys)
				if found.keys, found.profiles = append(found.keys, strings.Clone(key)), append(found.profiles, profile{}); at >= MaxFields {
					return found
				}
				byEssence[essence(key)] = cmp.Or(byEssence[essence(key)], &use{})
				uses = append(uses, byEssence[essence(key)])
			}
			if last := uses[at]; last.record == number && last.key != at {
				found.profiles[at].traits |= besideTwin
			}
			*uses[at] = use{number, at}
			found.profiles[at].addJSON(value, r.line, rules)
		}
	}
	return found
}

func (p *profile) addJSON(value string, line int64, rules dateRules) {
	switch jsontext.KindOf(value) {
	case jsontext.Null:
	case jsontext.Boolean:
		p.allow(asBool, value, line)
	case jsontext.Number:
		n, ok := readNumber(value, '.')
		if !ok { // Its exponent is out of any range.
			p.allow(0, value, line)
			break
		}
		p.measure(&n, &p.point)
		p.comma = p.point
		p.allow(asNumber, value, line)
	case jsontext.String:
		if text, err := jsontext.Unquote(value); err == nil {
			p.add(asMoment|asClock, text, line, rules)
		}
	default:
		p.traits |= nested
	}
}

// jsonFormat converts JSON for a target.
type jsonFormat struct {
	copyio.Cutter
	*reader
}

// jsonParser converts one record after another.
type jsonParser struct {
	*reader
	converters []converter    // By column.
	columns    map[string]int // By key, in its quotes; -1 for one that is not wanted.
	values     []string       // By column.
	needsKeys  bool
}

func (r *reader) newJSONParser(out *copyio.Output) *jsonParser {
	p := &jsonParser{reader: r, columns: map[string]int{}, values: make([]string, len(r.places))}
	for column, at := range r.places {
		spelling := r.Spelling
		if at >= 0 {
			spelling = r.Fields[at].Spelling
		}
		p.converters = append(p.converters, r.newConverter(r.to, column, spelling, out))
		p.needsKeys = p.needsKeys || r.names[column] != WholeRecord
	}
	return p
}

func (f jsonFormat) Parse(b copyio.Block, out *copyio.Output) error {
	p := f.newJSONParser(out)
	for r := range f.jsonRecords(b) {
		if r.unclosed {
			return copyio.Place(malformed("a bracket or quote of the record is never closed").WithHint("The file may have been cut short."), f.to.Source, r.line, "")
		}
		if err := p.add(r, out); err != nil {
			return err
		}
	}
	return nil
}

func (p *jsonParser) add(r record, out *copyio.Output) error {
	if column, err := p.parse(r.text); err != nil {
		return out.Reject(r.line, r.text, copyio.Place(err, p.to.Source, r.line, column))
	}
	out.EndRow(r.line)
	return nil
}

// columnOf finds a key among the file's fields and, if it was not seen there, by its name among the other columns.
func (p *jsonParser) columnOf(quoted string) int {
	column, known := p.columns[quoted]
	if known {
		return column
	}
	key, _ := jsontext.Unquote(quoted) // A key that is not valid names no column.
	if column, known = p.byKey[key]; !known {
		if column, known = p.byEssence[essence(key)]; !known {
			column = -1
		}
	}
	if len(p.columns) < MaxFields {
		p.columns[strings.Clone(quoted)] = column
	}
	return column
}

func (p *jsonParser) parse(text string) (column string, err error) {
	if err := p.charset.Check(text); err != nil {
		return "", err
	}
	if clear(p.values); p.needsKeys || len(p.values) == 0 {
		if err := checkObject(text); err != nil {
			return "", err
		}
		for quoted, value := range jsontext.Members(text) {
			if column := p.columnOf(quoted); column >= 0 {
				p.values[column] = value
			}
		}
	}
	for i, value := range p.values {
		if p.names[i] == WholeRecord {
			err = p.converters[i].append(text, false)
		} else {
			err = p.converters[i].appendJSON(value)
		}
		if err != nil {
			return p.converters[i].name, err
		}
	}
	return "", nil
}

func (c *converter) appendJSON(value string) error {
	switch kind, t := jsontext.KindOf(value), c.typ; {
	case kind == jsontext.Null:
		c.AppendNull()
		return nil
	case t.Is(types.JSON) || t.Is(types.JSONB):
	case kind == jsontext.String:
		text, err := jsontext.Unquote(value)
		if err != nil {
			return err
		}
		return c.append(text, false)
	case kind == jsontext.Array && t.Array:
		return c.appendArray(value)
	case kind == jsontext.Number && (t.IsInteger() || t.IsFloat() || t.Is(types.Numeric)):
		if _, places, ok := isPlainNumber(value); ok && (places == 0 || !t.IsInteger() && !c.Exact) {
			break
		}
		if n, ok := readNumber(value, '.'); ok {
			n.code = false
			spelled, err := c.spell(&n, value)
			if err != nil {
				return err
			}
			return c.Append(spelled)
		}
	default:
		return c.append(value, false)
	}
	return c.Append(value)
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// appendArray respells a JSON array as an array of SQL.
func (c *converter) appendArray(value string) (err error) {
	var elements []string
	for element := range jsontext.Elements(value) {
		kind := jsontext.KindOf(element)
		if kind == jsontext.String && !c.typ.Element().Is(types.JSON) && !c.typ.Element().Is(types.JSONB) {
			if element, err = jsontext.Unquote(element); err != nil {
				return err
			}
		}
		if kind != jsontext.Null {
			element = `"` + arrayEscapes.Replace(element) + `"`
		}
		elements = append(elements, element)
	}
	return c.Append("{" + strings.Join(elements, ",") + "}")
}
