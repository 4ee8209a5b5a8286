package ddl

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// copyColumns gives an empty table the columns of another relation, which it returns.
func (r *run) copyColumns(table *schema.Relation, like *ast.LikeTable) (*schema.Relation, error) {
	source, err := r.findUsing(like.Name, schema.Select)
	if err != nil {
		return nil, err
	} else if !source.IsTable() && source.View == nil && source.Foreign == nil {
		return nil, wrongKind(like.Name, ast.TableObject)
	}
	if !source.System && !r.scope.Rights.Has(source.Guard, schema.Select) {
		return nil, at(like.Name, source.Denied(schema.Select))
	}
	if err := r.lock(source, txn.Shared); err != nil {
		return nil, err
	}
	for _, c := range source.Columns {
		column := schema.Column{Name: c.Name, Type: c.Type, NotNull: c.NotNull, NotNullName: c.NotNullName, Format: c.Format, Title: c.Title}
		if column.Declared, column.Choices = c.Declared, c.Choices; like.Defaults {
			column.Default, column.DefaultSources, column.Touched = c.Default, c.DefaultSources, c.Touched
		}
		if like.Comments {
			column.Comment = c.Comment
		}
		table.AddColumn(column)
	}
	fields := copiedFields(table, source)
	for i := 0; like.Generated && i < len(source.Columns); i++ {
		table.Columns[i].Generated = fields.expression(source.Columns[i].Generated)
	}
	if like.Constraints {
		for _, check := range source.Checks {
			table.Checks = append(table.Checks, schema.Check{Name: check.Name, Expression: *fields.expression(&check.Expression), Sources: check.Sources})
		}
	}
	return source, nil
}

// copiedFields leads from a source's columns to their copies.
func copiedFields(table, source *schema.Relation) renumbering {
	fields := renumbering{}
	for i, c := range source.Columns {
		fields[c.ID] = table.Columns[i].ID
	}
	return fields
}

// copyIndexes gives a table another's keys, indexes and primary index, under names of its own.
func (r *run) copyIndexes(table, source *schema.Relation) (err error) {
	if primaryKeyFields(table) != nil && primaryKeyFields(source) != nil {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "table %q cannot have more than one primary key", table.Name)
	}
	fields := copiedFields(table, source)
	if source.Distribution.PrimaryIndex {
		copyDistribution(table, source)
	}
	for _, index := range source.AllIndexes() {
		if index.Kind == schema.SingleTableJoin || index == source.Primary && !index.Unique {
			continue
		}
		copied := asSecondary(fields.index(*index))
		copied.Label = schema.Label{}
		if copied.Name, err = r.chooseIndexName(table, &copied); err != nil {
			return err
		}
		if err := appendIndex(table, copied); err != nil {
			return err
		}
	}
	for _, key := range source.DeclaredKeys {
		key.Label, key.Columns = schema.Label{}, fields.fields(key.Columns)
		if key.Name, err = r.chooseIndexName(table, &schema.Index{Kind: key.Kind, Keys: columnKeys(table, key.Columns)}); err != nil {
			return err
		}
		table.DeclaredKeys = append(table.DeclaredKeys, key)
	}
	return nil
}

// copyLayout gives a table the store, distribution and partitions of another, where they are asked for and it states none.
func copyLayout(table, source *schema.Relation, s *ast.CreateTable) {
	if !source.IsTable() {
		return
	}
	fields := copiedFields(table, source)
	if s.Like.Storage && source.StorageStated && !table.StorageStated {
		table.StorageStated, table.LocalDisk = true, source.LocalDisk
		placeIn(table, source.InBFS())
	}
	if s.Like.Distribution {
		copyDistribution(table, source)
	}
	if s.Like.Storage && table.StorageStated && !table.InBFS() && table.OrderBy == nil && !source.InBFS() {
		for _, key := range source.OrderBy {
			key.Column = fields.field(key.Column)
			table.OrderBy = append(table.OrderBy, key)
		}
	}
	if !s.Like.Partitions || table.Partitioning != nil || table.PartitionBy != nil {
		return
	}
	table.Partitioning = fields.partitioning(source.Partitioning)
	if !table.InBFS() && !source.InBFS() {
		for _, key := range source.PartitionBy {
			key.Column = fields.field(key.Column)
			table.PartitionBy, table.StorageStated = append(table.PartitionBy, key), true
		}
	}
}

func copyDistribution(table, source *schema.Relation) {
	d := source.Distribution
	d.Columns, d.Name = copiedFields(table, source).fields(d.Columns), ""
	table.Distribution, table.ImpliesPrimaryIndex = d, source.ImpliesPrimaryIndex
}

func (n renumbering) partitioning(p *schema.Partitioning) *schema.Partitioning {
	if p == nil {
		return nil
	}
	copied := &schema.Partitioning{}
	for _, old := range p.Levels {
		level := *old
		level.Operand, level.Cases = n.expression(old.Operand), slices.Clone(old.Cases)
		for i := range level.Cases {
			level.Cases[i] = *n.expression(&old.Cases[i])
		}
		copied.Levels = append(copied.Levels, &level)
	}
	return copied
}
