package binder

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// authority is whose rights count at some place in a statement.
type authority struct {
	// actor's privileges and policies apply. In a view it is the view's owner.
	actor *schema.Rights
	// invoker is the actor again in stored text that has no rights of its own.
	invoker *schema.Rights
	definer *schema.Rights // The owner of the SECURITY DEFINER function, if any, who is current_user.
	through []passage      // The views around this place, outermost first.
}

// passage is one role's mention of a relation.
type passage struct {
	relation *schema.Relation
	rights   *schema.Rights
}

// unchecked is the authority for what the system derives from a table, such as a join index.
var unchecked = func() authority {
	all := &schema.Rights{Superuser: true}
	return authority{actor: all, invoker: all}
}()

func (b *Binder) rightsOf(role schema.ID) *schema.Rights {
	rights, err := b.Catalog.Rights(role)
	check(err, nil)
	return rights
}

func (b *Binder) rights() *schema.Rights {
	if b.actor == nil {
		b.actor = b.rightsOf(Acting)
		b.invoker = b.actor
	}
	return b.actor
}

func (b *Binder) caller(at ast.Node) Caller {
	caller, err := b.Catalog.Caller()
	check(err, at)
	return caller
}

// need fails unless the actor holds one of the privileges on the whole of r.
func (b *Binder) need(r *schema.Relation, wanted schema.Privileges, at ast.Node) {
	if !b.rights().Has(r.Guard, wanted) {
		check(r.Denied(wanted), at)
	}
}

// needOnSomeColumn is content with a privilege on any column, as count(*) is.
func (p passage) needOnSomeColumn(wanted schema.Privileges, at ast.Node) {
	if (!p.relation.System || wanted != schema.Select) && !p.rights.HasOnAnyColumn(p.relation.Guard, wanted) {
		check(p.relation.Denied(wanted), at)
	}
}

func (p passage) needOnColumns(places []int, wanted schema.Privileges, at ast.Node) {
	p.needOnSomeColumn(wanted, at)
	for _, place := range places {
		if c := p.relation.Columns[place]; !p.rights.HasOnColumn(p.relation.Guard, c.ID, wanted) {
			check(p.columnDenied(c, wanted), at)
		}
	}
}

func (p passage) columnDenied(c schema.Column, wanted schema.Privileges) *sqlerr.Error {
	if !p.rights.SeesColumn(p.relation, c.ID) {
		return p.relation.Denied(wanted).WithDetail("It needs %s on every column that the statement gives a value.", wanted)
	}
	return p.relation.Denied(wanted).WithDetail("It needs %s on column %q.", wanted, c.Name)
}

// conceal makes it an error to use those fields that may not be read, and reports whether there are any.
// They also lose their values, so that no oversight can show them. The fields are those of the columns.
func (p passage) conceal(fields []field, columns []schema.Column) (some bool) {
	if p.relation.System || p.rights.Has(p.relation.Guard, schema.Select) {
		return false
	}
	for i, c := range columns {
		if p.relation.IndexOfField(c.ID) < 0 || !p.rights.HasOnColumn(p.relation.Guard, c.ID, schema.Select) {
			fields[i].expr, some = &plan.Const{Of: c.Type}, true
			fields[i].denied = p.relation.Denied(schema.Select).WithDetail("It may not read every column that the statement does.")
		}
	}
	return some
}

// veiled reports whether the caller could not, in their own right, read all of t.
// Errors and EXPLAIN then keep its values and its figures to themselves.
func (b *Binder) veiled(t *schema.Relation) bool {
	if t.System || b.rights() == unchecked.actor {
		return false
	}
	if b.callerRights == nil {
		b.callerRights = b.rightsOf(b.caller(nil).Role)
	}
	return !b.callerRights.Has(t.Guard, schema.Select) || b.callerRights.Filtered(t)
}

// asStored binds the text of a view or a function: with the names that it recorded and, unless it is
// the invoker's, its owner's rights. Errors are blamed on at. It reports whether the actor was another.
func (b *Binder) asStored(owner *schema.Relation, text schema.View, at ast.Node, bind func()) (borrowed bool) {
	actor := b.rights()
	defer func(outer authority) { b.authority = outer }(b.authority)
	if owner.View != nil {
		b.through = append(slices.Clip(b.through), passage{owner, actor})
	}
	switch {
	case text.Invoker || owner.System:
		b.actor = b.invoker
	case owner.Owner != actor.Role:
		b.actor = b.rightsOf(owner.Owner)
	}
	if !text.Invoker && owner.Function != nil {
		b.invoker, b.definer = b.actor, b.actor
	}
	b.withSources(text.Sources, at, bind)
	return b.actor.Role != actor.Role && !actor.Superuser
}

// refuseLoan fails if expressions of t's, which a foreign key's action leads to, would run with rights that are not its owner's.
func (b *Binder) refuseLoan(t *schema.Relation, exprs []plan.Expr) {
	if t.Owner == b.rightsOf(Acting).Role {
		return
	}
	for _, e := range exprs {
		plan.Contains(e, func(part plan.Expr) bool {
			if call, ok := part.(*plan.Call); ok && (call.Func.ReadsCatalog || seeksSequence(call)) {
				check(sqlerr.Unsupported("function %s in a default or check of another role's table, which a foreign key changes,", call.Func.Name), nil)
			}
			return false
		})
	}
}

// withSources binds stored text whose names mean what was recorded.
func (b *Binder) withSources(sources []schema.ViewSource, at ast.Node, bind func()) {
	outer := b.view
	defer func() { b.view = outer }()
	b.view = &viewContext{sources: sources}
	if outer != nil {
		b.view.depth, b.view.rehearsal = outer.depth+1, outer.defining || outer.rehearsal
	}
	if b.view.depth >= maxViewDepth {
		panic(errorAt(at, sqlerr.StatementTooComplex, "views and functions are nested more than %d deep", maxViewDepth))
	}
	elsewhere(at, bind)
}

// Permit returns the relation that LOCKING or LOCK TABLE names, if the actor holds one of the privileges on it.
func (b *Binder) Permit(name ast.Name, wanted schema.Privileges) (_ *schema.Relation, err error) {
	defer catch(&err)
	r := b.relation(&ast.TableRef{Name: name}, nil)
	if r.System {
		panic(errorAt(name, sqlerr.InsufficientPrivilege, "%q is part of the system, and cannot be locked", strings.Join(name.Parts, ".")))
	}
	b.need(r, wanted, name)
	return r, nil
}

// TablesRead returns the tables that the statement just bound reads, but for those of policies and SECURITY
// DEFINER functions. It fails unless one of the privileges is held on each, and on each view on the way to it.
func (b *Binder) TablesRead(wanted schema.Privileges) (tables []schema.ID, err error) {
	defer catch(&err)
	for scan, s := range b.sentries {
		if scan.Table.IsTable() && !s.inPolicy && s.definer == nil {
			s.needAllTheWay(0, wanted, nil)
			tables = append(tables, scan.Table.ID)
		}
	}
	return tables, nil
}
