package pgcatalog

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

func init() {
	add("pg_sequence", 2224, dictionary.Table{
		Columns:      "seqrelid oid, seqtypid oid, seqstart int8, seqincrement int8, seqmax int8, seqmin int8, seqcache int8, seqcycle bool",
		RelationKeys: keys("seqrelid"),
		OfRelation: each(func(_ *dict, r *schema.Relation, emit func(row)) {
			if s := r.Sequence; s != nil {
				emit(row{r.ID, s.Type.OID(), s.Start, s.Increment, s.Max, s.Min, 1, s.Cycle})
			}
		}),
	})
	addListing("pg_sequences", 12048, "S", "sequencename", `sequenceowner name, data_type regtype, start_value int8, min_value int8, max_value int8,
		increment_by int8, cycle bool, cache_size int8, last_value int8`,
		func(d *dict, r *schema.Relation, emit func(row)) {
			s, last := r.Sequence, dictionary.Late(func(d *dict) (any, error) { return lastValue(d, r) })
			emit(row{ownerName(d, r), types.NewReg(s.Type.OID(), s.Type.Name()), s.Start, s.Min, s.Max, s.Increment, s.Cycle, 1, last})
		})
	dictionary.AddFunction("pg_sequence_last_value(regclass) int8", func(d *dict, args []types.Value) (types.Value, error) {
		r := d.Relation(idOf(args[0]))
		if r == nil {
			return types.Null, nil
		}
		if err := r.NeedSequence(); err != nil {
			return types.Null, err
		}
		return lastValue(d, r)
	})
	dictionary.AddSetFunction("pg_get_sequence_data(regclass) int8", "last_value int8, is_called bool", sequenceData)
	dictionary.AddFunction("pg_get_serial_sequence(text, text) text", serialSequence)
}

func lastValue(d *dict, r *schema.Relation) (types.Value, error) {
	if !d.Rights().Has(r.Guard, schema.Select|schema.Usage) || r.Temporary && !d.OnPath(r) {
		return types.Null, nil
	}
	value, called, err := d.Env().Sequences.Position(uint64(r.ID))
	return choose(called, types.NewInt(value), types.Null), err
}

// sequenceData gives a row of NULLs for what the role cannot read as a sequence, since pg_dump asks about them all.
func sequenceData(d *dict, args []types.Value, emit func(row)) error {
	r := d.Relation(idOf(args[0]))
	if r == nil || r.Sequence == nil || !d.Rights().Has(r.Guard, schema.Select) || r.Temporary && !d.OnPath(r) {
		emit(row{nil, nil})
		return nil
	}
	value, called, err := d.Env().Sequences.Position(uint64(r.ID))
	emit(row{value, called})
	return err
}

// ownedBy returns the table and the number of the column that own a sequence, if the role sees them.
func ownedBy(d *dict, sequence *schema.Relation) (*schema.Relation, int) {
	if t := d.Relation(sequence.Sequence.Owner); t != nil {
		at := slices.IndexFunc(t.Columns, func(c schema.Column) bool { return slices.Contains(c.Owns, sequence.ID) })
		if at >= 0 && seesColumns(d, t, t.Columns[at].ID) {
			return t, at + 1
		}
	}
	return nil, 0
}

func serialSequence(d *dict, args []types.Value) (types.Value, error) {
	oid, err := classOID(d, args[0].Str())
	if err != nil {
		return types.Null, err
	}
	t, _ := classByOID(d, oid)
	column, err := t.column(d, args[1].Str())
	for _, id := range column.Owns {
		if s := d.Relation(id); s != nil && s.Sequence.Owner == t.ID {
			return types.NewString(deparse.Ident(schemaName(d, s.Schema)) + "." + deparse.Ident(s.Name)), nil
		}
	}
	return types.Null, err
}
