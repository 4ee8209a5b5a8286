package dispatch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/compute"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/distribute"
	"github.com/tarn-db/tarn/internal/sql/explain"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/offload"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/trino"
)

// Trino is the Trino cluster of a request's compute group.
type Trino struct {
	*compute.TrinoTerms
	Client *trino.Client // Nil if it is down.
	Always bool          // See [offload.Cluster].
	Log    *slog.Logger

	// The next three say how the Iceberg catalog names an edition of a table, and Withheld why it would not hand one over.
	Namespace string
	TableName func(table schema.ID, edition string) string
	FieldName func(schema.FieldID) string
	Withheld  func(table schema.ID) (string, error)
}

// TrinoFinder returns nil if the request has no Trino cluster. It is asked only for a query that could use one.
type TrinoFinder func() (*Trino, error)

// offloading is the plan with Trino that is tried before a step, which stays ready to run whole in its place.
type offloading struct {
	*offload.Plan
	to       *Trino
	outcomes []explain.Outcome // Of the parts that have run.
	failure  error             // Why the step ran whole after all.
}

// cutForTrino returns nil if q, which has its snapshots and is not yet optimized, has no cluster.
func (j *Job) cutForTrino(q *plan.Query) (_ *offloading, err error) {
	if j.findTrino == nil || !distribute.Wanted(q) {
		return nil, nil
	}
	to, _ := j.findTrino() // The job meets any error again as it starts.
	if to == nil {
		return nil, nil
	}
	if to.Down {
		return &offloading{to: to, Plan: &offload.Plan{Kept: []string{"its cluster has failed; see StateReason in DBC.ComputeProfilesV"}}}, nil
	}
	withheld := map[schema.ID]string{}
	plan.EachScan(q.Input, func(scan *plan.Scan) {
		if _, known := withheld[scan.Table.ID]; err == nil && !known && scan.Table.InOFS() {
			withheld[scan.Table.ID], err = to.Withheld(scan.Table.ID)
		}
	})
	if err != nil {
		return nil, err
	}
	locate := func(scan *plan.Scan) (name, obstacle string) {
		edition, obstacle := j.editionOf(scan)
		if why := withheld[scan.Table.ID]; why != "" {
			obstacle = "is not handed out by the Iceberg catalog: " + why
		}
		if obstacle != "" {
			return "", "table " + scan.Table.Name + " " + obstacle
		}
		return fmt.Sprintf(`"%s".%s."%s"`, strings.ReplaceAll(to.Profile.Trino.Catalog, `"`, `""`), to.Namespace, to.TableName(scan.Table.ID, edition)), ""
	}
	return &offloading{to: to, Plan: offload.Cut(q, j.env, offload.Cluster{Locate: locate, FieldName: to.FieldName, Always: to.Always})}, nil
}

// editionOf is [ofs.Snapshot.Edition], for the columns that Trino reads as we do.
func (j *Job) editionOf(scan *plan.Scan) (edition, obstacle string) {
	t, snapshot := scan.Table, j.snapshots[tableAt{scan.Table.ID, scan.AsOf}]
	if t.IsPrivate() {
		return "", "is on the primary's own disk"
	}
	columns := make([]schema.Column, len(scan.Fields))
	for i, field := range scan.Fields {
		columns[i] = t.Columns[t.IndexOfField(field)]
	}
	if edition, obstacle = snapshot.Edition(columns); obstacle != "" {
		return "", obstacle
	}
	for _, c := range columns {
		// Trino finds a column of an object by its id, and then again by its name in lower case.
		if slices.ContainsFunc(t.Columns, func(other schema.Column) bool { return other.ID != c.ID && strings.EqualFold(other.Name, c.Name) }) {
			return "", "has two columns whose names differ only in case"
		}
		if _, isTime := function.TrinoLayouts[c.Type.Kind]; isTime && !snapshot.Within(c.ID, func(v types.Value) bool { return function.TrinoHolds(c.Type, v) }) {
			return "", "may have a value in column " + c.Name + " that is outside the years 1 to 9999, or is 24:00"
		}
	}
	return edition, ""
}

