// Package band is query bands: the pairs of names and values with which an application labels its requests.
//
// A band is parsed once, when it is set, and never changes. Names ignore letter case; values do not.
package band

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The limits, in characters.
const (
	maxName  = 128
	maxValue = 256
	maxBand  = 2048
)

// Pair is one name=value.
type Pair struct{ Name, Value string }

// Band is some pairs with different names, in the order in which they were first given.
type Band []Pair

// Parse reads "name=value;name=value;". Blanks around names and values are dropped, and the last semicolon may be left out.
func Parse(text string) (b Band, _ error) {
	if utf8.RuneCountInString(text) > maxBand {
		return nil, errTooLong
	}
	for text = strings.TrimSpace(text); text != ""; {
		var written string
		written, text, _ = strings.Cut(text, ";")
		name, value, paired := strings.Cut(written, "=")
		p, place := Pair{strings.TrimSpace(name), strings.TrimSpace(value)}, len(b)+1
		_, repeated := b.Value(p.Name)
		switch {
		case !paired || p.Name == "" || strings.Contains(value, "="):
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "pair %d of the query band is not of the form name=value", place).
				WithHint("Write a band such as 'app=shop;job=7;'. Names and values cannot hold = or ;.")
		case utf8.RuneCountInString(p.Name) > maxName:
			return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the name in pair %d of the query band has more than %d characters", place, maxName)
		case utf8.RuneCountInString(p.Value) > maxValue:
			return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the value of %q in the query band has more than %d characters", p.Name, maxValue)
		case repeated:
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the query band names %q twice", p.Name)
		case strings.EqualFold(p.Name, "proxyuser") || strings.EqualFold(p.Name, "proxyrole"):
			return nil, sqlerr.Unsupported("%s in a query band", strings.ToUpper(p.Name)).WithHint("Use SET ROLE.")
		}
		b = append(b, p)
	}
	return b.checked()
}

var errTooLong = sqlerr.New(sqlerr.ProgramLimitExceeded, "a query band cannot have more than %d characters", maxBand)

func (b Band) checked() (Band, error) {
	if utf8.RuneCountInString(b.String()) > maxBand {
		return nil, errTooLong
	}
	return b, nil
}

// Updated returns b with the pairs of changes, which replace those that have their names.
func (b Band) Updated(changes Band) (Band, error) {
	b = slices.Clone(b)
	for _, p := range changes {
		if at := b.find(p.Name); at >= 0 {
			b[at] = p
		} else {
			b = append(b, p)
		}
	}
	return b.checked()
}

func (b Band) find(name string) int {
	return slices.IndexFunc(b, func(p Pair) bool { return strings.EqualFold(p.Name, name) })
}

// Value returns that of a name.
func (b Band) Value(name string) (_ string, found bool) {
	if at := b.find(name); at >= 0 {
		return b[at].Value, true
	}
	return "", false
}

func (b Band) String() string {
	var text strings.Builder
	for _, p := range b {
		text.WriteString(p.Name + "=" + p.Value + ";")
	}
	return text.String()
}

func (b Band) redacted() Band {
	b = slices.Clone(b)
	for i, p := range b {
		if parser.MayHoldSecret(p.Name) {
			b[i].Value = "********"
		}
	}
	return b
}

// Set is the bands that a request runs under.
type Set struct{ Transaction, Session Band }

// Value looks for a name in the transaction's band, and then in the session's.
func (s Set) Value(name string) (_ string, found bool) {
	if value, found := s.Transaction.Value(name); found {
		return value, true
	}
	return s.Session.Value(name)
}

// String spells the set as Teradata does: "=T> a=1; =S> b=2;". It is empty if both bands are.
func (s Set) String() string {
	var parts []string
	if len(s.Transaction) > 0 {
		parts = append(parts, "=T>", s.Transaction.String())
	}
	if len(s.Session) > 0 {
		parts = append(parts, "=S>", s.Session.String())
	}
	return strings.Join(parts, " ")
}

// Shown is [Set.String] for a view or a log. A value whose name speaks of a password is masked.
func (s Set) Shown() string { return Set{s.Transaction.redacted(), s.Session.redacted()}.String() }
