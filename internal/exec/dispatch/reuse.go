package dispatch

import (
	"context"
	"time"

	"github.com/tarn-db/tarn/internal/exec/resultcache"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/distribute"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

// Reader is one who wants the rows of a query for their own sake, and not for a change or a definition.
type Reader interface {
	// NeedsWorker is told that the query, which it must not change, is more than the row executor can do. It
	// returns the cache that may answer in the worker's place, or nil, and the role whose results those are.
	NeedsWorker(*plan.Query) (*resultcache.Cache, schema.ID)
}

// reuse is a job's dealings with the result cache.
type reuse struct {
	cache    *resultcache.Cache // Nil if the job has none.
	key      resultcache.Key
	versions []resultcache.Version
	hit      bool
	draft    *resultcache.Draft
}

// identify finds what the job's result would be kept under. Planning for a worker changes the query, so this comes first.
func (j *Job) identify(ctx context.Context) (err error) {
	q := j.root.query
	cache, role := j.reader.NeedsWorker(q)
	if cache == nil {
		return nil
	}
	digest, repeatable := resultcache.DigestOf(q)
	var versions []resultcache.Version
	plan.EachScan(q.Input, func(scan *plan.Scan) {
		if repeatable {
			var version resultcache.Version
			version, repeatable, err = j.version(ctx, scan)
			versions = append(versions, version)
		}
	})
	if repeatable {
		j.reuse = reuse{cache: cache, key: resultcache.Key{Plan: digest, Role: role}, versions: versions}
	}
	return err
}

// version reports false if the scan sees rows that no number stands for, such as its transaction's own.
func (j *Job) version(ctx context.Context, scan *plan.Scan) (_ resultcache.Version, known bool, _ error) {
	if scan.Table.InBFS() {
		var at txn.Timestamp
		at, known = j.tx.Version(tree.Stem(scan.Table.Primary.Tree))
		return resultcache.Version(at), known, nil
	}
	if j.dispatcher.Tables.Wrote(j.tx, scan.Table.ID) {
		return 0, false, nil
	}
	snapshot, err := j.snapshot(ctx, scan)
	if err != nil {
		return 0, false, err
	}
	return resultcache.Version(snapshot.Version()), true, nil
}

// recall returns the job's rows if the cache has them. The job has been planned and admitted as if it would
// run, and its compute group is checked too, so a rule that refuses a query also refuses its cached result.
func (j *Job) recall() (_ *spool.Spool, err error) {
	r, began := &j.reuse, time.Now()
	if r.cache == nil {
		return nil, nil
	}
	if r.key.Group, r.key.Split, err = j.groupOf(j.root); err != nil {
		return nil, err
	}
	out := j.dispatcher.Spools.New(j.root.query.Types())
	if r.draft, err = r.cache.Replay(r.key, r.versions, out.Types(), out.Append); r.draft != nil || err != nil {
		out.Close()
		return nil, err
	}
	r.hit, j.measured = true, false
	j.report(StepReport{Kind: resultcache.StepKind, Began: began, Rows: out.Rows(), SpoolBytes: out.Size()}, nil)
	return out, nil
}

// groupOf returns the compute group that any of a task's steps would run in.
func (j *Job) groupOf(t *task) (group schema.ID, mode distribute.Mode, err error) {
	if t.step != nil {
		return j.groupFor(t.step.query)
	}
	for i := 0; i < len(t.stages) && group == 0 && err == nil; i++ {
		group, mode, err = j.groupOf(t.stages[i])
	}
	return group, mode, err
}

// Recalled reports whether the job's rows came from the result cache.
func (j *Job) Recalled() bool { return j.reuse.hit }
