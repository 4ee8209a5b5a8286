package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/tarn-db/tarn/internal/node/cache"
	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/node/workproto"
)

// buildSegment copies every row of a scan's objects into a new segment. The rows
// keep their order, on which zone maps and compression depend. The engine writes
// row groups out as it goes, and gathers distinct counts as it does for any table.
func (n *Node) buildSegment(ctx context.Context, scan step.Scan) error {
	if scan.Table&outsideTables != 0 {
		return n.buildOutsideSegment(ctx, scan)
	}
	a := &attempt{node: n}
	defer a.release()
	if err := a.resolve(ctx, []step.Scan{scan}, false); err != nil {
		return err
	}
	files := a.sources[0].objectFiles
	segment := &cache.Segment{Table: scan.Table, Part: scan.Share, Objects: scan.Objects, Columns: including(including(scan.Stored, rowIDColumn), addressColumn)}
	for i, o := range scan.Objects {
		layout, err := n.layoutOf(o, files[i])
		if err != nil {
			return err
		}
		for _, c := range layout {
			if _, held := segment.Type(c.field); !held && !slices.Contains(segment.Omitted, c.field) {
				segment.Omitted = append(segment.Omitted, c.field)
			}
		}
	}
	return a.fillSegment(ctx, segment, objectsSQL(scan.Objects, files, segment.Columns), nil)
}

// fillSegment publishes a segment of a query's rows.
func (a *attempt) fillSegment(ctx context.Context, segment *cache.Segment, query string, inputs []step.Input) error {
	n := a.node
	const alias = "building"
	return n.cache.AddSegment(segment, func(path string) error {
		return a.run(ctx, &pool.Task{
			Setup:   []string{fmt.Sprintf("ATTACH %s AS %s (STORAGE_VERSION 'latest')", workproto.QuoteText(n.engineName(path)), alias)},
			SQL:     "CREATE TABLE " + segmentTable(alias) + " AS " + query,
			Cleanup: []string{"DETACH DATABASE IF EXISTS " + alias},
			Inputs:  inputs, Callbacks: a.callbacks(nil), Ordered: true, Background: true,
		}, nil)
	})
}
