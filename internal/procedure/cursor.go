package procedure

import (
	"cmp"
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// cursorQuery is what a cursor is declared for.
type cursorQuery struct {
	*ast.DeclareCursor
	params []*declaration
	run    source
	keyed  bool // A WHERE CURRENT OF names it.
}

// cursor is a position among rows that are numbered from 1. It starts at 0, and may be one past the last.
type cursor struct {
	rows     Rows // Nil while it is closed.
	looping  Rows // Those of a FOR loop over it, which the loop closes.
	position int64
	order    int // Among the openings of its activation.

	returns, toTop bool
}

func (k *cursor) close() {
	if k.rows != nil {
		k.rows.Close()
	}
	*k = cursor{}
}

func (c *compiler) declareCursor(name ast.Ident, query *cursorQuery) {
	c.needNew(cursorKind, name)
	c.alias(name.Name, &declaration{kind: cursorKind, name: name.Name, slot: c.cursors, cursor: query})
	c.cursors++
}

func (c *compiler) cursorQuery(s *ast.DeclareCursor) *cursorQuery {
	defer c.enter(s.Name)()
	if s.Returns && c.ResultSets == 0 {
		panic(mistakeAt(s, sqlerr.InvalidCursorDefinition, "a cursor WITH RETURN needs a procedure that declares DYNAMIC RESULT SETS"))
	}
	q := &cursorQuery{DeclareCursor: s}
	for _, param := range s.Params {
		declared, _ := c.declareVariables(param)
		if declared[0].record || param.Default != nil {
			panic(unsupported(param, "a cursor's parameter that is a row or has a default"))
		}
		q.params = append(q.params, declared[0])
	}
	plain, keyed := c.source(&s.Source), c.fragment(s.Source.Static)
	q.run = func(a *activation, using []*fragment) (Outcome, error) {
		if q.keyed {
			return keyed.keyedQuery(a)
		}
		return plain(a, using)
	}
	return q
}

func (c *compiler) cursorNamed(name ast.Ident) *declaration {
	d := c.names.find(cursorKind, name.Name)
	if d == nil {
		panic(mistakeAt(name, sqlerr.SyntaxError, "there is no cursor named %q", name.Name))
	}
	return d
}

// ownQuery compiles a run of the query for which a cursor is declared, with some arguments.
func (c *compiler) ownQuery(d *declaration, given *ast.Source, at ast.Node) func(*activation) (Rows, error) {
	q, args := d.cursor, c.fragments(given.Using)
	switch {
	case q == nil:
		panic(mistakeAt(at, sqlerr.SyntaxError, "cursor %q is declared without a query", d.name))
	case q.Source.Prepared != "":
		return rowsOf(q.run, args)
	case len(args) != len(q.params):
		panic(mistakeAt(at, sqlerr.SyntaxError, "cursor %q takes %d arguments, not %d", d.name, len(q.params), len(args)))
	}
	params := slices.Clone(q.params)
	for i, name := range given.Names {
		if place := slices.IndexFunc(q.params, func(p *declaration) bool { return p.name == name }); place >= 0 {
			params[i] = q.params[place]
		} else if name != "" {
			panic(mistakeAt(at, sqlerr.SyntaxError, "cursor %q has no parameter named %q", d.name, name))
		}
		if slices.Contains(params[:i], params[i]) {
			panic(mistakeAt(at, sqlerr.SyntaxError, "parameter %q is given more than once", params[i].name))
		}
	}
	var steps []step
	for i, p := range params {
		steps = append(steps, c.assignment(&target{declaration: p}, given.Using[i]))
	}
	bind, run := sequence(steps), rowsOf(q.run, nil)
	return func(a *activation) (Rows, error) {
		if err := bind(a); err != nil {
			return nil, err
		}
		return run(a)
	}
}

func (a *activation) alreadyOpen(d *declaration) error {
	if a.isSPL() {
		return sqlerr.New(cursorAlreadyOpen, "cursor %q is already open", d.name)
	}
	return sqlerr.New(sqlerr.DuplicateCursor, "cursor %q is already open", d.name)
}

func (c *compiler) openCursor(s *ast.OpenCursor) step {
	d := c.cursorNamed(s.Ident)
	var query func(*activation) (Rows, error)
	if s.Source.Static == nil && s.Source.Dynamic == nil {
		query = c.ownQuery(d, &s.Source, s)
	} else if query = c.query(&s.Source); d.cursor != nil {
		panic(mistakeAt(s, sqlerr.SyntaxError, "cursor %q is declared with a query of its own", d.name))
	}
	return func(a *activation) error {
		k := &a.open[d.slot]
		if k.rows != nil {
			return a.alreadyOpen(d)
		}
		rows, err := query(a)
		if err != nil {
			return err
		}
		a.opened++
		if *k = (cursor{rows: rows, order: a.opened}); d.cursor != nil {
			k.returns, k.toTop = d.cursor.Returns, d.cursor.ToTop
		}
		if a.isSPL() {
			a.succeeded(rows.Len())
		}
		return nil
	}
}

func (a *activation) openedCursor(d *declaration) (*cursor, error) {
	k := &a.open[d.slot]
	switch {
	case k.rows != nil:
		return k, nil
	case a.isSPL():
		return nil, sqlerr.New(cursorNotOpen, "cursor %q is not open", d.name)
	}
	return nil, sqlerr.New(sqlerr.InvalidCursorName, "cursor %q is not open", d.name)
}

func (c *compiler) closeCursor(s *ast.CloseCursor) step {
	d := c.cursorNamed(s.Ident)
	return func(a *activation) error {
		k, err := a.openedCursor(d)
		if err != nil {
			return err
		}
		if k.close(); a.isSPL() {
			a.succeeded(0)
		}
		return nil
	}
}

// move returns how many rows it has passed or, for a jump, whether it has come to one.
func (k *cursor) move(jump string, count int64) int64 {
	last, from := k.rows.Len(), k.position
	count = min(max(count, -math.MaxInt64/2), math.MaxInt64/2)
	switch {
	case jump != "absolute":
		k.position += count
	case count < 0:
		k.position = last + 1 + count
	default:
		k.position = count
	}
	k.position = min(max(k.position, 0), last+1)
	switch onRow := k.position > 0 && k.position <= last; {
	case jump == "" && count > 0:
		return max(min(k.position, last)-from, 0)
	case jump == "" && count < 0:
		return max(from-max(k.position, 1), 0)
	case onRow:
		return 1
	}
	return 0
}

func (c *compiler) fetch(s *ast.FetchCursor) step {
	d, amount, targets := c.cursorNamed(ast.Ident{Pos: s.Pos, Name: s.Name}), c.fragment(s.Amount), c.targets(s.Into)
	return func(a *activation) error {
		k, err := a.openedCursor(d)
		count := bigint(1)
		if err == nil && amount != nil {
			count, err = amount.required(a, bigintType, "the position of FETCH")
		}
		if err != nil {
			return err
		}
		moved := k.move(s.Jump, s.Count*count.Value.Int())
		a.succeeded(moved)
		switch a.setFound(moved > 0); {
		case s.Move:
			return nil
		case moved == 0 && a.isSPL() && a.Dialect == dialect.MySQL:
			return noData.error // There it is fatal unless it is handled.
		case moved == 0 && a.isSPL():
			return noData
		}
		r, err := rowAt(k.rows, k.position-1)
		if err != nil {
			return err
		}
		return a.setRow(targets, r)
	}
}

// returnCursors makes results of those that are still open, in the order of their opening.
func (a *activation) returnCursors() {
	slices.SortFunc(a.open, func(x, y cursor) int { return cmp.Compare(x.order, y.order) })
	count := 0
	for i, k := range a.open {
		if !k.returns {
			continue
		}
		if count++; count > a.ResultSets {
			a.host.Notice("WARNING", sqlerr.New(tooManyResultSets, "cursors beyond the %d of DYNAMIC RESULT SETS are not returned", a.ResultSets))
			return
		}
		a.result.Sets, a.open[i] = append(a.result.Sets, ResultSet{Rows: k.rows, From: k.position, ToTop: k.toTop}), cursor{}
	}
}

// closeAll frees the rows that the activation holds, but for a result that is kept.
func (a *activation) closeAll(kept bool) {
	for i := range a.open {
		a.open[i].close()
	}
	if !kept {
		closeSets(a.result.Sets)
	}
}
