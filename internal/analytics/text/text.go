// Package text has the bodies of TD_TextParser and NGramSplitter.
package text

import (
	"context"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/analytics"
	declared "github.com/tarn-db/tarn/internal/sql/operator/text"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func init() {
	analytics.Register(declared.ParserBody, parse)
	analytics.Register(declared.GramsBody, grams)
}

// emit adds a row for the document under way.
type emit func(values ...types.Value)

// eachDocument calls start once for each core, and what it returns for each text.
func eachDocument(ctx context.Context, r *analytics.Run, start func() func(text string, add emit)) error {
	return r.InParallel(ctx, func() func(*analytics.Batch) error {
		out, visit := r.NewWriter(r.Carried), start()
		return func(b *analytics.Batch) (err error) {
			row, read := 0, b.Columns[r.Carried].Reader()
			add := func(values ...types.Value) {
				if err == nil {
					err = out.Carry(b, row, values...)
				}
			}
			for ; row < b.Rows && err == nil; row++ {
				visit(read(row).Str(), add)
			}
			if err != nil {
				return err
			}
			return out.Flush()
		}
	})
}

// splitter cuts text at a [declared.Separator].
type splitter struct {
	pattern    *regexp.Regexp
	characters string
	ascii      [utf8.RuneSelf]bool
}

func newSplitter(s declared.Separator) *splitter {
	made := &splitter{characters: s.Characters}
	if s.Pattern != "" {
		made.pattern = regexp.MustCompile(s.Pattern) // The binder has checked it.
	}
	for _, r := range s.Characters {
		if r < utf8.RuneSelf {
			made.ascii[r] = true
		}
	}
	return made
}

// split appends the pieces of text that are not empty.
func (s *splitter) split(pieces []string, text string) []string {
	start := 0
	cut := func(end, next int) {
		if end > start {
			pieces = append(pieces, text[start:end])
		}
		start = next
	}
	if s.pattern != nil {
		for _, match := range s.pattern.FindAllStringIndex(text, -1) {
			cut(match[0], match[1])
		}
	} else {
		for at, r := range text {
			if r < utf8.RuneSelf && s.ascii[r] || r >= utf8.RuneSelf && strings.ContainsRune(s.characters, r) {
				cut(at, at+utf8.RuneLen(r))
			}
		}
	}
	cut(len(text), len(text))
	return pieces
}

// tally counts the strings of one document, and keeps them in the order of their first appearance.
type tally struct {
	distinct []string
	counts   []int64
	places   map[string]int // Only once they are too many to search.
}

func (t *tally) reset() { t.distinct, t.counts, t.places = t.distinct[:0], t.counts[:0], nil }

// add returns the place of s among the distinct strings.
func (t *tally) add(s string) int {
	const few = 24
	if t.places == nil && len(t.distinct) > few {
		t.places = map[string]int{}
		for at, known := range t.distinct {
			t.places[known] = at
		}
	}
	at, found := t.places[s]
	for i := 0; t.places == nil && !found && i < len(t.distinct); i++ {
		at, found = i, t.distinct[i] == s
	}
	if !found {
		at, t.distinct, t.counts = len(t.distinct), append(t.distinct, s), append(t.counts, 0)
		if t.places != nil {
			t.places[s] = at
		}
	}
	t.counts[at]++
	return at
}
