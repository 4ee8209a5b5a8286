package schema

import (
	"regexp"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// spelledPart matches one part of a name and the dot, if any, that follows it.
var spelledPart = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")+)"|([^\s."][^\s.]*))\s*(\.|$)`)

// SplitSpelled returns the parts of a name that a string holds, as in nextval('app."Orders_id_seq"').
func SplitSpelled(name string) (parts []string, _ error) {
	for rest, more := name, true; more; {
		match := spelledPart.FindStringSubmatch(rest)
		if match == nil {
			return nil, sqlerr.New(sqlerr.InvalidName, "%q is not a valid name", name)
		}
		parts = append(parts, strings.ReplaceAll(match[1], `""`, `"`)+strings.Map(lowerASCII, match[2]))
		rest, more = rest[len(match[0]):], match[3] != ""
	}
	return parts, nil
}

// FindSpelled returns the relation whose name a string holds.
func FindSpelled(name string, find func(parts []string) (*Relation, error)) (*Relation, error) {
	parts, err := SplitSpelled(name)
	if err != nil {
		return nil, err
	}
	found, err := find(parts)
	if found == nil && err == nil {
		err = sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", strings.Join(parts, "."))
	}
	return found, err
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

// NeedSequence fails unless r is a sequence.
func (r *Relation) NeedSequence() error {
	if r.Sequence == nil {
		return sqlerr.New(sqlerr.WrongObjectType, "%q is not a sequence", r.Name)
	}
	return nil
}
