//go:build interop

package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tarn-db/tarn/test/faults/history"
)

// workload is one kind of traffic, with its tables and its history.
type workload interface {
	// setup returns the statements that make the tables.
	setup() string
	// step runs and records one transaction, and read one that only reads.
	step(*client)
	read(*client)
	// queries gives, by name, those that read the final state.
	queries() map[string]string
	check(final state) []history.Anomaly
}

// state has the rows of each query, as text.
type state map[string][][]string

func number(text string) int {
	n, _ := strconv.Atoi(text) // Anything else is 0, which the checkers will not accept in its place.
	return n
}

// journal is a history that clients add to.
type journal[T any] struct {
	mu    sync.Mutex
	Calls []T
}

func (j *journal[T]) add(call T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.Calls = append(j.Calls, call)
}

// round is a few faults under traffic, in a schema of its own, so that no history grows with the campaign.
type round struct {
	bed       *testbed
	schema    string
	faults    []fault
	workloads map[string]workload
	final     state

	began   time.Time
	life    context.Context // It ends at the first failure.
	end     context.CancelCauseFunc
	failing sync.Once
	stopped chan struct{}
	clients sync.WaitGroup
	values  atomic.Int64

	mu       sync.Mutex
	outcomes map[string]int
	events   []string
}

func newRound(bed *testbed, number int, faults []fault) *round {
	r := &round{
		bed: bed, schema: fmt.Sprint("round", number), faults: faults, began: time.Now(),
		stopped: make(chan struct{}), outcomes: map[string]int{},
	}
	r.life, r.end = context.WithCancelCause(context.Background())
	r.workloads = map[string]workload{"bank": &bank{}, "registers": &registers{}, "lists": &lists{}, "batches": &batches{}}
	return r
}

// fail ends the round, while whatever is stuck still is.
func (r *round) fail(cause error) {
	r.failing.Do(func() {
		r.bed.dumpStacks()
		r.end(cause)
	})
}

func (r *round) now() time.Duration { return time.Since(r.began) }

// unique returns a positive number that nobody else in the round gets.
func (r *round) unique() int { return int(r.values.Add(1)) }

func (r *round) count(outcome string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outcomes[outcome]++
}

func (r *round) note(event string) {
	r.events = append(r.events, fmt.Sprintf("%.3f s, %s: %s", r.now().Seconds(), time.Now().Format("15:04:05.000"), event))
}

// run reports each fault when the cluster has recovered from it.
func (r *round) run(random *rand.Rand, report func(string)) error {
	setup := fmt.Sprintf("drop schema if exists %[1]s cascade; create schema %[1]s; set local search_path = %[1]s", r.schema)
	for _, w := range r.workloads {
		setup += ";" + w.setup()
	}
	if err := r.bed.insistOn(random.IntN(len(r.bed.Members)), "make tables", setup); err != nil {
		return err
	}
	r.startClients(random)
	for _, f := range r.faults {
		if r.life.Err() != nil {
			break
		}
		if err := r.inflict(f, random, report); err != nil {
			r.fail(err)
		}
	}
	close(r.stopped)
	if r.clients.Wait(); r.life.Err() != nil {
		return context.Cause(r.life)
	}
	return r.check()
}

func (r *round) newClient(random *rand.Rand, member int) *client {
	return &client{Rand: rand.New(rand.NewPCG(random.Uint64(), 0)), round: r, member: member}
}

func (r *round) startClients(random *rand.Rand) {
	// Pauses leave the processors time for the cluster's own work.
	const brisk, slow = 40 * time.Millisecond, time.Second
	members := time.Duration(len(r.bed.Members))
	for member := range r.bed.Members {
		for _, name := range []string{"bank", "registers", "lists", "lists"} {
			r.repeat(r.newClient(random, member), members*brisk, r.workloads[name].step)
		}
		r.repeat(r.newClient(random, member), 2*members*slow, r.workloads["batches"].step)
		r.repeat(r.newClient(random, member), members*slow, doChore)
	}
}

func (r *round) repeat(c *client, longestPause time.Duration, step func(*client)) {
	r.clients.Go(func() {
		defer c.close()
		for r.life.Err() == nil {
			select {
			case <-r.stopped:
				return
			case <-time.After(time.Duration(c.Int64N(int64(longestPause)))):
			}
			if c.connect() {
				step(c)
			}
		}
	})
}

