package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Outside opens foreign relations. No cached plan may hold one, so a binder of such plans has no Outside.
type Outside interface {
	Reader
	// Open returns a relation that is [schema.Opened], or nil if a name means nothing outside.
	Open(*Mention) (*schema.Relation, error)
}

// Mention is one place where a statement names something outside. It has an Operator, or a Ref and perhaps Stored.
type Mention struct {
	Ref    *ast.TableRef
	Stored *schema.Relation // The foreign table that Ref names.
	// AsOf is the value of Ref's AS OF, if it has one: a timestamptz, or a version of the type in which it was written.
	AsOf *plan.Const

	Operator *ast.TableOperator
	Input    *plan.Query      // Its ON clause, bound and checked for privileges.
	OnTable  *schema.Relation // The relation that ON names, if it names one.
	// Needed is the relation that the operator needed when the text around it was stored, or 0.
	Needed schema.ID

	// Actor's privileges count: it is the owner of the view around the mention, if there is one. Invoker is the current role.
	Actor, Invoker *schema.Rights
	InStoredText   bool // It is in a view, a function or a policy.
}

func (b *Binder) openOutside(m *Mention, at ast.Node) *schema.Relation {
	if b.Outside == nil {
		panic(unsupported(at, "a foreign relation in this place"))
	}
	m.Actor, m.InStoredText = b.rights(), b.view != nil
	m.Invoker = b.invoker
	opened, err := b.Outside.Open(m)
	check(err, at)
	return opened
}

// outsideName returns the relation that a name of another system means, or nil.
func (b *Binder) outsideName(ref *ast.TableRef) *schema.Relation {
	if ref.Server == "" && (len(ref.Parts) < 3 || ref.Parts[0] == b.caller(ref).Database) {
		return nil
	}
	opened := b.openOutside(&Mention{Ref: ref, AsOf: b.outsidePoint(ref.AsOf)}, ref)
	if opened == nil && ref.Server != "" {
		panic(errorAt(ref, sqlerr.UndefinedObject, "there is no foreign server named %q", ref.Server))
	}
	return opened
}

// opened returns a foreign table as this statement finds it. The caller has checked that the actor may use it.
func (b *Binder) opened(t *schema.Relation, ref *ast.TableRef) *schema.Relation {
	if t.Opened() != nil {
		return t
	}
	return b.openOutside(&Mention{Ref: ref, Stored: t, AsOf: b.outsidePoint(ref.AsOf)}, ref)
}

func (b *Binder) outsidePoint(asOf *ast.AsOf) *plan.Const {
	if asOf == nil {
		return nil
	}
	s, written := &scope{clause: "AS OF", noSubqueries: true}, asOf.Version
	var value plan.Expr
	if written != nil {
		value = b.expr(written, s)
	} else {
		written = asOf.Timestamp
		value = b.assignable(b.expr(written, s), types.Of(types.Timestamptz), "AS OF", written)
	}
	point, ok := value.(*plan.Const)
	switch {
	case !ok && b.Describing:
		return nil
	case !ok:
		panic(unsupported(written, "AS OF a value that is not constant"))
	case point.Value.IsNull():
		panic(errorAt(written, sqlerr.NullValueNotAllowed, "AS OF cannot be null"))
	}
	return point
}

// foreignRef is [Binder.tableRef] for a foreign relation.
func (b *Binder) foreignRef(t *schema.Relation, ref *ast.TableRef, source *schema.ViewSource) (plan.Node, []field) {
	if ref.Partition != nil {
		panic(unsupported(ref, "PARTITION on a foreign table"))
	}
	t = b.opened(t, ref)
	scan, sentry := b.scan(t), b.newSentry(t, ref)
	scan.Alias = ref.Alias.Name
	node, fields := b.guard(sentry, scan), tableFields(t, scan.Columns)
	b.admit(sentry, schema.Select)
	shown := len(fields) - t.Opened().Hidden
	if t.ID != 0 {
		markOrigins(fields[:shown], t, t.Columns)
	}
	sentry.conceal(fields, t.Columns)
	for i := range fields[shown:] {
		fields[shown+i].hidden, b.hasHidden = true, true
	}
	return node, append(b.recordForeign(t, ref, source, fields[:shown:shown]), fields[shown:]...)
}

