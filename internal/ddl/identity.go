package ddl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file ties sequences to columns: serial and identity columns, and defaults that name one.

var serialKinds = map[string]types.Kind{
	"smallserial": types.Int2, "serial": types.Int4, "bigserial": types.Int8, "serial2": types.Int2, "serial4": types.Int4, "serial8": types.Int8,
}

func serialType(name ast.TypeName) (types.Type, bool) {
	kind, ok := serialKinds[name.Name]
	return types.Of(kind), ok
}

// ownSequence gives a new serial or identity column its sequence, and leaves any other alone.
func (r *run) ownSequence(table *schema.Relation, def ast.ColumnDef) error {
	_, serial := serialType(def.Type)
	column := &table.Columns[table.IndexOf(def.Name.Name)]
	switch {
	case !serial && def.Identity == nil:
		return nil
	case serial && def.Type.Array:
		return sqlerr.Unsupported("an array of %s", def.Type.Name).At(def.Type.Position())
	case def.Default != nil || def.Generated != nil || serial && def.Identity != nil || serial && def.Type.Modifiers != nil:
		return sqlerr.New(sqlerr.SyntaxError, "column %q is numbered by a sequence, and can have no other default or modifier", column.Name).
			At(def.Name.Position())
	}
	if column.NotNull = true; !serial {
		return at(def.Name, r.addIdentity(table, column, def.Identity))
	}
	made, err := r.newOwnedSequence(table, column, false, &ast.SequenceOptions{})
	if err != nil {
		return err
	}
	name := strings.TrimPrefix(r.describe(made), string(ast.SequenceObject)+" ")
	column.Default = "nextval('" + strings.ReplaceAll(name, "'", "''") + "'::regclass)"
	return r.pinDefault(column)
}

func (r *run) newOwnedSequence(table *schema.Relation, column *schema.Column, identity bool, o *ast.SequenceOptions) (_ *schema.Relation, err error) {
	made := &schema.Relation{
		Schema: table.Schema, Temporary: table.Temporary, Sequence: &schema.Sequence{Type: countingType(column.Type), Owner: table.ID, Identity: identity},
	}
	made.Name = chooseName(table, []string{column.Name}, "seq", func(name string) bool {
		var taken *schema.Relation
		taken, err = r.Catalog.Relation(r.tx, table.Schema, name)
		return taken != nil
	})
	if o.Name != nil {
		made.Name = o.Name.Last()
		if home, _ := r.schemaFor(*o.Name, table.Temporary); len(o.Name.Parts) > 1 && (home == nil || home.ID != table.Schema) {
			err = sqlerr.Unsupported("a sequence in another schema than the table that owns it").At(o.Name.Position())
		}
		unnamed := *o
		unnamed.Name, o = nil, &unnamed
	}
	if err == nil {
		err = r.newSequence(made, o)
	}
	column.Owns = append(slices.Clip(column.Owns), made.ID)
	return made, err
}

func generated(always bool) string {
	if always {
		return "always"
	}
	return "by default"
}

func checkIdentityOptions(o *ast.SequenceOptions) error {
	if o.Type != nil || o.OwnedBy != nil {
		return sqlerr.New(sqlerr.SyntaxError, "the sequence of an identity column takes its type and its owner from the column")
	}
	return nil
}

func (r *run) addIdentity(table *schema.Relation, column *schema.Column, identity *ast.Identity) error {
	if err := checkIdentityOptions(&identity.Options); err != nil {
		return err
	}
	made, err := r.newOwnedSequence(table, column, true, &identity.Options)
	column.Sequence, column.Identity = made.ID, generated(identity.Always)
	return err
}

// copyIdentities gives a table that is LIKE another a new sequence for each of its identity columns.
func (r *run) copyIdentities(table, source *schema.Relation) error {
	for i, c := range source.Columns {
		if c.Identity == "" {
			continue
		}
		model, err := r.Catalog.RelationByID(r.tx, c.Sequence)
		if err != nil {
			return err
		}
		def := model.Sequence
		options := ast.SequenceOptions{Start: &def.Start, Increment: &def.Increment, Min: &def.Min, Max: &def.Max, Cycle: &def.Cycle}
		if err := r.addIdentity(table, &table.Columns[i], &ast.Identity{Always: c.Identity == generated(true), Options: options}); err != nil {
			return err
		}
	}
	return nil
}

func notReady(column ast.Ident, why string) *sqlerr.Error {
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "column %q %s", column.Name, why).At(column.Position())
}

const notIdentity = "is not an identity column"

func (a *alteration) setIdentity(action *ast.SetIdentity) error {
	i, missing := findColumn(a.draft, action.Column)
	if missing != nil {
		return missing
	}
	switch column := &a.draft.Columns[i]; {
	case action.Identity == nil && column.Identity == "":
		return a.skipIf(action.IfExists, notReady(action.Column, notIdentity))
	case action.Identity == nil:
		forget(column, func(id schema.ID) bool { return id == column.Sequence })
		return nil
	case !column.NotNull:
		return notReady(action.Column, "must be NOT NULL to become an identity column")
	case column.Identity != "" || column.Default != "" || column.Generated != nil:
		return notReady(action.Column, "already has an identity or a default")
	default:
		return at(action.Column, a.addIdentity(a.draft, column, action.Identity))
	}
}

