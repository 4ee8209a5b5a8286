package binder

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const maxViewDepth = 100

// viewContext is the view whose text is being bound.
type viewContext struct {
	sources  []schema.ViewSource
	defining bool // Names are resolved now and recorded; otherwise they mean what sources says.
	depth    int
	// rehearsal says that it is bound only because a definition that reads it is being made.
	rehearsal bool
	moments   map[int]string // By position, for [Binder.FixMoments].

	qualifiers *qualifiers
}

// rehearsing reports whether the plan is only for the types and the names of a new definition.
func (b *Binder) rehearsing() bool { return b.view != nil && (b.view.defining || b.view.rehearsal) }

// View binds the text of a new view, and returns its columns and what its names mean.
func (b *Binder) View(text string) (_ []schema.Column, _ []schema.ViewSource, err error) {
	defer catch(&err)
	b.view = &viewContext{defining: true}
	var q *plan.Query
	elsewhere(nil, func() { q = b.viewText(text) })
	return ColumnsOf(q), b.view.sources, nil
}

// ColumnsOf describes a query's result as the columns of a table or view.
func ColumnsOf(q *plan.Query) []schema.Column {
	columns := make([]schema.Column, len(q.Columns))
	for i, c := range q.Columns {
		columns[i] = schema.Column{Name: q.Names[i], Type: c.Of, Format: c.Format}
	}
	return columns
}

func (b *Binder) viewText(text string) *plan.Query {
	q := storedQuery(text)
	defer b.speak(q.Enclosure.Dialect)() // It gives a literal in the select list its collation.
	return b.finish(b.query(q, nil))
}

func (b *Binder) tableRef(ref *ast.TableRef, s *scope) (plan.Node, []field) {
	if c := s.common(ref.Name); c != nil && ref.Server == "" {
		refuseAsOf(ref)
		refuseSample(ref)
		return b.readCommon(c, ref)
	}
	if b.isCalendar(ref) {
		return b.calendar(ref)
	}
	source := b.recordedSource(ref)
	relation := b.relation(ref, source)
	refuseUnreadable(relation, ref)
	today := passage{relation, b.rights()}
	today.needOnSomeColumn(schema.Select, ref)
	if relation.Foreign != nil {
		return b.foreignRef(relation, ref, source)
	}
	if m := relation.Materialized; m != nil && !m.Populated && !b.rehearsing() {
		panic(errorAt(ref, sqlerr.ObjectNotInPrerequisiteState, "materialized view %q has no data", relation.Name).hint("REFRESH it."))
	}
	if relation.View != nil || relation.Sequence != nil {
		refuseSample(ref)
	}
	var asOf uint64
	if ref.AsOf != nil && !relation.IsTemporal() {
		if !relation.IsTable() {
			refuseAsOf(ref)
		}
		relation, asOf = b.past(relation, ref.AsOf)
	}
	var node plan.Node
	var fields []field
	switch {
	case relation.View != nil:
		node, fields = b.expandView(relation, ref)
	case relation.Sequence != nil:
		node, fields = b.sequenceRow(relation)
	default:
		scan, sentry := b.scan(relation), b.newSentry(today.relation, ref)
		scan.Alias = ref.Alias.Name
		if scan.AsOf = asOf; asOf != 0 {
			scan.Paths = nil // Indexes keep no history.
		}
		node, fields = b.guard(sentry, scan), tableFields(relation, scan.Columns)
		b.admit(sentry, schema.Select)
		node = b.keepToAMPs(node, scan)
	}
	if relation.System && b.Dialect.Teradata() {
		node = b.blindToCase(node, fields)
	}
	markOrigins(fields, today.relation, relation.Columns)
	if today.conceal(fields, relation.Columns) {
		node = &plan.Project{Input: node, Columns: slices.Clone(node.Output()), Exprs: asExprs(node.Output())} // PARTITION, too, tells of a column.
	}
	switch {
	case source != nil:
		fields = asRecorded(fields, relation, source)
	case b.view != nil:
		b.view.record(ref, relation, fields)
	}
	return node, fields
}

func refuseUnreadable(r *schema.Relation, ref *ast.TableRef) {
	refusal := func(kind string) failure {
		return errorAt(ref, sqlerr.WrongObjectType, "%q is %s, which a query cannot read", r.Name, kind)
	}
	switch {
	case r.Macro != nil:
		panic(refusal("a macro").hint("Run it with EXEC."))
	case r.Authorization != nil:
		panic(refusal("an authorization"))
	case r.Server != nil, r.Stream != nil:
		panic(refusal("a " + r.Kind()))
	case r.Function != nil:
		panic(refusal("a function"))
	case r.Datalake != nil:
		panic(refusal("a datalake").hint("Name one of its tables, as datalake.database.table."))
	case r.JoinIndex != nil:
		panic(refusal("a join index").hint("Query its tables; the planner uses it where it helps."))
	case r.IndexOn != 0:
		panic(refusal("an index").hint("Query its table; the planner uses it where it helps."))
	}
}

func refuseAsOf(ref *ast.TableRef) {
	if ref.AsOf != nil {
		panic(errorAt(ref.AsOf, sqlerr.WrongObjectType, "AS OF needs a stored table, and %q is not one", ref.Last()))
	}
}

