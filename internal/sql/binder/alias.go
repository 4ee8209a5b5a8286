package binder

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	// maxAliasDepth bounds a chain of aliases that are each used before they are defined.
	maxAliasDepth = 200
	// maxJoinAliasSize bounds an alias in a join's condition, where it is always repeated.
	maxJoinAliasSize = 10_000
)

// reusedItems lets the rest of a SELECT use the aliases of its list, as Teradata does.
//
// Each item is bound once, when it is first needed. A small one is then repeated wherever it is used, so that it can
// match a key of an index or of GROUP BY. One that is large, volatile or has a subquery becomes a column, which is
// computed just below the first operator that reads it.
type reusedItems struct {
	written *ast.Select
	orderBy []ast.OrderItem
	byName  map[string][]int
	scope   *scope // That of the select list, or of a join's condition.
	items   []reusedItem
	held    []*heldItem // Each comes after those that it reads.
	used    map[string]bool
	depth   int
}

type reusedItem struct {
	value   plan.Expr
	needs   allowed // The kinds of call that it depends on.
	binding bool
}

// heldItem is an item that a column stands for.
type heldItem struct {
	column   *plan.Column
	value    plan.Expr
	needs    allowed
	at       ast.Node
	computed bool
}

// reuseItems makes the aliases of sel, which may be nil, visible in s, if the dialect has it so.
func (b *Binder) reuseItems(sel *ast.Select, s *scope, clause string, allows allowed) {
	if sel == nil || !b.Dialect.Teradata() || !slices.ContainsFunc(sel.Items, func(item ast.SelectItem) bool { return item.Alias != "" }) {
		return
	}
	r := &reusedItems{written: sel, byName: map[string][]int{}, items: make([]reusedItem, len(sel.Items))}
	for i, item := range sel.Items {
		if item.Alias != "" {
			r.byName[item.Alias] = append(r.byName[item.Alias], i)
		}
	}
	s.reused = r
	r.scope = s.in(clause, allows)
}

// alsoIn notes the ORDER BY that can use the aliases too. r may be nil.
func (r *reusedItems) alsoIn(orderBy []ast.OrderItem) {
	if r != nil {
		r.orderBy = orderBy
	}
}

// joinScope is where the condition of a join stands.
func (b *Binder) joinScope(visible names, parent *scope) *scope {
	s := &scope{names: visible, parent: parent, clause: "a join condition"}
	if parent != nil {
		b.reuseItems(parent.joining, s, s.clause, 0)
	}
	return s
}

// aliasValue returns what ref means as an alias, or nil if a column of its own query or a nearer one has that name.
func (b *Binder) aliasValue(ref *ast.ColumnRef, s *scope) plan.Expr {
	name := ref.Last()
	for level := s; level != nil && len(ref.Parts) == 1 && ref.Variable == nil; level = level.parent {
		if slices.ContainsFunc(level.fields, func(f field) bool { return f.name == name }) {
			return nil
		}
		r := level.reused
		if r == nil || r.byName[name] == nil || r.items[r.byName[name][0]].binding {
			continue
		}
		if len(r.byName[name]) > 1 {
			panic(errorAt(ref, sqlerr.AmbiguousColumn, "more than one item of the select list is named %q", name))
		}
		item := b.reusedItem(r, r.byName[name][0])
		refuseEarly(item.needs&^level.allows, ref, name, level.clause)
		level.reached = true
		return plan.Rewriter{}.Expr(item.value)
	}
	return nil
}

func refuseEarly(missing allowed, at ast.Node, name, clause string) {
	switch {
	case missing&windows != 0:
		panic(errorAt(at, sqlerr.WindowingError, "%q is a window function, which is not allowed in %s", name, clause))
	case missing&aggregates != 0:
		panic(errorAt(at, sqlerr.GroupingError, "%q is an aggregate, which is not allowed in %s", name, clause))
	case missing != 0:
		panic(unsupported(at, "a set-returning function in %s", clause))
	}
}

// itemValue binds the ith item of the select list that s is in.
func (b *Binder) itemValue(i int, item ast.SelectItem, s *scope) plan.Expr {
	if s.reused == nil {
		return b.expr(item.Expr, s)
	}
	return b.reusedItem(s.reused, i).value
}

func (b *Binder) reusedItem(r *reusedItems, i int) *reusedItem {
	item, written := &r.items[i], r.written.Items[i]
	if item.value != nil {
		return item
	}
	if r.depth++; r.depth > maxAliasDepth {
		panic(errorAt(written.Expr, sqlerr.StatementTooComplex, "more than %d aliases in a chain are used before they are defined", maxAliasDepth))
	}
	item.binding = true
	item.value = b.expr(written.Expr, r.scope)
	item.binding, r.depth = false, r.depth-1
	if written.Alias == "" {
		return item
	}
	size, volatile, nested := 0, false, false
	plan.Contains(item.value, func(e plan.Expr) bool {
		size, volatile, nested = size+1, volatile || plan.IsVolatile(e), nested || plan.IsSubquery(e)
		item.needs |= r.needs(e)
		return false
	})
	switch inJoin := r.scope.block == nil; {
	case inJoin && (volatile || size > maxJoinAliasSize):
		panic(unsupported(written.Expr, "an alias in a join's condition that is volatile or has more than %d parts", maxJoinAliasSize))
	case !inJoin && (volatile || nested || size > maxRepeatedSize) && r.isUsed(written.Alias):
		held := &heldItem{column: b.newColumn(written.Alias, item.value.Type()), value: item.value, needs: item.needs, at: written.Expr}
		r.held, item.value = append(r.held, held), held.column
	}
	return item
}

