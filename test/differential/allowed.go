package differential

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

// allowance is a documented difference. docs/compatibility.md lists them under these names.
type allowance string

// Each of these is shown to be the cause by rewriting the query, after which the servers must agree.
const (
	numericScale  allowance = "scale"
	numericPlaces allowance = "places"
	charPadding   allowance = "padding"
	floatSums     allowance = "float sums"
)

// Each of these is shown by finding a part of the query on which the other server fails too.
const (
	narrowerRange   allowance = "range"
	evaluationOrder allowance = "order of evaluation"
)

// badDates is for text that both refuse as a date or a time, one for its form and the other for its range.
const badDates allowance = "bad dates"

// refusals is for a query that Tarn refuses in one of these words.
const refusals allowance = "refusals"

var (
	refusalOfNesting  = regexp.MustCompile(`^0A000 an array of (arrays|more than one dimension)`)
	refusalOfFullJoin = regexp.MustCompile(`^0A000 .* subquery in a non-inner join condition`)
)

// additions is for a query that PostgreSQL refuses in one of these words.
const additions allowance = "additions"

var refusalsOfAdditions = regexp.MustCompile(`^(0A000 FULL JOIN is only|42803 subquery uses ungrouped column|42P(08|18) .* parameter|42725 .*unknown|42883 operator does not exist: .*\[\] \S+ .*\[\]|42883 function (min|max)\((boolean|uuid)\))`)

var rewritable = []allowance{numericScale, numericPlaces, charPadding, floatSums}

// rewrite holds, for each server, a format to put a node in.
type rewrite struct {
	allowance      allowance
	tarn, postgres string
}

func rewritten(n *node, a allowance, tarn, postgres string) *node {
	outer := fixed(hole, n)
	outer.rewrite = &rewrite{a, tarn, postgres}
	return outer
}

// printed marks a value that becomes text, which shows the scale of a numeric.
func printed(n *node) *node {
	if n.typ != numeric || !n.looseScale {
		return n
	}
	return rewritten(n, numericScale, "trim_scale({})", "trim_scale({})")
}

const samePadding = "CAST({} AS char(8))"

// padded marks a value that shares a column with others.
func padded(n *node) *node {
	if n.typ != char {
		return n
	}
	return rewritten(n, charPadding, samePadding, samePadding)
}

// mixed marks an expression that takes its value from one of several places.
func mixed(n *node) *node {
	if n.looseScale = n.typ == numeric; n.typ == char {
		n.rewrite = &rewrite{charPadding, samePadding, samePadding}
	}
	return n
}

// subjectTo applies the mark at the start of a form.
func (n *node) subjectTo(mark string) *node {
	switch mark {
	case "scale":
		n.looseScale = true
	case "places": // PostgreSQL is made to compute many more places, and then both round to fewer than Tarn keeps.
		n.looseScale, n.rewrite = true, &rewrite{numericPlaces, "round({}, 4)", "round({}, 4)"}
		for i, arg := range n.args {
			if !slices.Contains([]*sqlType{float4, float8}, arg.typ) {
				n.args[i] = rewritten(arg, numericPlaces, hole, "round(CAST({} AS numeric), 40)")
			}
		}
	case "sum": // Small integers add up exactly in any order. What is computed from the sums is then rounded.
		rounded := fmt.Sprintf("CAST(round({} * 1024 + 0.123) AS %s)", n.typ.name)
		n.rewrite = &rewrite{floatSums, rounded, rounded}
		for i, arg := range n.args {
			small := fmt.Sprintf("CAST(CASE WHEN {} IS NOT NULL THEN least(greatest(round({}), -100), 100) END AS %s)", arg.typ.name)
			n.args[i] = rewritten(arg, floatSums, small, small)
		}
	}
	return n
}

// rangeCheck is a function in PostgreSQL that fails on a value for which Tarn's bare numeric or its interval has no room.
const (
	rangeCheck       = "in_range_of_tarn"
	rangeCode        = "22T00"
	createRangeCheck = `CREATE FUNCTION ` + rangeCheck + `(n numeric) RETURNS numeric STRICT IMMUTABLE LANGUAGE plpgsql AS $$
		BEGIN IF NOT abs(n) < 1e22 THEN RAISE SQLSTATE '` + rangeCode + `'; END IF; RETURN n; END $$;
		CREATE FUNCTION ` + rangeCheck + `(i interval) RETURNS interval STRICT IMMUTABLE LANGUAGE plpgsql AS $$
		BEGIN IF NOT isfinite(i) THEN RAISE SQLSTATE '` + rangeCode + `'; END IF; RETURN i; END $$`
)