// relation resolves a name, by what a view recorded if source is set.
func (b *Binder) relation(ref *ast.TableRef, source *schema.ViewSource) *schema.Relation {
	var relation *schema.Relation
	var err error
	if source != nil && source.Name != nil {
		return b.namedRelation(source, ref)
	}
	if source == nil || source.Outside {
		if relation = b.outsideName(ref); relation != nil {
			return relation
		}
	}
	if source != nil && !source.Outside {
		relation, err = b.Catalog.RelationByID(source.Relation)
	} else {
		relation, err = b.spelledRelation(ref.Name)
	}
	check(err, ref)
	if relation == nil {
		panic(errorAt(ref, sqlerr.UndefinedTable, "there is no table or view named %q", strings.Join(ref.Parts, ".")).
			hint("Check the spelling and search_path; dbc.TablesV lists the tables."))
	}
	return relation
}

func (b *Binder) scan(t *schema.Relation) *plan.Scan {
	scan := &plan.Scan{Table: t, Columns: b.rowOf(t)}
	for _, c := range t.Columns {
		scan.Fields = append(scan.Fields, c.ID)
	}
	b.collateFound(scan)
	scan.Paths = b.paths(t, scan.Columns)
	return scan
}

// rowOf returns a new column for each of t's.
func (b *Binder) rowOf(t *schema.Relation) []*plan.Column {
	row := make([]*plan.Column, len(t.Columns))
	for i, c := range t.Columns {
		row[i] = b.newColumn(c.Name, c.Type)
		row[i].Choices = c.Choices
	}
	return row
}

func tableFields(t *schema.Relation, row []*plan.Column) []field {
	fields := make([]field, len(t.Columns))
	for i, c := range t.Columns {
		fields[i] = field{name: c.Name, expr: row[i]}
	}
	return fields
}

// Past returns the commit timestamp that AS OF names.
func (b *Binder) Past(t *schema.Relation, asOf *ast.AsOf) (at uint64, err error) {
	defer catch(&err)
	_, at = b.past(t, asOf)
	return at, nil
}

func (b *Binder) past(t *schema.Relation, asOf *ast.AsOf) (*schema.Relation, uint64) {
	written, want := asOf.Version, bigintType
	if written == nil {
		written, want = asOf.Timestamp, types.Of(types.Timestamptz)
	}
	if t.InBFS() {
		panic(unsupported(asOf, "AS OF on BFS table %q", t.Name).hint("Only OFS tables keep their history."))
	}
	point, ok := b.assignable(b.expr(written, &scope{clause: "AS OF", noSubqueries: true}), want, "AS OF", written).(*plan.Const)
	switch {
	case !ok && b.Describing:
		return t, 0
	case !ok:
		panic(unsupported(written, "AS OF a value that is not constant"))
	case point.Value.IsNull():
		panic(errorAt(written, sqlerr.NullValueNotAllowed, "AS OF cannot be null"))
	}
	then, at, err := b.Catalog.Past(t, point)
	check(err, written)
	return then, at
}

func (b *Binder) expandView(view *schema.Relation, at ast.Node) (plan.Node, []field) {
	var q *plan.Query
	if borrowed := b.asStored(view, *view.View, at, func() { q = b.viewText(view.View.SQL) }); borrowed {
		q.Input = plan.Screen(q.Input)
	}
	b.fitView(view, q, at)
	return q.Input, tableFields(view, q.Columns)
}

func (b *Binder) recordedSource(ref *ast.TableRef) *schema.ViewSource {
	if b.view == nil || b.view.defining {
		return nil
	}
	return b.view.sourceAt(ref)
}

func (v *viewContext) sourceAt(ref *ast.TableRef) *schema.ViewSource {
	if at := slices.IndexFunc(v.sources, func(s schema.ViewSource) bool { return s.Position == ref.Position() }); at >= 0 {
		return &v.sources[at]
	}
	return nil
}

// record notes what ref means, and arranges to learn which of its fields the view uses.
func (v *viewContext) record(ref *ast.TableRef, relation *schema.Relation, fields []field) {
	source := v.sourceAt(ref)
	if source == nil {
		v.sources = append(v.sources, schema.ViewSource{Position: ref.Position(), Relation: relation.ID})
		source = &v.sources[len(v.sources)-1]
		for _, c := range relation.Columns {
			source.Columns = append(source.Columns, schema.SourceColumn{ID: c.ID, Name: c.Name})
		}
	}
	for i := range fields {
		fields[i].used = &source.Columns[i].Used
	}
}

// asRecorded returns the fields that a view first saw. One that was dropped
// since is unused, but keeps its place for the sake of positional aliases.
func asRecorded(fields []field, relation *schema.Relation, source *schema.ViewSource) []field {
	recorded := make([]field, len(source.Columns))
	for i, c := range source.Columns {
		recorded[i] = field{name: c.Name, expr: &plan.Const{Of: textType}}
		if at := recordedPlace(relation, source, c); at >= 0 {
			recorded[i].expr, recorded[i].denied = fields[at].expr, fields[at].denied
		}
	}
	return recorded
}
