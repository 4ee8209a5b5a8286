// Package workloaddef runs the statements that define workloads, resource pools and except rules.
//
// A rule acts on everyone's requests, so none has an owner: all need the privilege MANAGE WORKLOAD. A statement
// edits a copy of the one row that holds them all, and stores it only if package workload can compile the whole.
package workloaddef

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/access"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
	"github.com/tarn-db/tarn/internal/workload"
)

// maxRules bounds the workloads, and the except rules. Each workload is a label of the metrics.
const maxRules = 250

// reserved are words that stand where a name could.
var reserved = []string{"abort", "log", "none", "default", workload.NoPool}

// edit is one statement under way.
type edit struct {
	*access.Statement
	*ast.DefineWorkload
	rules catalog.WorkloadRules
}

// Run runs a statement and returns its command tag. It calls changed after the commit.
func Run(a *access.Statement, s *ast.DefineWorkload, changed func()) (tag string, err error) {
	verb := "alter"
	if s.Create {
		verb = "create"
	} else if s.Drop {
		verb = "drop"
	}
	if err := a.NeedOnSystem(schema.ManageWorkload, fmt.Sprintf("%s %s %q", verb, s.Kind, s.Name.Name)); err != nil {
		return "", err
	}
	if err := cmp.Or(access.RefuseRepeats(s.Options), a.Catalog.LockWorkloadRules(a.Ctx, a.Txn, txn.Exclusive)); err != nil {
		return "", err
	}
	stored, err := a.Catalog.WorkloadRules(a.Txn)
	if err != nil {
		return "", err
	}
	e := &edit{a, s, catalog.WorkloadRules{Workloads: slices.Clone(stored.Workloads), ExceptRules: slices.Clone(stored.ExceptRules)}}
	if s.Kind == ast.ExceptRuleObject {
		err = e.exceptRule()
	} else {
		err = e.workload()
	}
	if err == nil {
		err = e.store()
	}
	a.Txn.AfterEnd(func(committed bool) {
		if committed {
			changed()
		}
	})
	return strings.ToUpper(verb + " " + string(s.Kind)), sqlerr.Placed(err, s.Name.Position())
}

func (e *edit) store() error {
	_, err := workload.Compile(&e.rules)
	switch {
	case err == nil:
		return e.Catalog.PutWorkloadRules(e.Txn, &e.rules)
	case e.Drop:
		return e.inUse(sqlerr.From(err).Message)
	}
	return err
}

func (e *edit) inUse(reason string) error {
	return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s %q, since %s", e.Kind, e.Name.Name, reason)
}

// proceeds is false if the object's being there, or not, ends the statement.
func (e *edit) proceeds(exists bool, count int) (bool, error) {
	switch name := e.Name.Name; {
	case e.Create && exists:
		return false, e.Skip(e.Conditional, sqlerr.New(sqlerr.DuplicateObject, "%s %q already exists", e.Kind, name))
	case !e.Create && !exists:
		return false, e.Skip(e.Conditional, missing(e.Kind, name))
	case e.Create && (slices.Contains(reserved, strings.ToLower(name)) || strings.Contains(name, ",")):
		return false, sqlerr.New(sqlerr.ReservedName, "%q cannot name a %s", name, e.Kind)
	case e.Create && count >= maxRules:
		return false, sqlerr.New(sqlerr.ProgramLimitExceeded, "there can be at most %d %ss", maxRules, e.Kind)
	}
	return true, nil
}

func missing(kind ast.ObjectKind, name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedObject, "%s %q does not exist", kind, name)
}

