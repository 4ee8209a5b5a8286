package binder

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/partition"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// partitions binds t's partitions over row. It is nil if there are none.
func (b *Binder) partitions(t *schema.Relation, row []*plan.Column) plan.Partitions {
	if t.Partitioning == nil {
		return nil
	}
	levels := make([]partition.Level, len(t.Partitioning.Levels))
	for i, l := range t.Partitioning.Levels {
		if l.Operand != nil {
			levels[i] = partition.ByRanges(l, b.storedExpression(*l.Operand, t, row))
			continue
		}
		conditions := make([]plan.Expr, len(l.Cases))
		for j, c := range l.Cases {
			conditions[j] = b.typed(b.storedExpression(c, t, row), boolType)
		}
		levels[i] = partition.ByCases(l, conditions)
	}
	return partition.Bind(t, levels)
}

// partitionCall binds RANGE_N or CASE_N as a value, or a [selection].
func (b *Binder) partitionCall(e ast.Expr, s *scope) plan.Expr {
	switch e := e.(type) {
	case *ast.RangeN:
		operand := b.expr(e.Operand.Expr, s)
		for _, bound := range []ast.Expr{e.Ranges[0].Low, e.Ranges[0].High} {
			if _, open := bound.(*ast.Star); isUntyped(operand) && bound != nil && !open {
				operand = b.typed(operand, b.expr(bound, s).Type())
			}
		}
		operand = b.typed(operand, textType)
		return partition.ByRanges(b.rangeLevel(e, operand.Type()), operand).Value()
	case *ast.CaseN:
		conditions := make([]plan.Expr, len(e.Conditions))
		for i, c := range e.Conditions {
			conditions[i] = b.condition(c.Expr, s.in(s.clause, s.allows&^series), "CASE_N")
		}
		return partition.ByCases(caseLevel(e), conditions).Value()
	}
	return b.selected(e.(*selection).Selection, s.tables[0].partitions)
}

// selection is a condition on the rows of some partitions, which no text can spell.
type selection struct {
	ast.Default // Only to make it an expression.
	partition.Selection
}

// DeleteSelected binds the deletion of some rows of a table that the caller holds.
func (b *Binder) DeleteSelected(t *schema.Relation, rows partition.Selection) (_ *plan.Modify, err error) {
	defer catch(&err)
	c, _ := b.matching(ownChange(plan.Delete, t), nil, &selection{Selection: rows}, nil, nil)
	return b.modify(c, nil, nil), nil
}

// FirstSelected binds a query that returns one row if t has any of those selected.
func (b *Binder) FirstSelected(t *schema.Relation, rows partition.Selection) (_ *plan.Query, err error) {
	defer catch(&err)
	scan := b.scan(t)
	matches := &plan.Filter{Input: scan, Condition: b.selected(rows, scan.Paths.Partitions.(*partition.Table))}
	first := &plan.Sort{Input: matches, Limit: &plan.Const{Of: bigintType, Value: types.NewInt(1)}}
	return &plan.Query{Branch: b.project(first, []plan.Expr{boolean(true)}), Names: []string{"found"}}, nil
}

func (b *Binder) selected(rows partition.Selection, t *partition.Table) plan.Expr {
	level := t.Levels[rows.Level]
	list := []plan.Expr{level.Number()}
	for _, number := range rows.Numbers {
		list = append(list, integer(int64(number)))
	}
	within := logic(plan.In, list...)
	switch {
	case rows.Under == nil:
		return within
	case rows.Homeless:
		return logic(plan.And, within, logic(plan.IsNull, level.IDUnder(rows.Under)))
	}
	return logic(plan.And, within, b.apply("is distinct from", nil, level.IDUnder(level.PartitionLevel), level.IDUnder(rows.Under)))
}

// partitioned lets the one table of n, which node reads, answer to PARTITION.
func (n names) partitioned(node plan.Node) names {
	if scan, ok := node.(*plan.Scan); ok && scan.Paths != nil {
		n.tables[0].partitions, _ = scan.Paths.Partitions.(*partition.Table)
	}
	return n
}

