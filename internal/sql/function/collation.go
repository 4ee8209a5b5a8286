package function

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// Padded names the function that gives a char(n) its trailing blanks, as a varchar(n).
const Padded = "padded"

const foldCase = "fold_case"

func init() {
	define(foldCase + "(text) text").hidden().safe().does(fn1(types.CaseBlind.FoldCase))
	define(Padded + "(bpchar) varchar").hidden().safe().sql("$1").does(fn1(func(s string) string { return s })).seesPadding().
		derives(func(call *Call, _ []Arg) (types.Type, error) {
			return types.Type{Kind: types.Varchar, Length: call.Args[0].Length}, nil
		})
}

// Collate makes a call compare its strings, and return any, under one collation. An argument that may be of any type keeps its own.
func (c *Call) Collate(shared types.Collation) {
	for i, t := range c.Args {
		if c.Func.Param(i).Pattern != Any {
			c.Args[i] = t.Collated(shared)
		}
	}
	c.Result = c.Result.Collated(shared)
}

// Compares reports whether a function only compares its arguments, or returns one of them for that.
func Compares(name string) bool {
	_, ok := comparisons[name]
	return ok || name == "nullif"
}

// strictest returns the collation that tells most strings apart, among those of the arguments.
func strictest(args []Arg) types.Collation {
	shared, found := types.CaseBlind, false
	for _, arg := range args {
		if arg.Type.Element().IsString() {
			shared, found = min(shared, arg.Type.Collation), true
		}
	}
	if !found {
		return types.Bytewise
	}
	return shared
}

// collationKey is [types.Collation.Key] in the engine.
func collationKey(o Operand, callbacks *Callbacks) string {
	switch {
	case o.Type.Array:
		return "list_transform(" + o.SQL + ", lambda element: " + collationKey(Operand{SQL: "element", Type: o.Type.Element()}, callbacks) + ")"
	case o.Constant != nil && !o.Constant.IsNull():
		return textLiteral(o.Type.Collation.Key(o.Constant.Str()))
	}
	return foldedSQL(trimmed(o), callbacks)
}

// trimmed returns o without trailing blanks. The engine's rtrim is slow even where it has nothing to do.
func trimmed(o Operand) Operand {
	if !o.Spelling.Trimmed() && !o.Type.Is(types.Char) {
		o.SQL = Once([]Operand{o}, func(sql []string) string {
			return "CASE WHEN suffix(" + sql[0] + ", ' ') THEN rtrim(" + sql[0] + ", ' ') ELSE " + sql[0] + " END"
		})
	}
	return o
}

// foldedSQL is [types.Collation.FoldCase] in the engine.
func foldedSQL(o Operand, callbacks *Callbacks) string {
	switch {
	case o.Type.Collation != types.CaseBlind, o.Type.Uppercase, o.Spelling.Capitals():
		return o.SQL
	case o.Constant != nil && !o.Constant.IsNull():
		return textLiteral(types.CaseBlind.FoldCase(o.Constant.Str()))
	}
	return capitalsSQL(o, callbacks)
}

// capitalsSQL trusts the engine's upper only with ASCII, since its tables of Unicode are not frozen.
func capitalsSQL(o Operand, callbacks *Callbacks) string {
	if o.Spelling.ASCII() {
		return "upper(" + o.SQL + ")"
	}
	return Once([]Operand{o}, func(sql []string) string {
		inGo := (&Site{Callbacks: callbacks}).apply(foldCase, Operand{SQL: sql[0], Type: types.Of(types.Text)})
		return "CASE WHEN strlen(" + sql[0] + ") > length(" + sql[0] + ") THEN " + inGo.SQL + " ELSE upper(" + sql[0] + ") END"
	})
}

// EqualityKeys returns engine expressions that are equal just where the operands are. Unlike those of [SortKey] they
// have no order, and compare only with each other. So where spellings allow, constants are folded rather than columns.
func EqualityKeys(operands []Operand, callbacks *Callbacks) []string {
	if keys := respelled(operands); keys != nil {
		return keys
	}
	keys := make([]string, len(operands))
	for i, o := range operands {
		keys[i] = SortKey(o, callbacks)
	}
	return keys
}

// GroupKey is [EqualityKeys] for the values of one operand.
func GroupKey(o Operand, callbacks *Callbacks) string {
	return EqualityKeys([]Operand{o, o}, callbacks)[0]
}

