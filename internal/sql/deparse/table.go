package deparse

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/partition"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// tableScript is CREATE TABLE, with the statements around it for what that cannot say.
type tableScript struct {
	Printer
	t             *schema.Relation
	before, after []string
}

// Table prints statements that make an equal, empty table. They leave out its
// comments, grants, policies and join indexes. Find must give the parents of its foreign keys.
func (p Printer) Table(t *schema.Relation) string {
	s := &tableScript{Printer: p, t: t}
	var elements []string
	for _, c := range t.Columns {
		elements = append(elements, s.column(c))
	}
	clauses := slices.Concat(s.distribution(), s.partitions(), s.indexes(), s.options(), versioning(t))
	elements = slices.Concat(elements, namedPeriods(t), s.constraints())
	create := "CREATE " + when(!t.NoDuplicates, "MULTI") + "SET " + when(t.Temporary, "VOLATILE ") + when(t.PerSession, "GLOBAL TEMPORARY ") + "TABLE " + s.newName(t) + s.storage() +
		" (\n  " + strings.Join(elements, ",\n  ") + "\n)"
	create = strings.Join(append([]string{create}, clauses...), "\n")
	return strings.Join(slices.Concat(s.before, []string{create}, s.after), ";\n") + ";"
}

// newName is the name in a CREATE statement, where a temporary relation's schema goes without saying.
func (p Printer) newName(r *schema.Relation) string {
	if r.Temporary {
		return Ident(r.Name)
	}
	return p.Name(r)
}

// storage is left out only for a column table that has yet to be given a reason to move.
func (s *tableScript) storage() string {
	t := s.t
	switch {
	case t.InBFS():
		return ", STORAGE = TD_NDSSTORAGE"
	case t.StorageStated, t.Distribution.PrimaryIndex, t.Partitioning != nil, len(t.Indexes)+len(t.ForeignKeys) > 0:
		return ", STORAGE = TD_OFSSTORAGE"
	}
	return ""
}

var serialTypes = map[types.Kind]string{types.Int2: "smallserial", types.Int4: "serial", types.Int8: "bigserial"}

func (s *tableScript) column(c schema.Column) string {
	of, value := s.columnType(s.t, c)+attributes(c), when(c.Default != "", " DEFAULT "+operand(s.Default(c)))
	if c.Generated != nil {
		value = " GENERATED ALWAYS AS (" + s.Expression(s.t, c.Generated) + ") STORED"
	}
	for _, id := range c.Owns {
		switch owned := s.Find(id); {
		case owned == nil:
		case id == c.Sequence:
			value = " GENERATED " + strings.ToUpper(c.Identity) + " AS IDENTITY"
			if options := sequenceOptions(owned.Sequence); options != "" {
				value += " (" + options[1:] + ")"
			}
		case s.isSerial(c, owned):
			of, value = serialTypes[c.Type.Kind], ""
		default:
			s.before = append(s.before, strings.TrimSuffix(s.Sequence(owned), ";"))
			s.after = append(s.after, "ALTER SEQUENCE "+s.newName(owned)+" OWNED BY "+s.newName(s.t)+"."+Ident(c.Name))
		}
	}
	named := when(c.NotNullName != "" && c.NotNullName != schema.JoinName(s.t.Name, c.Name, "not_null"), " CONSTRAINT "+Ident(c.NotNullName))
	return Ident(c.Name) + " " + of + when(c.NotNull, named+" NOT NULL") + value + periodRole(s.t, c)
}

func (s *tableScript) isSerial(c schema.Column, owned *schema.Relation) bool {
	return c.NotNull && len(c.Owns) == 1 && c.Type == owned.Sequence.Type && sequenceOptions(owned.Sequence) == "" &&
		s.Default(c) == "nextval("+String(s.Name(owned))+"::regclass)"
}

// operand puts an expression in parentheses, unless the words after it cannot be taken for a part of it.
func operand(text string) string {
	switch e, _ := parser.ParseExpr(text); e.(type) {
	case *ast.Literal, *ast.ColumnRef, *ast.Cast, *ast.Array, *ast.Enclosed:
		return text
	case *ast.Call:
		if !strings.Contains(text, " ") || strings.HasSuffix(text, ")") {
			return text
		}
	}
	return "(" + text + ")"
}

func (s *tableScript) constraints() (elements []string) {
	var keys [][]schema.FieldID
	for _, c := range Constraints(s.t) {
		text := "CONSTRAINT " + Ident(c.Name) + " " + s.Constraint(s.t, c)
		// CREATE TABLE would merge a key with its like, and has no index that a later statement makes.
		late := c.Foreign != nil && c.Foreign.Parent == s.t.ID && len(s.after) > 0
		if c.Kind == PrimaryKey || c.Kind == Unique {
			late = s.repeatsPrimaryIndex(c) || slices.ContainsFunc(keys, func(key []schema.FieldID) bool { return slices.Equal(key, c.Columns) })
			keys = append(keys, c.Columns)
		}
		if late {
			s.after = append(s.after, "ALTER TABLE "+s.newName(s.t)+" ADD "+text)
		} else if c.Kind != NotNull {
			elements = append(elements, text)
		}
	}
	return elements
}

// repeatsPrimaryIndex reports whether a key, made together with the unique primary index, would take its place.
func (s *tableScript) repeatsPrimaryIndex(key Constraint) bool {
	sorted := func(fields []schema.FieldID) []schema.FieldID { return slices.Sorted(slices.Values(fields)) }
	return slices.ContainsFunc(s.t.AllIndexes(), func(index *schema.Index) bool {
		return index.Kind == schema.UniquePrimaryIndex && (key.Kind == PrimaryKey || index == s.t.Primary) &&
			slices.Equal(sorted(index.Columns()), sorted(key.Columns))
	})
}

