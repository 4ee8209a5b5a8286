package provision

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

const (
	// MinNodeMemory is the least that a child is started with.
	MinNodeMemory = 256 << 20
	// spareNodes is for how many more nodes like its own a cluster leaves memory. So a lone
	// cluster gets most of it, a larger one more than a smaller, and the next still starts.
	spareNodes = 2
)

// Children starts nodes as child processes, which end when this one does, however it ends.
//
// The grants of memory to all reservations stay within [Config.Memory]. Each node's
// cache may take the same share of [Config.CacheSize] as it has of the memory.
type Children struct {
	config  Config
	folders *folders
	cores   []int // Those that nodes are pinned to; none if they are not.

	mu      sync.Mutex
	granted int64
	pinned  []int // For each of cores, how many nodes it has.
}

// NewChildren returns a provisioner that has started nothing.
func NewChildren(config Config) (_ *Children, err error) {
	c := &Children{config: config}
	if config.Pin {
		if c.cores, err = allowedCores(); err != nil {
			return nil, err
		}
		c.pinned = make([]int, len(c.cores))
	}
	c.folders = openFolders(config.Dir, config.CacheSize, config.Log)
	return c, nil
}

// grant returns the memory for each node of a cluster, or 0 if they do not fit.
func grant(free int64, nodes int) int64 {
	if free < int64(nodes)*MinNodeMemory {
		return 0
	}
	return max(free/int64(nodes+spareNodes), MinNodeMemory)
}

// Reserve implements [Provisioner].
func (c *Children) Reserve(spec Spec) (Reservation, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	free := c.config.Memory - c.granted
	r := &brood{children: c, spec: spec, memory: grant(free, spec.Nodes)}
	if r.memory == 0 {
		return nil, fmt.Errorf("its nodes need %s of memory, and %s of the server's --compute-memory of %s is free",
			size(int64(spec.Nodes)*MinNodeMemory), size(free), size(c.config.Memory))
	}
	c.granted += r.memory * int64(spec.Nodes)
	r.cacheSize = max(int64(float64(c.config.CacheSize)*float64(r.memory)/float64(c.config.Memory)), 1)
	for slot := range spec.Nodes {
		c.folders.occupy(spec.seat(slot), r.cacheSize)
		if c.config.Pin {
			emptiest := slices.Index(c.pinned, slices.Min(c.pinned))
			c.pinned[emptiest]++
			r.pins = append(r.pins, emptiest)
		}
	}
	return r, nil
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// Keep implements [Provisioner].
func (c *Children) Keep(profiles []schema.ID) { c.folders.keep(profiles) }

// Close implements [Provisioner].
func (c *Children) Close() error {
	c.folders.close()
	return nil
}

// brood is the reservation of a cluster of children.
type brood struct {
	children          *Children
	spec              Spec
	memory, cacheSize int64 // Of each node.
	pins              []int // For each slot, an index of the provisioner's cores.
}

func (r *brood) Start(ctx context.Context, slot int) (*Node, error) {
	c := r.children
	args := []string{
		"node", "--with-parent", "--listen", net.JoinHostPort(cmp.Or(c.config.Host, "127.0.0.1"), "0"), "--dir", c.folders.path(r.spec.seat(slot)),
		"--memory", strconv.FormatInt(r.memory, 10), "--cache-size", strconv.FormatInt(r.cacheSize, 10),
	}
	if r.spec.Analytic {
		args = append(args, "--analytic")
	}
	if c.config.Credentials.RequireTLS {
		args = append(args, "--require-tls")
	}
	core := anyCore
	if r.pins != nil {
		core = c.cores[r.pins[slot]]
	}
	p, address, err := startProcess(ctx, &c.config, args, core)
	if err != nil {
		return nil, err
	}
	return &Node{Address: address, Memory: r.memory, Gone: p.exited, Stop: p.stop}, nil
}

func (r *brood) Cores() int { return governor.Cores }

func (r *brood) Release() {
	c := r.children
	c.mu.Lock()
	defer c.mu.Unlock()
	c.granted -= r.memory * int64(r.spec.Nodes)
	for _, core := range r.pins {
		c.pinned[core]--
	}
	for slot := range r.spec.Nodes {
		c.folders.vacate(r.spec.seat(slot))
	}
}