func (a *alteration) alterIdentity(action *ast.AlterSequence) error {
	i, missing := findColumn(a.draft, action.Column)
	if missing != nil {
		return missing
	}
	column := &a.draft.Columns[i]
	if column.Identity == "" {
		return notReady(action.Column, notIdentity)
	}
	if action.Always != nil {
		column.Identity = generated(*action.Always)
	}
	if err := checkIdentityOptions(&action.Options); err != nil {
		return at(action.Column, err)
	}
	return at(action.Column, a.setOptionsOf(column.Sequence, &action.Options))
}

func (r *run) setOptionsOf(sequence schema.ID, o *ast.SequenceOptions) error {
	return r.editSequence(sequence, func(s *schema.Relation) error { return r.applySequenceOptions(s.Sequence, o) })
}

// retypeIdentity gives the sequence of an identity column the column's new type.
func (r *run) retypeIdentity(column *schema.Column) error {
	if column.Identity == "" {
		return nil
	}
	return r.setOptionsOf(column.Sequence, &ast.SequenceOptions{Type: &ast.TypeName{Name: column.Type.Kind.InternalName(), Array: column.Type.Array}})
}

func (r *run) restartOwnedSequences(table *schema.Relation) error {
	owned, err := r.Sequences.Owned(r.tx, table.ID, table.Columns)
	for i := 0; err == nil && i < len(owned); i++ {
		err = r.setOptionsOf(owned[i].ID, &ast.SequenceOptions{Restart: true})
	}
	return err
}

// pinDefault records which sequences a column's new default names.
func (r *run) pinDefault(column *schema.Column) (err error) {
	switch column.DefaultSources = nil; {
	case column.Identity != "":
		return sqlerr.New(sqlerr.SyntaxError, "column %q is an identity column, and has no default", column.Name).
			WithHint("Remove the identity with ALTER COLUMN ... DROP IDENTITY.")
	case column.Default != "":
		column.DefaultSources, err = r.session.DefaultSources(column.Default)
	}
	return err
}

func namesAny(c schema.Column, matches func(schema.ID) bool) bool {
	return slices.ContainsFunc(c.DefaultSources, func(s schema.ViewSource) bool { return matches(s.Relation) })
}

// forget removes a column's ties to some sequences.
func forget(c *schema.Column, gone func(schema.ID) bool) {
	if namesAny(*c, gone) {
		c.Default, c.DefaultSources = "", nil
	}
	c.Owns = slices.DeleteFunc(slices.Clone(c.Owns), gone)
	if c.Identity != "" && gone(c.Sequence) {
		c.Sequence, c.Identity = 0, ""
	}
}

// forgetLostSequences removes from a definition of the past its ties to sequences and functions that have been dropped.
func (r *run) forgetLostSequences(table *schema.Relation) (err error) {
	gone := func(id schema.ID) bool {
		found, failure := r.Catalog.RelationByID(r.tx, id)
		if failure != nil {
			err = failure
		}
		return found == nil
	}
	calledGone := func(s schema.ViewSource) bool { return gone(s.Relation) }
	for _, name := range r.describeCalls(table, calledGone) {
		r.notify(sqlerr.New(sqlerr.Warning, "%s does not come back, since a function that it called is gone", name))
	}
	withoutCalls(table, calledGone)
	for i, was := range table.Columns {
		column := &table.Columns[i]
		if forget(column, gone); column.Default != was.Default || column.Identity != was.Identity {
			r.notify(sqlerr.New(sqlerr.Warning, "column %q comes back without its default or identity, since the sequence is gone", column.Name))
		}
	}
	return err
}

// followSequences keeps sequences, and the tables that use them, in step with a change of either.
func (r *run) followSequences(old, now *schema.Relation) error {
	if def := old.Sequence; def != nil {
		if now.Sequence == nil || now.Sequence.State != def.State {
			r.Sequences.Retire(r.tx, def.State)
		}
		if now.Sequence == nil {
			return r.untie(old)
		}
	}
	for _, c := range now.Columns {
		for _, source := range c.DefaultSources {
			if err := r.noteUse(source.Relation, old); err != nil {
				return err
			}
		}
	}
	owned, err := r.Sequences.Owned(r.tx, old.ID, old.Columns)
	for i := 0; err == nil && i < len(owned); i++ {
		switch s := owned[i]; {
		case !slices.ContainsFunc(now.Columns, func(c schema.Column) bool { return slices.Contains(c.Owns, s.ID) }):
			err = r.dropOwned(s)
		case s.Schema != now.Schema:
			err = r.editSequence(s.ID, func(moved *schema.Relation) error {
				moved.Schema = now.Schema
				return nil
			})
		}
	}
	return err
}

