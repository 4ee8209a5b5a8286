package differential

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// trial is a query and how it is sent.
type trial struct {
	root   *node
	layout int
	stores string // The layout's name.
	zone   string
	off    string // A rule of the planner that does not run, if any.
	protocol
}

type protocol struct {
	extended, declared, binaryParameters, binaryResults bool
	// describeOnly is for a query with a wrong type in it. If it is valid, nothing says that its answer is determined.
	describeOnly bool
}

// phases are the rules that fire on small tables. A quarter of the queries run without one.
var phases = []string{"prune_columns", "push_conditions", "thin_screens", "join_long_lists", "simplify_rankings"}

// newTrial draws the query with a number. One in eight has the shape of the one before it, for the plan cache.
func newTrial(seed, number uint64, layouts []layout) *trial {
	shape := number
	if number%8 == 1 {
		shape--
	}
	g := &generator{Rand: rand.New(rand.NewPCG(seed, mix(shape))), values: rand.New(rand.NewPCG(^seed, mix(number)))}
	g.extreme, g.mistype, g.blocks = g.oneIn(6), g.oneIn(12), pick(g.Rand, []int{1, 1, 2, 2, 3, 3, 4})
	g.joins, g.products = 4, 1
	q := &trial{layout: g.IntN(len(layouts)), zone: g.word("UTC", "UTC", "America/New_York")}
	q.stores = layouts[q.layout].name
	if turn := shape / 8 % 20; turn < uint64(len(phases)) {
		q.off = phases[turn]
	}
	if g.oneIn(2) || g.mistype {
		q.protocol = protocol{true, g.oneIn(2), g.oneIn(2), g.oneIn(2), g.mistype}
	}
	q.root = g.statement()
	q.describeOnly = q.describeOnly && !g.mistype
	return q
}

// mix spreads neighbouring numbers, whose streams would otherwise start alike.
func mix(n uint64) uint64 { return n * 0x9e3779b97f4a7c15 }

func (q *trial) String() string {
	r := q.renderer(false, nil)
	text := fmt.Sprintf("%s;\n  -- %s, %s", r.render(q.root), q.stores, q.zone)
	if q.off != "" {
		text += ", without " + q.off
	}
	if q.extended {
		text += fmt.Sprintf(", %+v", q.protocol)
	}
	for i, n := range r.bound {
		text += fmt.Sprintf(", $%d = %s", i+1, n)
	}
	return text
}

func (q *trial) renderer(postgres bool, without []allowance) *renderer {
	return &renderer{postgres: postgres, without: without, parameters: q.extended, declared: q.declared}
}

// outcome is a server's answer. Its rows are sorted unless the query orders them.
type outcome struct {
	code, message string
	types         []uint32
	rows          []string
}

func (o outcome) failed() bool { return o.code != "" }

// isDataError reports a cardinality violation or a data exception, which only running a query can meet.
func isDataError(code string) bool {
	return strings.HasPrefix(code, "21") || strings.HasPrefix(code, "22")
}

func (o outcome) equal(other outcome) bool {
	return o.code == other.code && slices.Equal(o.types, other.types) && slices.Equal(o.rows, other.rows)
}

// connection remembers its settings.
type connection struct {
	*pgconn.PgConn
	zone, off string
}

// pair is connections to PostgreSQL and to each of Tarn's layouts, for one goroutine.
type pair struct {
	ctx      context.Context
	postgres *connection
	tarn     []*connection
	encoded  map[string][]byte // The binary forms of literals.
	lost     error             // The first failure that was not a server's answer.
}

