package plan

import "strings"

// LiteralStart returns what every string starts with that matches a pattern
// of LIKE ("~~") or a regular expression ("~"), and whether that is the whole of it.
func LiteralStart(operator, pattern string) (start string, whole bool) {
	if operator == "~" {
		return regexpStart(pattern)
	}
	var literal []byte
	for i := 0; i < len(pattern); i++ {
		if pattern[i] == '%' || pattern[i] == '_' {
			return string(literal), false
		}
		if pattern[i] == '\\' && i+1 < len(pattern) {
			i++
		}
		literal = append(literal, pattern[i])
	}
	return string(literal), true
}

// regexpStart knows only a word that is anchored at both ends, and perhaps in parentheses or followed by ".*".
func regexpStart(pattern string) (start string, whole bool) {
	for _, ends := range [][2]string{{"^(", ")$"}, {"^", "$"}} {
		inner, opened := strings.CutPrefix(pattern, ends[0])
		inner, closed := strings.CutSuffix(inner, ends[1])
		word, goesOn := strings.CutSuffix(inner, ".*")
		if opened && closed && !strings.ContainsAny(word, `\.+*?()|[]{}^$`) {
			return word, !goesOn
		}
	}
	return "", false
}
