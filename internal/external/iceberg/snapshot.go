package iceberg

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/tarn-db/tarn/internal/external/iceberg/metadata"
	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/icetype"
)

const (
	nameMappingProperty = "schema.name-mapping.default"
	// maxFieldID keeps a table's ids clear of those that scans reserve.
	maxFieldID = 2_000_000_000
)

// snapshot is the rows of one commit, seen through one schema.
type snapshot struct {
	*table
	state   *metadata.Snapshot // Nil if nothing has been written.
	schema  *iceberg.Schema
	columns []schema.Column
	mapping iceberg.NameMapping

	// targets are the files whose rows UPDATE or DELETE may name, by the high bits of their ids, and deletes those that apply to them.
	targets []*file
	numbers map[*file]int64
	deletes *deleteIndex
}

// At implements [lake.Table]. The past has the schema of its time.
func (t *table) At(_ context.Context, point *lake.Point) (_ lake.Snapshot, err error) {
	s := &snapshot{table: t, state: t.meta.Current(), schema: t.meta.CurrentSchema()}
	if point != nil {
		if s.state, err = t.find(point); err != nil {
			return nil, err
		}
		if id := s.state.SchemaID; id != nil && t.meta.Schema(*id) != nil && t.meta.Refs[point.Version].Type != "branch" {
			s.schema = t.meta.Schema(*id)
		}
	}
	if text := t.meta.Properties[nameMappingProperty]; text != "" {
		if err := json.Unmarshal([]byte(text), &s.mapping); err != nil {
			return nil, damaged("the name mapping of table "+t.entry.String(), err)
		}
	}
	for _, f := range s.schema.Fields() {
		c, err := t.column(f)
		if err != nil {
			return nil, err
		}
		s.columns = append(s.columns, c)
	}
	return s, nil
}

func (t *table) find(point *lake.Point) (*metadata.Snapshot, error) {
	var found *metadata.Snapshot
	which := strconv.Quote(point.Version)
	if point.Version == "" {
		found, which = t.meta.At(point.Time.UnixMilli()), "as old as "+point.Time.UTC().Format(time.DateTime)+" UTC"
	} else if ref, named := t.meta.Refs[point.Version]; named {
		found = t.meta.Snapshot(ref.Snapshot)
	} else if id, err := strconv.ParseInt(point.Version, 10, 64); err == nil {
		found = t.meta.Snapshot(id)
	}
	if found == nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "table %q has no snapshot %s", t.entry.String(), which).
			WithHint("TD_SNAPSHOTS lists those that it has.")
	}
	return found, nil
}

func (t *table) column(f iceberg.NestedField) (schema.Column, error) {
	c := schema.Column{ID: schema.FieldID(f.ID), Name: f.Name, Type: icetype.SQL(f.Type), NotNull: f.Required, Comment: f.Doc}
	if _, nested := f.Type.(iceberg.NestedType); nested {
		c.Type = types.Of(types.JSON)
	}
	if feature := unreadable(f); feature != "" {
		return c, sqlerr.Unsupported("%s, in column %q of table %q,", feature, f.Name, t.entry.String())
	}
	return c, nil
}

// unreadable names what a field, or one within it, has that is not understood.
func unreadable(f iceberg.NestedField) string {
	nested, isNested := f.Type.(iceberg.NestedType)
	switch {
	case f.InitialDefault != nil || f.WriteDefault != nil:
		return "a default value"
	case f.ID < 1 || f.ID >= maxFieldID:
		return "the field id " + strconv.Itoa(f.ID)
	case !isNested && icetype.SQL(f.Type).Kind == types.Unknown:
		return "Iceberg's type " + f.Type.String()
	case isNested:
		for _, member := range nested.Fields() {
			if feature := unreadable(member); feature != "" {
				return feature
			}
		}
	}
	return ""
}

// Definition implements [lake.Snapshot].
func (s *snapshot) Definition() *lake.Definition {
	d := &lake.Definition{Columns: slices.Clone(s.columns), Properties: maps.Clone(s.meta.Properties)}
	if spec, err := s.spec(s.meta.DefaultSpecID); err == nil { // Any scan or write reports the error.
		for _, f := range spec.fields {
			if !f.isVoid() {
				d.PartitionBy = append(d.PartitionBy, icetype.Key(f.PartitionField))
			}
		}
	}
	for _, key := range s.order() {
		d.OrderBy = append(d.OrderBy, key.SortKey)
	}
	return d
}

// order returns the table's sort order, as far as that is by plain columns.
func (s *snapshot) order() (keys []lake.SortKey) {
	for _, f := range s.meta.Order().Fields {
		key := schema.SortKey{Column: schema.FieldID(f.Source), Descending: f.Direction == "desc"}
		if f.Transform != "identity" || !s.hasColumn(key.Column) {
			break
		}
		keys = append(keys, lake.SortKey{SortKey: key, NullsFirst: f.NullOrder == "nulls-first"})
	}
	return keys
}

func (s *snapshot) hasColumn(id schema.FieldID) bool {
	return slices.ContainsFunc(s.columns, func(c schema.Column) bool { return c.ID == id })
}

// stored says how to find a field in a file: by its id or, if the file has none, by the names that the mapping gives it.
func (s *snapshot) stored(f iceberg.NestedField, mapping []iceberg.MappedField) step.Stored {
	stored := step.Stored{ID: int32(f.ID), Name: f.Name}
	var within []iceberg.MappedField
	if at := slices.IndexFunc(mapping, func(m iceberg.MappedField) bool { return m.FieldID != nil && *m.FieldID == f.ID }); at >= 0 {
		stored.Names, within = mapping[at].Names, mapping[at].Fields
	} else if s.mapping == nil {
		stored.Names = s.ownNames(f.ID)
	}
	if nested, ok := f.Type.(iceberg.NestedType); ok {
		for _, member := range nested.Fields() {
			stored.Members = append(stored.Members, s.stored(member, within))
		}
	}
	return stored
}

// ownNames stands in for a missing mapping. It returns the names that a field has had, less any that another field had first.
func (s *snapshot) ownNames(id int) (names []string) {
	for i, version := range s.meta.Schemas {
		f, ok := version.FindFieldByID(id)
		if !ok || slices.Contains(names, f.Name) {
			continue
		}
		path, _ := version.FindColumnName(id)
		if !slices.ContainsFunc(s.meta.Schemas[:i], func(earlier *iceberg.Schema) bool {
			other, taken := earlier.FindFieldByName(path)
			return taken && other.ID != id
		}) {
			names = append(names, f.Name)
		}
	}
	return names
}
