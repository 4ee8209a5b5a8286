package advice

import (
	"fmt"
	"hash/fnv"
	"regexp"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// field is a column of a table, which it names in a way that outlasts a renaming.
type field struct {
	Table schema.ID      `json:"t"`
	ID    schema.FieldID `json:"f"`
}

// term is an expression over the columns of tables.
type term struct {
	// Text is SQL, with a hole for each of Fields. It is empty if the expression cannot be written.
	Text   string  `json:"s"`
	Fields []field `json:"f,omitempty"`
	// Mark is the same for terms that compute the same. Text leaves types to the binder, so this shows whether it was read back as it was meant.
	Mark uint64 `json:"m"`
}

// hole can be in no constant that is written.
const hole = "\\"

func fieldTerm(f field) term { return term{Text: hole, Fields: []field{f}, Mark: markOf(f)} }

func markOf(parts ...any) uint64 {
	h := fnv.New64a()
	_, _ = fmt.Fprintf(h, "%#v", parts) // A hash takes all that it is given.
	return h.Sum64()
}

func (t term) isField() bool { return t.Text == hole }

func has(terms []term, t term) bool {
	return slices.ContainsFunc(terms, func(other term) bool { return other.Mark == t.Mark })
}

func hasAll(terms, wanted []term) bool {
	return !slices.ContainsFunc(wanted, func(t term) bool { return !has(terms, t) })
}

func with(terms []term, more ...term) []term {
	terms = slices.Clip(terms)
	for _, t := range more {
		if !has(terms, t) {
			terms = append(terms, t)
		}
	}
	return terms
}

// spell returns the term's SQL.
func (t term) spell(name func(field) string) string {
	var sql strings.Builder
	for i, part := range strings.Split(t.Text, hole) {
		if i > 0 {
			sql.WriteString(name(t.Fields[i-1]))
		}
		sql.WriteString(part)
	}
	return sql.String()
}

// AnyConstant lets [ReadsOf] keep constants that no text shows.
const AnyConstant = ""

// speller makes terms of the expressions over some scans.
type speller struct {
	fields map[*plan.Column]field
	shown  string // Unless it is AnyConstant, a constant is written only if it is in this text.
}

func newSpeller(scans []*plan.Scan, shown string) speller {
	s := speller{fields: map[*plan.Column]field{}, shown: shown}
	for _, scan := range scans {
		for i, c := range scan.Columns {
			s.fields[c] = field{scan.Table.ID, scan.Fields[i]}
		}
	}
	return s
}

func (s speller) fieldsOf(e plan.Expr) (fields []term) {
	plan.Contains(e, func(part plan.Expr) bool {
		if c, ok := part.(*plan.Column); ok && s.fields[c] != (field{}) {
			fields = append(fields, fieldTerm(s.fields[c]))
		}
		return false
	})
	return fields
}

// compose fills a format with terms. What follows them tells apart computations that are written alike.
func compose(format string, args []term, meaning ...any) (t term) {
	texts := make([]any, len(args))
	for i, arg := range args {
		if texts[i], t.Fields, meaning = arg.Text, append(t.Fields, arg.Fields...), append(meaning, arg.Mark); arg.Text == "" {
			format = ""
		}
	}
	if t.Mark = markOf(meaning...); format != "" {
		t.Text = fmt.Sprintf(format, texts...)
	}
	return t
}

func repeated(format, separator string, n int) string {
	return strings.Join(slices.Repeat([]string{format}, n), separator)
}

var (
	plainName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)
	symbols   = regexp.MustCompile(`^[-+*/<>=%|~!]+$`)
	unitName  = regexp.MustCompile(`^'[a-zA-Z]+'$`)
)

// operands leaves it to the binder to convert them, where it would.
func (s speller) operands(exprs []plan.Expr) []term {
	terms := make([]term, len(exprs))
	for i, e := range exprs {
		if call, ok := e.(*plan.Call); ok && isImplicitCast(call) {
			terms[i] = compose("%s", []term{s.term(call.Args[0])}, function.CastName, call.Result)
		} else {
			terms[i] = s.term(e)
		}
	}
	return terms
}

