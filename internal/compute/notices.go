package compute

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tarn-db/tarn/internal/fabric"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// maxNotices bounds the tables whose last change is remembered. A cache that misses one only holds dead objects until it needs the room.
const maxNotices = 1024

// Retain tells the nodes, soon, that scan.Objects and scan.Stored are now all that a table has. It does not wait.
func (m *Manager) Retain(scan step.Scan) {
	m.notices.post(notice{table: scan.Table, live: scan.Objects, stored: scan.Stored})
}

// Forget tells the nodes, soon, that a table is gone. It does not wait.
func (m *Manager) Forget(table schema.ID) { m.notices.post(notice{table: table, gone: true}) }

// notice is the last that is known of a table's objects.
type notice struct {
	serial uint64
	table  schema.ID
	gone   bool
	live   []step.Object
	stored []step.Column
}

// notices is a board that each node reads at its own pace, so posting costs the same however many nodes there are, and however slow.
type notices struct {
	mu     sync.Mutex
	serial uint64
	latest *simplelru.LRU[schema.ID, notice]
}

func newNotices() *notices {
	latest, _ := simplelru.NewLRU[schema.ID, notice](maxNotices, nil) // It fails only for a size below 1.
	return &notices{latest: latest}
}

func (b *notices) post(n notice) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.serial++
	n.serial = b.serial
	b.latest.Add(n.table, n)
}

// since returns the notices after a serial number, oldest first, and the number of the last that was posted.
func (b *notices) since(seen uint64) (news []notice, serial uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if seen < b.serial {
		for _, n := range b.latest.Values() {
			if n.serial > seen {
				news = append(news, n)
			}
		}
	}
	return news, b.serial
}

// deliver tells a node of each notice until ctx ends. One that starts with a warm cache also hears what it slept through.
func (b *notices) deliver(ctx context.Context, node *fabric.Node, warm bool) {
	var seen uint64
	if !warm {
		_, seen = b.since(^uint64(0))
	}
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		var news []notice
		news, seen = b.since(seen)
		for _, n := range news {
			// No answer depends on a notice, and a node that fails to take one is found by its poll.
			if n.gone {
				_ = node.Forget(ctx, n.table)
			} else {
				_ = node.Retain(ctx, n.table, n.live, n.stored)
			}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
