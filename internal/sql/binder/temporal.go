package binder

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file turns temporal qualifiers into filters over the tables that they apply to.

var dimensions = [...]schema.Dimension{ast.ValidTime: schema.ValidTime, ast.TransactionTime: schema.TransactionTime}

// qualifier is what holds for one dimension.
type qualifier struct {
	ast.TimeQualifier
	at, until plan.Expr
	met       *bool // Set once a table has the dimension. It is nil unless a statement states the qualifier.
}

type qualifiers [len(dimensions)]qualifier

// temporal is what a binder knows of time.
type temporal struct {
	qualifiers *qualifiers // Outside stored text; nil until they are needed.
	// validTimes has the period of each table that is read sequenced, until its SELECT or its change takes it.
	validTimes []plan.Expr
	timelines  map[plan.Expr]bool // The VALIDTIME columns of sequenced results.
	copying    bool               // A new table is getting rows as they were stored.
}

// inForce returns where the present qualifiers are kept. Stored text inherits none, so it means the same to every reader.
func (b *Binder) inForce() **qualifiers {
	if b.view != nil {
		if b.view.qualifiers == nil {
			b.view.qualifiers = &qualifiers{}
		}
		return &b.view.qualifiers
	}
	if b.qualifiers == nil {
		b.qualifiers = &qualifiers{}
		if written := b.sessionTimes(); written != nil {
			elsewhere(nil, func() {
				for d, q := range written {
					b.qualifiers[d] = b.qualifier(q, nil)
					b.qualifiers[d].Pos = 0
				}
			})
		}
	}
	return &b.qualifiers
}

// sessionTimes returns the qualifiers of SET SESSION, or nil.
func (b *Binder) sessionTimes() *ast.Temporal {
	setting, err := b.Catalog.Setting(parser.TemporalSetting)
	if err != nil || setting == "" {
		return nil
	}
	written, _ := parser.ParseTemporal(setting) // It was parsed when it was set.
	return written
}

// refuseSessionsTime fails if text that is being stored would read a table otherwise than the session now does.
func (b *Binder) refuseSessionsTime(q qualifier, d ast.Dimension, t *schema.Relation, at ast.Node) {
	if q.Form != ast.Unqualified || b.view == nil || !b.view.defining {
		return
	}
	if session := b.sessionTimes(); session != nil && session[d].Form != ast.Unqualified && session[d].Form != q.formOver(t.Time(dimensions[d])) {
		panic(unsupported(at, "a definition that relies on the session's temporal qualifier").hint("Write the qualifier in its query."))
	}
}

func (b *Binder) qualifier(written ast.TimeQualifier, parent *scope) qualifier {
	q, s := qualifier{TimeQualifier: written}, &scope{parent: parent, clause: "a temporal qualifier", noSubqueries: true}
	bind := func(e ast.Expr) plan.Expr {
		if e == nil {
			return nil
		}
		bound := b.expr(e, s)
		if plan.Contains(bound, plan.IsVolatile) {
			panic(unsupported(e, "a volatile function in a temporal qualifier"))
		}
		return bound
	}
	q.at, q.until = bind(written.At), bind(written.Until)
	if t := q.at; t != nil && (q.Form == ast.Sequenced || q.Form == ast.Nonsequenced) && !isUntyped(t) && !t.Type().IsPeriod() {
		panic(errorAt(written.At, sqlerr.DatatypeMismatch, "the period of applicability is of type %s", t.Type().Name()))
	}
	return q
}

// qualify puts a statement's qualifiers, which may be nil, in force until the function that it returns is called.
func (b *Binder) qualify(written *ast.Temporal) (done func()) {
	if written == nil || written[ast.ValidTime].Form == ast.ForPortion {
		return func() {}
	}
	place := b.inForce()
	outer, own := *place, **place
	var met [len(dimensions)]bool
	for d, q := range written {
		if q.Form != ast.Unqualified {
			own[d] = b.qualifier(q, nil)
			own[d].met = &met[d]
		}
	}
	if written[ast.ValidTime].Pos == written[ast.TransactionTime].Pos { // A bare AS OF is for whichever a table has.
		own[ast.TransactionTime].met = own[ast.ValidTime].met
	}
	*place = &own
	return func() {
		*place = outer
		for d, q := range written {
			if (q.Form == ast.AtInstant || q.Form == ast.Sequenced) && !*own[d].met {
				panic(errorAt(q.Pos, sqlerr.WrongObjectType, "no table in the statement has %s", ast.Dimension(d)).
					hint("A view has valid time only if its own query is SEQUENCED."))
			}
		}
	}
}

