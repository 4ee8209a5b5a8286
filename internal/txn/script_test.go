package txn

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/datadriven"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// TestInterleavings runs each script in testdata. A line is a transaction's
// name and a step. A step that blocks prints "waits", and prints its result after the step that frees it.
func TestInterleavings(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) (output string) {
			synctest.Test(t, func(t *testing.T) { output = runScript(start(t, vfs.NewMem()), d.Input) })
			return output
		})
	})
}

type actor struct {
	*Txn
	ctx       context.Context
	cancel    context.CancelCauseFunc
	savepoint Savepoint
	hooks     []string
	step      string
	result    chan string
}

func runScript(m *Manager, script string) string {
	var out strings.Builder
	actors := map[string]*actor{}
	for line := range strings.Lines(script) {
		words := append(strings.Fields(line), "", "")
		a := actors[words[0]]
		if a == nil || a.ended {
			a = &actor{Txn: m.Begin(ReadCommitted), result: make(chan string, 1)}
			a.ctx, a.cancel = context.WithCancelCause(context.Background())
			actors[words[0]] = a
		}
		if words[1] == "cancel" {
			a.cancel(sqlerr.New(sqlerr.QueryCanceled, "canceled"))
		} else {
			a.step = strings.TrimSpace(line)
			go func() { a.result <- a.do(words[1], words[2], words[3]) }()
		}
		synctest.Wait()
		if len(a.result) == 0 {
			fmt.Fprintf(&out, "%s: waits\n", a.step)
		}
		for _, name := range slices.Concat(words[:1], slices.Sorted(maps.Keys(actors))) {
			if other := actors[name]; len(other.result) > 0 {
				if result := <-other.result; result != "" || other != a {
					fmt.Fprintln(&out, strings.TrimSpace(other.step+": "+result))
				}
			}
		}
	}
	return out.String()
}

// scriptKey puts names with the same first letter under one stem.
func scriptKey(name string) bfs.Key {
	if name == "" {
		return nil
	}
	return append(bfs.NewKey(bfs.TableSpace, uint64(name[0])), name[1:]...)
}

func (a *actor) do(verb, name, argument string) string {
	var results []string
	var err error
	key, mode := scriptKey(name), map[string]LockMode{"shared": Shared, "frozen": Frozen, "pinned": Pinned, "updating": Updating, "": Exclusive}[argument]
	switch verb {
	case "repeatable":
		err = a.SetIsolation(RepeatableRead)
	case "statement":
		a.StartStatement()
	case "put":
		a.Put(key, []byte(argument))
	case "delete":
		a.Delete(key)
	case "append":
		a.Append(key, []byte(argument))
	case "get", "scan", "log":
		results, err = read(map[string]Reader{"": a, "latest": a.Latest(), "before": a.BeforeStatement()}[argument], verb, key)
	case "lock":
		if err = a.Lock(a.ctx, key, mode); err == nil {
			results = []string{"granted"}
		}
	case "try":
		results = []string{fmt.Sprint(a.TryLock(key, mode))}
	case "check":
		results, err = []string{"unchanged"}, a.CheckUnchanged(key)
	case "sharers":
		results, err = []string{"none"}, a.CheckSharers(key)
	case "hook":
		a.BeforeCommit(name, func(ctx context.Context) error {
			a.hooks = append(a.hooks, "before:"+name+argument)
			a.Put(key, []byte("hooked"))
			return a.Lock(ctx, key, Exclusive)
		})
		a.AfterEnd(func(committed bool) { a.hooks = append(a.hooks, fmt.Sprint("after:", name, argument, ":", committed)) })
	case "savepoint":
		a.savepoint = a.Savepoint()
	case "undo":
		a.RollbackTo(a.savepoint)
	case "commit":
		err = a.Commit(a.ctx)
	case "rollback":
		a.Rollback()
	default:
		return "unknown step"
	}
	if err != nil {
		results = []string{"error " + string(sqlerr.From(err).Code)}
	}
	results, a.hooks = append(results, a.hooks...), nil
	return strings.Join(results, " ")
}

func read(r Reader, verb string, key bfs.Key) (values []string, err error) {
	switch verb {
	case "get":
		var value []byte
		if value, _, err = r.Get(key); value != nil {
			values = append(values, string(value))
		}
	case "scan":
		err = r.Scan(key, func(_ bfs.Key, value []byte) error { values = append(values, string(value)); return nil })
	case "log":
		err = r.ReadLog(key, 0, func(ts Timestamp, entry []byte) error {
			values = append(values, string(entry)+map[bool]string{true: "(own)"}[ts == Uncommitted])
			return nil
		})
	}
	if len(values) == 0 {
		values = []string{"nothing"}
	}
	return values, err
}