// recordForeign notes, for a view that is being made, what it sees of a foreign relation. For one that is being read, it returns that.
func (b *Binder) recordForeign(t *schema.Relation, ref *ast.TableRef, source *schema.ViewSource, fields []field) []field {
	switch {
	case source != nil && source.Outside:
		return asRecordedByName(fields, t, source)
	case source != nil:
		return asRecorded(fields, t, source)
	case b.view != nil && b.view.defining:
		shown := *t
		shown.Columns = t.Columns[:len(fields)]
		b.view.record(ref, &shown, fields)
		if source = b.view.sourceAt(ref); t.ID == 0 {
			if source.Outside = true; len(t.Foreign.Needs) > 0 {
				source.Relation = t.Foreign.Needs[0]
			}
		}
	}
	return fields
}

// asRecordedByName is [asRecorded] for a relation that can change without the catalog's knowing.
func asRecordedByName(fields []field, t *schema.Relation, source *schema.ViewSource) []field {
	recorded := make([]field, len(source.Columns))
	for i, c := range source.Columns {
		if at := slices.IndexFunc(fields, func(f field) bool { return f.name == c.Name }); at >= 0 {
			recorded[i] = fields[at]
			continue
		}
		gone := sqlerr.New(sqlerr.UndefinedColumn, "%q no longer has the column %q that a view reads", t.Name, c.Name)
		recorded[i] = field{name: c.Name, expr: &plan.Const{Of: textType}, denied: gone.WithHint("Make the view again.")}
	}
	return recorded
}

// fitView gives a view's query the types that the view was made with, which those of a foreign relation may have left.
func (b *Binder) fitView(view *schema.Relation, q *plan.Query, at ast.Node) {
	if !slices.ContainsFunc(view.View.Sources, func(s schema.ViewSource) bool { return s.Outside }) || slices.Equal(q.Types(), view.Types()) {
		return
	}
	values := make([]plan.Expr, len(view.Columns))
	for i, c := range view.Columns {
		values[i] = b.stored(q.Columns[i], c, at)
	}
	q.Branch = b.project(q.Input, values)
}

func (b *Binder) tableOperator(op *ast.TableOperator, parent *scope) (plan.Node, names) {
	ref := &ast.TableRef{Name: ast.Name{Pos: op.Pos, Parts: []string{op.Name}}, Alias: op.Alias}
	m, source := &Mention{Operator: op}, b.recordedSource(ref)
	if source != nil {
		m.Needed = source.Relation
	}
	if op.On != nil {
		m.Input = b.finish(b.query(op.On, parent))
		if !standsAlone(m.Input.Input) {
			panic(unsupported(op, "an ON clause that reads a table or a column of the query around it").hint("Put the WITH clause inside ON."))
		}
		if op.PartitionBy != nil || op.OrderBy != nil {
			b.dropCollations(m.Input, op)
		}
		if op.OnTable != nil {
			m.OnTable = b.relation(op.OnTable, b.recordedSource(op.OnTable))
		}
	}
	t := b.openOutside(m, op)
	node, fields := b.foreignRef(t, ref, source)
	if share := t.Opened().LeftOut; share > 0 {
		least := &plan.Const{Of: types.Of(types.Float8), Value: types.NewFloat(share)}
		node = plan.Screen(&plan.Filter{Input: node, Condition: b.apply(">=", op, b.apply("random", op), least)})
	}
	return node, aliased(op.Name, op.Alias, fields)
}