// qualifierFor returns what holds for a table that has a dimension, given its own qualifiers, which may be nil.
func (b *Binder) qualifierFor(d ast.Dimension, own *ast.Temporal, parent *scope) qualifier {
	q := (*b.inForce())[d]
	if q.met != nil {
		*q.met = true
	}
	if own != nil && own[d].Form != ast.Unqualified {
		return b.qualifier(own[d], parent)
	}
	return q
}

// formOver returns the form that q has for a period. The standard's valid time is plain data unless a qualifier says otherwise.
func (q qualifier) formOver(p *schema.Period) ast.TimeForm {
	switch {
	case q.Form != ast.Unqualified:
		return q.Form
	case p.Name != "" && p.Dimension == schema.ValidTime:
		return ast.Nonsequenced
	}
	return ast.Current
}

// hides reports whether * leaves out the columns of a period.
func (q qualifier) hides(p *schema.Period) bool {
	return !q.Standard && q.Form != ast.Nonsequenced && (q.Form != ast.Unqualified || p.Name == "")
}

// span is a period of a row.
type span struct {
	*schema.Period
	columns []plan.Expr
}

func spanOf(t *schema.Relation, p *schema.Period, row []plan.Expr) span {
	return span{p, pick(row, t.PlacesOf(p.Columns))}
}

func (b *Binder) periodValue(s span) plan.Expr {
	if len(s.columns) == 1 {
		return s.columns[0]
	}
	return b.apply("period", nil, s.columns...)
}

func (b *Binder) bounds(s span) (begin, end plan.Expr) {
	if len(s.columns) == 1 {
		return b.periodBounds(s.columns[0])
	}
	return s.columns[0], s.columns[1]
}

func (b *Binder) periodBounds(period plan.Expr) (begin, end plan.Expr) {
	return b.apply("period_begin", nil, period), b.apply("period_end", nil, period)
}

// presentIn returns the transaction's time as a bound of a period of type t.
func (b *Binder) presentIn(t types.Type) plan.Expr {
	defer b.speak(dialect.Postgres)()
	if t.Is(types.PeriodDate) {
		return b.apply("current_date", nil)
	}
	now := b.apply("current_timestamp", nil)
	if half := t.Granule() / 2; half > 0 { // The cast rounds, and a bound must not be in the future.
		now = b.apply("-", nil, now, &plan.Const{Of: types.Of(types.Interval), Value: types.NewInterval(types.Span{Micros: half})})
	}
	return b.convert(now, t.Bound(), nil)
}

// applicability returns the period that a qualifier states, as one of the same kind as t.
func (b *Binder) applicability(q qualifier, t types.Type) plan.Expr {
	defer b.speak(dialect.Postgres)()
	if q.Form == ast.ForPortion {
		return b.apply("period", q.Pos, b.instant(q.at, t, q), b.instant(q.until, t, q))
	}
	if stated := q.at.Type(); stated.Kind == t.Kind && stated.Granule() <= t.Granule() {
		return q.at
	}
	return b.standardCast(q.at, t, function.Explicit, q.Pos)
}

func (b *Binder) instant(e plan.Expr, period types.Type, q qualifier) plan.Expr {
	if t := e.Type(); !isUntyped(e) && !t.Is(types.Date) && !t.Is(types.Timestamp) && !t.Is(types.Timestamptz) {
		panic(errorAt(q.Pos, sqlerr.DatatypeMismatch, "the time in a temporal qualifier must be a date or a timestamp, not %s", t.Name()))
	}
	return b.standardCast(e, types.Of(period.Bound().Kind), function.Explicit, q.Pos)
}

