package dbc

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
	"github.com/tarn-db/tarn/internal/workload"
)

// WorkloadHost is what the views of workloads need of the session that runs a statement.
type WorkloadHost interface {
	Workloads() *workload.Manager
	Backend() *activity.Backend
}

const thresholdColumns = "cpuseconds float8, iomb float8, spoolmb float8, elapsedseconds float8, delayseconds float8, skewpercent float8"

func init() {
	view := func(name string, rows func(*dictionary.Dictionary, emit) error, columns string) {
		add(dictionary.Table{Name: name, Columns: columns, Rows: rows, Live: true})
	}
	view("workloadsv", eachWorkload(workloadRow), `wdid int8, wdname text, priority text, filteraction text, evalorder int4, slgshare int4, memoryshare int4,
		maxconcurrency int4, shortlane text, shortconcurrency int4, onlimit text, maxqueue int4, builtin text, createtimestamp timestamptz`)
	view("workloadcriteriav", forOperators(eachWorkload(criterionRows)), "wdid int8, wdname text, criterion text, criterionvalue text")
	view("workloadexceptionsv", eachWorkload(exceptionRows), "wdid int8, wdname text, rulename text, "+thresholdColumns+", pernode text, exceptionaction text, targetwdname text")
	view("exceptrulesv", exceptRuleRows, "rulename text, "+thresholdColumns+", exceptionaction text")
	view("resourcepoolusersv", forOperators(poolUserRows), "wdid int8, wdname text, username text, profilename text")
	view("workloadstatusv", forOperators(workloadStatusRows), `wdid int8, wdname text, running int4, delayed int4, requests int8, cputime float8, iokb float8,
		delays int8, delaytime float8, rejected int8, moved int8, aborted int8, logged int8`)
	view("workloadrequestsv", requestRows, `sessionid int4, username text, requeststate text, delayedby text, wdid int8, wdname text, currentwdid int8,
		currentwdname text, starttime timestamptz, runtime float8, delaytime float8, ampcputime float8, reqiokb float8, spoolusage int8, querytext text,
		membername text`)
}

// operates reports whether the current role may see whom the rules are about, and everyone's requests.
func operates(d *dictionary.Dictionary) (bool, error) {
	scope := d.Scope()
	guard, err := scope.Catalog.SystemGuard(scope.Txn)
	return d.Rights().Has(guard, schema.ManageWorkload) || d.Rights().Inherits(catalog.ReadAllStats), err
}

func forOperators(rows func(*dictionary.Dictionary, emit) error) func(*dictionary.Dictionary, emit) error {
	return func(d *dictionary.Dictionary, emit emit) error {
		if may, err := operates(d); !may || err != nil {
			return err
		}
		return rows(d, emit)
	}
}

func storedRules(d *dictionary.Dictionary) (*catalog.WorkloadRules, error) {
	scope := d.Scope()
	return scope.Catalog.WorkloadRules(scope.Txn)
}

func compiledRules(d *dictionary.Dictionary) (*workload.Ruleset, error) {
	stored, err := storedRules(d)
	if err != nil {
		return nil, err
	}
	return workload.Compile(stored)
}

func idAndName(w *workload.Workload) row { return row{int64(w.ID), w.Name} }

// eachWorkload has rows for each in the statement's snapshot, which start with its id and name.
func eachWorkload(rows func(*workload.Workload, emit)) func(*dictionary.Dictionary, emit) error {
	return func(d *dictionary.Dictionary, emit emit) error {
		rules, err := compiledRules(d)
		if err != nil {
			return err
		}
		for _, w := range rules.Workloads {
			rows(w, func(tail row) { emit(slices.Concat(idAndName(w), tail)) })
		}
		return nil
	}
}

func stated[T any](p *T) any {
	if p == nil {
		return nil
	}
	return *p
}

func workloadRow(w *workload.Workload, emit emit) {
	if w.Filter != "" {
		emit(row{nil, string(w.Filter), nil, nil, nil, nil, nil, nil, nil, nil, flag(false), w.Created})
		return
	}
	onLimit := "DELAY"
	if w.Reject {
		onLimit = "REJECT"
	}
	emit(row{
		w.Priority, nil, w.Order, dictionary.OrNull(w.Class.CPUShare), dictionary.OrNull(w.MemoryShare), stated(w.Concurrency),
		flag(w.ShortLane), stated(w.ShortConcurrency), onLimit, w.Queue, flag(workload.IsBuiltIn(w.ID)), w.Created,
	})
}

