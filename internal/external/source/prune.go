package source

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
)

// Prune returns the files whose constants and bounds leave room for a wanted row.
func (s *Scan) Prune(ctx context.Context, files []File) ([]File, error) {
	files = admitted(files, s.Table, s.Predicates)
	varies := func(e plan.Expr) bool {
		column, isColumn := e.(*plan.Column)
		if !isColumn {
			return plan.IsVolatile(e) || plan.IsSubquery(e)
		}
		at := slices.Index(s.Columns, column)
		return at < 0 || slices.ContainsFunc(files, func(f File) bool {
			_, constant := f.Constants[s.Fields[at]]
			return !constant
		})
	}
	var tests []plan.Expr
	for _, condition := range s.Conditions {
		if len(files) > 0 && !plan.Contains(condition, varies) && rowexec.Supports(&plan.Filter{Input: s.Scan, Condition: condition}) {
			tests = append(tests, condition)
		}
	}
	if tests == nil {
		return files, nil
	}
	return s.passing(ctx, files, tests)
}

// passing returns the files whose constants meet all of some conditions.
func (s *Scan) passing(ctx context.Context, files []File, tests []plan.Expr) (kept []File, err error) {
	number, read := &plan.Column{Name: "file", Of: types.Of(types.Int8)}, plan.PlacesRead(s.Columns, tests...)
	list := &plan.Values{Columns: []*plan.Column{number}}
	for _, at := range read {
		list.Columns = append(list.Columns, s.Columns[at])
	}
	for i, f := range files {
		row := []plan.Expr{plan.Bigint(int64(i))}
		for _, at := range read {
			row = append(row, &plan.Const{Of: s.Columns[at].Of, Value: f.Constants[s.Fields[at]]})
		}
		list.Rows = append(list.Rows, row)
	}
	q := &plan.Query{Branch: plan.Branch{Input: &plan.Filter{Input: list, Condition: plan.Logic(plan.And, tests...)}, Columns: list.Columns[:1]}}
	program := rowexec.Compile(q, nil)
	if program == nil {
		return files, nil
	}
	err = program.Batches(&rowexec.Run{Ctx: ctx, Env: s.Env}, func(b arrow.RecordBatch) error {
		for row := range batch.Rows(q.Types(), b) {
			kept = append(kept, files[row[0].Int()])
		}
		return nil
	})
	return kept, err
}

func admitted(files []File, t *schema.Relation, where []schema.Predicate) []File {
	if len(where) == 0 {
		return files
	}
	return slices.DeleteFunc(slices.Clone(files), func(f File) bool {
		return slices.ContainsFunc(where, func(p schema.Predicate) bool {
			if p.Comparison == schema.In && len(p.Values) == 0 {
				return true
			}
			r, known := f.rangeOf(t, p.Column)
			return known && !r.Admits(p.Comparison, p.Values)
		})
	})
}

func (f *File) rangeOf(t *schema.Relation, field schema.FieldID) (r bounds.Range, known bool) {
	if value, constant := f.Constants[field]; constant {
		r.Type = t.Columns[t.IndexOfField(field)].Type
		r.Add(value)
		return r, true
	}
	r, known = f.Bounds[field]
	return r, known
}

// Statistics describe some fields of the listed files.
func (l *Listing) Statistics(t *schema.Relation, fields []schema.FieldID) *schema.Statistics {
	statistics := &schema.Statistics{Columns: map[schema.FieldID]schema.ColumnStatistics{}}
	sets := make([]bounds.Set, len(l.Files))
	for i, f := range l.Files {
		if statistics.Rows += f.Rows; f.Deleted != nil {
			statistics.Rows -= min(f.Rows, int64(f.Deleted.GetCardinality()))
		}
		sets[i] = make(bounds.Set, len(fields))
		for _, field := range fields {
			if r, known := f.rangeOf(t, field); known {
				sets[i][field] = r
			}
		}
	}
	for field, r := range bounds.Union(sets) {
		statistics.Columns[field] = schema.ColumnStatistics{Min: r.Min, Max: r.Max, NoNulls: r.Nulls == 0, Distinct: distinctBound(r, statistics.Rows)}
	}
	return statistics
}

// distinctBound guesses that whole numbers and dates fill their range, as keys do. It returns 0 for other types.
func distinctBound(r bounds.Range, rows int64) int64 {
	if !r.Type.IsInteger() && !r.Type.Is(types.Date) || r.Min.IsNull() || r.Max.IsNull() {
		return 0
	}
	return int64(min(float64(r.Max.Int())-float64(r.Min.Int())+1, float64(rows)))
}