// meets returns the condition that a qualifier puts on a row's period, or nil if it puts none.
func (b *Binder) meets(q qualifier, s span) plan.Expr {
	defer b.speak(dialect.Postgres)()
	begin, end := b.bounds(s)
	holds := func(left plan.Expr, op string, right plan.Expr) plan.Expr { return b.apply(op, q.Pos, left, right) }
	from := func() plan.Expr { return b.instant(q.at, s.Type, q) }
	until := func() plan.Expr { return b.instant(q.until, s.Type, q) }
	switch q.formOver(s.Period) {
	case ast.Current:
		if s.Dimension == schema.TransactionTime {
			return b.apply("is_until_closed", nil, end)
		}
		return logic(plan.And, holds(begin, "<=", b.presentIn(s.Type)), holds(b.presentIn(s.Type), "<", end))
	case ast.AtInstant:
		return logic(plan.And, holds(begin, "<=", from()), holds(from(), "<", end))
	case ast.FromTo, ast.ForPortion:
		return logic(plan.And, holds(begin, "<", until()), holds(from(), "<", end), holds(from(), "<", until()))
	case ast.BetweenInstants:
		return logic(plan.And, holds(begin, "<=", until()), holds(from(), "<", end), holds(from(), "<=", until()))
	case ast.ContainedIn:
		return logic(plan.And, holds(from(), "<=", begin), holds(end, "<=", until()))
	case ast.Sequenced:
		if q.at != nil {
			return b.apply("period_overlaps", q.Pos, b.periodValue(s), b.applicability(q, s.Type))
		}
	}
	return nil
}

// timedTable applies the qualifiers to a table, view or common table in FROM.
func (b *Binder) timedTable(node plan.Node, fields []field, ref *ast.TableRef, parent *scope) (plan.Node, []field) {
	own := ref.Temporal
	if scan := b.storedRows(node); scan != nil && scan.Table.Periods != nil {
		if own == nil && ref.Only {
			own = ast.AllTimes()
		}
		if ref.AsOf != nil && scan.Table.IsTemporal() {
			own = bothAsOf(scan.Table, ref)
		}
		refuseLacking(scan.Table, own)
		return b.timedRows(node, fields, scan.Table, asExprs(scan.Columns), func(d ast.Dimension) qualifier {
			q := b.qualifierFor(d, own, parent)
			b.refuseSessionsTime(q, d, scan.Table, ref)
			return q
		})
	}
	return b.timedResult(node, fields, own, parent)
}

// bothAsOf restates a bare AS OF after a table as a qualifier for each time that the table has.
func bothAsOf(t *schema.Relation, ref *ast.TableRef) *ast.Temporal {
	if ref.Temporal != nil {
		panic(errorAt(ref.AsOf, sqlerr.SyntaxError, "the table has both AS OF and a temporal qualifier"))
	}
	var both ast.Temporal
	for d, kept := range dimensions {
		if t.Time(kept) != nil {
			both[d] = ast.TimeQualifier{Pos: ref.AsOf.Pos, Form: ast.AtInstant, At: cmp.Or(ref.AsOf.Timestamp, ref.AsOf.Version)}
		}
	}
	return &both
}

// storedRows returns the scan behind what [Binder.tableRef] gives for a table, or nil for anything else.
func (b *Binder) storedRows(node plan.Node) *plan.Scan {
	if p, ok := node.(*plan.Project); ok && len(p.Columns) > 0 && p.Exprs[0] == plan.Expr(p.Columns[0]) {
		node = p.Input
	}
	scan, _ := b.unguarded(node).(*plan.Scan)
	return scan
}

// refuseLacking fails if a table's own qualifiers, which may be nil, ask for a time that it does not keep.
func refuseLacking(t *schema.Relation, own *ast.Temporal) {
	for d := 0; own != nil && d < len(own); d++ {
		switch q, p := own[d], t.Time(dimensions[d]); {
		case q.Pos == 0:
		case p == nil:
			panic(errorAt(q.Pos, sqlerr.WrongObjectType, "the table has no %s", ast.Dimension(d)).hint("Its period must be declared AS %s.", ast.Dimension(d)))
		case q.Period != "" && q.Period != t.PeriodName(p):
			panic(errorAt(q.Pos, sqlerr.UndefinedObject, "the table's valid time is not named %q", q.Period))
		}
	}
}

// timedResult applies the qualifiers to the result of a query, which has valid time if the query is sequenced.
func (b *Binder) timedResult(node plan.Node, fields []field, own *ast.Temporal, parent *scope) (plan.Node, []field) {
	if b.timelines == nil && own == nil {
		return node, fields
	}
	t, last := &schema.Relation{}, len(fields)-1
	var row []plan.Expr
	if outputs := resultColumns(node); last >= 0 && slices.ContainsFunc(outputs, func(c *plan.Column) bool { return b.timelines[c] }) {
		if fields[last].denied != nil {
			panic(failure{fields[last].denied})
		}
		row = []plan.Expr{fields[last].expr}
		t.AddColumn(schema.Column{Name: fields[last].name})
		t.Periods = []schema.Period{{Columns: []schema.FieldID{t.Columns[0].ID}, Type: row[0].Type(), Dimension: schema.ValidTime}}
	}
	refuseLacking(t, own)
	if row == nil {
		return node, fields
	}
	q := b.qualifierFor(ast.ValidTime, own, parent)
	node, fields = b.timedRows(node, fields, t, row, func(ast.Dimension) qualifier { return q })
	if q.Form == ast.Sequenced && fields[last].name == validTimeName { // The name now means the new result's.
		fields = fields[:last]
	}
	return node, fields
}

