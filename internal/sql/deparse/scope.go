package deparse

import (
	"slices"
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// field is a column that a text can name.
type field struct {
	name    string  // As the text has it.
	printed string  // As it is today.
	from    *source // Nil for a column that a full join merges, or an output.
	of      types.Type
}

// source is an entry of FROM.
type source struct {
	name, printed string
	fields        []field
	anyName       bool // Any qualifier means it, as in a CHECK whose table has been renamed.
	open          bool // It has columns beyond fields, which are not known.
}

// scope is the names of one query level.
type scope struct {
	outer   *scope
	sources []*source
	fields  []field // Those that need no qualifier, in the order of *.
	common  []*source
	// qualify says that a column is printed with its table, as more than one table is in sight.
	qualify bool
}

func named(fields []field, name string) *field {
	if at := slices.IndexFunc(fields, func(f field) bool { return f.name == name }); at >= 0 {
		return &fields[at]
	}
	return nil
}

func (s *scope) source(name string) *source {
	for ; s != nil; s = s.outer {
		for _, from := range s.sources {
			if from.name == name || from.anyName {
				return from
			}
		}
	}
	return nil
}

func (s *scope) commonTable(name string) *source {
	for ; s != nil; s = s.outer {
		for _, table := range slices.Backward(s.common) {
			if table.name == name {
				return table
			}
		}
	}
	return nil
}

func (s *scope) isOpen() bool {
	return slices.ContainsFunc(s.sources, func(from *source) bool { return from.open })
}

// field resolves a column's name, or returns nil.
func (s *scope) field(parts []string) *field {
	name := parts[len(parts)-1]
	if len(parts) > 1 {
		if from := s.source(parts[len(parts)-2]); from != nil {
			return named(from.fields, name)
		}
		return nil
	}
	for ; s != nil; s = s.outer {
		if f := named(s.fields, name); f != nil || s.isOpen() {
			return f
		}
	}
	return nil
}

// printedName returns a qualifier as it is today, with its dot.
func (s *scope) printedName(qualifier []string) string {
	if len(qualifier) == 0 {
		return ""
	}
	if from := s.source(qualifier[len(qualifier)-1]); from != nil {
		return Ident(from.printed) + "."
	}
	return joined(qualifier, ".", Ident) + "."
}

// unused returns a name, numbered if a table in sight is printed with it.
func (s *scope) unused(name string) string {
	taken := func(name string) bool {
		for s := s; s != nil; s = s.outer {
			if slices.ContainsFunc(s.sources, func(from *source) bool { return from.printed == name }) {
				return true
			}
		}
		return false
	}
	free := name
	for n := 1; taken(free); n++ {
		free = shortened(name) + "_" + strconv.Itoa(n)
	}
	return free
}

// shortened leaves room for a number within the 63 bytes of a name.
func shortened(name string) string {
	for at := range name {
		if at > 52 {
			return name[:at]
		}
	}
	return name
}

// noteQualifier gives up on a text in which only its schema tells a table from another in sight.
func (w *writer) noteQualifier(qualifier []string) {
	if len(qualifier) < 2 {
		return
	}
	namesakes := 0
	for s := w.scope; s != nil; s = s.outer {
		for _, from := range s.sources {
			if from.name == qualifier[len(qualifier)-1] {
				namesakes++
			}
		}
	}
	w.unprintable = w.unprintable || namesakes > 1
}

func (w *writer) column(e *ast.ColumnRef) term {
	w.noteQualifier(e.Parts[:len(e.Parts)-1])
	if text := w.foreignColumn(e); text != "" {
		return atom(text, types.Of(types.Text))
	}
	if f := w.scope.field(e.Parts); f != nil {
		return w.fieldTerm(f)
	}
	if from := w.scope.source(e.Last()); len(e.Parts) == 1 && from != nil && !from.anyName {
		return atom(Ident(from.printed), types.Type{})
	}
	return atom(w.scope.printedName(e.Parts[:len(e.Parts)-1])+Ident(e.Last()), types.Type{})
}

func (w *writer) fieldTerm(f *field) term {
	t := term{text: Ident(f.printed), level: atomLevel, of: f.of, column: f}
	if w.scope.qualify {
		t.text = f.qualified()
	}
	return t
}

func (f *field) qualified() string {
	if f.from == nil {
		return Ident(f.printed)
	}
	return qualified(f.from.printed, f.printed)
}

// selected prints (row).name.
func (w *writer) selected(e *ast.Field) term {
	if row, ok := e.Operand.(*ast.ColumnRef); ok && w.scope.field(row.Parts) == nil {
		if f := w.scope.field([]string{row.Last(), e.Name}); f != nil {
			return w.fieldTerm(f)
		}
	}
	if e.Name == "" {
		return atom("("+w.text(e.Operand)+").*", types.Type{})
	}
	return atom("("+w.text(e.Operand)+")."+Ident(e.Name), types.Type{})
}