// refusalsOfText quote the value, which shows for itself that no numeric of Tarn's holds it.
var refusalsOfText = regexp.MustCompile(`(?i)^(22003 "[-.\d]+e[-+]?([3-9]\d|\d{3})" is out of range for type numeric|0A000 the numeric value "(nan|-?infinity)")`)

var refusalsOfRange = regexp.MustCompile(`^(22003 .*numeric|0A000 (an infinite interval|extracting an infinite numeric))`)

// verdict is how a query's outcomes compare.
type verdict struct {
	tarn, postgres outcome
	allowed        []allowance
	agree          bool
}

// judge runs a query on both servers. If they differ, it looks for the evidence that allows that.
func (p *pair) judge(q *trial) verdict {
	v := verdict{tarn: p.ask(q, q.root, false, nil), postgres: p.ask(q, q.root, true, nil)}
	if v.allowed, v.agree = p.reconcile(q, v.tarn, v.postgres, nil); v.agree {
		return v
	}
	present := slices.DeleteFunc(slices.Clone(rewritable), func(a allowance) bool {
		return !q.root.holds(func(n *node) bool { return n.rewrite != nil && n.rewrite.allowance == a })
	})
	attempts := slices.Collect(slices.Chunk(present, 1))
	if len(present) > 1 {
		attempts = append(attempts, present)
	}
	for _, without := range attempts {
		tarn, postgres := p.ask(q, q.root, false, without), p.ask(q, q.root, true, without)
		// A rewriting that only brings in an error, or only changes a type, proves nothing.
		if tarn.failed() && !v.tarn.failed() && !v.postgres.failed() || !v.tarn.failed() && !v.postgres.failed() && !slices.Equal(v.tarn.types, v.postgres.types) {
			continue
		}
		if more, agree := p.reconcile(q, tarn, postgres, without); agree {
			v.allowed, v.agree = append(slices.Clone(without), more...), true
			break
		}
	}
	return v
}

// reconcile accepts outcomes that are the same, or whose errors the other server can be made to raise as well.
func (p *pair) reconcile(q *trial, tarn, postgres outcome, without []allowance) ([]allowance, bool) {
	switch {
	case tarn.equal(postgres):
		return nil, true
	case refusalsOfAdditions.MatchString(postgres.code+" "+postgres.message) && !strings.HasPrefix(tarn.code, "XX"):
		return []allowance{additions}, true
	case refusalsOfRange.MatchString(tarn.code+" "+tarn.message) && p.raises(q, true, rangeCode, append(slices.Clone(without), narrowerRange), true):
		return []allowance{narrowerRange}, true
	case q.describeOnly && !tarn.failed() && !postgres.failed():
		return []allowance{charPadding}, slices.EqualFunc(tarn.types, postgres.types, func(ours, theirs uint32) bool {
			return ours == theirs || theirs == char.oid && (ours == text.oid || ours == varchar.oid) || theirs == pgtype.BPCharArrayOID && ours == texts.oid
		})
	case refusalOfNesting.MatchString(tarn.code+" "+tarn.message) && q.describeOnly,
		refusalOfFullJoin.MatchString(tarn.code+" "+tarn.message) && strings.Contains(q.root.String(), " FULL JOIN "):
		return []allowance{refusals}, true
	case refusalsOfText.MatchString(tarn.code + " " + tarn.message):
		return []allowance{narrowerRange}, true
	case tarn.failed() && !isDataError(tarn.code) && !strings.HasPrefix(tarn.code, "42") && !refusalsOfRange.MatchString(tarn.code+" "+tarn.message):
		return nil, false
	case min(tarn.code, postgres.code) == "22007" && max(tarn.code, postgres.code) == "22008" && strings.Contains(tarn.message+postgres.message, `"`):
		return []allowance{badDates}, true
	case tarn.failed() && postgres.failed():
		return []allowance{evaluationOrder}, p.raises(q, true, tarn.code, without, true) || p.raises(q, false, postgres.code, without, true)
	case isDataError(tarn.code): // The error must be one that no WHERE, FILTER, CASE or COALESCE guards against.
		return []allowance{evaluationOrder}, p.raises(q, true, tarn.code, without, false)
	case isDataError(postgres.code):
		return []allowance{evaluationOrder}, p.raises(q, false, postgres.code, without, true) || p.foldsAcrossQueries(q, postgres.code, without) ||
			p.refusesTheOperand(q, postgres, without)
	}
	return nil, false
}