func resultColumns(node plan.Node) []*plan.Column {
	switch n := node.(type) {
	case *plan.CommonScan:
		return n.Sources
	case *plan.PartScan:
		return n.Part.Query.Columns
	}
	return node.Output()
}

// timedRows keeps the rows of t that its qualifiers are for, and gives its periods their places among the fields.
func (b *Binder) timedRows(node plan.Node, fields []field, t *schema.Relation, row []plan.Expr, qualifierOf func(ast.Dimension) qualifier) (plan.Node, []field) {
	for i := range t.Periods {
		s := spanOf(t, &t.Periods[i], row)
		var stored []*field
		var denied *sqlerr.Error
		for k, place := range t.PlacesOf(s.Columns) {
			isIt := func(f field) bool {
				return f.expr == s.columns[k] || f.denied != nil && f.name == t.Columns[place].Name
			}
			if at := slices.IndexFunc(fields, isIt); at >= 0 {
				if stored = append(stored, &fields[at]); fields[at].denied != nil {
					denied = fields[at].denied
				}
			}
		}
		if d := slices.Index(dimensions[:], s.Dimension); d >= 0 {
			q := qualifierOf(ast.Dimension(d))
			form := q.formOver(s.Period)
			for _, f := range stored {
				if f.hidden = q.hides(s.Period); form != ast.Current && form != ast.Nonsequenced {
					f.use() // Which rows come tells of its value.
				}
			}
			if node = filter(node, b.meets(q, s)); form == ast.Sequenced {
				b.validTimes = append(b.validTimes, b.periodValue(s))
			}
		}
		if s.Name != "" {
			fields = append(fields, field{name: s.Name, expr: b.periodValue(s), denied: denied, hidden: true})
		}
	}
	b.hasHidden = true
	shown := slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return f.hidden })
	return node, append(shown, slices.DeleteFunc(fields, func(f field) bool { return !f.hidden })...)
}

// temporalWord binds TEMPORAL_DATE, TEMPORAL_TIMESTAMP, UNTIL_CHANGED and UNTIL_CLOSED, unless a column has the name. Otherwise it returns nil.
func (b *Binder) temporalWord(ref *ast.ColumnRef, s *scope) plan.Expr {
	name := ref.Last()
	if len(ref.Parts) > 1 || name != "temporal_date" && name != "temporal_timestamp" && name != "until_changed" && name != "until_closed" {
		return nil
	}
	switch _, _, isColumn := s.lookup(name, ref); {
	case isColumn:
		return nil
	case name == "temporal_date":
		return b.presentIn(types.Of(types.PeriodDate))
	case name == "temporal_timestamp":
		return b.presentIn(types.Of(types.PeriodTimestamptz))
	}
	return &plan.Const{Value: types.NewString(types.EndOfTime), Position: ref.Position()}
}

// The end of time is the last value of whatever type it meets.
func init() {
	teradata.onCast(func(_ *Binder, e plan.Expr, to types.Type, _ function.Context, _ ast.Node) plan.Expr {
		return endOfTimeAs(e, to)
	})
	teradata.onOperands("= <> < <= > >=", func(_ *Binder, args []plan.Expr, _ ast.Node) {
		for i := 0; len(args) == 2 && i < len(args); i++ {
			if last := endOfTimeAs(args[i], args[1-i].Type()); last != nil {
				args[i] = last
			}
		}
	})
}

func endOfTimeAs(e plan.Expr, t types.Type) plan.Expr {
	constant, _ := e.(*plan.Const)
	period, isBound := types.PeriodOf(t)
	if constant == nil || !isBound || t.Is(types.Time) || !isUntyped(e) || constant.Value.IsNull() || constant.Value.Str() != types.EndOfTime {
		return nil
	}
	return &plan.Const{Of: t, Value: types.NewInt(period.LastBound())}
}