// standsAlone reports whether a plan reads no column and no common table from around it.
func standsAlone(root plan.Node) bool {
	alone, own := !plan.Correlated(root), map[*plan.CommonTable]bool{}
	plan.Walk(root, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.With:
			for _, t := range n.Tables {
				own[t] = true
			}
		case *plan.CommonScan:
			alone = alone && own[n.Table]
		case *plan.PartScan:
			alone = false
		}
	})
	return alone
}

// writableForeign is [Binder.writable] for a foreign relation.
func (b *Binder) writableForeign(action plan.Action, t *schema.Relation, ref *ast.TableRef) change {
	passage{t, b.rights()}.needOnSomeColumn(neededFor[action], ref)
	switch t = b.opened(t, ref); {
	case ref.AsOf != nil:
		panic(errorAt(ref.AsOf, sqlerr.WrongObjectType, "the past cannot be changed"))
	case t.Opened().Writes == 0:
		panic(unsupported(ref, "%s on foreign table %q, which is read-only,", action, t.Name))
	case action == plan.Merge || t.Opened().Writes&neededFor[action] == 0:
		panic(unsupported(ref, "%s on foreign table %q", action, t.Name))
	case t.ID != 0 && !b.Describing:
		check(b.Catalog.Writable(t), ref)
	}
	return change{action: action, table: t, ref: ref, sentry: b.newSentry(t, ref)}
}

// foreignColumn binds the names that only a foreign relation has: a hidden column, $path.$name and payload.key. It returns nil for any other.
func (b *Binder) foreignColumn(ref *ast.ColumnRef, s *scope) plan.Expr {
	parts := ref.Parts
	if column := parts[:len(parts)-len(ref.Keys)]; ref.Keys != nil && s.meansKeys(ref) {
		payload := b.column(&ast.ColumnRef{Name: ast.Name{Pos: ref.Pos, Parts: column}}, s)
		if t := payload.Type(); !t.Is(types.JSON) && !t.Is(types.JSONB) {
			panic(errorAt(ref, sqlerr.DatatypeMismatch, "%q is of type %s, and only JSON has keys", ast.PayloadColumn, t.Name()))
		}
		keys := make([]types.Value, len(ref.Keys))
		for i, key := range ref.Keys {
			keys[i] = types.NewString(key)
		}
		return b.apply("#>>", ref, payload, &plan.Const{Of: textType.ArrayOf(), Value: types.NewArray(keys)})
	}
	if !b.hasHidden {
		return nil
	}
	qualifier, name := parts[:len(parts)-1], ref.Last()
	if n := len(qualifier); n > 0 && qualifier[n-1] == ast.PathColumn {
		qualifier, name = qualifier[:n-1], ast.PathColumn+"."+name
	}
	for level := s; level != nil; level = level.parent {
		var hidden []field
		shown, named := level.fields, false
		for _, t := range level.tables {
			if len(qualifier) == 0 {
				hidden = append(hidden, t.hidden...)
			} else if t.answers(qualifier) {
				shown, hidden, named = t.fields, t.hidden, true
			}
		}
		if (named || len(qualifier) == 0) && slices.Contains(fieldNames(shown), name) {
			break
		} else if f, found := findField(hidden, name, ref); found {
			return level.reach(f, ref)
		} else if named {
			break
		}
	}
	if name != ref.Last() {
		panic(errorAt(ref, sqlerr.UndefinedColumn, "no PATHPATTERN in scope has the variable %s", ref.Last()))
	}
	return nil
}

// meansKeys reports whether "payload" in a name is a column, and not a table or a schema.
func (s *scope) meansKeys(ref *ast.ColumnRef) bool {
	if len(ref.Keys) == 1 && s.hasTable(ast.PayloadColumn) {
		return false
	}
	if len(ref.Parts) > len(ref.Keys)+1 {
		return s.hasTable(ref.Parts[0])
	}
	_, _, isColumn := s.lookup(ast.PayloadColumn, ref)
	return isColumn
}
