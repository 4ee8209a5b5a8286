package fabric

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/exec/route"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// bench is eight node processes. Its figures are the processor time of all processes together.
type bench struct {
	*cluster
	nodes []*Node
}

func newBench(b *testing.B) *bench {
	c := &bench{cluster: newCluster(b)}
	for range 8 {
		n, _ := c.spawn()
		c.nodes = append(c.nodes, n)
	}
	return c
}

// cost returns the time that some work takes in the workers, and in all other processes.
func (c *bench) cost(work func()) (workers, others time.Duration) {
	read := func(sign time.Duration) {
		for _, n := range c.nodes {
			status := c.status(n)
			workers += sign * status.WorkerCPU
			others += sign * (status.CPU - status.WorkerCPU)
		}
	}
	read(-1)
	others -= governor.OwnCPU()
	work()
	others += governor.OwnCPU()
	read(+1)
	return workers, others
}

func (c *bench) everywhere(r *Request, task func(slot int) *Task) []*Output {
	outputs := make([]*Output, len(c.nodes))
	var tasks errgroup.Group
	for slot, n := range c.nodes {
		tasks.Go(func() (err error) {
			outputs[slot], err = r.Run(c.Context(), n, task(slot))
			return err
		})
	}
	require.NoError(c, tasks.Wait())
	return outputs
}

func column(outputs []*Output, slot int) (pieces []Piece) {
	for _, out := range outputs {
		pieces = append(pieces, out.Pieces[slot])
	}
	return pieces
}

// BenchmarkRedistribution reports what a row costs beyond making it and aggregating it where it was made.
func BenchmarkRedistribution(b *testing.B) {
	c := newBench(b)
	for _, test := range []struct {
		name, columns string
		types         []types.Type
		rows, buckets int
	}{
		{"integers", "i * 4 c0, i % 1500000 c1", []types.Type{bigint, bigint}, 15_000_000, 0},
		{"integers by bucket", "i * 4 c0, i % 1500000 c1", []types.Type{bigint, bigint}, 15_000_000, 16},
		{"wide integers", "i * 40000000001 c0, i * -70000000001 c1", []types.Type{bigint, bigint}, 15_000_000, 0},
		{"strings", "i c0, 'Customer#' || i c1, repeat('a comment ', 1 + i % 9) c2", []types.Type{bigint, text, text}, 1_000_000, 0},
	} {
		rows := func(slot int) string {
			return fmt.Sprintf("SELECT %s, (hash(i) >> 1)::BIGINT FROM range(%d, %d) r(i)", test.columns, slot*test.rows/8, (slot+1)*test.rows/8)
		}
		const aggregate = "SELECT max(hash(*COLUMNS('^c[0-9]$')) >> 1)::BIGINT FROM "
		inPlace := func() {
			r := NewRequest()
			defer r.Close()
			c.everywhere(r, func(slot int) *Task { return query(aggregate+"("+rows(slot)+")", bigint) })
		}
		moved := func() {
			r := NewRequest()
			defer r.Close()
			outputs := c.everywhere(r, func(slot int) *Task {
				task := query(rows(slot), append(test.types, bigint)...)
				task.Route, task.Step.Ordered = &route.Route{Slots: 8, Buckets: test.buckets}, false
				return task
			})
			c.everywhere(r, func(slot int) *Task {
				task := query(aggregate+"t", bigint).reading(test.types, column(outputs, slot)...)
				task.Step.Ordered = false
				return task
			})
		}
		b.Run(test.name, func(b *testing.B) {
			moved() // The first round starts the workers.
			var workers, others time.Duration
			for b.Loop() {
				base, _ := c.cost(inPlace)
				inWorkers, inOthers := c.cost(moved)
				workers, others = workers+inWorkers-base, others+inOthers
			}
			b.ReportMetric(float64(workers)/float64(b.N*test.rows), "worker-ns/row")
			b.ReportMetric(float64(others)/float64(b.N*test.rows), "fabric-ns/row")
		})
	}
}

// BenchmarkTask reports the fixed cost of a task that reads a piece from each of eight nodes.
func BenchmarkTask(b *testing.B) {
	c := newBench(b)
	for name, rows := range map[string]int{"empty": 0, "carried": 100, "pulled": inlinePiece / 4} {
		b.Run(name, func(b *testing.B) {
			r := NewRequest()
			defer r.Close()
			outputs := c.everywhere(r, func(int) *Task { return query(fmt.Sprintf("SELECT i << 40 FROM range(%d) r(i)", rows), bigint) })
			task := query("SELECT count(*) FROM t", bigint).reading(justBigint, column(outputs, 0)...)
			round := func() { c.everywhere(r, func(int) *Task { return task }) }
			round()
			workers, others := c.cost(func() {
				for b.Loop() {
					round()
				}
			})
			b.ReportMetric(float64(workers.Microseconds())/float64(8*b.N), "worker-µs/task")
			b.ReportMetric(float64(others.Microseconds())/float64(8*b.N), "fabric-µs/task")
		})
	}
}