func criterionRows(w *workload.Workload, emit emit) {
	for _, name := range slices.Sorted(maps.Keys(w.Patterns)) {
		for _, pattern := range w.Patterns[name] {
			emit(row{strings.ToUpper(name), pattern})
		}
	}
	bound := func(name string, x *float64) {
		if x != nil {
			emit(row{name, strconv.FormatFloat(*x, 'f', -1, 64)})
		}
	}
	bound("MIN_AMPS", w.AMPs.Min)
	bound("MAX_AMPS", w.AMPs.Max)
	bound("MIN_ESTIMATED_SECONDS", w.Estimate.Min)
	bound("MAX_ESTIMATED_SECONDS", w.Estimate.Max)
}

func thresholdCells(t catalog.Thresholds) row {
	megabytes := func(bytes int64) any { return dictionary.OrNull(float64(bytes) / workload.Megabyte) }
	seconds := func(d time.Duration) any { return dictionary.OrNull(d.Seconds()) }
	return row{seconds(t.CPU), megabytes(t.IO), megabytes(t.Spool), seconds(t.Elapsed), seconds(t.Delay), dictionary.OrNull(t.Skew)}
}

func exceptionRows(w *workload.Workload, emit emit) {
	for _, e := range w.Exceptions {
		var target any
		if e.Target != nil {
			target = e.Target.Name
		}
		emit(slices.Concat(row{dictionary.OrNull(e.Rule)}, thresholdCells(e.Thresholds), row{flag(e.PerNode), string(e.Action), target}))
	}
}

func exceptRuleRows(d *dictionary.Dictionary, emit emit) error {
	stored, err := storedRules(d)
	for _, rule := range stored.ExceptRules {
		action := "ABORT"
		if rule.Penalty {
			action = "PENALTY"
		}
		emit(slices.Concat(row{rule.Name}, thresholdCells(rule.Thresholds), row{action}))
	}
	return err
}

func poolUserRows(d *dictionary.Dictionary, emit emit) error {
	rules, err := compiledRules(d)
	if err != nil {
		return err
	}
	for _, role := range d.Roles() {
		if pool := rules.Find(role.ResourcePool); pool != nil {
			emit(append(idAndName(pool), role.Name, nil))
		}
	}
	scope := d.Scope()
	profiles, err := scope.Catalog.Profiles(scope.Txn)
	for i := 0; err == nil && i < len(profiles); i++ {
		if pool := rules.Find(profiles[i].ResourcePool); pool != nil {
			emit(append(idAndName(pool), nil, profiles[i].Name))
		}
	}
	return err
}

func kilobytes(bytes int64) float64 { return float64(bytes) / 1024 }

func workloadStatusRows(d *dictionary.Dictionary, emit emit) error {
	host := d.Host().(WorkloadHost)
	statuses, absent := host.Workloads().Status(d.Context())
	host.Backend().WarnLater(absent.Warning("requests"))
	for _, s := range statuses {
		emit(row{s.ID, s.Name, s.Running, s.Delayed, s.Requests, s.CPU.Seconds(), kilobytes(s.IO),
			s.Delays, s.Delay.Seconds(), s.Rejected, s.Moved, s.Aborted, s.Logged})
	}
	return context.Cause(d.Context())
}

// requestRows shows a statement's text only to those who could read it in pg_stat_activity.
func requestRows(d *dictionary.Dictionary, emit emit) error {
	seesAll, err := operates(d)
	if err != nil {
		return err
	}
	host := d.Host().(WorkloadHost)
	requests, absent := host.Workloads().Requests(d.Context())
	host.Backend().WarnLater(absent.Warning("requests"))
	for _, r := range requests {
		state, used, text := "RUNNING", row{nil, nil, nil}, any(nil)
		if actsAs(d, r.User) || d.Rights().Inherits(catalog.ReadAllStats) {
			text = r.Text
		} else if !seesAll {
			continue
		}
		if r.DelayedBy != "" {
			state = "DELAYED"
		}
		if r.Use != nil {
			used = row{r.Use.CPU.Seconds(), kilobytes(r.Use.IO), r.Use.Spool}
		}
		emit(slices.Concat(row{int64(r.Session), r.UserName, state, dictionary.OrNull(r.DelayedBy), r.First.ID, r.First.Name, r.Present.ID, r.Present.Name},
			row{r.Began, r.Elapsed.Seconds(), r.Delay.Seconds()}, used, row{text, r.Member.String()}))
	}
	return context.Cause(d.Context())
}
