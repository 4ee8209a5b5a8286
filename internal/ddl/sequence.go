package ddl

import (
	"cmp"
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func (r *run) createSequence(s *ast.CreateSequence) error {
	home, err := r.homeFor(s.Name, s.Temporary)
	if err != nil {
		return err
	}
	if old, err := r.Catalog.Relation(r.tx, home.ID, s.Name.Last()); err != nil {
		return err
	} else if old != nil {
		return r.skipIf(s.IfNotExists, relationExists(old.Name, s.Name))
	}
	made := &schema.Relation{
		Schema: home.ID, Name: s.Name.Last(), Temporary: home.Temporary, Sequence: &schema.Sequence{Type: types.Of(types.Int8)},
	}
	if err := r.newSequence(made, &s.Options); err != nil || s.Options.OwnedBy == nil {
		return at(s.Name, err)
	}
	return r.change(made, func(a *alteration) error { return a.setOwner(*s.Options.OwnedBy) })
}

// newSequence completes and stores a sequence.
func (r *run) newSequence(made *schema.Relation, options *ast.SequenceOptions) error {
	made.Columns = schema.SequenceColumns
	if err := r.applySequenceOptions(made.Sequence, options); err != nil {
		return err
	}
	return r.create(made)
}

// alterSequence changes a sequence, or that of a table's identity column.
func (a *alteration) alterSequence(action *ast.AlterSequence, name ast.Name) error {
	switch {
	case action.Column.Name != "" && !a.draft.IsTable():
		return wrongKind(name, ast.TableObject)
	case action.Column.Name != "":
		return a.alterIdentity(action)
	case a.draft.Sequence == nil:
		return wrongKind(name, ast.SequenceObject)
	}
	a.draft.Sequence = new(*a.draft.Sequence)
	if err := a.applySequenceOptions(a.draft.Sequence, &action.Options); err != nil || action.Options.OwnedBy == nil {
		return at(name, err)
	}
	return a.setOwner(*action.Options.OwnedBy)
}

// editSequence locks and changes a sequence, if it still exists. It passes over any other relation that a default names.
func (r *run) editSequence(id schema.ID, edit func(*schema.Relation) error) error {
	found, err := r.lockByID(id)
	if found == nil || found.Sequence == nil {
		return err
	}
	return r.change(found, func(a *alteration) error {
		a.draft.Sequence = new(*a.draft.Sequence)
		return edit(a.draft)
	})
}

func badSequence(format string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

// applySequenceOptions changes a definition, which is new if it has no state.
func (r *run) applySequenceOptions(def *schema.Sequence, o *ast.SequenceOptions) (err error) {
	if o.Name != nil {
		return sqlerr.New(sqlerr.SyntaxError, "SEQUENCE NAME is only for a new identity column").At(o.Name.Position())
	}
	t, isNew := def.Type, def.State == 0
	if o.Type != nil {
		if t, err = r.session.Type(*o.Type); err != nil {
			return err
		}
	}
	if err := setBounds(def, t, o); err != nil {
		return err
	}
	value := *cmp.Or(o.RestartWith, &def.Start)
	if !isNew && !o.Restart {
		if value, err = r.Sequences.Value(def); err != nil {
			return err
		}
	}
	if value < def.Min || value > def.Max {
		return badSequence("the sequence would be at %d, which is outside its range of %d to %d", value, def.Min, def.Max)
	}
	if isNew || o.Restart {
		def.State, err = r.Sequences.NewState(r.tx, value)
	}
	return err
}

func integerRange(t types.Type) (least, most int64) {
	most = math.MaxInt64 >> (64 - 8*t.Size())
	return -most - 1, most
}

// setBounds applies all but RESTART. CACHE has no effect: every connection draws from one block in memory.
func setBounds(def *schema.Sequence, t types.Type, o *ast.SequenceOptions) error {
	if !t.IsInteger() {
		return badSequence("a sequence must be smallint, integer or bigint, not %s", t)
	}
	isNew := def.State == 0
	least, most := integerRange(t)
	if oldLeast, oldMost := integerRange(def.Type); !isNew { // A bound that was its type's own follows the type.
		if def.Min == oldLeast {
			def.Min = least
		}
		if def.Max == oldMost {
			def.Max = most
		}
	}
	def.Type, def.Cycle = t, *cmp.Or(o.Cycle, &def.Cycle)
	def.Increment = *cmp.Or(o.Increment, new(cmp.Or(def.Increment, 1)))
	usualMin, usualMax, first := int64(1), most, &def.Min
	if def.Increment < 0 {
		usualMin, usualMax, first = least, -1, &def.Max
	}
	if isNew || o.NoMin {
		def.Min = usualMin
	}
	if isNew || o.NoMax {
		def.Max = usualMax
	}
	if def.Min, def.Max = *cmp.Or(o.Min, &def.Min), *cmp.Or(o.Max, &def.Max); isNew {
		def.Start = *first
	}
	switch def.Start = *cmp.Or(o.Start, &def.Start); {
	case def.Increment == 0:
		return badSequence("INCREMENT cannot be zero")
	case min(def.Min, def.Max) < least || max(def.Min, def.Max) > most:
		return badSequence("a sequence of type %s cannot run from %d to %d", t, def.Min, def.Max)
	case def.Min >= def.Max:
		return badSequence("MINVALUE, %d, must be less than MAXVALUE, %d", def.Min, def.Max)
	case def.Start < def.Min || def.Start > def.Max:
		return badSequence("START, %d, is outside the sequence's range of %d to %d", def.Start, def.Min, def.Max)
	case o.Cache != nil && *o.Cache < 1:
		return badSequence("CACHE must be at least 1")
	}
	return nil
}

// setOwner gives the sequence that is being altered to table.column, or to none if the name has no parts.
func (a *alteration) setOwner(column ast.Name) (err error) {
	def, id := new(*a.draft.Sequence), a.draft.ID
	if def.Identity {
		return sqlerr.Unsupported("changing the owner of an identity column's sequence").At(column.Position())
	}
	former := def.Owner
	a.draft.Sequence, def.Owner = def, 0
	if err := a.flush(); err != nil {
		return err
	}
	err = a.editColumns(former, func(c *schema.Column) {
		c.Owns = slices.DeleteFunc(slices.Clone(c.Owns), func(owned schema.ID) bool { return owned == id })
	})
	if err != nil || len(column.Parts) == 0 {
		return err
	}
	if len(column.Parts) == 1 {
		return sqlerr.New(sqlerr.SyntaxError, "OWNED BY takes table.column, or NONE").At(column.Position())
	}
	table, err := a.lockTable(ast.Name{Pos: column.Pos, Parts: column.Parts[:len(column.Parts)-1]})
	if err != nil {
		return err
	}
	if table.Schema != a.draft.Schema {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "a sequence must be in the schema of the table that owns it").At(column.Position())
	}
	if _, missing := findColumn(table, ast.Ident{Pos: column.Pos, Name: column.Last()}); missing != nil {
		return missing
	}
	a.draft.Sequence = new(*def)
	a.draft.Sequence.Owner = table.ID
	return a.editColumns(table.ID, func(c *schema.Column) {
		if c.Name == column.Last() {
			c.Owns = append(slices.Clip(c.Owns), id)
		}
	})
}

// editColumns locks a table, if there is one with that id, and changes what its columns say of sequences.
func (r *run) editColumns(id schema.ID, edit func(*schema.Column)) error {
	if id == 0 {
		return nil
	}
	table, err := r.lockByID(id)
	if table == nil {
		return err
	}
	return r.change(table, func(a *alteration) error {
		for i := range a.draft.Columns {
			edit(&a.draft.Columns[i])
		}
		return nil
	})
}
