package jsontext

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The digits that a jsonb number may have on each side of its point.
const (
	maxWholeDigits    = 131072
	maxFractionDigits = 16383
)

// Normalize returns the jsonb form of text: keys ordered by length and then by
// bytes, the last of equal keys kept, numbers without exponents, the fewest
// escapes, and one blank after each comma and colon.
func Normalize(text string) (string, error) {
	p := printers.Get().(*printer)
	defer p.release()
	s := scanner{text: text, keep: true, nodes: p.nodes}
	err := s.document()
	if p.nodes = s.nodes; err != nil {
		return "", err
	}
	if err := p.value(0); err != nil {
		return "", err
	}
	if string(p.out) == text {
		return text, nil
	}
	return string(p.out), nil
}

type printer struct {
	nodes []node
	keys  []int // The keys of the open objects, outermost first.
	out   []byte
}

var printers = sync.Pool{New: func() any { return new(printer) }}

// release keeps a printer's memory for the next document, unless it is large.
func (p *printer) release() {
	const mostKept = 1 << 16
	if cap(p.nodes)+cap(p.out) <= mostKept {
		clear(p.nodes)
		p.nodes, p.keys, p.out = p.nodes[:0], p.keys[:0], p.out[:0]
		printers.Put(p)
	}
}

func (p *printer) value(at int) (err error) {
	switch n := p.nodes[at]; n.kind {
	case Object:
		err = p.object(at)
	case Array:
		p.out = append(p.out, '[')
		for i := at + 1; i < n.end && err == nil; i = p.nodes[i].end {
			if i > at+1 {
				p.out = append(p.out, ", "...)
			}
			err = p.value(i)
		}
		p.out = append(p.out, ']')
	case String:
		p.out = AppendQuoted(p.out, n.text)
	case Number:
		p.out, err = appendNumber(p.out, n.text)
	default:
		p.out = append(p.out, n.text...)
	}
	if len(p.out) > MaxSize {
		return tooLong()
	}
	return err
}

func tooLong() error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "the JSON value would be longer than %d bytes", MaxSize)
}

func (p *printer) object(at int) error {
	base := len(p.keys)
	for i := at + 1; i < p.nodes[at].end; i = p.nodes[i+1].end {
		p.keys = append(p.keys, i)
	}
	keys := p.keys[base:]
	slices.SortFunc(keys, func(a, b int) int {
		x, y := p.nodes[a].text, p.nodes[b].text
		if len(x) != len(y) {
			return len(x) - len(y)
		}
		return cmp.Or(strings.Compare(x, y), b-a)
	})
	p.out = append(p.out, '{')
	for i, key := range keys {
		if i > 0 {
			if p.nodes[key].text == p.nodes[keys[i-1]].text {
				continue
			}
			p.out = append(p.out, ", "...)
		}
		p.out = append(AppendQuoted(p.out, p.nodes[key].text), ": "...)
		if err := p.value(key + 1); err != nil {
			return err
		}
	}
	p.keys = p.keys[:base]
	p.out = append(p.out, '}')
	return nil
}

// appendNumber writes a number without its exponent, keeping the places that it was given.
func appendNumber(dst []byte, text string) ([]byte, error) {
	if whole := (scanner{text: text}); whole.digits() && whole.at == len(text) && len(text) <= maxWholeDigits {
		return append(dst, text...), nil
	}
	mantissa, negative := strings.CutPrefix(text, "-")
	exponent := 0
	if at := strings.IndexAny(mantissa, "eE"); at >= 0 {
		// An exponent out of range saturates, and so fails below.
		n, _ := strconv.ParseInt(mantissa[at+1:], 10, 31)
		mantissa, exponent = mantissa[:at], int(n)
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	places := len(fraction) - exponent
	if digits == "" {
		negative, places = false, max(places, 0)
	}
	point := len(digits) - places
	if point > maxWholeDigits || places > maxFractionDigits {
		return dst, sqlerr.New(sqlerr.NumericValueOutOfRange, "the JSON number %.40s is out of range for jsonb", text)
	}
	if negative {
		dst = append(dst, '-')
	}
	if point <= 0 {
		dst = append(dst, '0')
	} else {
		dst = appendZeros(append(dst, digits[:min(point, len(digits))]...), -places)
	}
	if places > 0 {
		dst = append(appendZeros(append(dst, '.'), -point), digits[max(point, 0):]...)
	}
	return dst, nil
}

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}
