package parser

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"slices"
)

// TemporalSetting holds the qualifier of SET SESSION, as text that [ParseTemporal] reads.
const TemporalSetting = "temporal_qualifier"

// ParseTemporal parses a session's qualifier.
func ParseTemporal(text string) (*ast.Temporal, error) {
	return run(dialect.Postgres, text, (*parser).temporal)
}

func isDimension(key string) bool { return key == "validtime" || key == "transactiontime" }

// atNamedQualifier reports whether a qualifier starts with its form, such as CURRENT VALIDTIME.
func (p *parser) atNamedQualifier() bool {
	return (p.at("current") || p.at("sequenced") || p.at("nonsequenced")) && isDimension(p.ahead.key)
}

// atTemporal reports whether a statement's qualifier is next, where an expression or a table could be too.
func (p *parser) atTemporal() bool {
	if !isDimension(p.tok.key) {
		return p.atNamedQualifier()
	}
	switch p.ahead.key {
	case "select", "sel", "period":
		return true
	case "and":
		return isDimension(p.third().key) || isDimension(p.peek(2).key)
	}
	return p.ahead.key == "as" && p.third().key == "of"
}

// temporal parses one qualifier, or one for each dimension with AND between them.
func (p *parser) temporal() *ast.Temporal {
	var t ast.Temporal
	if pos := p.tok.pos; p.acceptPhrase("as", "of") {
		both := ast.TimeQualifier{Pos: pos, Form: ast.AtInstant, At: p.instant()}
		return &ast.Temporal{both, both}
	}
	for more := true; more; more = p.at("and") && (isDimension(p.ahead.key) || isDimension(p.third().key)) && p.accept("and") {
		q := ast.TimeQualifier{Pos: p.tok.pos}
		form, d := p.acceptOne("current", "sequenced", "nonsequenced"), p.dimension()
		p.once(t[d].Form != ast.Unqualified, d.String())
		switch {
		case form == "current":
			q.Form = ast.Current
		case form == "" && p.acceptPhrase("as", "of"):
			q.Form, q.At = ast.AtInstant, p.instant()
		case form == "nonsequenced":
			q.Form = ast.Nonsequenced
		case d == ast.TransactionTime:
			p.refuseAt(q.Pos, "SEQUENCED TRANSACTIONTIME")
		default:
			q.Form = ast.Sequenced
		}
		if d == ast.ValidTime && q.Form >= ast.Sequenced && p.atApplicability() {
			q.At = p.instant()
		}
		t[d] = q
	}
	return &t
}

func (p *parser) dimension() ast.Dimension {
	if p.expectOne("validtime", "transactiontime") == "validtime" {
		return ast.ValidTime
	}
	return ast.TransactionTime
}

func (p *parser) instant() ast.Expr { return p.exprFrom(otherLevel) }

// atApplicability reports whether a period stands between a qualifier and its statement.
func (p *parser) atApplicability() bool {
	return p.at("period") || p.at("cast") || p.at(":") || p.tok.kind == paramToken || p.atPair("(", "period") ||
		p.tok.isName() && !qualifiable[p.tok.key] && qualifiable[p.ahead.key] // A routine's variable.
}

var qualifiable = wordSet("select sel insert ins update upd delete del merge with locking lock")

// temporalStatement parses a statement that starts with a qualifier, or that sets the session's. Otherwise it returns nil.
func (p *parser) temporalStatement() ast.Statement {
	switch {
	case p.at("nontemporal"):
		p.refuse("NONTEMPORAL")
	case p.atPair("set", "session"):
		return p.sessionQualifier()
	case !isDimension(p.tok.key) && !p.atNamedQualifier() && !p.atPair("as", "of"):
		return nil
	}
	pos, t := p.tok.pos, p.temporal()
	if isDimension(p.tok.key) || p.atNamedQualifier() || p.atPair("as", "of") {
		p.expected("AND, or a statement")
	}
	p.nest()
	statement := p.statement()
	p.unnest()
	qualified := statement
	if locking, ok := statement.(*ast.Locking); ok {
		qualified = locking.Statement
	}
	var target *ast.TableRef
	switch s := qualified.(type) {
	case *ast.Query:
		p.qualifyQuery(s, pos, t)
		return statement
	case *ast.Insert:
		target = s.Table
	case *ast.Update:
		target = s.Table
	case *ast.Delete:
		target = s.Table
	case *ast.Merge:
		target = s.Table
	default:
		p.invalid(pos, "a temporal qualifier goes before SELECT, INSERT, UPDATE, DELETE or MERGE")
	}
	if target.Temporal != nil {
		p.invalid(pos, "a statement cannot have both a temporal qualifier and FOR PORTION OF")
	}
	target.Temporal = t
	return statement
}