// partitionColumn returns t's PARTITION or PARTITION#Ln, or nil if the name is neither.
func (b *Binder) partitionColumn(t table, name string, at ast.Node) plan.Expr {
	if t.partitions == nil {
		return nil
	}
	var number plan.Expr
	for i, l := range t.partitions.Levels {
		switch {
		case name == "partition#l"+strconv.Itoa(i+1), name == "partition" && i == 0:
			number = l.Number()
		case name == "partition":
			before := b.apply("*", at, b.apply("-", at, number, integer(1)), integer(int64(partition.Count(l.PartitionLevel))))
			number = b.apply("+", at, before, l.Number())
		}
	}
	if number == nil || t.present == nil {
		return number
	}
	return choose([]plan.Expr{logic(plan.IsNull, t.present(at))}, []plan.Expr{&plan.Const{Of: intType}}, number)
}

// column binds a column's name. PARTITION is that of a table unless a real column has the name.
func (b *Binder) column(ref *ast.ColumnRef, s *scope) plan.Expr {
	if e := b.teradataColumn(ref, s); e != nil {
		return e
	}
	if e := b.foreignColumn(ref, s); e != nil {
		return e
	}
	if e := b.outerLevel(ref, s); e != nil {
		return e
	}
	if e := b.temporalWord(ref, s); e != nil {
		return e
	}
	name := ref.Last()
	if !strings.HasPrefix(name, "partition") && name != "tableoid" && name != "xmin" {
		return s.column(ref)
	}
	for level := s; level != nil; level = level.parent {
		var pseudo []field
		visible := level.fields
		qualified := len(ref.Parts) > 1
		if qualified {
			visible = nil
		}
		for _, t := range level.tables {
			if qualified && !t.answers(ref.Parts[:len(ref.Parts)-1]) {
				continue
			}
			if qualified {
				visible = t.fields
			}
			if e := cmp.Or(t.systemColumn(name, ref), b.partitionColumn(t, name, ref)); e != nil {
				pseudo = append(pseudo, field{name: name, expr: e})
			}
		}
		if _, stored := findField(visible, name, ref); stored {
			break
		}
		if f, ok := findField(pseudo, name, ref); ok {
			return level.reach(f, ref)
		}
		if qualified && visible != nil {
			break
		}
	}
	return s.column(ref)
}

// onePartition keeps the rows of FROM t PARTITION (name), if ref says that.
func (b *Binder) onePartition(node plan.Node, t table, ref *ast.TableRef) plan.Node {
	if ref.Partition == nil {
		return node
	}
	if t.partitions == nil {
		panic(errorAt(ref.Partition, sqlerr.WrongObjectType, "%q is not the present state of a partitioned table", ref.Last()))
	}
	number := b.partitionNumber(t.partitions.Levels[0].PartitionLevel, ref.Last(), *ref.Partition)
	return &plan.Filter{Input: node, Condition: b.selected(partition.Selection{Numbers: []int{number}}, t.partitions)}
}

// PartitionNumber returns the number of the partition of t's first level that ref names.
func (b *Binder) PartitionNumber(t *schema.Relation, ref ast.PartitionRef) (_ int, err error) {
	defer catch(&err)
	return b.partitionNumber(t.Partitioning.Levels[0], t.Name, ref), nil
}

func (b *Binder) partitionNumber(l *schema.PartitionLevel, table string, ref ast.PartitionRef) (number int) {
	switch {
	case ref.Value == nil:
		if number = partition.NumberNamed(l, ref.Name); number == 0 {
			panic(errorAt(ref, sqlerr.UndefinedTable, "table %q has no partition named %q", table, ref.Name))
		}
	case l.Operand == nil:
		panic(unsupported(ref, "PARTITION FOR on a table partitioned by CASE_N"))
	default:
		if number = partition.NumberOf(l, b.exactly(b.rangeConstant(ref.Value, l.Type), l.Type, ref.Value)); number == 0 {
			panic(errorAt(ref, sqlerr.UndefinedTable, "table %q has no partition for that value", table))
		}
	}
	return number
}
