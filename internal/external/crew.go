package external

import (
	"context"
	"errors"
	"os"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/node"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/storage/ofs"
)

// slotBytes of rows are worth the use of one more node.
const slotBytes = 8 << 20

// Site is a node that reads files of a place outside, or makes them.
type Site interface {
	Run(context.Context, *step.Step, func(arrow.RecordBatch) error) error
	// Write is called at most once.
	Write(context.Context, *step.Step, *step.Write) ([]step.File, error)
	// Deliver copies a file that Write has returned to a bucket. It is safe for concurrent use.
	Deliver(ctx context.Context, f step.File, to *reach.Bucket, key string) error
}

// Crew is the nodes that make a statement's files: those of its compute group, or else the primary's.
type Crew struct {
	cluster   *dispatch.Crew
	primary   *node.Node
	clustered bool
}

// NewCrew returns a crew, which the caller closes.
func (s *Statement) NewCrew() *Crew { return &Crew{cluster: s.Cluster(), primary: s.Node} }

// Slots returns among how many nodes to share some bytes of rows. Until it is called, all work is the primary's.
func (c *Crew) Slots(bytes int64) (int, error) {
	nodes, err := c.cluster.Slots()
	c.clustered = nodes > 0
	return max(min(nodes, int(bytes/slotBytes)), 1), err
}

// At does some work at a slot's node, and again at another if that is lost. It is safe for concurrent use.
func (c *Crew) At(ctx context.Context, slot int, work func(Site) error) error {
	if c.clustered {
		if err := c.cluster.At(ctx, slot, func(at ofs.Site) error { return work(at.(Site)) }); !errors.Is(err, ofs.ErrNoNodes) {
			return err
		}
	}
	site := &primarySite{node: c.primary}
	defer func() {
		for _, f := range site.written {
			os.Remove(f.Path) // The node empties its scratch folder at start.
		}
	}()
	return work(site)
}

// Close reports what the nodes did, given how the statement ended.
func (c *Crew) Close(err error) { c.cluster.Close(err) }

type primarySite struct {
	node    *node.Node
	written []step.File
}

func (p *primarySite) Run(ctx context.Context, s *step.Step, emit func(arrow.RecordBatch) error) error {
	return p.node.Run(ctx, s, emit)
}

func (p *primarySite) Write(ctx context.Context, s *step.Step, w *step.Write) (_ []step.File, err error) {
	p.written, err = p.node.Write(ctx, s, w)
	return p.written, err
}

func (p *primarySite) Deliver(ctx context.Context, f step.File, to *reach.Bucket, key string) error {
	return to.Upload(ctx, key, f.Path)
}
