package function

import (
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Tokens names the entry that gives the parts of a string between any of some characters, but for empty ones.
const Tokens = "strtok_tokens"

func errNotPositive(what, function string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "the %s of %s must be at least 1", what, function)
}

func tokensOf(s, delimiters string) iter.Seq[string] {
	return strings.FieldsFuncSeq(s, func(r rune) bool { return strings.ContainsRune(delimiters, r) })
}

func init() {
	extend(Tokens + "(text, text) text[]").does(try2(func(s, delimiters string) (types.Value, error) {
		return collectStrings(tokensOf(s, delimiters))
	}))
	extend("strtok(text, text, tokennum int4 = 1) text").emits(tokenSQL).does(try3(func(s, delimiters string, n int) (types.Value, error) {
		if n < 1 {
			return types.Null, errNotPositive("token number", "strtok")
		}
		for token := range tokensOf(s, delimiters) {
			if n--; n == 0 {
				return types.NewString(token), nil
			}
		}
		return types.Null, nil
	}))
	extend("instr(text, text, position int4 = 1, occurrence int4 = 1) int4").
		sql(unless("$3 IS DISTINCT FROM 1 OR $4 IS DISTINCT FROM 1 OR $2 = ''", "CAST(strpos($1, $2) AS $T)")).
		does(func(_ *types.Env, args []types.Value) (types.Value, error) {
			if args[3].Int() < 1 {
				return types.Null, errNotPositive("occurrence", "instr")
			}
			return types.NewInt(int64(occurrence(args[0].Str(), args[1].Str(), int(args[2].Int()), int(args[3].Int())))), nil
		})
	extend("nvp(text, text, name_delimiters text = &, value_delimiters text = =, occurrence int4 = 1) text").does(namedValue)
}

func tokenSQL(site *Site) string {
	delimiter, _ := constantText(site.Args[1].Constant)
	if n := site.Args[2].Constant; utf8.RuneCountInString(delimiter) == 1 && n != nil && n.Int() >= 1 {
		return fmt.Sprintf("list_filter(string_split(%s, %s), lambda token: token <> '')[%d]", site.Args[0].SQL, textSQL(delimiter), n.Int())
	}
	return site.callback()
}

// occurrence returns the place of the nth match, looking on from a place or, if that is negative, back from so far before the end.
// Matches may overlap.
func occurrence(s, wanted string, from, n int) int {
	length := utf8.RuneCountInString(s)
	if wanted == "" || from == 0 || max(from, -from) > length {
		return 0
	}
	at := characterOffset(s, from-1)
	if from < 0 {
		at = characterOffset(s, length+from)
	}
	for ; ; n-- {
		var found int
		if from < 0 {
			found = strings.LastIndex(s[:min(at+len(wanted), len(s))], wanted)
		} else if found = strings.Index(s[at:], wanted); found >= 0 {
			found += at
		}
		switch {
		case found < 0:
			return 0
		case n == 1:
			return utf8.RuneCountInString(s[:found]) + 1
		case from < 0:
			at = found - 1
		default:
			at = found + 1
		}
	}
}

// namedValue finds a value in a list of pairs. Each kind of delimiter is a list separated by blanks.
func namedValue(_ *types.Env, args []types.Value) (types.Value, error) {
	n, ends, joins := args[4].Int(), strings.Fields(args[2].Str()), strings.Fields(args[3].Str())
	if n < 1 {
		return types.Null, errNotPositive("occurrence", "nvp")
	}
	for rest := args[0].Str(); rest != ""; {
		var pair string
		pair, rest, _ = cutAtAny(rest, ends)
		if name, value, found := cutAtAny(pair, joins); found && name == args[1].Str() {
			if n--; n == 0 {
				return types.NewString(value), nil
			}
		}
	}
	return types.Null, nil
}

func cutAtAny(s string, separators []string) (before, after string, found bool) {
	for i := range s {
		for _, separator := range separators {
			if after, found := strings.CutPrefix(s[i:], separator); found {
				return s[:i], after, true
			}
		}
	}
	return s, "", false
}
