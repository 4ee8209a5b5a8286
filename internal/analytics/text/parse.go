package text

import (
	"context"
	"strconv"
	"strings"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"

	"github.com/tarn-db/tarn/internal/analytics"
	declared "github.com/tarn-db/tarn/internal/sql/operator/text"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// commonWords are the stop words of a call that gives none.
const commonWords = `a an and are as at be been but by for from had has have he her his i if in into is it its of on or our she so that the their
	them then there these they this those to was we were what when which who will with you your`

// maxStems bounds those that one goroutine remembers.
const maxStems = 50_000

// parser is the memory of one goroutine.
type parser struct {
	*declared.Parser
	delimiter, punctuation *splitter
	stop                   map[string]bool
	stems                  map[string]string

	pieces, tokens []string
	positions      []int // Of each token, among all the words.
	places         []int // Of each token, in found.
	found          tally
	row            []types.Value
}

func parse(ctx context.Context, r *analytics.Run, spec *declared.Parser) error {
	stop := map[string]bool{}
	if len(r.Dimensions) > 0 {
		for row := range r.Dimensions[0].Values() {
			stop[strings.ToLower(row[0].Str())] = true
		}
	} else {
		for word := range strings.FieldsSeq(commonWords) {
			stop[word] = true
		}
	}
	return eachDocument(ctx, r, func() func(string, emit) {
		p := &parser{Parser: spec, stop: stop, stems: map[string]string{}, delimiter: newSplitter(spec.Delimiter)}
		p.punctuation = newSplitter(declared.Separator{Characters: spec.Punctuation})
		return p.document
	})
}

func (p *parser) document(text string, add emit) {
	p.tokenize(text)
	if !p.ByWord {
		add(types.NewString(strings.Join(p.tokens, " ")))
		return
	}
	p.found.reset()
	p.places = p.places[:0]
	for i := 0; i < len(p.tokens) && (p.Count || p.Positions); i++ {
		p.places = append(p.places, p.found.add(p.tokens[i]))
	}
	give := func(token string, place int, locations types.Value) {
		if p.row = append(p.row[:0], types.NewString(token)); p.Count {
			p.row = append(p.row, types.NewInt(p.found.counts[place]))
		}
		p.row = append(p.row, locations)
		add(p.row...)
	}
	if !p.Positions {
		for i, token := range p.tokens {
			place := 0
			if p.Count {
				place = p.places[i]
			}
			give(token, place, types.NewInt(int64(p.positions[i])))
		}
		return
	}
	lists := make([][]byte, len(p.found.distinct))
	for i, place := range p.places {
		lists[place] = strconv.AppendInt(append(lists[place], ','), int64(p.positions[i]), 10)
	}
	for place, token := range p.found.distinct {
		give(token, place, types.NewString(string(lists[place][1:])))
	}
}

// tokenize cuts text at its delimiters. Punctuation then becomes a blank, which cuts it again if a blank is a delimiter.
func (p *parser) tokenize(text string) {
	words := p.delimiter.split(p.tokens[:0], text)
	p.pieces = append(p.pieces[:0], words...)
	words = words[:0]
	for _, piece := range p.pieces {
		first := len(words)
		if words = p.punctuation.split(words, piece); len(words) > first+1 {
			words = p.delimiter.split(words[:first], strings.Join(words[first:], " "))
		}
	}
	p.tokens, p.positions = words[:0], p.positions[:0]
	position := -1
	for _, word := range words {
		if word = strings.TrimSpace(word); word == "" {
			continue
		} else if position++; p.Lower {
			word = strings.ToLower(word)
		}
		if p.Stop && p.stop[strings.ToLower(word)] {
			continue
		} else if p.Stem {
			word = p.stem(word)
		}
		p.tokens, p.positions = append(p.tokens, word), append(p.positions, position)
	}
}

func (p *parser) stem(word string) string {
	stem, known := p.stems[word]
	if !known {
		if word = strings.Clone(word); len(p.stems) == maxStems {
			clear(p.stems)
		}
		env := snowballstem.NewEnv(word)
		english.Stem(env)
		stem = env.Current()
		p.stems[word] = stem
	}
	return stem
}
