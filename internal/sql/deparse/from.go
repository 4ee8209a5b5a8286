package deparse

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// tableExpr prints an entry of FROM, adds its tables to the scope, and returns its columns. If pinned, a join
// above it depends on the columns' names, so a table whose columns have been renamed is given the old ones.
func (w *writer) tableExpr(item ast.TableExpr, pinned bool) (string, []field) {
	switch item := item.(type) {
	case *ast.TableRef:
		text, fields := w.tableRef(item, pinned)
		if s := item.Sample; s != nil {
			text += " TABLESAMPLE " + s.Method + " (" + w.text(s.Percent) + ")"
		}
		return text, fields
	case *ast.DerivedTable:
		outer := w.scope
		if !item.Lateral {
			w.scope = &scope{outer: outer.outer}
		}
		text, result := w.nested(item.Query)
		w.scope = outer
		return w.enter(when(item.Lateral, "LATERAL ")+"("+text+")", "", cmp.Or(item.Alias.Name, "unnamed_subquery"), item.Alias, result)
	case *ast.TableFunction:
		return w.tableFunction(item)
	case *ast.Join:
		return w.join(item, pinned)
	case *ast.TableOperator:
		if item.Name == "read_nos" {
			return w.tableOperator(item)
		}
	}
	w.unprintable = true
	return "", nil
}

// enter adds a table to the scope, and appends to its text the alias that it needs. Without one it would go by own.
func (w *writer) enter(text, own, name string, alias ast.Alias, of source) (string, []field) {
	from := &source{name: name, printed: w.scope.unused(cmp.Or(alias.Name, own, name)), fields: slices.Clone(of.fields), open: of.open}
	for i, column := range alias.Columns {
		if i == len(from.fields) {
			from.fields = append(from.fields, field{})
		}
		from.fields[i].name, from.fields[i].printed = column.Name, column.Name
	}
	for i := range from.fields {
		from.fields[i].from = from
	}
	w.scope.sources = append(w.scope.sources, from)
	return text + when(from.printed != own || alias.Columns != nil, " "+Ident(from.printed)) + columnAliases(alias.Columns), from.fields
}

func columnAliases(columns []ast.Ident) string {
	return when(columns != nil, "("+list(columns, func(c ast.Ident) string { return Ident(c.Name) })+")")
}

func (w *writer) tableRef(ref *ast.TableRef, pinned bool) (string, []field) {
	name := cmp.Or(ref.Alias.Name, ref.Last())
	recorded, r := w.recorded(ref)
	if common := w.scope.commonTable(ref.Last()); recorded == nil && common != nil && len(ref.Parts) == 1 {
		return w.enter(Ident(ref.Last()), ref.Last(), name, ref.Alias, *common)
	}
	if ref.Server != "" || recorded != nil && recorded.Outside {
		r = nil
	}
	w.unprintable = w.unprintable || ref.Temporal != nil || r != nil && r.Periods != nil // Its * may leave columns out.
	clauses := when(ref.Server != "", "@"+Ident(ref.Server)) + w.tableClauses(ref)
	if r == nil {
		return w.enter(joined(ref.Parts, ".", Ident)+clauses, ref.Last(), name, ref.Alias, source{open: true})
	}
	// A common table that has come to share the table's name would capture it.
	w.unprintable = w.unprintable || w.Qualifier(r) == "" && w.scope.commonTable(r.Name) != nil
	fields, aliases := columnsToday(r, recorded, ref.Alias.Columns, pinned)
	text, fields := w.enter(w.Name(r)+clauses, when(aliases == nil, r.Name), name,
		ast.Alias{Name: cmp.Or(ref.Alias.Name, r.Name)}, source{fields: fields})
	return text + columnAliases(aliases), fields
}

// columnsToday returns the columns that a text knows of a relation and, if they cannot go by today's names, aliases for all.
func columnsToday(r *schema.Relation, recorded *schema.ViewSource, written []ast.Ident, pinned bool) (fields []field, aliases []ast.Ident) {
	aliases = make([]ast.Ident, len(r.Columns))
	needed := false
	for i, c := range recorded.Columns {
		at := r.IndexOfField(c.ID)
		if at < 0 {
			continue
		}
		f := field{name: c.Name, printed: r.Columns[at].Name, of: r.Columns[at].Type}
		if i < len(written) {
			f.name = written[i].Name
		}
		if pinned || written != nil {
			f.printed, needed = f.name, needed || f.name != f.printed
		}
		fields, aliases[at].Name = append(fields, f), f.printed
	}
	if !needed {
		return fields, nil
	}
	for i, c := range r.Columns {
		if aliases[i].Name != "" {
			continue
		}
		for aliases[i].Name = c.Name; named(fields, aliases[i].Name) != nil; {
			aliases[i].Name += "_"
		}
	}
	return fields, aliases
}