// needs returns the kinds of call that give e its value, if it is a column.
func (r *reusedItems) needs(e plan.Expr) allowed {
	blk := r.scope.block
	if _, isColumn := e.(*plan.Column); !isColumn || blk == nil {
		return 0
	}
	switch held := r.heldAs(e); {
	case held != nil:
		return held.needs
	case slices.ContainsFunc(blk.windows, func(m *plan.Measure) bool { return e == plan.Expr(m.Column) }):
		return windows
	case blk.isMeasure(e):
		return aggregates
	case readsSeries(e, blk.series...):
		return series
	}
	return 0
}

func (r *reusedItems) heldAs(e plan.Expr) *heldItem {
	if column, ok := e.(*plan.Column); ok {
		if at, found := slices.BinarySearchFunc(r.held, column.ID, func(h *heldItem, id int) int { return cmp.Compare(h.column.ID, id) }); found {
			return r.held[at]
		}
	}
	return nil
}

// isUsed reports whether the SELECT mentions an alias that no column hides.
func (r *reusedItems) isUsed(alias string) bool {
	if r.used == nil {
		r.used = map[string]bool{}
		ast.Inspect([]any{r.written, r.orderBy}, func(n ast.Node) bool {
			if ref, ok := n.(*ast.ColumnRef); ok && len(ref.Parts) == 1 {
				r.used[ref.Last()] = true
			}
			return true
		})
		for _, f := range r.scope.fields {
			delete(r.used, f.name)
		}
	}
	return r.used[alias]
}

// supply adds to input the held items that exprs read and it lacks. r may be nil, and so may any of exprs.
func (b *Binder) supply(r *reusedItems, input plan.Node, exprs ...plan.Expr) plan.Node {
	if r == nil || r.held == nil {
		return input
	}
	var layers [][]*heldItem
	depths := map[*heldItem]int{}
	var depthOf func(plan.Expr) int
	depthOf = func(e plan.Expr) (depth int) {
		plan.Contains(e, func(part plan.Expr) bool {
			if held := r.heldAs(part); held != nil && !held.computed {
				below := depthOf(held.value)
				if below == len(layers) {
					layers = append(layers, nil)
				}
				layers[below], depths[held], held.computed = append(layers[below], held), below+1, true
				depth = max(depth, below+1)
			} else if held != nil {
				depth = max(depth, depths[held])
			}
			return false
		})
		return depth
	}
	for _, e := range exprs {
		if e != nil {
			depthOf(e)
		}
	}
	for _, layer := range layers {
		project := b.extend(input).project
		for _, held := range layer {
			project.Columns, project.Exprs = append(project.Columns, held.column), append(project.Exprs, plan.Simplify(held.value))
		}
		// Nothing passes OFFSET 0, so no optimizer can put the layers back into each other.
		if input = project; len(layers) > 1 {
			input = &plan.Sort{Input: project, Offset: &plan.Const{Of: bigintType, Value: types.NewInt(0)}}
		}
	}
	return input
}

func (b *Binder) supplyFields(r *reusedItems, input plan.Node, fields []field) plan.Node {
	if r == nil {
		return input
	}
	return b.supply(r, input, fieldExprs(fields)...)
}

// supplyGroups is supply for what an aggregation reads.
func (b *Binder) supplyGroups(r *reusedItems, input plan.Node, keys []plan.Expr, measures []*plan.Measure) plan.Node {
	if r == nil {
		return input
	}
	for _, key := range keys {
		if held := r.heldAs(key); held != nil {
			refuseEarly(held.needs, held.at, held.column.Name, "GROUP BY")
		}
	}
	return b.supply(r, input, append(measureExprs(measures), keys...)...)
}

func measureExprs(measures []*plan.Measure) (exprs []plan.Expr) {
	for _, m := range measures {
		m.EachExpr(func(e *plan.Expr) { exprs = append(exprs, *e) })
	}
	return exprs
}

// regrouping extends regroup, from [Binder.aggregate], to held items. One that is no key is computed anew for each group.
func (b *Binder) regrouping(r *reusedItems, keys []plan.Expr, regroup func(*plan.Expr)) func(*plan.Expr) {
	if r == nil || r.held == nil {
		return regroup
	}
	perGroup := plan.Rewriter{Columns: map[*plan.Column]plan.Expr{}}
	var visit func(*plan.Expr)
	visit = func(e *plan.Expr) {
		// A key may hold an item, or be an item that is written out again.
		*e = plan.Replace(*e, func(part plan.Expr) plan.Expr {
			for _, key := range keys {
				if held := r.heldAs(key); held != nil && plan.Equal(held.value, part) {
					return key
				}
				if plan.Equal(key, part) {
					regroup(&part)
					return part
				}
			}
			return nil
		})
		stale := false
		plan.Contains(*e, func(part plan.Expr) bool {
			held := r.heldAs(part)
			if held == nil || slices.Contains(keys, part) {
				return false
			}
			if stale = true; perGroup.Columns[held.column] == nil {
				again := &heldItem{value: held.value, needs: held.needs, at: held.at}
				visit(&again.value)
				again.column = b.newColumn(held.column.Name, held.column.Of)
				r.held, perGroup.Columns[held.column] = append(r.held, again), again.column
			}
			return false
		})
		if stale {
			*e = perGroup.Expr(*e)
		}
		regroup(e)
	}
	return visit
}