func isImplicitCast(call *plan.Call) bool {
	if to := call.Result; call.Func.Name != function.CastName || to.Is(types.Numeric) && to.Form == types.Declared || to.Length > 0 {
		return false
	}
	_, err := function.Cast(call.Args[0].Type(), call.Result, function.Implicit)
	return err == nil
}

func (s speller) term(e plan.Expr) term {
	switch e := e.(type) {
	case *plan.Column:
		if f, ok := s.fields[e]; ok {
			return fieldTerm(f)
		}
	case *plan.Const:
		return s.constant(e)
	case *plan.Call:
		return s.call(e)
	case *plan.Form:
		return compose(formOf(e), s.operands(e.Args), e.Op, e.Of)
	}
	return term{}
}

func (s speller) call(e *plan.Call) term {
	name, format := e.Func.Name, ""
	if name == function.CastName {
		return compose("CAST(%s AS "+e.Result.String()+")", []term{s.term(e.Args[0])}, name, e.Result)
	}
	args := s.operands(e.Args)
	switch {
	case name == "extract" && len(args) == 2 && unitName.MatchString(args[0].Text):
		format, args[0].Text = "EXTRACT(%s FROM %s)", strings.Trim(args[0].Text, "'")
	case plainName.MatchString(name):
		format = name + "(" + repeated("%s", ", ", len(args)) + ")"
	case name == "~~":
		format = "(%s LIKE %s)"
	case symbols.MatchString(name) && len(args) == 2:
		format = "(%s " + strings.ReplaceAll(name, "%", "%%") + " %s)"
	case name == "-":
		format = "(- %s)"
	}
	return compose(format, args, name, e.Result)
}

func formOf(e *plan.Form) string {
	n := len(e.Args)
	switch e.Op {
	case plan.And:
		return "(" + repeated("%s", " AND ", n) + ")"
	case plan.Or:
		return "(" + repeated("%s", " OR ", n) + ")"
	case plan.Not:
		return "(NOT %s)"
	case plan.IsNull:
		return "(%s IS NULL)"
	case plan.Case:
		return "CASE " + repeated("WHEN %s THEN %s", " ", n/2) + " ELSE %s END"
	case plan.Coalesce:
		return "coalesce(" + repeated("%s", ", ", n) + ")"
	case plan.In:
		return "(%s IN (" + repeated("%s", ", ", n-1) + "))"
	}
	return ""
}

func (s speller) constant(c *plan.Const) term {
	if c.Value.IsNull() {
		return term{Text: "NULL", Mark: markOf(c.Of)}
	}
	number := c.Of.IsInteger() || c.Of.Is(types.Numeric)
	if !number && (c.Of.Array || !c.Of.IsString() && !c.Of.Is(types.Date)) {
		return term{}
	}
	text := string(types.AppendText(nil, c.Of, c.Value, &types.Env{}))
	t := term{Mark: markOf(c.Of, text)}
	const integerDigits = 10
	if whole, places, _ := strings.Cut(text, "."); number && strings.Trim(places, "0") == "" && c.Of.Precision-c.Of.Scale >= integerDigits {
		text = whole // It was an integer, as in ELSE 0, and made its type wider than a decimal would.
	}
	switch {
	case strings.Contains(text, hole), s.shown != AnyConstant && !strings.Contains(s.shown, text):
		return term{}
	case number:
		t.Text = text
	case c.Of.Is(types.Date):
		t.Text = "DATE '" + text + "'"
	default:
		t.Text = "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return t
}

func (s speller) measure(m *plan.Measure) term {
	name := m.Call.Func.Name
	if len(m.Args) == 0 {
		return compose(name+"(*)", nil, name)
	}
	return compose(name+"(%s)", []term{s.term(m.Args[0])}, name)
}
