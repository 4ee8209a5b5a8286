package function

import (
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// NoLoop names the entry that is true unless its argument is, and then fails.
const NoLoop = "no_loop"

func init() {
	const looping = "CONNECT BY has met a loop in the data; NOCYCLE would pass over it"
	extend(NoLoop + "(bool) bool").sql("CASE WHEN $1 THEN " + Raise(sqlerr.InvalidRecursion, looping) + " ELSE NOT $1 END").
		does(try1(func(loops bool) (bool, error) {
			if loops {
				return false, sqlerr.New(sqlerr.InvalidRecursion, looping)
			}
			return true, nil
		}))
	extend("substring_signed(text, int4, int4) text").safe().does(fn3(signedSubstring)).
		sql("substring($1, CASE WHEN $2 > 0 THEN $2 WHEN $2 = 0 OR length($1) + $2 < 0 THEN length($1) + 1 ELSE length($1) + $2 + 1 END, " +
			"CASE WHEN $3 < 0 THEN 0 ELSE $3 END)")
	extend("substring_index(text, text, int4) text").safe().does(fn3(upToDelimiter)).
		sql(unless("$3 IS DISTINCT FROM 1 OR $2 IS NULL OR $2 = ''", "string_split($1, $2)[1]"))
	for name, cut := range map[string]func(s, affix string) (string, bool){"trim_prefixes": strings.CutPrefix, "trim_suffixes": strings.CutSuffix} {
		extend("%s(text, text) text", name).safe().does(fn2(func(s, affix string) string {
			for found := affix != ""; found; {
				s, found = cut(s, affix)
			}
			return s
		}))
	}
}

// signedSubstring counts a negative start from the end. It is empty if the start is no character's.
func signedSubstring(s string, start, length int) string {
	if start < 0 {
		start += utf8.RuneCountInString(s) + 1
	}
	if start < 1 || length < 1 {
		return ""
	}
	s = s[characterOffset(s, start-1):]
	return s[:characterOffset(s, length)]
}

// upToDelimiter returns what comes before the nth delimiter or, if n is negative, after the nth from the end.
func upToDelimiter(s, delimiter string, n int) string {
	if delimiter == "" || n == 0 {
		return ""
	}
	for from := 0; n > 0; n-- {
		found := strings.Index(s[from:], delimiter)
		if found < 0 {
			return s
		} else if n == 1 {
			return s[:from+found]
		}
		from += found + len(delimiter)
	}
	end := len(s)
	for ; n < 0; n++ {
		if end = strings.LastIndex(s[:end], delimiter); end < 0 {
			return s
		}
	}
	return s[end+len(delimiter):]
}