func (e *edit) workload() error {
	all := workload.Definitions(&e.rules)
	w := workload.Named(all, e.Name.Name)
	if proceed, err := e.proceeds(w != nil, len(all)); !proceed {
		return err
	}
	if e.Drop {
		return e.drop(w)
	}
	if e.Create {
		id, err := e.Catalog.NewID()
		if err != nil {
			return err
		}
		w = new(workload.Define(e.Name.Name, "MEDIUM"))
		w.ID, w.Created, w.ShortLane = id, time.Now().UTC().Truncate(time.Microsecond), e.Kind == ast.ResourcePoolObject
	}
	options := workloadOptions
	if e.Kind == ast.ResourcePoolObject {
		options = poolOptions
	}
	if err := options.apply(e, w); err != nil {
		return err
	}
	if err := e.check(w); err != nil {
		return err
	}
	if at := slices.IndexFunc(e.rules.Workloads, func(old catalog.Workload) bool { return old.ID == w.ID }); at >= 0 {
		e.rules.Workloads[at] = *w
	} else {
		e.rules.Workloads = append(e.rules.Workloads, *w)
	}
	return nil
}

func (e *edit) states(option string) bool {
	return slices.ContainsFunc(e.Options, func(o ast.Option) bool { return o.Name == option && !o.Bare })
}

// check tests a workload's options against each other, and against those that the statement leaves as they were.
func (e *edit) check(w *catalog.Workload) error {
	invalid := func(format string, args ...any) error {
		return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
	}
	if w.Priority != "SLG" {
		if w.CPUShare = 0; e.states("slg_share") {
			return invalid("SLG_SHARE needs PRIORITY('SLG')")
		}
	}
	for what, b := range map[string]catalog.Between{"AMPS": w.AMPs, "ESTIMATED_SECONDS": w.Estimate} {
		if b.Min != nil && b.Max != nil && *b.Min > *b.Max {
			return invalid("MIN_%s is above MAX_%[1]s", what)
		}
	}
	if w.Filter == "" {
		return nil
	}
	for _, o := range e.Options {
		if !o.Bare && o.Name != "filter" && criterionOptions[o.Name] == nil {
			return sqlerr.Placed(invalid("a filter runs no request, and so takes no %s", strings.ToUpper(o.Name)), o.Position())
		}
	}
	switch user, err := e.PoolUser(w.ID); {
	case err != nil:
		return err
	case user != "":
		return invalid("workload %q cannot be a filter, since it is the resource pool of %s", w.Name, user)
	case workload.IsBuiltIn(w.ID):
		return invalid("workload %q is built in, and cannot be a filter", w.Name)
	case !workload.HasCriteria(*w):
		return invalid("a filter needs a criterion, such as USER or OBJECT")
	}
	return nil
}

func (e *edit) drop(w *catalog.Workload) error {
	switch user, err := e.PoolUser(w.ID); {
	case err != nil:
		return err
	case workload.IsBuiltIn(w.ID):
		return e.inUse("it is built in")
	case user != "":
		return e.inUse("it is the resource pool of " + user)
	}
	e.rules.Workloads = slices.DeleteFunc(e.rules.Workloads, func(other catalog.Workload) bool { return other.ID == w.ID })
	return nil
}

func (e *edit) placeOfRule(name string) int {
	return slices.IndexFunc(e.rules.ExceptRules, func(r catalog.ExceptRule) bool { return strings.EqualFold(r.Name, name) })
}

func (e *edit) exceptRule() error {
	at := e.placeOfRule(e.Name.Name)
	if proceed, err := e.proceeds(at >= 0, len(e.rules.ExceptRules)); !proceed {
		return err
	}
	if e.Drop {
		e.rules.ExceptRules = slices.Delete(e.rules.ExceptRules, at, at+1)
		return nil
	}
	if e.Create {
		id, err := e.Catalog.NewID()
		if err != nil {
			return err
		}
		at, e.rules.ExceptRules = len(e.rules.ExceptRules), append(e.rules.ExceptRules, catalog.ExceptRule{ID: id, Name: e.Name.Name})
	}
	rule := &e.rules.ExceptRules[at]
	if err := ruleOptions.apply(e, rule); err != nil {
		return err
	}
	if rule.Thresholds == (catalog.Thresholds{}) {
		return sqlerr.New(sqlerr.InvalidParameterValue, "an except rule needs a threshold, such as ELAPSEDTIME")
	}
	return nil
}