func (w *writer) tableClauses(ref *ast.TableRef) (text string) {
	if part := ref.Partition; part != nil && part.Value != nil {
		text = " PARTITION FOR (" + w.text(part.Value) + ")"
	} else if part != nil {
		text = " PARTITION (" + Ident(part.Name) + ")"
	}
	if past := ref.AsOf; past != nil && past.Version != nil {
		text += " AS OF " + w.expr(past.Version).within(castLevel)
	} else if past != nil {
		text += " AS OF TIMESTAMP (" + w.text(past.Timestamp) + ")"
	}
	return text
}

func (w *writer) tableFunction(f *ast.TableFunction) (string, []field) {
	name := cmp.Or(f.Alias.Name, f.Call.Name.Last())
	call := w.call(f.Call)
	text := call.text
	if len(f.Beside) > 0 {
		text = "ROWS FROM (" + text + ", " + list(f.Beside, func(c *ast.Call) string { return w.call(c).text }) + ")"
	}
	text += when(f.Ordinality, " WITH ORDINALITY")
	if f.Types != nil {
		text, fields := w.enter(text, "", name, ast.Alias{Name: name}, source{fields: outputs(f.Alias.Columns)})
		definitions := make([]string, len(f.Types))
		for i, written := range f.Types {
			fields[i].of, _ = types.Named(written.Name, written.Modifiers) // It was resolved when the text was stored.
			fields[i].of.Array = written.Array
			definitions[i] = Ident(fields[i].name) + " " + Type(fields[i].of)
		}
		return text + "(" + list(definitions, func(s string) string { return s }) + ")", fields
	}
	// Which columns a function has is the binder's knowledge, so their names are left as they are written.
	kind, builtIn := function.Lookup(f.Call.Name.Last())
	open := !builtIn || kind == function.SetReturning || f.Ordinality || len(f.Beside) > 0
	if w.scope.unused(name) != name && f.Alias.Columns == nil {
		w.unprintable = true // The alias names a lone column too.
	}
	result := source{open: open}
	if !open {
		result.fields = []field{{name: name, printed: name, of: call.of}}
	}
	return w.enter(text, "", name, f.Alias, result)
}

func outputs(names []ast.Ident) []field {
	fields := make([]field, len(names))
	for i, name := range names {
		fields[i] = field{name: name.Name, printed: name.Name}
	}
	return fields
}

var joinWords = [...]string{ast.InnerJoin: "JOIN ", ast.LeftJoin: "LEFT JOIN ", ast.RightJoin: "RIGHT JOIN ", ast.FullJoin: "FULL JOIN "}

func (w *writer) join(j *ast.Join, pinned bool) (string, []field) {
	pinned = pinned || j.Natural || j.Using != nil || j.Alias.Name != ""
	s := w.scope
	firstSource, before := len(s.sources), s.fields
	text, left := w.tableExpr(j.Left, pinned)
	s.fields = slices.Concat(before, left)
	rightText, right := w.tableExpr(j.Right, pinned)
	if inner, ok := j.Right.(*ast.Join); ok && inner.Alias.Name == "" && w.Style != Full {
		rightText = "(" + rightText + ")"
	}
	shared, fields := merged(j, left, right)
	s.fields = fields
	word, condition := joinWords[j.Kind], ""
	switch {
	case j.On != nil:
		condition = " ON " + when(w.Style == Full, "(") + w.text(j.On) + when(w.Style == Full, ")")
	case j.Natural && (shared == nil || s.isOpen()):
		word = "NATURAL " + word
	case shared != nil:
		condition = " USING " + columnAliases(shared)
	default:
		word = "CROSS " + word
	}
	s.fields = before
	text += w.line(5) + word + rightText + condition
	if j.Alias.Name != "" {
		open := s.isOpen()
		s.sources = s.sources[:firstSource]
		return w.enter("("+text+")", "", j.Alias.Name, j.Alias, source{fields: fields, open: open})
	}
	if w.Style == Full {
		text = "(" + text + ")"
	}
	return text, fields
}

// merged returns the names that a join's sides share, and its columns.
func merged(j *ast.Join, left, right []field) (shared []ast.Ident, fields []field) {
	shared = slices.Clone(j.Using)
	for _, f := range left {
		if j.Natural && named(right, f.name) != nil {
			shared = append(shared, ast.Ident{Name: f.name})
		}
	}
	for _, name := range shared {
		l, r := named(left, name.Name), named(right, name.Name)
		switch {
		case l == nil || r == nil || l.of != r.of || j.Kind == ast.FullJoin:
			fields = append(fields, field{name: name.Name, printed: name.Name})
		case j.Kind == ast.RightJoin:
			fields = append(fields, *r)
		default:
			fields = append(fields, *l)
		}
	}
	common := fields
	for _, f := range slices.Concat(left, right) {
		if named(common, f.name) == nil {
			fields = append(fields, f)
		}
	}
	return shared, fields
}