// noteUse lists a table among a sequence's users, unless its former definition already put it there.
func (r *run) noteUse(id schema.ID, former *schema.Relation) error {
	is := func(named schema.ID) bool { return named == id }
	if slices.ContainsFunc(former.Columns, func(c schema.Column) bool { return namesAny(c, is) }) {
		return nil
	}
	// A default may also call a function, or name any relation as a regclass.
	if named, err := r.Catalog.RelationByID(r.tx, id); named == nil || named.Sequence == nil {
		return err
	}
	return r.editSequence(id, func(s *schema.Relation) error {
		if !slices.Contains(s.Sequence.UsedBy, former.ID) {
			s.Sequence.UsedBy = append(slices.Clip(s.Sequence.UsedBy), former.ID)
		}
		return nil
	})
}

// dropOwned drops a sequence whose column has gone, and which so has no tie to undo there.
func (r *run) dropOwned(s *schema.Relation) error {
	err := r.editSequence(s.ID, func(orphan *schema.Relation) error {
		owner := orphan.Sequence.Owner
		orphan.Sequence.UsedBy = slices.DeleteFunc(slices.Clone(orphan.Sequence.UsedBy), func(id schema.ID) bool { return id == owner })
		orphan.Sequence.Owner = 0
		return nil
	})
	if err != nil {
		return err
	}
	all, _, err := r.lockWithDependants([]*schema.Relation{s})
	if err != nil {
		return err
	}
	return r.dropRelations(all)
}

// untie removes the defaults that name a sequence which is being dropped.
func (r *run) untie(s *schema.Relation) error {
	is := func(id schema.ID) bool { return id == s.ID }
	for _, table := range s.Sequence.UsedBy {
		if err := r.editColumns(table, func(c *schema.Column) {
			if namesAny(*c, is) {
				c.Default, c.DefaultSources = "", nil
			}
		}); err != nil {
			return err
		}
	}
	return nil
}

func refuseIdentityDrop(target *schema.Relation) error {
	if target.Sequence == nil || !target.Sequence.Identity {
		return nil
	}
	return sqlerr.New(sqlerr.DependentObjectsStillExist, "sequence %q belongs to an identity column", target.Name).
		WithHint("Drop the column, or use ALTER COLUMN ... DROP IDENTITY.")
}

// sequenceDependants describes what, outside some relations that are to go, needs the sequences that they are or own.
func (r *run) sequenceDependants(going []*schema.Relation) (names []string, err error) {
	staying := stayers{}
	var sequences []*schema.Relation
	for _, relation := range going {
		owned, err := r.Sequences.Owned(r.tx, relation.ID, relation.Columns)
		if err != nil {
			return nil, err
		}
		if staying[relation.ID], sequences = nil, append(sequences, owned...); relation.Sequence != nil {
			sequences = append(sequences, relation)
		}
	}
	return r.usersOf(sequences, staying)
}

// releaseSequences lets the sequences of a column that has left the draft go with it, if cascade allows.
func (a *alteration) releaseSequences(column schema.Column, cascade bool) error {
	owned, err := a.Sequences.Owned(a.tx, a.draft.ID, []schema.Column{column})
	if err != nil {
		return err
	}
	names, err := a.usersOf(owned, stayers{a.draft.ID: a.draft})
	if err != nil {
		return err
	}
	for i := range a.draft.Columns {
		forget(&a.draft.Columns[i], func(id schema.ID) bool { return slices.Contains(column.Owns, id) })
	}
	return a.allowCascade(cascade, "column "+parser.QuoteIdent(column.Name), nil, names...)
}

// stayers holds what a statement leaves of the relations that it changes: nil of one that it drops.
type stayers map[schema.ID]*schema.Relation

// usersOf locks sequences, and describes the views and defaults that would still name them.
func (r *run) usersOf(sequences []*schema.Relation, staying stayers) (names []string, err error) {
	all, given, err := r.lockWithDependants(sequences)
	if err != nil {
		return nil, err
	}
	for _, view := range all[given:] {
		if _, changed := staying[view.ID]; !changed {
			names = append(names, r.describe(view))
		}
	}
	for _, s := range all[:given] {
		for _, id := range s.Sequence.UsedBy {
			table, changed := staying[id]
			if !changed {
				if table, err = r.Catalog.RelationByID(r.tx, id); err != nil {
					return nil, err
				}
			}
			for i := 0; table != nil && i < len(table.Columns); i++ {
				if c := table.Columns[i]; namesAny(c, func(named schema.ID) bool { return named == s.ID }) {
					names = append(names, r.describeDefault(table, c))
				}
			}
		}
	}
	return names, nil
}

func (r *run) describeDefault(table *schema.Relation, c schema.Column) string {
	return fmt.Sprintf("default value for column %s of %s", parser.QuoteIdent(c.Name), r.describe(table))
}
