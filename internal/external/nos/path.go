package nos

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// pattern is a PATHPATTERN: for each segment of a key, a $variable that names it or the text that it must be.
type pattern []string

const defaultVariables, maxSegments = 20, 100

var variableName = regexp.MustCompile(`^\$[\pL\pN_]+$`)

func parsePattern(text string) (p pattern, err error) {
	if text == "" {
		return nil, nil
	}
	for segment := range strings.SplitSeq(strings.Trim(text, "/"), "/") {
		if strings.Contains(segment, "$") {
			segment = strings.ToLower(segment)
			if !variableName.MatchString(segment) || slices.Contains(p, segment) {
				return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%q in PATHPATTERN is not a variable, or is there twice", segment).
					WithHint("A variable is $ and a name, and stands for a whole segment of a key, as in '$root/$region/$day'.")
			}
		}
		if p = append(p, segment); len(p) > maxSegments {
			return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "PATHPATTERN has more than %d segments", maxSegments)
		}
	}
	return p, nil
}

func (p pattern) orDefault() pattern {
	for i, stated := 1, p != nil; i <= defaultVariables && !stated; i++ {
		p = append(p, fmt.Sprintf("$var%d", i))
	}
	return p
}

func isVariable(segment string) bool { return strings.HasPrefix(segment, "$") }

// matches reports whether a path has each of the pattern's fixed segments.
func (p pattern) matches(segments []string) bool {
	for i, want := range p {
		if !isVariable(want) && (i >= len(segments) || segments[i] != want) {
			return false
		}
	}
	return true
}

// hiveNull is how Hive and Spark name the partition of NULL.
const hiveNull = "__HIVE_DEFAULT_PARTITION__"

// hiveSegment reads a folder's name of the form name=value. The value stays encoded.
func hiveSegment(segment string) (name, value string, ok bool) {
	name, value, ok = strings.Cut(segment, "=")
	return unescaped(name), value, ok && name != ""
}

func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// wildcard returns the part of a key before its first *, and what matches the keys that it means; or nil if it has none.
// One * stays within a segment, and two cross any number.
func wildcard(key string) (prefix string, matcher *regexp.Regexp, err error) {
	prefix, _, found := strings.Cut(key, "*")
	if !found {
		return key, nil, nil
	}
	expression := strings.NewReplacer(`\*\*/`, `(?:.*/)?`, `\*\*`, `.*`, `\*`, `[^/]*`).Replace(regexp.QuoteMeta(key))
	if matcher, err = regexp.Compile(`(?s)^` + expression + `(?:/.*)?$`); err != nil {
		return "", nil, sqlerr.New(sqlerr.InvalidParameterValue, "the wildcards of LOCATION cannot be used: %v", err)
	}
	return prefix, matcher, nil
}

// folderOf returns a key up to and including its last slash.
func folderOf(key string) string { return key[:strings.LastIndexByte(key, '/')+1] }
