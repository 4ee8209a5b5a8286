package ddl

import (
	"cmp"
	"context"
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// Backup holds a table of another system, or of this one in the past.
type Backup interface {
	// Catalog returns that system's, and a transaction that reads it.
	Catalog() (*catalog.Catalog, *txn.Txn)
	// CopyRows gives the table's rows to a new one, and to its trees the entries of those that they replace.
	CopyRows(ctx context.Context, tx *txn.Txn, to *schema.Relation, replaced map[schema.ID]schema.ID) error
}

// Import is a table to take from a backup.
type Import struct {
	From          Backup
	Table         *schema.Relation
	As            ast.Name
	NoForeignKeys bool
}

// importer turns the ids of a backup into those of the objects that have the same names here.
type importer struct {
	*run
	past   *catalog.Catalog
	pastTx *txn.Txn
	old    *schema.Relation
	table  *schema.Relation
	made   map[schema.ID]schema.ID // The table and its own sequences.
	err    error                   // The first failure of a lookup.
}

// Import makes a new table from one in a backup. What that refers to is found by name, and what is gone is left out with a warning.
func (e *Executor) Import(ctx context.Context, s Session, in Import) error {
	r := &run{Executor: e, ctx: ctx, tx: s.Scope().Txn, session: s, scope: s.Scope()}
	home, err := r.homeFor(in.As, false)
	if err != nil {
		return err
	} else if home.Temporary {
		return sqlerr.Unsupported("restoring into a temporary table").At(in.As.Position())
	}
	if taken, err := r.Catalog.Relation(r.tx, home.ID, in.As.Last()); err != nil {
		return err
	} else if taken != nil {
		return relationExists(taken.Name, in.As).WithHint("Restore the table under another name, or drop that one first.")
	}
	table := editable(in.Table)
	table.Schema, table.Name, table.ReferencedBy, table.JoinIndexes = home.ID, in.As.Last(), nil, nil
	entry := bare(table)
	if err := r.create(entry); err != nil {
		return err
	}
	table.ID, table.Created = entry.ID, entry.Created
	m := &importer{run: r, old: in.Table, table: table, made: map[schema.ID]schema.ID{in.Table.ID: table.ID}}
	m.past, m.pastTx = in.From.Catalog()
	if table.Guard = m.guardOf(in.Table); in.NoForeignKeys {
		table.ForeignKeys = nil
	}
	for _, step := range []func() error{m.sequences, m.expressions, m.policies, m.foreignKeys, m.indexes} {
		if err := cmp.Or(step(), m.err); err != nil {
			return err
		}
	}
	if err := m.fill(in.From); err != nil {
		return err
	}
	for _, notice := range r.notices {
		s.Notice(notice)
	}
	return r.tx.Err()
}

func (m *importer) without(format string, args ...any) {
	m.notify(sqlerr.New(sqlerr.Warning, "table %q comes back without "+format, append([]any{m.table.Name}, args...)...))
}

// found returns what a lookup gave, and keeps its failure.
func found[T any](m *importer) func(*T, error) *T {
	return func(object *T, err error) *T {
		m.err = cmp.Or(m.err, err)
		return object
	}
}

// role returns the namesake of a role, which it locks.
func (m *importer) role(id schema.ID) (_ schema.ID, exists bool) {
	if id == schema.Public {
		return id, true
	}
	role := found[catalog.Role](m)(m.past.RoleByID(m.pastTx, id))
	if role != nil {
		role = found[catalog.Role](m)(m.Catalog.Role(m.tx, role.Name))
	}
	if role == nil {
		return 0, false
	}
	m.err = cmp.Or(m.err, m.Catalog.LockRole(m.ctx, m.tx, role.ID, txn.Shared))
	return role.ID, true
}

// namesake returns a relation of the backup, and the one of its kind that has its schema and name here, or nil.
func (m *importer) namesake(id schema.ID) (then, now *schema.Relation) {
	if then = found[schema.Relation](m)(m.past.RelationByID(m.pastTx, id)); then == nil {
		return nil, nil
	}
	home := found[catalog.Schema](m)(m.past.SchemaByID(m.pastTx, then.Schema))
	if home != nil {
		home = found[catalog.Schema](m)(m.Catalog.Schema(m.tx, m.scope.Database.ID, home.Name))
	}
	if home != nil {
		now = found[schema.Relation](m)(m.Catalog.Relation(m.tx, home.ID, then.Name))
	}
	if now == nil || now.ID == m.table.ID || kindOf(now) != kindOf(then) {
		return then, nil
	}
	return then, now
}

// sources returns some mentions with the ids of this system, and whether all that they use is here.
func (m *importer) sources(old []schema.ViewSource) (_ []schema.ViewSource, whole bool) {
	sources := slices.Clone(old)
	for i, s := range sources {
		if id, own := m.made[s.Relation]; own {
			sources[i].Relation = id
			continue
		}
		then, now := m.namesake(s.Relation)
		if then == nil { // It is built in, or sought by name each time.
			continue
		}
		changed := func(c schema.SourceColumn) bool {
			was, is := then.IndexOfField(c.ID), now.IndexOfField(c.ID)
			return c.Used && (was < 0 || is < 0 || then.Columns[was].Name != now.Columns[is].Name || then.Columns[was].Type != now.Columns[is].Type)
		}
		if now == nil || slices.ContainsFunc(s.Columns, changed) {
			return nil, false
		}
		sources[i].Relation = now.ID
	}
	return sources, true
}

// guardOf keeps the grants between roles that still exist. If the owner is gone, the current role has the relation to itself.
func (m *importer) guardOf(old *schema.Relation) schema.Guard {
	owner, exists := m.role(old.Owner)
	if !exists {
		m.without("the owner and the grants of %q, since that role is gone", old.Name)
		return schema.Guard{Owner: m.scope.Rights.Role}
	}
	guard := schema.Guard{Owner: owner}
	for _, g := range old.Grants {
		var given, taken bool
		g.Grantor, given = m.role(g.Grantor)
		if g.Grantee, taken = m.role(g.Grantee); given && taken {
			guard.Grants = append(guard.Grants, g)
		}
	}
	if len(guard.Grants) < len(old.Grants) {
		m.without("the grants on %q to and from roles that are gone", old.Name)
	}
	return guard
}

// sequences gives the table copies of the sequences that its columns own, at their positions.
func (m *importer) sequences() error {
	for i := range m.table.Columns {
		column := &m.table.Columns[i]
		owned := column.Owns
		column.Owns, column.OID = nil, 0
		for _, id := range owned {
			old, err := m.past.RelationByID(m.pastTx, id)
			if err != nil {
				return err
			} else if old == nil {
				continue
			}
			made := &schema.Relation{Schema: m.table.Schema, Columns: old.Columns, Comment: old.Comment, Sequence: new(*old.Sequence)}
			made.Sequence.Owner, made.Sequence.UsedBy, made.Name = m.table.ID, nil, old.Name
			if m.table.Name != m.old.Name || m.nameTaken(made.Name) {
				made.Name = chooseName(m.table, []string{column.Name}, "seq", m.nameTaken)
			}
			if made.Sequence.State, err = m.Sequences.CopyState(m.tx, m.pastTx.Manager(), old.Sequence); err != nil {
				return err
			}
			made.Guard = m.guardOf(old)
			if err := m.Catalog.CreateRelation(m.ctx, m.tx, made); err != nil {
				return err
			}
			m.made[id], column.Owns = made.ID, append(column.Owns, made.ID)
		}
		column.Sequence = m.made[column.Sequence]
	}
	return nil
}

func (m *importer) nameTaken(name string) bool {
	return found[schema.Relation](m)(m.Catalog.Relation(m.tx, m.table.Schema, name)) != nil
}

func (m *importer) expressions() error {
	for i := range m.table.Columns {
		var whole bool
		c := &m.table.Columns[i]
		if c.DefaultSources, whole = m.sources(c.DefaultSources); !whole {
			c.Default = ""
			m.without("the default of column %q, since what that used is gone", c.Name)
		}
	}
	m.table.Checks = nil
	for _, c := range m.old.Checks {
		var whole bool
		if c.Sources, whole = m.sources(c.Sources); whole {
			m.table.Checks = append(m.table.Checks, c)
		} else {
			m.without("constraint %q, since a function that it called is gone", c.Name)
		}
	}
	return nil
}

// policies brings all or none, since a table that lacked a restrictive one would show more than it did.
func (m *importer) policies() (err error) {
	m.table.Policies = nil
	for _, p := range m.old.Policies {
		for _, c := range []**schema.Condition{&p.Using, &p.Check} {
			whole := true
			if *c != nil {
				*c = new(**c)
				(*c).Sources, whole = m.sources((*c).Sources)
			}
			if !whole {
				m.table.Policies = nil
				m.without("its policies, since what they read is gone")
				return nil
			}
		}
		roles := p.Roles
		p.Roles = nil
		for _, old := range roles {
			if id, exists := m.role(old); exists {
				p.Roles = append(p.Roles, id)
			}
		}
		if p.ID, err = m.Catalog.NewID(); err != nil {
			return err
		}
		if p.Roles != nil {
			m.table.Policies = append(m.table.Policies, p)
		}
	}
	return nil
}

func (m *importer) foreignKeys() error {
	keys := m.table.ForeignKeys
	m.table.ForeignKeys = nil
	for _, key := range keys {
		if key.Parent == m.old.ID {
			key.Parent = m.table.ID
		} else if !m.findParent(&key) {
			m.without("foreign key %q, since what that referred to is gone", key.Name)
			continue
		}
		m.table.ForeignKeys = append(m.table.ForeignKeys, key)
	}
	listSelf(m.table)
	return nil
}

// findParent points a key at its parent's namesake, if that suits it.
func (m *importer) findParent(key *schema.ForeignKey) bool {
	then, now := m.namesake(key.Parent)
	if now != nil {
		now = found[schema.Relation](m)(m.lockByID(now.ID))
	}
	if now == nil {
		return false
	}
	key.Parent, key.ParentColumns = now.ID, slices.Clone(key.ParentColumns)
	for i, field := range key.ParentColumns {
		place := now.IndexOf(then.Columns[then.IndexOfField(field)].Name)
		if place < 0 {
			return false
		}
		key.ParentColumns[i] = now.Columns[place].ID
	}
	return checkReference(m.table, now, *key) == nil
}

// indexes leaves out join indexes, as UNDROP does, and renames the others if their names are taken.
func (m *importer) indexes() (err error) {
	table := m.table
	table.Indexes = slices.DeleteFunc(table.Indexes, func(index schema.Index) bool { return index.Kind == schema.SingleTableJoin })
	if len(m.old.JoinIndexes) > 0 || len(table.Indexes) < len(m.old.Indexes) {
		m.without("its join indexes")
	}
	for _, label := range table.Labels() {
		label.OID = 0
	}
	for _, index := range table.AllIndexes() {
		if index.Name == "" || isPrimaryIndex(table, index) || !m.nameTaken(index.Name) {
			continue
		}
		if holder := found[schema.Relation](m)(m.past.Relation(m.pastTx, m.old.Schema, index.Name)); holder != nil && holder.IndexOn == m.old.ID {
			if index.Name, err = m.chooseIndexName(table, index); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *importer) fill(from Backup) error {
	var old []schema.ID
	for _, index := range m.table.Trees() {
		old = append(old, index.Tree)
	}
	uproot(m.table)
	if err := m.furnish(m.table); err != nil {
		return err
	}
	replaced := map[schema.ID]schema.ID{}
	for i, index := range m.table.Trees() {
		replaced[index.Tree] = old[i]
	}
	if err := from.CopyRows(m.ctx, m.tx, m.table, replaced); err != nil {
		return err
	}
	return m.revalidate(m.table, func(schema.FieldID) bool { return true })
}