func (s *tableScript) distribution() []string {
	d := s.t.Distribution
	for _, index := range s.t.AllIndexes() {
		if index.Kind == schema.UniquePrimaryIndex {
			return []string{"UNIQUE PRIMARY INDEX " + Ident(index.Name) + " (" + Columns(s.t, index.Columns()) + ")"}
		}
	}
	switch {
	case d.PrimaryIndex:
		return []string{"PRIMARY INDEX " + when(d.Name != "", Ident(d.Name)+" ") + "(" + Columns(s.t, d.Columns) + ")"}
	case d.Kind == "hash":
		return []string{"DISTRIBUTE BY HASH (" + Columns(s.t, d.Columns) + ")"}
	case d.Kind == "replication":
		return []string{"DISTRIBUTE BY REPLICATION"}
	case d.Stated:
		return []string{"NO PRIMARY INDEX"}
	case s.t.ImpliesPrimaryIndex && s.t.InBFS() && !s.t.Primary.Unique && len(s.t.Primary.Hashed) > 0:
		return []string{"PRIMARY INDEX (" + Columns(s.t, s.t.Primary.Columns()) + ")"}
	}
	return nil
}

// indexes prints in Teradata's spelling those that it can describe, since their names need not be free in the schema.
func (s *tableScript) indexes() (clauses []string) {
	for i := range s.t.Indexes {
		index := &s.t.Indexes[i]
		plain := !slices.ContainsFunc(index.Keys, func(k schema.IndexKey) bool { return k.Expression != nil || k.Descending || k.NullsFirst })
		switch {
		case index.Kind != schema.PlainIndex:
		case plain && index.Where == nil && len(index.Include) == 0 && index.NullsNotDistinct == (index.Unique && s.Reader.Teradata()):
			clauses = append(clauses, when(index.Unique, "UNIQUE ")+"INDEX "+Ident(index.Name)+" ("+Columns(s.t, index.Columns())+")")
		default:
			s.after = append(s.after, s.Index(s.t, index, index.Name))
		}
	}
	return clauses
}

func (s *tableScript) partitions() []string {
	var keys []string
	if s.t.Partitioning != nil {
		for i, level := range s.t.Partitioning.Levels {
			keys = append(keys, s.level(level, i+1))
		}
	} else if s.t.InOFS() && len(s.t.PartitionBy) > 0 {
		return []string{"PARTITION BY (" + list(s.t.PartitionBy, s.transform) + ")"}
	}
	switch len(keys) {
	case 0:
		return nil
	case 1:
		return []string{"PARTITION BY " + keys[0]}
	}
	return []string{"PARTITION BY (\n  " + strings.Join(keys, ",\n  ") + "\n)"}
}

func (s *tableScript) transform(key schema.PartitionKey) string {
	column := Columns(s.t, []schema.FieldID{key.Column})
	if key.Transform == "identity" {
		return column
	}
	return key.Transform + "(" + when(key.Width > 0, fmt.Sprintf("%d, ", key.Width)) + column + ")"
}

func (s *tableScript) level(l *schema.PartitionLevel, number int) string {
	leftovers := func(noun string) string {
		return when(l.Other, ", NO "+noun) + when(l.Shared, " OR UNKNOWN") + when(l.Unknown && !l.Shared, ", UNKNOWN")
	}
	switch {
	case l.Operand == nil:
		return "CASE_N(" + list(l.Cases, func(c schema.Expression) string { return s.Expression(s.t, &c) }) + leftovers("CASE") + ")"
	case l.Named:
		return "RANGE (" + s.Expression(s.t, l.Operand) + ") (\n  " + joined(l.Ranges, ",\n  ", func(r schema.Range) string {
			return "PARTITION " + Ident(r.Name) + " VALUES LESS THAN (" + partition.Constant(l, r.High, "MAXVALUE") + ")"
		}) + "\n)"
	}
	clauses, surplus := partition.Spell(l)
	if surplus != nil {
		s.after = append(s.after, fmt.Sprintf("ALTER TABLE %s MODIFY DROP RANGE#L%d BETWEEN %s", s.newName(s.t), number, strings.Join(surplus, ", ")))
	}
	return "RANGE_N(" + operand(s.Expression(s.t, l.Operand)) + " BETWEEN " + strings.Join(clauses, ", ") + leftovers("RANGE") + ")"
}

func (s *tableScript) options() (clauses []string) {
	const day = 24 * time.Hour
	t := s.t
	var with []string
	if t.InOFS() && len(t.OrderBy) > 0 {
		clauses = append(clauses, "ORDER BY ("+list(t.OrderBy, func(key schema.SortKey) string {
			return Columns(t, []schema.FieldID{key.Column}) + when(key.Descending, " DESC")
		})+")")
	}
	if t.InOFS() && !t.Temporary && t.Retention != schema.DefaultRetention {
		span := types.NewInterval(types.Span{Days: int32(t.Retention / day), Micros: (t.Retention % day).Microseconds()})
		with = append(with, "retention = "+String(string(types.AppendText(nil, types.Of(types.Interval), span, &types.Env{}))))
	}
	if t.Untuned {
		with = append(with, "self_tuning = off")
	}
	if t.LocalDisk {
		with = append(with, "colversion = 2.0")
	}
	if with != nil {
		clauses = append(clauses, "WITH ("+strings.Join(with, ", ")+")")
	}
	if t.Temporary || t.PerSession {
		clauses = append(clauses, "ON COMMIT "+cmp.Or(when(t.EmptiedOnCommit, "DELETE"), "PRESERVE")+" ROWS")
	}
	return clauses
}
