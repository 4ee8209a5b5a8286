package binder

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/partition"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/spelling"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// field is a column as a name can reach it.
type field struct {
	name   string
	expr   plan.Expr
	used   *bool         // Set when a view that is being defined uses it; may be nil.
	denied *sqlerr.Error // Set if it may not be read.
	hidden bool          // * leaves it out. Such fields come last.

	members []field  // Set if it is a row, of which expr is the text.
	written ast.Expr // Set for an item of a select list.
}

func (f field) use() plan.Expr {
	if f.denied != nil {
		panic(failure{f.denied})
	}
	if f.used != nil {
		*f.used = true
	}
	return f.expr
}

// table is an entry of FROM as a qualifier can reach it.
type table struct {
	name   string
	home   home
	fields []field
	hidden []field
	scalar bool // It is a function of one column, for which its name also stands.
	// present returns a column that is NULL in the rows that an outer join makes up. It is nil if there are none.
	present func(at ast.Node) plan.Expr

	partitions *partition.Table // Set for a partitioned table.
	system     schema.ID        // Set for a system table.
}

// names is what an entry of FROM, or several together, makes visible.
type names struct {
	tables []table
	fields []field // Those that need no qualifier, in the order of *.
}

func single(name string, fields []field) names {
	return names{tables: []table{{name: name, fields: fields}}, fields: fields}
}

// beside returns the names of both sides of a join.
func (n names) beside(right names, at ast.Node) names {
	for _, t := range right.tables {
		if slices.ContainsFunc(n.tables, func(left table) bool { return left.clashes(&t) }) {
			panic(errorAt(at, sqlerr.DuplicateAlias, "table name %q is used more than once", t.name).
				hint("Give one of them an alias."))
		}
	}
	return names{slices.Concat(n.tables, right.tables), slices.Concat(n.fields, right.fields)}
}

// scope is where an expression stands.
type scope struct {
	names
	parent  *scope
	commons []*common
	aliases []field // Results of the select list, for names that no column has.
	reused  *reusedItems
	steps   *ast.SetOp  // The recursive branches of a common table, which take their types from its seed.
	joining *ast.Select // Set for the parent of a FROM clause, whose conditions may use this SELECT's aliases.

	block  *block // The SELECT that collects aggregates and the like; nil outside one.
	clause string // For messages.
	allows allowed

	mergeAction plan.Expr // Set in the RETURNING clause of MERGE.

	noSubqueries bool
	anyQualifier bool // The one table may have been renamed since the expression was written.
	reached      bool // A name has resolved to one of this scope's columns.
}

// allowed is a set of the kinds of call that depend on other rows.
type allowed uint8

const (
	aggregates allowed = 1 << iota
	windows
	series
)

// in returns the scope of one clause.
func (s *scope) in(clause string, allows allowed) *scope {
	narrowed := *s
	narrowed.clause, narrowed.allows = clause, allows
	return &narrowed
}

func findField(fields []field, name string, at ast.Node) (field, bool) {
	var found field
	for _, f := range fields {
		if f.name != name {
			continue
		}
		if found.expr != nil {
			panic(errorAt(at, sqlerr.AmbiguousColumn, "column name %q is ambiguous", name).
				hint("Qualify it with its table, or give the columns different names."))
		}
		found = f
	}
	return found, found.expr != nil
}

// table finds the entry of FROM that a qualifier names.
func (s *scope) table(qualifier []string, at ast.Node) (*scope, table) {
	for level := s; level != nil; level = level.parent {
		if level.anyQualifier && len(level.tables) > 0 {
			return level, level.tables[0]
		} else if t := level.answering(qualifier, at); t != nil {
			return level, *t
		}
	}
	name := qualifier[len(qualifier)-1]
	var known []string
	for level := s; level != nil; level = level.parent {
		for _, t := range level.tables {
			if t.name == name && t.home.binder.inStoredView() { // Its schema has been renamed since.
				return level, t
			} else if t.name == name {
				panic(errorAt(at, sqlerr.UndefinedTable, "no table named %q is in scope", strings.Join(qualifier, ".")))
			}
			known = append(known, t.name)
		}
	}
	panic(suggest(errorAt(at, sqlerr.UndefinedTable, "no table named %q is in scope", name), name, known))
}

