package infoschema

import (
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// uses gives the rows for something that a view or a function reads, of which it uses the given columns.
type uses func(d *dictionary.Dictionary, source *schema.Relation, used map[schema.FieldID]bool, emit emit)

// usage describes what relations read, to the owners of what is read. It leaves out those for which reader gives nil.
func usage(reader func(*dictionary.Dictionary, *schema.Relation) row, list uses) describer {
	return func(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
		if head := reader(d, r); head != nil {
			eachUse(d, r.Sources(), list, func(tail row) { emit(join(head, tail)) })
		}
		return nil
	}
}

// eachUse lists each source once, however often it is mentioned.
func eachUse(d *dictionary.Dictionary, sources []schema.ViewSource, list uses, emit emit) {
	var ids []schema.ID
	used := map[schema.ID]map[schema.FieldID]bool{}
	for _, source := range sources {
		if source.Outside {
			continue
		}
		if used[source.Relation] == nil {
			ids, used[source.Relation] = append(ids, source.Relation), map[schema.FieldID]bool{}
		}
		for _, c := range source.Columns {
			if c.Used {
				used[source.Relation][c.ID] = true
			}
		}
	}
	for _, id := range ids {
		if source := d.Relation(id); source != nil && owns(d, source) {
			list(d, source, used[id], emit)
		}
	}
}

func viewName(d *dictionary.Dictionary, r *schema.Relation) row {
	if r.View == nil {
		return nil
	}
	return nameOf(d, r)
}

func tableUses(d *dictionary.Dictionary, source *schema.Relation, _ map[schema.FieldID]bool, emit emit) {
	if listed(source) {
		emit(nameOf(d, source))
	}
}

func columnUses(d *dictionary.Dictionary, source *schema.Relation, used map[schema.FieldID]bool, emit emit) {
	eachColumn(d, source, func(_ int, c *schema.Column) {
		if used[c.ID] {
			emit(append(nameOf(d, source), c.Name))
		}
	})
}

func routineUses(d *dictionary.Dictionary, source *schema.Relation, _ map[schema.FieldID]bool, emit emit) {
	if source.Function != nil {
		emit(specificName(d, source))
	}
}

func sequenceUses(d *dictionary.Dictionary, source *schema.Relation, _ map[schema.FieldID]bool, emit emit) {
	if source.Sequence != nil {
		emit(nameOf(d, source))
	}
}
