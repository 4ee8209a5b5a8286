package text

import (
	"context"
	"strings"

	"github.com/tarn-db/tarn/internal/analytics"
	declared "github.com/tarn-db/tarn/internal/sql/operator/text"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func grams(ctx context.Context, r *analytics.Run, spec *declared.Grams) error {
	reset, punctuation, delimiter := newSplitter(spec.Reset), newSplitter(spec.Punctuation), newSplitter(spec.Delimiter)
	width := len(r.Result) - r.Carried
	return eachDocument(ctx, r, func() func(string, emit) {
		var sentences, pieces, words []string
		var ends []int // Of the sentences, among the words.
		var found tally
		var row [4]types.Value
		return func(text string, add emit) {
			if spec.Lower {
				text = strings.ToLower(text)
			}
			sentences, words, ends = reset.split(sentences[:0], text), words[:0], ends[:0]
			for _, sentence := range sentences {
				pieces = punctuation.split(pieces[:0], sentence)
				words = delimiter.split(words, strings.Join(pieces, ""))
				ends = append(ends, len(words))
			}
			for _, n := range spec.Sizes {
				found.reset()
				stride, total, start := n, int64(0), 0
				if spec.Overlap {
					stride = 1
				}
				for _, end := range ends {
					for ; start+n <= end; start, total = start+stride, total+1 {
						found.add(strings.Join(words[start:start+n], " "))
					}
					start = end
				}
				for i, gram := range found.distinct {
					row = [...]types.Value{types.NewString(gram), types.NewInt(int64(n)), types.NewInt(found.counts[i]), types.NewInt(total)}
					add(row[:width]...)
				}
			}
		}
	})
}