// ask sends a query, or a probe made from its parts, in the trial's way.
func (p *pair) ask(q *trial, query *node, postgres bool, without []allowance) outcome {
	conn, r := p.tarn[q.layout], q.renderer(postgres, without)
	if postgres {
		conn = p.postgres
	}
	if conn.zone != q.zone {
		conn.zone = q.zone
		p.note(conn.Exec(p.ctx, "SET TIME ZONE "+quoted(q.zone)).Close())
	}
	if conn.off != q.off && !postgres {
		conn.off = q.off
		p.note(conn.Exec(p.ctx, "SET disabled_rules = "+quoted(q.off)).Close())
	}
	result := p.send(conn, q.protocol, r.render(query), r)
	if e, ok := errors.AsType[*pgconn.PgError](result.Err); ok {
		return outcome{code: e.Code, message: e.Message + " " + e.Detail}
	}
	p.note(result.Err)
	var o outcome
	for _, field := range result.FieldDescriptions {
		o.types = append(o.types, field.DataTypeOID)
	}
	for _, row := range result.Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = show(result.FieldDescriptions[i], cell)
		}
		o.rows = append(o.rows, strings.Join(cells, " | "))
	}
	if !query.isOrdered() {
		slices.Sort(o.rows)
	}
	return o
}

func (n *node) isOrdered() bool {
	if len(n.args) == 0 {
		return false
	}
	last := n.args[len(n.args)-1]
	return last.ordered || last.query && last.isOrdered()
}

func (p *pair) note(err error) {
	if p.lost == nil {
		p.lost = err
	}
}

func (p *pair) send(conn *connection, how protocol, text string, r *renderer) *pgconn.Result {
	if !how.extended {
		results := conn.Exec(p.ctx, text)
		result := &pgconn.Result{}
		if results.NextResult() {
			result = read(results.ResultReader())
		}
		result.Err = results.Close()
		return result
	}
	values, oids, formats := make([][]byte, len(r.bound)), make([]uint32, len(r.bound)), make([]int16, len(r.bound))
	for i, n := range r.bound {
		if how.declared && !n.value.untyped {
			oids[i] = n.typ.oid
		}
		switch {
		case n.value.null:
		case how.binaryParameters && !n.value.untyped:
			values[i], formats[i] = p.encode(n), pgtype.BinaryFormatCode
		default:
			values[i] = append([]byte{}, n.value.text...)
		}
	}
	if how.describeOnly {
		description, err := conn.Prepare(p.ctx, "", text, oids)
		if err != nil {
			return &pgconn.Result{Err: err}
		}
		return &pgconn.Result{FieldDescriptions: description.Fields}
	}
	var resultFormats []int16
	if how.binaryResults {
		resultFormats = []int16{pgtype.BinaryFormatCode}
	}
	return read(conn.ExecParams(p.ctx, text, values, oids, formats, resultFormats))
}

// read also keeps the columns of a result that has no rows.
func read(reader *pgconn.ResultReader) *pgconn.Result {
	fields := slices.Clone(reader.FieldDescriptions())
	result := reader.Read()
	result.FieldDescriptions = fields
	return result
}

// encode has PostgreSQL write a literal in binary. A time without an offset is taken in whichever zone is set.
func (p *pair) encode(n *node) []byte {
	query := "SELECT " + quoted(n.value.text) + "::" + n.typ.name
	if p.encoded[query] == nil {
		result := p.postgres.ExecParams(p.ctx, query, nil, nil, nil, []int16{pgtype.BinaryFormatCode}).Read()
		if p.note(result.Err); result.Err == nil {
			p.encoded[query] = append([]byte{}, result.Rows[0][0]...)
		}
	}
	return p.encoded[query]
}

// show prints a value. Any of NaN's patterns of bits will do, and so will either hint of whether an array has NULLs.
func show(field pgconn.FieldDescription, cell []byte) string {
	switch {
	case cell == nil:
		return "NULL"
	case field.Format == pgtype.TextFormatCode:
		return quoted(string(cell))
	case field.DataTypeOID == pgtype.Float8OID && len(cell) == 8:
		return fmt.Sprint(math.Float64frombits(binary.BigEndian.Uint64(cell)))
	case field.DataTypeOID == pgtype.Float4OID && len(cell) == 4:
		return fmt.Sprint(math.Float32frombits(binary.BigEndian.Uint32(cell)))
	case (field.DataTypeOID == integers.oid || field.DataTypeOID == texts.oid) && len(cell) > 8:
		return fmt.Sprintf("x%x%x", cell[:4], cell[8:])
	}
	return fmt.Sprintf("x%x", cell)
}
