package node

import (
	"time"

	"github.com/tarn-db/tarn/internal/node/cache"
	"github.com/tarn-db/tarn/internal/node/step"
)

const (
	// purgeScans must test the same deleted rows before a table's segments are built again without them.
	purgeScans = 4
	// Under leastPurgedRows, a table is scanned too soon for that to matter.
	leastPurgedRows = 100_000
)

// purging is what the builder knows of a table's deleted rows.
type purging struct {
	deletes map[int64]step.DeleteFile // By their objects' first addresses, as they were last heard of.
	scans   int                       // That have had to test them.
	resting time.Time                 // Until then the table is not built again only for them.
}

// learn takes in the delete files of a scan's objects.
func (p *purging) learn(scan *step.Scan) {
	if len(p.deletes) == 0 && len(scan.Deletes) == 0 {
		return
	}
	given := make(map[int64]step.DeleteFile, len(scan.Deletes))
	for _, d := range scan.Deletes {
		given[d.Object] = d
	}
	if p.deletes == nil {
		p.deletes = map[int64]step.DeleteFile{}
	}
	for _, o := range scan.Objects {
		d, has := given[o.FirstAddress]
		if d != p.deletes[o.FirstAddress] {
			p.scans = 0
		}
		if has {
			p.deletes[o.FirstAddress] = d
		} else {
			delete(p.deletes, o.FirstAddress)
		}
	}
}

// scanned notes a scan that had deleted rows to test.
func (p *purging) scanned(scan *step.Scan) {
	if cache.Rows(scan.Objects) >= leastPurgedRows {
		p.learn(scan)
		p.scans++
	}
}

func (p *purging) due() bool { return p.scans >= purgeScans && time.Now().After(p.resting) }

// of returns the delete files to apply to a new segment.
func (p *purging) of(objects []step.Object) (deletes []step.DeleteFile) {
	if cache.Rows(objects) < leastPurgedRows {
		return nil
	}
	for _, o := range objects {
		if d, ok := p.deletes[o.FirstAddress]; ok {
			deletes = append(deletes, d)
		}
	}
	return deletes
}

// built notes a segment that was begun while a purge was due. The rest keeps purges to about a hundredth of the time.
func (p *purging) built(objects []step.Object) {
	p.scans, p.resting = 0, time.Now().Add(cache.SettlingTime(objects))
}
