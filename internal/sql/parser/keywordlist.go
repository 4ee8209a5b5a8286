package parser

import (
	"maps"
	"slices"
)

// Keyword is a word that cannot be used as a name everywhere.
type Keyword struct {
	Word    string
	Class   byte // PostgreSQL's letter: U for any name, C for no function or type, T for only those, R for reserved.
	NeedsAs bool // It cannot be a select item's alias without AS.
}

// Keywords lists them in order.
func Keywords() (all []Keyword) {
	for _, word := range slices.Sorted(maps.Keys(keywords)) {
		if k := keywords[word]; k.class != anyName || k.needsAs {
			all = append(all, Keyword{word, "UCTR"[k.class], k.needsAs})
		}
	}
	return all
}
