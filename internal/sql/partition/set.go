package partition

import (
	"cmp"
	"slices"
)

// set is a set of integers that are not negative, as spans that ascend and do not touch.
type set []span

// span is the integers from first to just before end.
type span struct{ first, end int }

const beyond = 1 << 30

var everything = set{{0, beyond}}

// merged returns the set of the integers in spans, whose memory it reuses.
func merged(spans []span) set {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	result := spans[:0]
	for _, s := range spans {
		switch last := len(result) - 1; {
		case s.first >= s.end:
		case last >= 0 && s.first <= result[last].end:
			result[last].end = max(result[last].end, s.end)
		default:
			result = append(result, s)
		}
	}
	return result
}

// appendComplement appends spans, some of which may be empty, of the integers that s lacks.
func (s set) appendComplement(spans []span) []span {
	first := 0
	for _, next := range s {
		spans, first = append(spans, span{first, next.first}), next.end
	}
	return append(spans, span{first, beyond})
}

func (s set) intersect(other set) (result set) {
	for len(s) > 0 && len(other) > 0 {
		if both := (span{max(s[0].first, other[0].first), min(s[0].end, other[0].end)}); both.first < both.end {
			result = append(result, both)
		}
		if s[0].end < other[0].end {
			s = s[1:]
		} else {
			other = other[1:]
		}
	}
	return result
}