func (s *scope) hasTable(name string) bool {
	return s != nil && (slices.ContainsFunc(s.tables, func(t table) bool { return t.name == name }) || s.parent.hasTable(name))
}

// lookup finds the column that an unqualified name means.
func (s *scope) lookup(name string, at ast.Node) (*scope, field, bool) {
	for level := s; level != nil; level = level.parent {
		if f, ok := findField(level.fields, name, at); ok {
			return level, f, true
		}
	}
	return nil, field{}, false
}

func (s *scope) column(ref *ast.ColumnRef) plan.Expr {
	name := ref.Last()
	if len(ref.Parts) > 1 {
		level, t := s.table(ref.Parts[:len(ref.Parts)-1], ref)
		f, ok := findField(t.fields, name, ref)
		if !ok {
			panic(suggest(errorAt(ref, sqlerr.UndefinedColumn, "table %q has no column named %q", t.name, name),
				name, readableNames(t.fields)))
		}
		return level.reach(f, ref)
	}
	if level, f, ok := s.lookup(name, ref); ok {
		return level.reach(f, ref)
	}
	if f, ok := findField(s.aliases, name, ref); ok {
		return f.expr
	}
	if s.hasTable(name) {
		level, t := s.table(ref.Parts, ref)
		if !t.scalar {
			panic(rowAsValue(ref))
		}
		return level.reach(t.fields[0], ref)
	}
	var known []string
	for level := s; level != nil; level = level.parent {
		known = append(known, readableNames(level.fields)...)
	}
	panic(suggest(errorAt(ref, sqlerr.UndefinedColumn, "no column named %q is in scope", name), name, known))
}

func (s *scope) reach(f field, at ast.Node) plan.Expr {
	if f.denied != nil {
		check(f.denied, at)
	}
	s.reached = true
	if s.block != nil && s.allows&aggregates != 0 && s.block.mentions[f.expr] == nil {
		s.block.mentions[f.expr] = at
	}
	return f.use()
}

// star returns the columns that * or t.* stands for.
func (s *scope) star(star *ast.Star) []field {
	level, fields := s, s.fields
	if len(star.Qualifier) > 0 {
		var t table
		level, t = s.table(star.Qualifier, star)
		fields = t.fields
	} else if len(s.tables) == 0 {
		panic(errorAt(star, sqlerr.SyntaxError, "SELECT * needs a FROM clause"))
	}
	for _, f := range fields {
		level.reach(f, star)
	}
	return fields
}

func fieldNames(fields []field) []string {
	result := make([]string, len(fields))
	for i, f := range fields {
		result[i] = f.name
	}
	return result
}

func readableNames(fields []field) []string {
	return fieldNames(slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return f.denied != nil }))
}

// suggest adds the closest known name as a hint, if one is close.
func suggest(f failure, name string, known []string) failure {
	for _, candidate := range known {
		if strings.EqualFold(candidate, name) {
			return f.hint("The closest name is %q. Letter case counts in quoted names.", candidate)
		}
	}
	best := spelling.Closest(name, known)
	if best == "" {
		return f
	}
	return f.hint("The closest name is %q.", best)
}

// markOrigins says that fields, one for each of columns, come from r. A view hides where its own come from.
// The columns are r's own, or those that it had at some time in the past.
func markOrigins(fields []field, r *schema.Relation, columns []schema.Column) {
	for i, f := range fields {
		place := i
		if place >= len(r.Columns) || r.Columns[place].ID != columns[i].ID {
			place = r.IndexOfField(columns[i].ID)
		}
		if place >= 0 {
			setOrigin(f.expr, plan.Origin{Relation: r.ID, Number: place + 1})
			declareLabels(f.expr, &r.Columns[place])
		}
	}
}

func setOrigin(e plan.Expr, origin plan.Origin) {
	if column, ok := e.(*plan.Column); ok {
		column.Origin = origin
	}
}

func originOf(e plan.Expr) plan.Origin {
	if column, ok := e.(*plan.Column); ok {
		return column.Origin
	}
	return plan.Origin{}
}

func originsOf(exprs []plan.Expr) []plan.Origin {
	origins := make([]plan.Origin, len(exprs))
	for i, e := range exprs {
		origins[i] = originOf(e)
	}
	return origins
}
