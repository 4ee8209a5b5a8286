package worker

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// task is what the engine's threads need when they call back into Go.
type task struct {
	env         types.Env
	inputs      []*input
	evaluators  map[string]*sync.Pool // Of *evaluator, by the callback's name.
	sets        map[int64]*idSet      // By their numbers.
	canceled    atomic.Bool
	coordinator coordinator
}

// current is the task that is running. Functions are registered once and outlive tasks, so they find it here.
var current atomic.Pointer[task]

// run does a task, and hands each frame of its result to send.
func (e *engine) run(ctx context.Context, t *task, spec *workproto.Task, send sendFrame) *workproto.Done {
	e.tasks++
	current.Store(t)
	defer current.Store(nil)
	defer t.closeInputs()

	if spec.SQL == "" && spec.MemoryLimit > 0 { // The pool wants memory back.
		e.plans.forget()
	}
	out := newExchange(spec.Exchange, spec.Result, send)
	err := errors.Join(e.detach(spec.Detach...), e.limitMemory(spec.MemoryLimit))
	if err == nil && spec.SQL != "" {
		err = e.setUp(t, spec)
		if err == nil {
			err = e.interruptibly(ctx, t, func() error {
				if err := e.openSets(t, spec.Sets); err != nil {
					return err
				}
				if spec.Operator != nil {
					return e.operate(ctx, t, spec, out)
				}
				return e.query(spec, out)
			})
		}
		for _, sql := range spec.Cleanup {
			if failure := e.exec(sql); failure != nil {
				e.damaged = true // Whatever it should have removed would meet the next task.
				err = cmp.Or(err, failure)
			}
		}
	}
	failure, _ := errors.AsType[*engineError](err)
	return &workproto.Done{Err: clientError(err), Retire: e.damaged || failure != nil && failure.damagesEngine(), Bounds: out.bounds}
}

func (e *engine) setUp(t *task, spec *workproto.Task) error {
	if strings.ContainsRune(spec.SQL, 0) { // The engine would read only what comes before it.
		return errNotText
	}
	if err := e.zone.load(spec.Zone); err != nil {
		return err
	}
	t.env = types.Env{Zone: e.zone.location, Now: spec.Now}
	return errors.Join(
		e.set("TimeZone", workproto.QuoteText(e.zone.engineName)),
		e.set("preserve_insertion_order", strconv.FormatBool(spec.Ordered)),
		e.attach(spec.Attach),
		e.registerCallbacks(t, spec.Callbacks),
		t.openInputs(spec.Inputs),
	)
}

// zone is the last task's time zone, which is most likely the next one's.
type zone struct {
	name, engineName string
	location         *time.Location
}

func (z *zone) load(name string) error {
	if z.location != nil && z.name == name {
		return nil
	}
	location, err := types.LoadZone(name)
	if err != nil {
		return err
	}
	engineName, err := types.EngineZone(location)
	if err == nil {
		*z = zone{name: name, engineName: engineName, location: location}
	}
	return err
}

// interruptibly runs work, and stops the engine if ctx ends meanwhile.
func (e *engine) interruptibly(ctx context.Context, t *task, work func() error) error {
	finished, quiet := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(quiet)
		t.canceled.Store(true)
		for { // The engine forgets an interrupt whenever it begins a statement.
			duckdb.Interrupt(e.conn)
			select {
			case <-finished:
				return
			case <-time.After(time.Millisecond):
			}
		}
	})
	err := work()
	close(finished)
	if !stop() {
		<-quiet
	}
	return err
}