// runOnTrino runs the parts of a task that Trino takes. It returns their rows if they are the task's. Otherwise
// it leaves in the task the step that is still to be run: the rest, or the whole if Trino has failed.
func (j *Job) runOnTrino(ctx context.Context, t *task) (*spool.Spool, error) {
	o := t.step.offloading
	if o == nil || o.Parts == nil {
		return nil, nil
	}
	var results []*spool.Spool
	for _, part := range o.Parts {
		rows, err := j.runPart(ctx, o, part)
		if results = append(results, rows); err != nil || o.failure != nil {
			for _, rows := range results {
				rows.Close()
			}
			return nil, err
		}
	}
	if o.Rest == nil {
		return results[0], nil
	}
	for i, rows := range results {
		rows.Finish(nil)
		j.Own(rows)
		j.Supply(o.Parts[i].Part, rows)
	}
	return nil, j.planRest(ctx, t)
}

// runPart returns a spool even if it fails. A failure that our own nodes may not meet is noted, and is no error.
func (j *Job) runPart(ctx context.Context, o *offloading, part *offload.Part) (rows *spool.Spool, err error) {
	to, began := o.to, time.Now()
	rows = j.dispatcher.Spools.New(part.Types())
	if !to.Trusted {
		err = to.Client.Greet(ctx)
	}
	var use trino.Use
	if err == nil {
		use, err = to.Client.Run(ctx, part.SQL, part.Types(), rows.Append)
	}
	outage, isOutage := errors.AsType[*trino.Outage](err)
	declined, isDeclined := errors.AsType[*trino.Declined](err)
	switch {
	case isOutage:
		o.failure = errors.New("its cluster failed; see StateReason in DBC.ComputeProfilesV")
		j.dispatcher.Compute.Found(to.TrinoTerms, outage)
	case !to.Trusted && (err == nil || isDeclined):
		to.Trusted = true
		j.dispatcher.Compute.Found(to.TrinoTerms, nil)
	}
	if isDeclined {
		if o.failure = declined; !declined.OfData {
			to.Log.Warn("Trino could not run a step, which runs on our own nodes", "group", to.Name, "profile", to.Profile.Name, "error", declined)
		}
	}

	report := StepReport{
		Kind: "trino", Began: began, Delay: use.Queued, Rows: rows.Rows(), SpoolBytes: rows.Size(), ObjectBytes: use.BytesRead,
		EstimatedRows: int64(planner.NewEstimator(part.Query.Input).Of(part.Query.Input).Rows),
	}
	nodes := min(max(use.Nodes, 1), mostTrinoNodes)
	report.CPU = slices.Repeat([]time.Duration{use.CPU / time.Duration(nodes)}, nodes) // Trino tells only the sum.
	if o.failure != nil {
		j.report(report, err)
		return rows, context.Cause(ctx)
	}
	report.Group, report.Cluster = to.Name, to.Profile.Name
	j.report(report, err)
	o.outcomes = append(o.outcomes, explain.Outcome{Rows: rows.Rows(), Took: time.Since(began)})
	return rows, err
}

const mostTrinoNodes = 10_000

// planRest puts in a task the step that reads Trino's rows.
func (j *Job) planRest(ctx context.Context, t *task) error {
	defer func(was TrinoFinder) { j.findTrino = was }(j.findTrino)
	j.findTrino = nil
	rest, err := j.planStep(ctx, t.step.offloading.Rest)
	if err == nil {
		rest.offloading, t.step = t.step.offloading, rest
	}
	return err
}

// explainOffloaded tells the steps that Trino runs, and then any of our own.
func (j *Job) explainOffloaded(ctx context.Context, w *explain.Writer, t *task) (err error) {
	o := t.step.offloading
	site, kept := explain.Trino{Group: o.to.Name, Profile: o.to.Profile.Name}, o.Kept
	sent := o.Parts != nil && o.failure == nil
	if o.failure != nil {
		kept = []string{"it was tried, and " + o.failure.Error()}
	}
	for i := 0; sent && i < len(o.Parts); i++ {
		p := explain.WorkerPlan{Query: o.Parts[i].Query, SQL: o.Parts[i].SQL}
		if i < len(o.outcomes) {
			p.Outcome = &o.outcomes[i]
		}
		w.OnTrino(site, o.Parts[i].Part, p)
	}
	if sent && o.Rest != nil && !j.measured {
		err = j.planRest(ctx, t)
	}
	if err == nil && (!sent || o.Rest != nil) {
		err = j.explainOwn(ctx, w, t)
	}
	if err == nil {
		w.KeptFromTrino(site, kept)
	}
	return err
}
