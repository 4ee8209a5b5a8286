package function

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/function/pgregex"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Perl starts the names of the regexp functions whose patterns are Perl's. Their regexp_replace replaces every match unless told otherwise.
const Perl = "perl_"

func init() {
	const start, first, flags, subexpr = "start int4 = 1", "n int4 = 1", "flags text = c", "subexpr int4 = 0"
	matches := func(s search) (types.Value, error) { return types.NewBool(s.Matches(s.text)), nil }
	matchesSQL := func(site *Site, s search) string { return regexpSQL("regexp_matches", site, s.Regexp) }
	definePerl("regexp_like", "bool", matches, matchesSQL, flags)
	definePerl("regexp_similar", "bool", matches, matchesSQL, flags)
	definePerl("regexp_count", "int4", search.count, nil, start, flags)
	definePerl("regexp_instr", "int4", search.position, nil, start, first, "endoption int4 = 0", flags, subexpr)
	definePerl("regexp_substr", "text", search.substring, regexpExtractSQL, start, first, flags, subexpr)
	definePerl("regexp_split_to_array", "text[]", search.split, nil, flags)
	definePerl("regexp_replace", "text", search.replace, regexpReplaceSQL, "replacement text", start, "n int4 = 0", flags)
}

func definePerl(name, result string, body func(search) (types.Value, error), sql func(*Site, search) string, params ...string) {
	extend("%s(string text, pattern text, %s) %s", Perl+name, strings.Join(params, ", "), result).
		prepares(func(call *Call) Body {
			read := perlSearches(call.Func)
			return func(_ *types.Env, args []types.Value) (types.Value, error) {
				s, err := read(args)
				if err != nil {
					return types.Null, err
				}
				return s.run(body)
			}
		}).
		emits(func(site *Site) string { return emitSearchWith(site, perlSearches(site.Call.Func), sql) })
}

// perlSearches returns a reader of f's arguments that keeps its last pattern.
func perlSearches(f *Func) func(args []types.Value) (search, error) {
	var pattern, flags string
	var re *pgregex.Regexp
	return func(args []types.Value) (search, error) {
		s, given, err := searchArguments(f, args)
		if err != nil {
			return s, err
		}
		if re == nil || re.Err() != nil || pattern != args[1].Str() || flags != given {
			pattern, flags = strings.Clone(args[1].Str()), strings.Clone(given)
			source := pattern
			if f.Name == Perl+"regexp_similar" {
				source = `\A(?:` + pattern + `)\z`
			}
			if re, err = pgregex.CompilePerl(source, flags); err != nil {
				re = nil
			}
		}
		s.Regexp = re
		return s, err
	}
}
