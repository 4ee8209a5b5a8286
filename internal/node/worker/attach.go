package worker

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// maxAttached bounds the files that stay attached beyond those of the current task.
const maxAttached = 512

// attachment is a database file that stays open between tasks, so that its blocks stay in memory.
type attachment struct {
	path     string
	lastTask int64
}

// attach makes each file readable under its alias.
func (e *engine) attach(files map[string]string) error {
	for alias, path := range files {
		if e.attached[alias].path != path {
			if err := e.detach(alias); err != nil {
				return err
			}
			if err := e.exec("ATTACH " + workproto.QuoteText(path) + " AS " + workproto.QuoteName(alias) + " (TYPE duckdb, READ_ONLY)"); err != nil {
				return attachError(err)
			}
		}
		e.attached[alias] = attachment{path: path, lastTask: e.tasks}
	}
	if excess := len(e.attached) - max(maxAttached, len(files)); excess > 0 {
		oldestFirst := slices.SortedFunc(maps.Keys(e.attached), func(a, b string) int {
			return cmp.Compare(e.attached[a].lastTask, e.attached[b].lastTask)
		})
		return e.detach(oldestFirst[:excess]...)
	}
	return nil
}

// attachError blames the file for whatever is not plainly something else: a damaged one can raise any error.
func attachError(err error) error {
	failure, ok := errors.AsType[*engineError](err)
	if !ok {
		return err
	}
	switch failure.forClient().Code {
	case sqlerr.IOError, sqlerr.OutOfMemory, sqlerr.QueryCanceled:
		return err
	}
	return errors.Join(errCorrupt, err)
}

// detach closes those of the files that are attached.
func (e *engine) detach(aliases ...string) error {
	for _, alias := range aliases {
		if _, ok := e.attached[alias]; !ok {
			continue
		}
		e.plans.forget()
		if err := e.exec("DETACH " + workproto.QuoteName(alias)); err != nil {
			e.damaged = true
			return err
		}
		delete(e.attached, alias)
	}
	return nil
}
