package advice

import (
	"cmp"
	"context"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

const (
	leastQueries = 3
	// An index must cut the rows that a query reads by leastCut, and leave no more than mostRead, which the row executor can take.
	leastCut, mostRead = 20, 10_000
	maxProposals       = 100

	// These are seconds of CPU: for a query that reads an index, and for each entry that it reads.
	querySeconds, entrySeconds = 30e-6, 0.3e-6
	// These are microseconds for each row that is loaded into a table: to store its entry or add it to its group, and to join it to one more table.
	storeMicros, groupMicros, joinMicros = 3, 1, 1
)

// Catalog is what the role that asks can see.
type Catalog interface {
	// Relation returns nil for one that is hidden, absent or in another database.
	Relation(schema.ID) *schema.Relation
	SchemaName(*schema.Relation) string
	Taken(home schema.ID, name string) bool
	Statistics(*schema.Relation) (*schema.Statistics, error)
}

// Proposal is an index, and the logged queries that it would have served.
type Proposal struct {
	Use
	Schema, Name, Kind, DDL string
	Tables                  []string
	Rows                    float64 // That it would hold.
	Saved                   float64 // Of Use.Seconds.
	Upkeep                  float64 // Seconds for each row that changes in one of its tables.

	shape *shape
	read  float64 // The entries that a query would read.
}

type adviser struct {
	Catalog
	binder     *binder.Binder
	statistics map[schema.ID]*schema.Statistics // Nil for a table that the role does not own.
	existing   map[schema.ID]*shape             // By the id of a join index; nil for one with a condition.
	proposals  []*Proposal
}

// Advise returns the indexes that the binder's role could create, in its dialect, with the greatest saving first.
func (h *History) Advise(ctx context.Context, b *binder.Binder, c Catalog) ([]*Proposal, error) {
	a := &adviser{Catalog: c, binder: b, statistics: map[schema.ID]*schema.Statistics{}, existing: map[schema.ID]*shape{}}
	err := h.each(func(r reads, use Use) error { return cmp.Or(context.Cause(ctx), a.consider(r, use)) })
	if err != nil {
		return nil, err
	}
	a.fold()
	for _, p := range a.proposals {
		p.Saved = p.Seconds - float64(p.Queries)*(querySeconds+p.read*entrySeconds)
	}
	worthy := slices.DeleteFunc(a.proposals, func(p *Proposal) bool { return p.Queries < leastQueries || p.Saved <= 0 })
	slices.SortStableFunc(worthy, func(x, y *Proposal) int { return cmp.Compare(y.Saved, x.Saved) })
	worthy = worthy[:min(len(worthy), maxProposals)]
	for i, p := range worthy {
		a.describe(p, worthy[:i])
	}
	return worthy, nil
}

// consider shares a query's time among its parts by the sizes of their tables.
func (a *adviser) consider(r reads, use Use) error {
	for _, id := range r.Scans {
		if err := a.measure(id); err != nil {
			return err
		}
	}
	for _, s := range r.Shapes {
		if slices.ContainsFunc(s.Tables, func(id schema.ID) bool { return a.statistics[id] == nil }) {
			continue
		}
		served, err := a.isServed(s)
		if err != nil {
			return err
		}
		if !served {
			part := use
			part.Seconds *= a.rowsOf(s.Tables) / a.rowsOf(r.Scans)
			if !a.propose(s, part) && s.Else != nil {
				a.propose(s.Else, part)
			}
		}
	}
	return nil
}

func (a *adviser) measure(id schema.ID) error {
	if _, known := a.statistics[id]; known {
		return nil
	}
	rights, err := a.binder.Catalog.Rights(binder.Acting)
	a.statistics[id] = nil
	if t := a.Relation(id); err == nil && t != nil && t.IsTable() && rights.Owns(t.Guard) {
		a.statistics[id], err = a.Statistics(t)
	}
	return err
}

func (a *adviser) rowsOf(tables []schema.ID) float64 {
	rows := 1.0
	for _, id := range tables {
		if s := a.statistics[id]; s != nil {
			rows += float64(s.Rows)
		}
	}
	return rows
}

// isServed reports whether an index that exists by now covers a shape, or the one that could take its place.
func (a *adviser) isServed(s *shape) (bool, error) {
	if s == nil {
		return false, nil
	}
	t := a.Relation(s.Tables[0])
	if len(s.Tables) == 1 && !s.isGrouped() {
		return slices.ContainsFunc(t.AllIndexes(), func(index *schema.Index) bool { return leadsTo(t, index, s) }), nil
	}
	for _, id := range t.JoinIndexes {
		index, err := a.existingShape(id)
		if err != nil || index != nil && index.covers(s) {
			return true, err
		}
	}
	return a.isServed(s.Else)
}

func leadsTo(t *schema.Relation, index *schema.Index, s *shape) bool {
	keys := slices.DeleteFunc(slices.Clone(index.Keys), func(key schema.IndexKey) bool { return key.Partition })
	lacks := func(value term) bool { return t.InOFS() && !index.Holds(value.Fields[0].ID) }
	return index.Where == nil && len(keys) > 0 && has(s.Keys, fieldTerm(field{t.ID, keys[0].Column})) &&
		!slices.ContainsFunc(slices.Concat(s.Keys, s.Values), lacks)
}

func (a *adviser) existingShape(id schema.ID) (*shape, error) {
	if s, known := a.existing[id]; known {
		return s, nil
	}
	index, err := a.binder.Catalog.RelationByID(id)
	if index == nil {
		return nil, err
	}
	d, err := a.binder.JoinIndex(index)
	if err != nil {
		return nil, err
	}
	s, tested := shapeOf(d.JoinIndex, AnyConstant)
	if tested != nil {
		s = nil
	} else {
		s.Keys = []term{newSpeller(d.Tables, AnyConstant).term(d.Values[index.IndexOfField(index.Distribution.Columns[0])])}
	}
	a.existing[id] = s
	return s, nil
}

// propose reports false if an index of that shape cannot be made, or would not do much.
func (a *adviser) propose(s *shape, use Use) bool {
	p := a.estimate(s)
	if p == nil {
		return false
	}
	at := slices.IndexFunc(a.proposals, func(other *Proposal) bool { return other.shape.canTake(s) })
	if at < 0 {
		p.Use, a.proposals = use, append(a.proposals, p)
		return true
	}
	p = a.proposals[at]
	p.add(use)
	p.shape.add(s.Values...)
	p.shape.Measures = with(p.shape.Measures, s.Measures...)
	return true
}

// canTake reports whether an index would serve another's queries too with more columns, and no more rows.
func (s *shape) canTake(other *shape) bool {
	return s.isLike(other) && len(s.Keys) == len(other.Keys) && hasAll(s.Keys, other.Keys) && (!s.isGrouped() || hasAll(s.Values, other.Values))
}

// fold lets a small aggregate index serve the coarser groupings too.
func (a *adviser) fold() {
	for _, coarse := range a.proposals {
		for _, fine := range a.proposals {
			if fine != coarse && fine.Queries > 0 && coarse.Queries > 0 && fine.shape.isGrouped() && fine.Rows <= mostRead && fine.shape.covers(coarse.shape) {
				fine.add(coarse.Use)
				fine.read, coarse.Use = fine.Rows, Use{}
			}
		}
	}
}

// estimate returns nil if an index of that shape cannot be made, or would not do much.
func (a *adviser) estimate(s *shape) *Proposal {
	query, _, ok := a.queryOf(s)
	if !ok {
		return nil
	}
	d, _, err := a.binder.NewJoinIndex(parser.Enclose(a.binder.Dialect, query))
	if err != nil { // Its tables have changed, or this dialect reads it otherwise.
		return nil
	}
	bound, _ := shapeOf(d.JoinIndex, AnyConstant)
	if !hasAll(bound.Values, slices.Concat(s.Keys, s.Values)) || !hasAll(bound.Measures, s.Measures) || !hasAll(bound.Joins, s.Joins) {
		return nil
	}
	// A join is taken to follow keys, and so to have as many rows as its largest table.
	rows, listed := planner.Estimate{Confidence: planner.HighConfidence}, &plan.Project{Input: plan.OneRow()}
	for _, scan := range d.Tables {
		scan.Statistics = a.statistics[scan.Table.ID]
		rows.Rows, listed.Input = max(rows.Rows, float64(scan.Statistics.Rows)), &plan.Join{Left: listed.Input, Right: scan}
	}
	for i, t := range slices.Concat(s.Keys, s.Values) {
		if t.isField() || slices.ContainsFunc(t.Fields, func(f field) bool { return !has(bound.Values, fieldTerm(f)) }) { // Otherwise it adds no group.
			listed.Columns, listed.Exprs = append(listed.Columns, &plan.Column{Of: d.Values[i].Type()}), append(listed.Exprs, d.Values[i])
		}
	}
	estimator := planner.NewEstimator(listed)
	own := *s
	p, keys := &Proposal{shape: &own, Rows: rows.Rows}, estimator.Groups(listed.Columns[:len(s.Keys)], rows)
	if s.isGrouped() {
		p.Rows = estimator.Groups(listed.Columns, rows).Rows
	}
	p.read = p.Rows / max(keys.Rows, 1)
	if keys.Confidence == planner.NoConfidence || p.read > mostRead || p.read*leastCut > rows.Rows || s.isGrouped() && p.Rows*leastCut > rows.Rows {
		return nil
	}
	return p
}
