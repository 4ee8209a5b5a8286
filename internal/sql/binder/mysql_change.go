package binder

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"slices"
)

// This file has what MySQL's INSERT, UPDATE and DELETE do in their own way.

func init() {
	mysql.onCall("last_insert_id", taking(0, 0, calling(function.FirstIdentity)))
	everywhere.onCall(function.NextUnlessGiven, func(_ *Binder, _ []plan.Expr, at ast.Node) plan.Expr {
		// It takes an id, and asks for no privilege.
		panic(errorAt(at, sqlerr.UndefinedFunction, "there is no function named %q", function.NextUnlessGiven))
	})
}

var unlessAutomatic = formula(`CASE WHEN a <> 0 THEN a WHEN current_setting('mysql.sql_mode', true) LIKE '%no_auto_value_on_zero%' THEN a END`)

// autoIncremented returns what an identity column gets for a value. In MySQL NULL and 0 ask for
// the next number, and any other moves the sequence past itself.
func (b *Binder) autoIncremented(value plan.Expr, c schema.Column, at ast.Node) plan.Expr {
	if b.Dialect != dialect.MySQL || c.Identity == "" {
		return value
	}
	given := b.convert(unlessAutomatic(b, []plan.Expr{value}, at), bigintType, at)
	return b.stored(b.apply(function.NextUnlessGiven, at, sequenceID(c.Sequence), given), c, at)
}

// replacing binds REPLACE, which deletes the rows that have any of a new row's keys.
func (b *Binder) replacing(c change, st *ast.Insert, parent *scope) *plan.Modify {
	if c.need(nil, schema.Delete, st.Table); c.sentry.filtered {
		panic(unsupported(st, "REPLACE on a table whose policies apply"))
	}
	m := b.modify(c, st.Returning, parent)
	m.Target, m.Assigned = b.linkedTarget(c.table, effect{inserts: true, deletes: true}), b.places(c.table, nil)
	m.Conflict = &plan.Conflict{Arbiters: b.arbiters(c, m.Target, st.OnConflict), Replaces: true}
	return m
}

// afterEarlier makes an assignment's value read what those before it have assigned, as it does in MySQL.
func (b *Binder) afterEarlier(value plan.Expr, old, row []plan.Expr, at ast.Node) plan.Expr {
	if b.Dialect != dialect.MySQL {
		return value
	}
	var places []int
	for place, was := range old {
		if row[place] != was && plan.Contains(value, func(e plan.Expr) bool { return e == was }) {
			if plan.Contains(row[place], plan.IsVolatile) || plan.Contains(value, plan.IsSubquery) {
				panic(unsupported(at, "reading a column after it is assigned, where that takes a subquery or a volatile value,"))
			}
			places = append(places, place)
		}
	}
	size, was := 0, pick(old, places)
	result := b.letAll(pick(row, places), func(assigned []plan.Expr) plan.Expr {
		return plan.Replace(value, func(e plan.Expr) plan.Expr {
			if i := slices.Index(was, e); i >= 0 {
				return assigned[i]
			}
			return nil
		})
	})
	if places != nil && plan.Contains(result, func(plan.Expr) bool { size++; return size > maxChainedSize }) {
		panic(errorAt(at, sqlerr.StatementTooComplex, "assignments that read each other make a value of more than %d terms", maxChainedSize))
	}
	return result
}

// maxChainedSize stops assignments that each read the two before from growing exponentially.
const maxChainedSize = 10_000

var statementMoment = formula("statement_timestamp()::timestamp")

// touch completes, in place, a row that SET has made of old: each column with ON UPDATE takes the time if any other changes.
func (b *Binder) touch(c *change, old, row []plan.Expr, assigned []bool) {
	if c.sentry == nil {
		return
	}
	var changes []plan.Expr
	for place, column := range c.table.Columns {
		if !column.Touched || assigned[place] {
			continue
		}
		if changes == nil {
			changes = b.differences(old, row)
		}
		now := statementMoment
		if column.Type == wholeSecondsType {
			now = statementClock
		}
		row[place] = choose([]plan.Expr{logic(plan.Or, changes...)}, []plan.Expr{b.convert(now(b, nil, nil), column.Type, nil)}, old[place])
		if !slices.Contains(c.assigned, place) {
			c.assigned = append(c.assigned, place)
		}
	}
}

var spelledOtherwise = formula(`a::text COLLATE "C" IS DISTINCT FROM b::text COLLATE "C"`)

func (b *Binder) differences(old, row []plan.Expr) []plan.Expr {
	found := []plan.Expr{boolean(false)}
	for place, value := range row {
		if plan.Contains(value, plan.IsVolatile) { // It cannot be computed twice.
			return []plan.Expr{boolean(true)}
		} else if value != old[place] {
			found = append(found, spelledOtherwise(b, []plan.Expr{old[place], value}, nil))
		}
	}
	return found
}

// joinedTarget is the table of an UPDATE or DELETE, while the joins that it stands in are bound.
type joinedTarget struct {
	ref     *ast.TableRef
	node    plan.Node
	visible names
}

// joinTarget puts the rows of c in their place among some joins.
func (b *Binder) joinTarget(c *change, own names, joined *ast.Joined, parent *scope) (visible names) {
	b.joined = joinedTarget{c.ref, c.input, own}
	c.input, visible = b.from(joined.Tables, nil, names{}, parent)
	c.input = filter(c.input, logic(plan.Not, logic(plan.IsNull, c.keys[0]))) // An outer join may have made the row up.
	c.repeats = true
	return visible
}

// refuseUnwantedAction keeps a foreign key from changing its children where MySQL would leave them alone.
func (b *Binder) refuseUnwantedAction(key *schema.ForeignKey) {
	if b.Dialect != dialect.MySQL {
		return
	}
	if checks, err := b.Catalog.Setting(parser.ForeignKeyChecksSetting); err == nil && checks == "off" {
		panic(unsupported(ast.Pos(0), "a change on which foreign key %q would act, while FOREIGN_KEY_CHECKS is 0,", key.Name).hint("Set it to 1, or drop the key."))
	}
}