func (p *parser) qualifyQuery(q *ast.Query, pos ast.Pos, t *ast.Temporal) *ast.Query {
	if q.Temporal != nil {
		p.invalid(pos, "the query has two temporal qualifiers")
	}
	q.Temporal = t
	return q
}

// temporalQuery parses a query that starts with a qualifier.
func (p *parser) temporalQuery() *ast.Query {
	pos, t := p.tok.pos, p.temporal()
	p.nest()
	defer p.unnest()
	return p.qualifyQuery(p.query(), pos, t)
}

func (p *parser) sessionQualifier() ast.Statement {
	third, fourth := p.third().key, p.peek(2).key
	if !isDimension(third) && !isDimension(fourth) && third != "ansiqualifier" && (third != "as" || fourth != "of") {
		return nil
	}
	s := &ast.Set{Pos: p.next(), Name: TemporalSetting}
	if p.next(); p.accept("ansiqualifier") {
		s.Values = []string{"NONSEQUENCED VALIDTIME"}
		return s
	}
	start := p.tok.start
	p.temporal()
	s.Values = []string{p.textFrom(start)}
	return s
}

// atTableTimes reports whether a table's own qualifier is next, and not its alias.
func (p *parser) atTableTimes() bool {
	return isDimension(p.tok.key) && p.ahead.key == "as" && p.third().key == "of"
}

// tableTimes parses any qualifiers after a table in FROM.
func (p *parser) tableTimes(table *ast.TableRef) {
	if p.atTableTimes() {
		p.once(table.Temporal != nil, "the table's time")
		table.Temporal = p.temporal()
	}
	for p.at("for") && (p.ahead.key == "system_time" || isDimension(p.ahead.key) || p.ahead.isName() && p.atTimeRange()) {
		q, d := ast.TimeQualifier{Pos: p.next(), Standard: true}, ast.ValidTime
		switch name := p.take(); name {
		case "system_time", "transactiontime":
			d = ast.TransactionTime
		case "validtime":
		default:
			q.Period = name
		}
		switch p.expectOne("as", "from", "between", "contained", "all") {
		case "as":
			p.expect("of")
			q.Form, q.At = ast.AtInstant, p.instant()
		case "from":
			q.Form, q.At, q.Until = ast.FromTo, p.instant(), p.instantAfter("to")
		case "between":
			q.Form, q.At, q.Until = ast.BetweenInstants, p.instant(), p.instantAfter("and")
		case "contained":
			p.expect("in")
			q.Form, q.At, q.Until = ast.ContainedIn, p.instantAfter("("), p.instantAfter(",")
			p.expect(")")
		default:
			q.Form = ast.Nonsequenced
		}
		if table.Temporal == nil {
			table.Temporal = &ast.Temporal{}
		}
		p.once(table.Temporal[d].Form != ast.Unqualified, d.String())
		table.Temporal[d] = q
	}
}

// atTimeRange reports whether FOR and a name are followed by a time.
func (p *parser) atTimeRange() bool {
	third := p.third().key
	return p.ahead.key != "snapshot" && (third == "as" && p.peek(2).key == "of" || third == "between" || third == "contained" || third == "from")
}

func (p *parser) instantAfter(key string) ast.Expr {
	p.expect(key)
	return p.instant()
}

// portion parses any FOR PORTION OF after the table that a statement changes.
func (p *parser) portion(table *ast.TableRef) {
	if pos := p.tok.pos; p.acceptPhrase("for", "portion", "of") {
		q := ast.TimeQualifier{Pos: pos, Form: ast.ForPortion, Period: p.label(), At: p.instantAfter("from"), Until: p.instantAfter("to")}
		table.Temporal = &ast.Temporal{ast.ValidTime: q}
	}
}

// periodColumn parses a column's AS VALIDTIME or AS TRANSACTIONTIME, or GENERATED ALWAYS AS ROW
// START or END, and reports whether one was next.
func (p *parser) periodColumn(column ast.Ident, all *constraints) bool {
	switch pos := p.tok.pos; {
	case p.at("as") && isDimension(p.ahead.key):
		p.next()
		all.periods = append(all.periods, ast.PeriodDef{Pos: pos, Columns: []ast.Ident{column}, Dimension: new(p.dimension())})
	case p.atPair("generated", "always") && p.peek(2).key == "row":
		p.expect("generated", "always", "as", "row")
		if p.expectOne("start", "end") == "start" {
			all.rowBounds[0] = column
		} else {
			all.rowBounds[1] = column
		}
	default:
		return false
	}
	return true
}

