package schema

import "slices"

// PlacesOf returns where some columns are in r's rows.
func (r *Relation) PlacesOf(fields []FieldID) []int {
	places := make([]int, len(fields))
	for i, field := range fields {
		places[i] = r.IndexOfField(field)
	}
	return places
}

// Columns returns those of the index's keys that are plain columns.
func (x *Index) Columns() (fields []FieldID) {
	for _, key := range x.Keys {
		if key.Expression == nil && !key.Partition {
			fields = append(fields, key.Column)
		}
	}
	return fields
}

// IsKey reports whether a foreign key could refer to the index.
func (x *Index) IsKey() bool {
	return x.Unique && x.Where == nil && !slices.ContainsFunc(x.Keys, func(k IndexKey) bool { return k.Expression != nil })
}