// ambush connects to the victims now, and reads there just before they are healed. Their other clients are stuck in
// requests from early in the fault, so only these can catch one that wakes up and answers from its old state.
func (r *round) ambush(random *rand.Rand, victims []int) (spring func()) {
	sprung := make(chan struct{})
	var connected sync.WaitGroup
	for _, member := range victims {
		for _, name := range []string{"registers", "lists"} {
			c := r.newClient(random, member)
			connected.Add(1)
			r.clients.Go(func() {
				defer c.close()
				ready := c.connect()
				connected.Done()
				if <-sprung; ready {
					r.workloads[name].read(c)
				}
			})
		}
	}
	connected.Wait()
	return func() {
		close(sprung)
		time.Sleep(20 * time.Millisecond) // For the requests to be sent.
	}
}

func (r *round) inflict(f fault, random *rand.Rand, report func(string)) error {
	leading, settled, err := r.bed.survey(f.order[0], f.erases)
	if err != nil {
		return err
	}
	f.aim(leading)
	story := fmt.Sprintf("%v, with %d leading", f, leading)
	if !settled { // The victim may have the only copy of an AMP.
		f.survived, story = false, story+", unsettled"
	}
	time.Sleep(f.hold / 4) // Traffic comes back to all members.
	if err := r.bed.checkAlive(); err != nil {
		return err
	}
	spring := r.ambush(random, f.struck)
	r.note(story)
	struck := time.Now()
	heal, err := f.strike(r.bed, f)
	if err == nil && f.mustBeSurvived() {
		err = r.bed.awaitWrites(r.bed.except(f.struck...))
		story += fmt.Sprintf("; others wrote after %.1f s", time.Since(struck).Seconds())
		time.Sleep(f.hold / 8) // The victim's state grows stale.
	}
	time.Sleep(f.hold - time.Since(struck))
	if spring(); err != nil {
		return fmt.Errorf("during %v: %w", f, err)
	}
	r.note("healing")
	healed := time.Now()
	if err = heal(); err == nil {
		err = r.bed.awaitWrites(r.bed.except())
	}
	if err != nil {
		return fmt.Errorf("after %v: %w", f, err)
	}
	r.note("recovered")
	report(fmt.Sprintf("%s; healed after %.1f s; all wrote %.1f s later", story, healed.Sub(struck).Seconds(), time.Since(healed).Seconds()))
	return r.bed.checkAlive()
}

func (r *round) check() (err error) {
	// A commit whose outcome was unknown has had its last chance. With no client left, nothing excuses a missing copy.
	if err := r.bed.awaitWrites(r.bed.except()); err != nil {
		return err
	}
	if _, _, err := r.bed.survey(0, true); err != nil {
		return err
	}
	if r.final, err = r.readState(0); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(r.workloads)) {
		for _, anomaly := range r.workloads[name].check(r.final) {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, anomaly))
		}
	}
	if r.outcomes[string(history.Committed)] == 0 {
		return errors.New("nothing was committed")
	}
	return errors.Join(err, r.checkUnchanged(r.bed.except(0)...))
}

// checkUnchanged fails unless some members still have the final state.
func (r *round) checkUnchanged(members ...int) error {
	for _, member := range members {
		now, err := r.readState(member)
		if err != nil {
			return err
		}
		for name, rows := range r.final {
			if !reflect.DeepEqual(rows, now[name]) {
				return history.Anomaly{Kind: history.Diverged, Evidence: fmt.Sprintf("%s.%s ended as %v, and member %d has %v", r.schema, name, rows, member, now[name])}
			}
		}
	}
	return nil
}

func (r *round) readState(member int) (state, error) {
	found := state{}
	return found, r.bed.insist(member, "read "+r.schema, func(ctx context.Context, conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, "set search_path = "+r.schema+";"+string(repeatableRead)); err != nil {
			return err
		}
		for _, w := range r.workloads {
			for name, query := range w.queries() {
				result := conn.PgConn().ExecParams(ctx, query, nil, nil, nil, nil).Read()
				if result.Err != nil {
					return result.Err
				}
				found[name] = make([][]string, len(result.Rows))
				for i, row := range result.Rows {
					for _, cell := range row {
						found[name][i] = append(found[name][i], string(cell))
					}
				}
			}
		}
		return nil
	})
}

// save writes the round's faults, histories and final state into a folder.
func (r *round) save(folder string) error {
	err := os.WriteFile(filepath.Join(folder, "faults.txt"), []byte(strings.Join(r.events, "\n")+"\n"), 0o600)
	files := map[string]any{"final": r.final}
	for name, w := range r.workloads {
		files[name] = w
	}
	for name, content := range files {
		text, encodeErr := json.Marshal(content)
		lines := strings.ReplaceAll(string(text), `{"Member"`, "\n"+`{"Member"`)
		err = errors.Join(err, encodeErr, os.WriteFile(filepath.Join(folder, name+".json"), []byte(lines), 0o600))
	}
	return err
}
