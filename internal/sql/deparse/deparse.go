// Package deparse prints stored definitions as SQL, under the names that their tables, columns and
// sequences have today, and in the forms that PostgreSQL's clients take apart with patterns.
//
// What it prints parses again to the same meaning, and every name in it is quoted if it needs to be.
// It does no I/O and never fails: text that it cannot print is returned as it was stored.
package deparse

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Style says how much of an expression's meaning is spelled out.
type Style uint8

// The styles.
const (
	Plain  Style = iota // As a person writes: a <> '' AND b IN (1, 2).
	Pretty              // With the casts that are implied: a::text <> ''::text AND (b = ANY (ARRAY[1, 2])).
	Full                // With those, and parentheses around each operation.
)

// Printer prints the definitions of one database.
type Printer struct {
	Style Style
	// Reader is the dialect of whoever will run the text.
	Reader dialect.Dialect
	// Find returns a relation, or nil. One that it does not find keeps the name that it was written with.
	Find func(schema.ID) *schema.Relation
	// Qualifier returns the name of a relation's schema, or "" if the relation is to go by its bare name.
	Qualifier func(*schema.Relation) string
}

// Ident returns a name as SQL.
func Ident(name string) string { return parser.QuoteIdent(name) }

// String returns text as an SQL constant.
func String(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Name returns a relation's name as SQL. A function's is without its parameters.
func (p Printer) Name(r *schema.Relation) string {
	name := r.Name
	if r.Function != nil {
		name = r.Function.Name
	}
	return qualified(p.Qualifier(r), name)
}

func qualified(qualifier, name string) string {
	if qualifier == "" {
		return Ident(name)
	}
	return Ident(qualifier) + "." + Ident(name)
}

// Columns lists some of a relation's columns by name.
func Columns(r *schema.Relation, fields []schema.FieldID) string {
	return list(fields, func(id schema.FieldID) string { return Ident(r.Columns[r.IndexOfField(id)].Name) })
}

// Expression prints an index's key or condition, or a partition's.
func (p Printer) Expression(t *schema.Relation, e *schema.Expression) string {
	return p.overTable(t, &schema.Condition{Expression: *e}).text
}

// Condition prints an expression that may name other relations, as a policy's and a check's do.
func (p Printer) Condition(t *schema.Relation, c *schema.Condition) string {
	return p.overTable(t, c).text
}

func (p Printer) overTable(t *schema.Relation, c *schema.Condition) term {
	own := &source{name: c.Table, printed: t.Name, anyName: c.Table == ""}
	for name, id := range c.Columns {
		if at := t.IndexOfField(id); at >= 0 {
			own.fields = append(own.fields, field{name: name, printed: t.Columns[at].Name, from: own, of: t.Columns[at].Type})
		}
	}
	w := &writer{Printer: p, sources: c.Sources, scope: &scope{sources: []*source{own}, fields: own.fields}}
	return w.stored(c.SQL, w.expr)
}

// Default prints a column's default, or returns "" if it has none. An identity column has none.
func (p Printer) Default(c schema.Column) string {
	if c.Default == "" {
		return ""
	}
	w := &writer{Printer: p, sources: c.DefaultSources}
	return w.stored(c.Default, func(e ast.Expr) term { return w.typed(w.expr(e), c.Type) }).text
}

// Query prints the query of a view, without a semicolon. Its outputs take the names of columns, as far as those go.
func (p Printer) Query(v *schema.View, columns []schema.Column) (text string) {
	q, err := parser.ParseQuery(v.SQL)
	if err != nil {
		return v.SQL
	}
	w := &writer{Printer: p, sources: v.Sources}
	if q.Enclosure != nil {
		return p.forReader(w.enclosedText(v.SQL, q))
	}
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	if text, _ = w.query(q, names); w.unprintable {
		text = v.SQL
	}
	return p.forReader(text)
}

// Restyled prints in p's style an expression that was printed in [Full].
func (p Printer) Restyled(text string) string {
	w := &writer{Printer: p}
	return w.stored(text, w.expr).text
}

// Body prints that of a function which is not [schema.Function.Quoted].
func (p Printer) Body(f *schema.Function) string {
	if d, _ := parser.Disclose(f.Body.SQL); d != dialect.Postgres {
		return (&writer{Printer: p, sources: f.Body.Sources}).enclosedBody(f.Body.SQL)
	}
	const keyword = "RETURN"
	if text := f.Body.SQL; len(text) > len(keyword) && strings.EqualFold(text[:len(keyword)], keyword) {
		w := &writer{Printer: p, sources: f.Body.Sources}
		// Blanks keep each name at the position that its source records.
		return keyword + " " + strings.TrimSpace(w.stored(strings.Repeat(" ", len(keyword))+text[len(keyword):], w.expr).text)
	}
	return "BEGIN ATOMIC\n" + p.Query(&f.Body, nil) + ";\nEND"
}

// writer prints one stored text.
type writer struct {
	Printer
	sources     []schema.ViewSource
	scope       *scope
	indent      int
	unprintable bool // The text holds syntax that has no form here.
}

func (w *writer) stored(text string, spell func(ast.Expr) term) term {
	e, err := parser.ParseExpr(text)
	if _, isEnclosed := e.(*ast.Enclosed); isEnclosed {
		return atom(w.forReader(w.enclosedText(text, e)), types.Type{})
	}
	if err == nil {
		if printed := spell(e); !w.unprintable {
			printed.text = w.forReader(printed.text)
			return printed
		}
	}
	return term{text: w.forReader(text)}
}

// recorded returns what the name at a place in the text was found to mean. Either result may be nil.
func (w *writer) recorded(at ast.Node) (*schema.ViewSource, *schema.Relation) {
	i := slices.IndexFunc(w.sources, func(s schema.ViewSource) bool { return s.Position == at.Position() })
	if i < 0 {
		return nil, nil
	}
	return &w.sources[i], w.Find(w.sources[i].Relation)
}

// Type prints a type as format_type does.
func Type(t types.Type) string {
	switch name := t.Element().Name(); {
	case t.Array && t.ArrayForm != types.Vector:
		return Type(t.Element()) + "[]"
	case t.Kind == types.Char && t.Length == 0:
		return "bpchar" // A bare "character" has a length of one.
	case t.SecondDigits > 0 && !t.IsPeriod():
		first, rest, _ := strings.Cut(name, " ")
		return strings.TrimSpace(first + "(" + string('0'+t.SecondDigits-1) + ") " + rest)
	}
	return t.String()
}

func list[T any](items []T, spell func(T) string) string { return joined(items, ", ", spell) }

func joined[T any](items []T, separator string, spell func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = spell(item)
	}
	return strings.Join(texts, separator)
}

// when returns text if it applies, and otherwise nothing.
func when(applies bool, text string) string {
	if applies {
		return text
	}
	return ""
}
