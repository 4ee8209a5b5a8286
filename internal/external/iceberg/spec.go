package iceberg

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/icetype"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
)

// spec is a partition spec, with the types of its fields.
type spec struct {
	id     int
	fields []specField
}

type specField struct {
	iceberg.PartitionField
	source types.Type
	stored iceberg.Type // That of its values; nil if the transform or the column is not known.
}

func (f *specField) isVoid() bool {
	_, void := f.Transform.(iceberg.VoidTransform)
	return void
}

func (f *specField) isIdentity() bool {
	_, identity := f.Transform.(iceberg.IdentityTransform)
	return identity
}

func (t *table) spec(id int) (*spec, error) {
	stated := t.meta.Spec(id)
	if stated == nil {
		return nil, damaged("table "+t.entry.String(), fmt.Errorf("it lacks partition spec %d", id))
	}
	s := &spec{id: id}
	for _, f := range stated.Fields {
		transform, err := iceberg.ParseTransform(f.Transform)
		if err != nil {
			return nil, damaged("table "+t.entry.String(), err)
		}
		field := specField{PartitionField: iceberg.PartitionField{SourceIDs: []int{f.Source}, FieldID: f.ID, Name: f.Name, Transform: transform}}
		_, unknown := transform.(iceberg.UnknownTransform)
		if source, ok := t.meta.Field(f.Source); ok && !unknown && transform.CanTransform(source.Type) {
			if field.source = icetype.SQL(source.Type); field.source.Kind != types.Unknown {
				field.stored = transform.ResultType(source.Type)
			}
		}
		s.fields = append(s.fields, field)
	}
	return s, nil
}

// isGlobal reports whether the spec has but one partition. Its equality deletes then apply to the files of every spec.
func (s *spec) isGlobal() bool {
	return !slices.ContainsFunc(s.fields, func(f specField) bool { return !f.isVoid() })
}

// place gives a file its partition.
func (s *spec) place(f *file, values map[int]any) error {
	group := strconv.AppendInt(nil, int64(s.id), 10)
	for _, field := range s.fields {
		stored, present := values[field.FieldID]
		if !present && !field.isVoid() {
			return fmt.Errorf("an entry has no value for the partition field %s", field.Name)
		}
		v, err := icetype.Value(stored)
		if err != nil {
			return err
		}
		if field.stored != nil && field.source.Is(types.UUID) && v.Str() != "" {
			if v, err = uuidValue(v.Str()); err != nil {
				return err
			}
		}
		high, low := v.Int128()
		f.partition, group = append(f.partition, v), fmt.Appendf(group, " %t %d %d %q", v.IsNull(), high, low, v.Str())
		if field.isIdentity() && field.stored != nil {
			if f.constants == nil {
				f.constants = map[schema.FieldID]types.Value{}
			}
			f.constants[schema.FieldID(field.SourceID())] = v
		}
	}
	f.group = string(group)
	return nil
}

// uuidValue reads a UUID that a writer has stored as its bytes or as text, with no logical type.
func uuidValue(stored string) (types.Value, error) {
	if len(stored) == 16 {
		return icetype.DecodeBound(iceberg.UUIDType{}, []byte(stored))
	}
	return types.ParseText(types.Of(types.UUID), stored, nil)
}

// project turns predicates on columns into predicates on partition values, each named by its field's place.
func (s *spec) project(where []schema.Predicate) (projected []schema.Predicate) {
	for i, f := range s.fields {
		for _, p := range where {
			if f.stored == nil || int(p.Column) != f.SourceID() {
				continue
			}
			if implied, ok := icetype.Project(f.Transform, f.source, p); ok {
				implied.Column = schema.FieldID(i)
				projected = append(projected, implied)
			}
		}
	}
	return projected
}

// admitsManifest reports whether a manifest may list a partition that meets projected predicates.
func (s *spec) admitsManifest(m iceberg.ManifestFile, projected []schema.Predicate) bool {
	if len(projected) == 0 {
		return true
	}
	summaries := m.Partitions()
	return len(summaries) != len(s.fields) || !slices.ContainsFunc(projected, func(p schema.Predicate) bool {
		summary, stored := summaries[p.Column], s.fields[p.Column].stored
		r := bounds.Range{Type: icetype.SQL(stored), Rows: 2}
		if summary.ContainsNull {
			r.Nulls = 1
		}
		r.HasNaN = r.Type.IsFloat() && (summary.ContainsNaN == nil || *summary.ContainsNaN)
		if summary.LowerBound != nil && summary.UpperBound != nil {
			r = bounded(r, stored, *summary.LowerBound, *summary.UpperBound)
		}
		return !r.Admits(p.Comparison, p.Values)
	})
}

// admitsFile is admitsManifest for one partition.
func (s *spec) admitsFile(f *file, projected []schema.Predicate) bool {
	return !slices.ContainsFunc(projected, func(p schema.Predicate) bool {
		r := bounds.Range{Type: icetype.SQL(s.fields[p.Column].stored)}
		r.Add(f.partition[p.Column])
		return !r.Admits(p.Comparison, p.Values)
	})
}
