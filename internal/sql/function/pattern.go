package function

import (
	"cmp"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/function/pgregex"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func init() {
	for _, not := range []string{"", "!"} {
		for _, star := range []string{"", "*"} {
			defineLike(not+"~~"+star, not != "", star != "")
			defineMatchOperator(not+"~"+star, not != "", when(star != "", "i"))
		}
		define("%s~~(bytea, bytea) bool", not).does(try2(func(s, pattern string) (bool, error) {
			matched, err := matchLike(s, pattern, byteUnits)
			return matched == (not == ""), err
		}))
	}
	define("like_escape(text, text) text").does(try2(func(pattern, escape string) (string, error) {
		return withBackslashEscapes(pattern, escape, characterUnits)
	}))
	define("like_escape(bytea, bytea) bytea").does(try2(func(pattern, escape string) (string, error) {
		return withBackslashEscapes(pattern, escape, byteUnits)
	}))
	define("similar_to_escape(text) text").does(try1(func(pattern string) (string, error) { return fromSimilar(pattern, `\`) }))
	define("similar_to_escape(text, text) text").does(try2(fromSimilar))
	defineRegexpFunctions()
}

func defineLike(symbol string, negated, ignoreCase bool) {
	fold := func(s string) string { return s }
	if ignoreCase {
		fold = strings.ToLower
	}
	body := try2(func(s, pattern string) (bool, error) {
		matched, err := matchLike(fold(s), fold(pattern), characterUnits)
		return matched != negated, err
	})
	sql := func(site *Site) string {
		pattern := site.Args[1].Constant
		if !isSoundLike(pattern) {
			return site.callback()
		}
		if site.Call.Args[0].Collation == types.CaseBlind && !ignoreCase {
			subject, folded := blindLike(site.Args[0], pattern.Str(), site.Callbacks)
			return likeSQL(subject+when(negated, " NOT"), "LIKE", folded)
		}
		return likeSQL(site.Args[0].SQL+when(negated, " NOT"), when(ignoreCase, "I")+"LIKE", fold(pattern.Str()))
	}
	sound := func(args []Arg) bool { return isSoundLike(args[1].Constant) }
	like := func(subject string) entry {
		e := define("%s(%s, text) bool", symbol, subject).emits(sql).does(body).safeForConstants(sound)
		if ignoreCase {
			return e
		}
		return e.foldsCaseInGo()
	}
	like("text")
	char := like("bpchar").seesPadding()
	padded := char.SQL
	char.emits(func(site *Site) string {
		if pattern := site.Args[1].Constant; pattern != nil && ignoresPadding(pattern.Str()) {
			return sql(site)
		}
		return padded(site)
	})
}

// isSoundLike reports whether pattern is a constant that does not end in the middle of an escape.
func isSoundLike(pattern *types.Value) bool {
	return pattern != nil && !pattern.IsNull() && (len(pattern.Str())-len(strings.TrimRight(pattern.Str(), `\`)))%2 == 0
}

// ignoresPadding reports whether a LIKE pattern ends with a character that no blank matches, and then %.
func ignoresPadding(pattern string) bool {
	head := strings.TrimRight(pattern, "%")
	return head != pattern && head == strings.TrimRight(head, ` _\`)
}

func textLiteral(s string) string { return types.Literal(types.Of(types.Text), types.NewString(s)) }

// matchLike needs to go back only to the last %, since that can absorb whatever an earlier one would.
func matchLike(s, pattern string, u units) (bool, error) {
	var retryText, retryPattern string
	for s != "" {
		if after := strings.TrimLeft(pattern, "%"); after != pattern {
			if after == "" {
				return true, nil
			}
			pattern, retryText, retryPattern = after, s, after
		}
		switch literal := strings.TrimPrefix(pattern, `\`); {
		case pattern == `\`:
			return false, sqlerr.New(sqlerr.InvalidEscapeSequence, "the LIKE pattern ends with its escape character")
		case strings.HasPrefix(pattern, "_"):
			s, pattern = s[u.offset(s, 1):], pattern[1:]
		case literal != "" && literal[0] == s[0]:
			s, pattern = s[1:], literal[1:]
		case retryPattern == "":
			return false, nil
		default:
			retryText = retryText[u.offset(retryText, 1):]
			s, pattern = retryText, retryPattern
		}
	}
	return strings.TrimLeft(pattern, "%") == "", nil
}

func checkEscape(escape string, u units) error {
	if u.count(escape) > 1 {
		return sqlerr.New(sqlerr.InvalidEscapeSequence, "an escape must be one character, or empty")
	}
	return nil
}

func withBackslashEscapes(pattern, escape string, u units) (string, error) {
	if err := checkEscape(escape, u); err != nil {
		return "", err
	}
	var out strings.Builder
	for escaped := false; pattern != ""; {
		c := pattern[:u.offset(pattern, 1)]
		pattern = pattern[len(c):]
		switch {
		case escaped:
			escaped = false
		case c == escape:
			c, escaped = `\`, true
		case c == `\`:
			c = `\\`
		}
		out.WriteString(c)
	}
	return out.String(), nil
}

func fromSimilar(pattern, escape string) (string, error) {
	if err := checkEscape(escape, characterUnits); err != nil {
		return "", err
	}
	return pgregex.FromSimilar(pattern, escape)
}

func defineMatchOperator(symbol string, negated bool, flags string) {
	for _, subject := range []string{"text", "bpchar"} {
		e := define("%s(%s, text) bool", symbol, subject).
			emits(func(site *Site) string {
				if re := constantRegexp(site.Args[1].Constant, flags); re != nil {
					return "(" + when(negated, "NOT ") + regexpSQL("regexp_matches", site, re) + ")"
				}
				return site.callback()
			}).
			prepares(func(*Call) Body {
				var cache regexpCache
				return try2(func(s, pattern string) (bool, error) {
					re, err := cache.compile(pattern, flags)
					if err != nil {
						return false, err
					}
					matched := re.Matches(s)
					return matched != negated, re.Err()
				})
			}).
			safeForConstants(func(args []Arg) bool { return constantRegexp(args[1].Constant, flags) != nil })
		if subject == "bpchar" {
			e.seesPadding()
		}
	}
}

// constantRegexp returns nil unless the pattern is a valid constant that the engine can run. The Go body reports what is wrong with it.
func constantRegexp(pattern *types.Value, flags string) *pgregex.Regexp {
	if pattern == nil || pattern.IsNull() {
		return nil
	}
	re, err := pgregex.Compile(pattern.Str(), flags)
	if err != nil || !re.Linear() {
		return nil
	}
	return re
}

func regexpSQL(engine string, site *Site, re *pgregex.Regexp, more ...string) string {
	return engine + "(" + strings.Join(append([]string{site.Args[0].SQL, textLiteral(re.String())}, more...), ", ") + ")"
}

// regexpCache keeps the patterns that one call has met, since a join can cycle through several.
type regexpCache map[[2]string]*pgregex.Regexp

func (c *regexpCache) compile(pattern, flags string) (*pgregex.Regexp, error) {
	const capacity = 64
	if re := (*c)[[2]string{pattern, flags}]; re != nil && re.Err() == nil {
		return re, nil
	}
	re, err := pgregex.Compile(pattern, flags)
	if err != nil {
		return nil, err
	}
	if *c == nil || len(*c) == capacity {
		*c = regexpCache{}
	}
	(*c)[[2]string{strings.Clone(pattern), strings.Clone(flags)}] = re
	return re, nil
}

// search is the arguments of a regexp function.
type search struct {
	*pgregex.Regexp
	text, replacement string
	start             int // A character, from 1.
	n                 int // Which match is wanted, from 1; 0 for all.
	end               bool
	group             int
}

// defineRegexp defines a function of a string, a pattern and then params, of which any
// after the first required ones may be left out. Sql returns "" where only Go will do.
func defineRegexp(name, result string, params []string, required int, body func(search) (types.Value, error), sql func(*Site, search) string) {
	for count := required; count <= len(params); count++ {
		result, set := strings.CutPrefix(result, "setof ")
		e := define("%s(%s) %s", name, strings.Join(append([]string{"string text", "pattern text"}, params[:count]...), ", "), result)
		e.prepares(func(call *Call) Body {
			var cache regexpCache
			return func(_ *types.Env, args []types.Value) (types.Value, error) {
				s, err := readSearch(call.Func, args, &cache)
				if err != nil {
					return types.Null, err
				}
				return s.run(body)
			}
		})
		if set {
			e.returnsRows()
		}
		if sql != nil {
			e.emits(func(site *Site) string { return emitSearch(site, sql) })
		}
	}
}

func emitSearch(site *Site, sql func(*Site, search) string) string {
	return emitSearchWith(site, func(args []types.Value) (search, error) { return readSearch(site.Call.Func, args, new(regexpCache)) }, sql)
}

func emitSearchWith(site *Site, read func([]types.Value) (search, error), sql func(*Site, search) string) string {
	constants := make([]types.Value, len(site.Args))
	for i, arg := range site.Args[1:] {
		if arg.Constant == nil || arg.Constant.IsNull() {
			return site.callback()
		}
		constants[i+1] = *arg.Constant
	}
	if s, err := read(constants); err == nil && sql != nil && s.Linear() && s.start == 1 && s.n <= 1 {
		if text := sql(site, s); text != "" {
			return text
		}
	}
	return site.callback()
}

// searchArguments reads all but the pattern.
func searchArguments(f *Func, args []types.Value) (s search, flags string, err error) {
	s = search{text: args[0].Str(), start: 1, n: -1}
	replaces := strings.HasSuffix(f.Name, "regexp_replace")
	for i, arg := range args {
		name, n, valid := f.Params[i].Name, int(arg.Int()), true
		switch name {
		case "flags":
			flags = arg.Str()
		case "replacement":
			s.replacement = arg.Str()
		case "start":
			s.start, valid = n, n >= 1
		case "n":
			s.n, valid = n, n >= 1 || n == 0 && replaces
		case "endoption":
			s.end, valid = n == 1, n == 0 || n == 1
		case "subexpr":
			s.group, valid = n, n >= 0
		}
		if !valid {
			return s, flags, sqlerr.New(sqlerr.InvalidParameterValue, "%d is not a valid %s for %s", n, name, strings.TrimPrefix(f.Name, Perl))
		}
	}
	return s, flags, nil
}

func readSearch(f *Func, args []types.Value, cache *regexpCache) (search, error) {
	s, flags, err := searchArguments(f, args)
	if err != nil {
		return s, err
	}
	if s.Regexp, err = cache.compile(args[1].Str(), flags); err != nil {
		return s, err
	}
	if s.Global && f.Name != "regexp_replace" && f.Name != "regexp_matches" {
		return s, sqlerr.New(sqlerr.InvalidParameterValue, "%s does not take the flag g", f.Name)
	}
	if s.n < 0 && s.Global {
		s.n = 0
	} else if s.n < 0 {
		s.n = 1
	}
	return s, nil
}

func defineRegexpFunctions() {
	const flags, start, n, subexpr, replacement = "flags text", "start int4", "n int4", "subexpr int4", "replacement text"
	defineRegexp("regexp_like", "bool", []string{flags}, 0,
		func(s search) (types.Value, error) { return types.NewBool(s.Matches(s.text)), nil },
		func(site *Site, s search) string { return regexpSQL("regexp_matches", site, s.Regexp) })
	defineRegexp("regexp_count", "int4", []string{start, flags}, 0, search.count, nil)
	defineRegexp("regexp_instr", "int4", []string{start, n, "endoption int4", flags, subexpr}, 0, search.position, nil)
	defineRegexp("regexp_substr", "text", []string{start, n, flags, subexpr}, 0, search.substring, regexpExtractSQL)
	defineRegexp("regexp_match", "text[]", []string{flags}, 0, search.firstGroups, nil)
	defineRegexp("regexp_matches", "setof text[]", []string{flags}, 0, search.allGroups, nil)
	defineRegexp("regexp_replace", "text", []string{replacement, flags}, 1, search.replace, regexpReplaceSQL)
	defineRegexp("regexp_replace", "text", []string{replacement, start, n, flags}, 2, search.replace, regexpReplaceSQL)
	defineRegexp("regexp_split_to_array", "text[]", []string{flags}, 0, search.split, nil)
	defineRegexp("regexp_split_to_table", "setof text", []string{flags}, 0, search.split, nil)

	firstGroup := func(s search) search { s.group = min(s.Groups(), 1); return s }
	defineRegexp("substring", "text", nil, 0,
		func(s search) (types.Value, error) { return firstGroup(s).substring() },
		func(site *Site, s search) string { return regexpExtractSQL(site, firstGroup(s)) })
	define("substring(text, text, text) text").prepares(func(*Call) Body {
		var cache regexpCache
		return try3(func(text, similar, escape string) (types.Value, error) {
			pattern, err := fromSimilar(similar, escape)
			if err != nil {
				return types.Null, err
			}
			re, err := cache.compile(pattern, "")
			if err != nil {
				return types.Null, err
			}
			return firstGroup(search{Regexp: re, text: text, start: 1, n: 1}).run(search.substring)
		})
	})
}

// regexpExtractSQL serves captures that cannot be empty, since the engine gives an empty string for no match.
func regexpExtractSQL(site *Site, s search) string {
	if !s.Portable || s.group > min(s.Groups(), 1) || s.group == 1 && s.EmptyCapture {
		return ""
	}
	return "nullif(" + regexpSQL("regexp_extract", site, s.Regexp, strconv.Itoa(s.group)) + ", '')"
}

func regexpReplaceSQL(site *Site, s search) string {
	const longest = 16 // Of a replacement for every match; the engine does not bound its result.
	if !s.Portable || s.n == 0 && len(s.replacement) > longest {
		return ""
	}
	var rewrite strings.Builder
	for literal, group := range pgregex.Replacement(s.replacement) {
		rewrite.WriteString(strings.ReplaceAll(literal, `\`, `\\`))
		if group >= 0 && group <= s.Groups() {
			rewrite.WriteString(`\` + strconv.Itoa(group))
		}
	}
	return regexpSQL("regexp_replace", site, s.Regexp, textLiteral(rewrite.String()), textLiteral(when(s.n == 0, "g")))
}

// run returns what body makes of the search, unless the search was cut short.
func (s search) run(body func(search) (types.Value, error)) (types.Value, error) {
	result, err := body(s)
	return result, cmp.Or(s.Err(), err)
}

// wanted yields the n-th match, or all of them.
func (s search) wanted() iter.Seq[pgregex.Match] {
	return func(yield func(pgregex.Match) bool) {
		if s.start > 1 && s.start-1 > utf8.RuneCountInString(s.text) {
			return
		}
		seen := 0
		for m := range s.All(s.text, characterOffset(s.text, s.start-1)) {
			if seen++; seen >= s.n && (!yield(m) || s.n > 0) {
				return
			}
		}
	}
}

func (s search) count() (types.Value, error) {
	count := int64(0)
	s.n = 0
	for range s.wanted() {
		count++
	}
	return types.NewInt(count), nil
}

// subexpression is the group asked for. In a pattern without groups, the first is the whole.
func (s search) subexpression() int {
	if s.group == 1 && s.Groups() == 0 {
		return 0
	}
	return s.group
}

func (s search) position() (types.Value, error) {
	for m := range s.wanted() {
		if found, ok := m.Group(s.text, s.subexpression()); ok {
			at := m[2*s.subexpression()] + len(when(s.end, found))
			return types.NewInt(int64(utf8.RuneCountInString(s.text[:at]) + 1)), nil
		}
	}
	return types.NewInt(0), nil
}

func (s search) substring() (types.Value, error) {
	for m := range s.wanted() {
		return s.captured(m, s.subexpression()), nil
	}
	return types.Null, nil
}

func (s search) captured(m pgregex.Match, group int) types.Value {
	if found, ok := m.Group(s.text, group); ok {
		return types.NewString(found)
	}
	return types.Null
}

func (s search) captures(m pgregex.Match) types.Value {
	groups := make([]types.Value, 0, max(s.Groups(), 1))
	for group := min(s.Groups(), 1); group <= s.Groups(); group++ {
		groups = append(groups, s.captured(m, group))
	}
	return types.NewArray(groups)
}

func (s search) firstGroups() (types.Value, error) {
	for m := range s.wanted() {
		return s.captures(m), nil
	}
	return types.Null, nil
}

func (s search) allGroups() (types.Value, error) {
	var rows packedRows
	for m := range s.wanted() {
		if err := rows.add(s.captures(m).Elements()...); err != nil {
			return types.Null, err
		}
	}
	return rows.value(), nil
}

func (s search) replace() (types.Value, error) {
	var out strings.Builder
	copied := 0
	for m := range s.wanted() {
		out.WriteString(s.text[copied:m[0]])
		copied = m[1]
		for part, group := range pgregex.Replacement(s.replacement) {
			if group >= 0 {
				part, _ = m.Group(s.text, group)
			}
			if err := checkStringSize(out.Len() + len(part)); err != nil {
				return types.Null, err
			}
			out.WriteString(part)
		}
	}
	out.WriteString(s.text[copied:])
	return types.NewString(out.String()), nil
}

// split passes over a match that is empty and at either end or right after another.
func (s search) split() (types.Value, error) {
	return collectStrings(func(yield func(string) bool) {
		from := 0
		for m := range s.All(s.text, 0) {
			if m[0] < len(s.text) && m[1] > from {
				if !yield(s.text[from:m[0]]) {
					return
				}
				from = m[1]
			}
		}
		yield(s.text[from:])
	})
}
