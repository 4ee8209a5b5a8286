package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// effect is what a statement may do to the rows of a table.
type effect struct {
	inserts, deletes bool
	assigned         []int
}

func (e effect) assigns(places []int) bool {
	return slices.ContainsFunc(places, func(place int) bool { return slices.Contains(e.assigned, place) })
}

// linker binds the tables that a change reaches through foreign keys, each once.
type linker struct {
	*Binder
	reached map[schema.ID]*plan.Target
}

// linkedTarget is [Binder.target] with the foreign keys and join indexes that an effect concerns.
func (b *Binder) linkedTarget(t *schema.Relation, e effect) plan.Target {
	target := b.target(t)
	(&linker{Binder: b}).link(&target, e)
	return target
}

func (l *linker) link(target *plan.Target, e effect) {
	t := target.Table
	target.Upkeep = slices.DeleteFunc(l.upkeep(t), func(u *plan.Upkeep) bool { return !e.inserts && !e.deletes && !e.assigns(u.Places) })
	for i := range t.ForeignKeys {
		if key := &t.ForeignKeys[i]; !key.NotEnforced && (e.inserts || e.assigns(t.PlacesOf(key.Columns))) {
			target.Parents = append(target.Parents, l.reference(key, t, l.relative(t, key.Parent)))
		}
	}
	if !e.deletes && !slices.ContainsFunc(t.AllIndexes(), func(x *schema.Index) bool { return x.IsKey() && e.assigns(t.PlacesOf(x.Columns())) }) {
		return
	}
	for _, id := range t.ReferencedBy {
		child := l.relative(t, id)
		for i := range child.ForeignKeys {
			key := &child.ForeignKeys[i]
			if key.Parent != t.ID || key.NotEnforced {
				continue
			}
			if updates := e.assigns(t.PlacesOf(key.ParentColumns)); updates || e.deletes {
				r := l.reference(key, child, t)
				if e.deletes && changesChild(key.OnDelete) || updates && changesChild(key.OnUpdate) {
					l.refuseUnwantedAction(key)
					l.bindActions(r)
				}
				target.Children = append(target.Children, r)
			}
		}
	}
}

func changesChild(action string) bool { return action != "" && action != "restrict" }

func assignsChild(key schema.ForeignKey) bool {
	return changesChild(key.OnUpdate) || changesChild(key.OnDelete) && key.OnDelete != "cascade"
}

// relative returns a table to which t is tied. That may be t itself, in a definition that is not stored yet.
func (b *Binder) relative(t *schema.Relation, id schema.ID) *schema.Relation {
	if id == t.ID {
		return t
	}
	other, err := b.Catalog.RelationByID(id)
	check(err, nil)
	if other == nil {
		panic(errorAt(nil, sqlerr.DataCorrupted, "a foreign key ties table %q to table %d, which does not exist", t.Name, id))
	}
	return other
}

func (b *Binder) reference(key *schema.ForeignKey, child, parent *schema.Relation) *plan.Reference {
	r := &plan.Reference{ForeignKey: key, ChildTable: child, ParentTable: parent, Veiled: b.veiled(child) || b.veiled(parent)}
	parentRow := b.rowOf(parent)
	for i, field := range key.Columns {
		own, referred := child.Columns[child.IndexOfField(field)].Type, parentRow[parent.IndexOfField(key.ParentColumns[i])]
		r.ToParent, r.ToChild = append(r.ToParent, b.equivalent(own, referred.Of)), append(r.ToChild, b.equivalent(referred.Of, own))
		r.ParentKey = append(r.ParentKey, referred)
	}
	if parent.InBFS() && parent.Partitioning != nil {
		r.ParentPartition = b.partitions(parent, parentRow).ID()
	}
	return r
}

// equivalent converts a value to the one of another type that is equal to it.
func (b *Binder) equivalent(from, to types.Type) plan.Conversion {
	if from == to {
		return plan.Conversion{}
	}
	defer b.speak(dialect.Postgres)() // A key means the same in every session.
	value := b.newColumn("key", from)
	return plan.Conversion{From: value, To: b.let(b.cast(value, to, function.Explicit, nil), func(cast plan.Expr) plan.Expr {
		return choose([]plan.Expr{b.apply("=", nil, cast, value)}, []plan.Expr{cast}, &plan.Const{Of: to})
	})}
}

func (l *linker) bindActions(r *plan.Reference) {
	child := r.ChildTable
	// The child's defaults and checks are its owner's doing, whoever changes the parent.
	defer func(outer authority, env *types.Env) { l.authority, l.Env = outer, env }(l.authority, l.Env)
	owner := l.rightsOf(child.Owner)
	l.authority = authority{actor: owner, invoker: owner, definer: owner}
	if owner.Role != l.rightsOf(Acting).Role {
		l.Env = new(*l.Env)
		l.Env.Catalog = nil // So that no call is folded before it can be refused.
	}
	for i, place := range child.PlacesOf(r.Columns) {
		column, from := child.Columns[place], l.newColumn("key", r.ParentKey[i].Of)
		r.Assign = append(r.Assign, plan.Conversion{From: from, To: l.convert(from, column.Type, nil)})
		if r.OnDelete == "set default" || r.OnUpdate == "set default" {
			r.Defaults = append(r.Defaults, l.defaultOf(column))
		}
	}
	l.refuseLoan(child, r.Defaults)
	if r.Child = l.reached[child.ID]; r.Child != nil {
		return
	}
	if l.reached == nil {
		l.reached = map[schema.ID]*plan.Target{}
	}
	target, all := l.target(child), effect{}
	r.Child, l.reached[child.ID] = &target, &target
	if slices.ContainsFunc(child.ForeignKeys, assignsChild) {
		l.refuseLoan(child, target.Checks)
	}
	for _, key := range child.ForeignKeys {
		all.deletes = all.deletes || key.OnDelete == "cascade"
		if assignsChild(key) {
			all.assigned = append(all.assigned, child.PlacesOf(key.Columns)...)
		}
	}
	l.link(&target, all)
}

// watchedPlaces returns those of the columns whose old values a change to the target may need.
func watchedPlaces(target plan.Target, deletes bool) (places []int) {
	t := target.Table
	if target.Paths != nil {
		for _, x := range target.Paths.Indexes {
			if !deletes || x.Index != t.Primary {
				places = append(places, plan.PlacesRead(target.Row, append(slices.Clone(x.Exprs), x.Condition)...)...)
			}
			if !deletes {
				places = append(places, t.PlacesOf(x.Include)...)
			}
		}
	}
	for _, r := range target.Parents {
		places = append(places, t.PlacesOf(r.Columns)...)
	}
	for _, r := range target.Children {
		places = append(places, t.PlacesOf(r.ParentColumns)...)
	}
	for _, u := range target.Upkeep {
		places = append(places, u.Places...)
	}
	slices.Sort(places)
	return slices.Compact(places)
}
