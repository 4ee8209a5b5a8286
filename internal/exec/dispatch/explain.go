package dispatch

import (
	"context"
	"fmt"

	"github.com/tarn-db/tarn/internal/sql/plan"
)

// Explain describes where the job runs, its operators, and what each scan reads.
// With verbose it adds the SQL that the worker is given.
func (j *Job) Explain(ctx context.Context, verbose bool) ([]string, error) {
	lines, q, s := []string{"row executor"}, j.root.query, j.root.step
	notes := map[*plan.Scan][]string{}
	if j.root.attempt != nil {
		q = j.root.attempt.query
	}
	if s != nil {
		lines[0], s = "column step", new(*s)
		if _, err := j.write(ctx, s); err != nil {
			return nil, err
		}
		sources, err := j.dispatcher.Node.Explain(ctx, s.step)
		if err != nil {
			return nil, err
		}
		for i, scan := range s.scans {
			p := scan.pruning
			notes[scan.node] = []string{
				fmt.Sprintf("stored: rows=%d delta rows=%d", scan.node.Statistics.Rows, p.DeltaRows),
				fmt.Sprintf("after pruning: manifests=%d of %d, objects=%d of %d", p.ManifestsRead, p.Manifests, p.ObjectsRead, p.Objects),
				fmt.Sprintf("read from: cached segments=%d, objects=%d", sources[i].Segments, sources[i].Objects),
			}
		}
	}
	printer := plan.Printer{Env: j.env, Notes: func(scan *plan.Scan) []string { return notes[scan] }}
	for _, line := range printer.Lines(q.Input) {
		lines = append(lines, "  "+line)
	}
	if verbose && s != nil {
		lines = append(lines, "engine SQL: "+s.step.SQL)
	}
	return lines, nil
}