// respelled returns nil unless the operands are case-blind strings of which none but constants needs folding.
func respelled(operands []Operand) []string {
	spelling, varying := types.NoStrings, 0
	for _, o := range operands {
		if o.Type.Collation != types.CaseBlind || o.Type.Array {
			return nil
		}
		if o.Constant == nil {
			spelling, varying = spelling&o.Spelling, varying+1
		}
	}
	if varying == 0 || varying > 1 && !spelling.OneCase() {
		return nil
	}
	keys := make([]string, len(operands))
	for i, o := range operands {
		if keys[i] = o.SQL; o.Constant == nil {
			keys[i] = trimmed(o).SQL
		} else if !o.Constant.IsNull() {
			text, sure := spelling.Respell(types.CaseBlind.Key(o.Constant.Str()), 0)
			if !sure {
				return nil
			}
			keys[i] = textLiteral(text)
		}
	}
	return keys
}

// blindLike returns a subject and a pattern that match by their bytes where the given ones do whatever the case. If
// the subject must be folded, only those values are that match the pattern's other characters. The test stays a
// plain LIKE, since the engine takes any other to pass few rows, and orders its joins by that.
func blindLike(subject Operand, pattern string, callbacks *Callbacks) (string, string) {
	const leastToFilter = 3
	loose, sure := subject.Spelling.Respell(pattern, '%')
	if sure {
		return subject.SQL, loose
	}
	if pattern = types.CaseBlind.FoldCase(pattern); strings.ContainsAny(pattern, `\_`) || len(loose)-strings.Count(loose, "%") < leastToFilter {
		return foldedSQL(subject, callbacks), pattern
	}
	for strings.Contains(loose, "%%") {
		loose = strings.ReplaceAll(loose, "%%", "%")
	}
	return Once([]Operand{subject}, func(sql []string) string {
		subject.SQL, subject.Volatile = sql[0], false
		return "(CASE WHEN " + likeSQL(sql[0], "LIKE", loose) + " THEN " + foldedSQL(subject, callbacks) + " WHEN " + sql[0] + " IS NOT NULL THEN '' END)"
	}), pattern
}

// likeSQL omits ESCAPE if it can: the engine finds prefixes and substrings only in a pattern that has none.
func likeSQL(subject, operator, pattern string) string {
	return "(" + subject + " " + operator + " " + textLiteral(pattern) + when(strings.Contains(pattern, `\`), ` ESCAPE '\'`) + ")"
}

// foldsCase gives the entry's forms, which must be set, case-blind arguments in capitals. Their blanks still count.
func (e entry) foldsCase() entry {
	sql := e.SQL
	return e.foldsCaseInGo().emits(func(site *Site) string {
		if site.Call.Args[0].Collation != types.CaseBlind {
			return sql(site)
		}
		args := slices.Clone(site.Args)
		for i, o := range args {
			args[i].SQL, args[i].Constant = foldedSQL(o, site.Callbacks), nil
		}
		return sql(site.with(site.Call, args...))
	})
}

func (e entry) foldsCaseInGo() entry {
	prepare := e.Go
	return e.prepares(func(call *Call) Body {
		body, folded := prepare(call), make([]types.Value, len(call.Args))
		if call.Args[0].Collation != types.CaseBlind {
			return body
		}
		return func(env *types.Env, args []types.Value) (types.Value, error) {
			for i, v := range args {
				folded[i] = types.NewString(types.CaseBlind.FoldCase(v.Str()))
			}
			return body(env, folded)
		}
	})
}

// extremeSQL is min or max by the keys of a collation.
func extremeSQL(name string) func(*Site) string {
	return func(site *Site) string {
		o := site.Args[0]
		if key := SortKey(o, site.Callbacks); key != o.SQL {
			all := *site
			all.Distinct = false
			return all.aggregate("arg_"+name, o.SQL, key)
		}
		return picking(name)(site)
	}
}

// spellingOf returns what is known of a call's result, which is something if that is made of its first argument and blanks.
func spellingOf(site *Site) types.Spelling {
	if len(site.Args) == 0 || !site.Call.Result.IsString() || !site.Args[0].Type.IsString() || site.Call.Result.Uppercase {
		return 0
	}
	first := site.Args[0].Spelling
	switch site.Call.Func.Name {
	case "min", "max", "any_value", "ltrim":
		return first
	case CastName:
		if unchanged(site.Call.Args[0], site.Call.Result) {
			return first
		}
		return first.Untrimmed()
	case "substring", "left", "right", "btrim", "rtrim", Padded:
		return first.Untrimmed()
	}
	return 0
}
