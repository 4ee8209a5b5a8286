package ddl

import (
	"context"
	"slices"
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/partition"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Partitioner is the part of a [Session] that serves partitions.
type Partitioner interface {
	BindPartitioning(*ast.Partitioning, *schema.Relation) (*schema.Partitioning, error)
	BindRanges([]ast.RangeDef, types.Type) ([]partition.Clause, error)
	// FindPartition returns the number of one of a table's partitions, or fails with 42P01.
	FindPartition(*schema.Relation, ast.PartitionRef) (number int, err error)
	HasRows(context.Context, *schema.Relation, partition.Selection) (bool, error)
	// DeleteRows is an ordinary DELETE, so indexes, join indexes and foreign keys all see it.
	DeleteRows(context.Context, *schema.Relation, partition.Selection) error
}

// definePartitioning applies PARTITION BY RANGE_N, CASE_N or RANGE, if def is set. In OFS partitions
// place no rows, so loads are sorted by their columns, which lets a query skip objects instead.
func (r *run) definePartitioning(table *schema.Relation, def *ast.Partitioning) (err error) {
	if def == nil {
		return nil
	}
	if table.Partitioning, err = r.session.BindPartitioning(def, table); err != nil {
		return err
	}
	if !table.StorageStated || table.InBFS() || table.OrderBy != nil {
		return nil
	}
	for _, level := range table.Partitioning.Levels {
		for _, field := range (&schema.Partitioning{Levels: []*schema.PartitionLevel{level}}).Columns() {
			column, key := table.Columns[table.IndexOfField(field)], schema.SortKey{Column: field}
			if checkKeyType(column.Name, column.Type, "sort") == nil && !slices.Contains(table.OrderBy, key) && len(table.OrderBy) < MaxKeyColumns {
				table.OrderBy = append(table.OrderBy, key)
			}
		}
	}
	return nil
}

func (a *alteration) alterPartitions(action *ast.AlterPartitions) error {
	if a.draft.Partitioning == nil {
		return at(action, sqlerr.New(sqlerr.WrongObjectType, "table %q is not partitioned by RANGE_N, CASE_N or RANGE", a.draft.Name))
	}
	if err := a.flush(); err != nil {
		return err
	}
	switch named := a.draft.Partitioning.Levels[0].Named; {
	case action.Verb == "modify" && named:
		return at(action, sqlerr.New(sqlerr.WrongObjectType, "the partitions of table %q have names", a.draft.Name).
			WithHint("Use ADD PARTITION or DROP PARTITION."))
	case action.Verb == "modify":
		return a.modifyRanges(action)
	case !named && action.Verb != "truncate":
		return at(action, sqlerr.New(sqlerr.WrongObjectType, "the partitions of table %q have no names", a.draft.Name).
			WithHint("Use MODIFY with ADD RANGE or DROP RANGE."))
	case action.Into != nil:
		return at(action, a.recut(action))
	}
	level, err := a.alterNamed(a.draft.Partitioning.Levels[0], action)
	if err != nil || level == nil {
		return at(action, err)
	}
	a.draft.Partitioning = &schema.Partitioning{Levels: []*schema.PartitionLevel{level}}
	return nil
}

// alterNamed returns the changed level, or nil if it stays. No row that remains changes its partition.
func (a *alteration) alterNamed(level *schema.PartitionLevel, action *ast.AlterPartitions) (*schema.PartitionLevel, error) {
	if action.Verb == "add" {
		clauses, err := a.session.BindRanges([]ast.RangeDef{action.Add}, level.Type)
		if err != nil {
			return nil, err
		}
		return partition.AddNamed(level, clauses)
	}
	number, err := a.session.FindPartition(a.stored, action.Partition)
	if sqlerr.Is(err, sqlerr.UndefinedTable) {
		return nil, a.skipIf(action.IfExists, sqlerr.From(err))
	} else if err != nil {
		return nil, err
	}
	var changed *schema.PartitionLevel
	switch action.Verb {
	case "rename":
		return partition.Rename(level, number, action.To.Name)
	case "drop":
		if changed, err = partition.DropNamed(level, number); err != nil {
			return nil, err
		}
	}
	return changed, a.session.DeleteRows(a.ctx, a.stored, partition.Selection{Numbers: []int{number}})
}

// recut splits a partition, or merges several.
func (a *alteration) recut(action *ast.AlterPartitions) error {
	level := a.draft.Partitioning.Levels[0]
	var numbers []int
	for i, ref := range slices.Concat([]ast.PartitionRef{action.Partition}, action.Others) {
		number, err := a.session.FindPartition(a.stored, ref)
		if err != nil {
			return err
		} else if numbers = append(numbers, number); number != numbers[0]+i {
			return at(ref, sqlerr.New(sqlerr.InvalidObjectDefinition, "the partitions to merge must be neighbours, in ascending order"))
		}
	}
	clauses, err := a.session.BindRanges(action.Into, level.Type)
	if err == nil {
		level, err = partition.Recut(level, numbers[0], numbers[len(numbers)-1], clauses)
	}
	if err != nil {
		return err
	}
	return a.repartition(&schema.Partitioning{Levels: []*schema.PartitionLevel{level}}, []partition.Selection{{Numbers: numbers, Under: level}})
}

// modifyRanges drops and adds ranges. As in Teradata, the rows of a dropped range pass to whatever
// partition now takes them, NO RANGE included, and only those that none takes are deleted.
func (a *alteration) modifyRanges(action *ast.AlterPartitions) error {
	if fields, err := keyColumns(a.draft, action.PrimaryIndex, "distribution"); err != nil {
		return err
	} else if len(fields) > 0 && !sameSet(fields, a.draft.Distribution.Columns) {
		return at(action.PrimaryIndex[0], sqlerr.Unsupported("changing the primary index and the ranges at once"))
	}
	changed, err := a.withRangeChanges(a.draft.Partitioning, action.Changes)
	if err != nil {
		return at(action, err)
	}
	var unsettled []partition.Selection
	for i, before := range a.draft.Partitioning.Levels {
		if after := changed.Levels[i]; after != before {
			if numbers := partition.Unsettled(before, after); numbers != nil {
				unsettled = append(unsettled, partition.Selection{Level: i, Numbers: numbers, Under: after})
			}
		}
	}
	for _, rows := range unsettled {
		if err := a.removeHomeless(rows, action.WithDelete); err != nil {
			return at(action, err)
		}
	}
	return a.repartition(changed, unsettled)
}

// repartition stores new ranges, under which only the unsettled rows can belong elsewhere.
func (a *alteration) repartition(changed *schema.Partitioning, unsettled []partition.Selection) error {
	for _, rows := range unsettled {
		if a.draft.InOFS() || a.draft.Primary.Tree == 0 {
			break
		}
		if moves, err := a.session.HasRows(a.ctx, a.stored, rows); err != nil {
			return err
		} else if moves {
			a.draft.Primary.Tree = 0 // The table is copied, which gives each row the key of its partition.
		}
	}
	a.draft.Partitioning = changed
	return a.flush()
}

func (a *alteration) removeHomeless(rows partition.Selection, allowed bool) error {
	if rows.Homeless = true; allowed {
		return a.session.DeleteRows(a.ctx, a.stored, rows)
	}
	if found, err := a.session.HasRows(a.ctx, a.stored, rows); !found || err != nil {
		return err
	}
	return sqlerr.New(sqlerr.CheckViolation, "table %q has rows that no partition would take", a.draft.Name).
		WithHint("Add WITH DELETE to delete them.")
}

func (a *alteration) withRangeChanges(p *schema.Partitioning, written []ast.RangeChange) (_ *schema.Partitioning, err error) {
	changes := make([][]partition.Change, len(p.Levels))
	for _, w := range written {
		if w.Level > len(p.Levels) || p.Levels[w.Level-1].Operand == nil {
			return nil, at(w, sqlerr.New(sqlerr.WrongObjectType, "level %d of table %q is not a RANGE_N", w.Level, a.draft.Name))
		}
		change := partition.Change{Position: w.Position(), Drop: w.Drop, Other: w.Other, Unknown: w.Unknown, Shared: w.Shared}
		if change.Ranges, err = a.changedRanges(p, w); err != nil {
			return nil, err
		}
		changes[w.Level-1] = append(changes[w.Level-1], change)
	}
	changed := &schema.Partitioning{Levels: slices.Clone(p.Levels)}
	for i, level := range p.Levels {
		if changes[i] == nil {
			continue
		}
		if changed.Levels[i], err = partition.Modify(level, changes[i]...); err != nil {
			return nil, err
		}
	}
	return changed, partition.CheckSize(changed)
}

func (a *alteration) changedRanges(p *schema.Partitioning, w ast.RangeChange) (ranges []schema.Range, err error) {
	level := p.Levels[w.Level-1]
	if w.Where == nil {
		clauses, err := a.session.BindRanges(w.Ranges, level.Type)
		if err != nil {
			return nil, err
		}
		for i := range clauses {
			if w.Drop { // The steps cover the same values, however they are cut.
				clauses[i].Step = nil
			}
		}
		return partition.Expand(level.Type, clauses)
	}
	names := []string{"partition#l" + strconv.Itoa(w.Level)}
	if len(p.Levels) == 1 {
		names = append(names, "partition")
	}
	picks := numberTest(w.Where, names)
	if picks == nil {
		return nil, at(w.Where, sqlerr.Unsupported("DROP RANGE with this condition").
			WithHint("Compare %s with whole numbers, by =, <, <=, >, >=, BETWEEN or IN.", names[len(names)-1]))
	}
	for i, r := range level.Ranges {
		if picks(i + 1) {
			ranges = append(ranges, r)
		}
	}
	if ranges == nil {
		return nil, at(w.Where, sqlerr.New(sqlerr.InvalidObjectDefinition, "no range of table %q meets the condition", a.draft.Name))
	}
	return ranges, nil
}

// numberTest reads a comparison of a column that has one of the names with whole numbers, or returns nil.
func numberTest(condition ast.Expr, names []string) func(int) bool {
	var n []int
	reads := func(column ast.Expr, numbers ...ast.Expr) bool {
		for _, e := range numbers {
			if literal, ok := e.(*ast.Literal); ok && literal.Kind == ast.NumberLiteral {
				if number, err := strconv.Atoi(literal.Text); err == nil {
					n = append(n, number)
				}
			}
		}
		ref, ok := column.(*ast.ColumnRef)
		return ok && slices.Contains(names, ref.Last()) && len(n) == len(numbers)
	}
	switch e := condition.(type) {
	case *ast.Between:
		if reads(e.Operand, e.Low, e.High) && !e.Symmetric {
			return func(i int) bool { return (n[0] <= i && i <= n[1]) != e.Not }
		}
	case *ast.In:
		if reads(e.Operand, e.List...) && e.Query == nil {
			slices.Sort(n)
			return func(i int) bool { _, found := slices.BinarySearch(n, i); return found != e.Not }
		}
	case *ast.Operator:
		if reads(e.Left, e.Right) {
			return map[string]func(int) bool{
				"=": func(i int) bool { return i == n[0] },
				"<": func(i int) bool { return i < n[0] }, "<=": func(i int) bool { return i <= n[0] },
				">": func(i int) bool { return i > n[0] }, ">=": func(i int) bool { return i >= n[0] },
			}[e.Op]
		}
	}
	return nil
}
