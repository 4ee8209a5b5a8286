package textfile

import "github.com/tarn-db/tarn/internal/copyio"

// headerGuess describes a header that no option vouches for.
type headerGuess struct {
	line     int64 // 0 if there is none.
	presumed bool  // Nothing but its place tells it from a row.
}

// checkHeader refuses a guessed header that does not fit the columns for which [Layout.Match] gave matched.
// It may be a row, which would be lost, and those below it would be read as NULLs.
func (f *File) checkHeader(matched []string) error {
	names := len(filled(matched))
	tooFew := names == 0 || f.guess.presumed && 2*names < min(len(matched), len(f.Fields))
	if f.guess.line == 0 || len(matched) == 0 || !tooFew {
		return nil
	}
	return copyio.Place(ambiguous("the first row looks like a header, but names %d of the %d columns", names, len(matched)).
		WithHint("If it is a row, set the option header to false. To take the fields below it in their order, also set the option skip to %d. "+
			"If the file lacks those columns, set the option header to true.", f.guess.line), f.Name, f.guess.line, "")
}