func (p *parser) refuseAddedTime(column ast.Ident, all *constraints) {
	if all.periods != nil || all.rowBounds != [2]ast.Ident{} {
		p.refuseAt(column.Pos, "adding a temporal column")
	}
}

// periodFor parses PERIOD FOR among a table's columns.
func (p *parser) periodFor() ast.PeriodDef {
	def := ast.PeriodDef{Pos: p.tok.pos}
	p.expect("period", "for")
	if def.Name, def.Columns = p.label(), parenList(p, p.ident); len(def.Columns) != 2 {
		p.invalid(def.Pos, "PERIOD FOR takes two columns: the beginning and the end")
	}
	if def.Name == "system_time" {
		def.Dimension = new(ast.TransactionTime)
	} else if p.accept("as") {
		def.Dimension = new(p.dimension())
	}
	return def
}

// tablePeriods returns a table's periods, once the three parts of system versioning are seen to agree.
func (p *parser) tablePeriods(pos ast.Pos, all *constraints, versioned bool) []ast.PeriodDef {
	var bounds [2]string
	for _, def := range all.periods {
		if def.Name == "system_time" {
			bounds = [2]string{def.Columns[0].Name, def.Columns[1].Name}
		}
	}
	if bounds != [2]string{all.rowBounds[0].Name, all.rowBounds[1].Name} || versioned != (bounds[0] != "") {
		p.invalid(pos, "WITH SYSTEM VERSIONING, PERIOD FOR SYSTEM_TIME and its two columns, GENERATED ALWAYS AS ROW START and ROW END, go together")
	}
	return all.periods
}

// atConstraintTime reports whether a constraint's qualifier is next.
func (p *parser) atConstraintTime() bool {
	return p.atNamedQualifier() || p.at("validtime") && (p.ahead.key == "unique" || p.ahead.key == "primary" || p.ahead.key == "and")
}

// constraintTime parses any qualifier of a constraint, and returns what it says of valid time.
func (p *parser) constraintTime() ast.TimeForm {
	if !p.atConstraintTime() {
		return ast.Unqualified
	}
	t := p.temporal()
	if q := t[ast.TransactionTime]; q.Form > ast.Current && !p.at("foreign") && !p.at("references") || t[ast.ValidTime].At != nil {
		p.refuse("a constraint with this temporal qualifier")
	}
	if !p.at("primary") && !p.at("unique") && !p.at("check") && !p.at("foreign") && !p.at("references") {
		p.expected("PRIMARY KEY, UNIQUE, CHECK or a foreign key")
	}
	return t[ast.ValidTime].Form
}

func (p *parser) temporalKey(name ast.Ident, columns []ast.Ident, validTime ast.TimeForm) ast.KeyDef {
	key := p.keyConstraint(name, columns)
	key.ValidTime = validTime
	return key
}

// keyColumns parses the columns of a key, of which the last may be a period WITHOUT OVERLAPS.
func (p *parser) keyColumns(key *ast.KeyDef) []ast.Ident {
	p.expect("(")
	columns := commaList(p, p.keyColumn)
	key.WithoutOverlaps = len(columns) > 1 && p.acceptPhrase("without", "overlaps")
	p.closeList()
	return columns
}

// PeriodsOption is the option of CREATE TABLE in which a dump keeps a table's periods.
const PeriodsOption = "periods"

// periodsOption takes that option from a statement, and parses it.
func (p *parser) periodsOption(s *ast.CreateTable) []ast.PeriodDef {
	at := slices.IndexFunc(s.Options, func(o ast.Option) bool { return o.Name == PeriodsOption })
	if at < 0 {
		return nil
	}
	periods, err := parsePeriods(s.Options[at].Value)
	if err != nil {
		p.invalid(s.Options[at].Pos, "the option must list periods, such as 'validity AS VALIDTIME'")
	}
	s.Options = slices.Delete(s.Options, at, at+1)
	return periods
}

// parsePeriods parses a table's periods, each as its definition has it but without a column's type.
func parsePeriods(text string) ([]ast.PeriodDef, error) {
	return run(dialect.Postgres, text, func(p *parser) []ast.PeriodDef {
		return commaList(p, func() ast.PeriodDef {
			if p.atPair("period", "for") {
				return p.periodFor()
			}
			column := p.ident()
			p.expect("as")
			return ast.PeriodDef{Columns: []ast.Ident{column}, Dimension: new(p.dimension())}
		})
	})
}
