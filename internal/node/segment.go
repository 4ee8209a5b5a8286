package node

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/node/cache"
	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/node/workproto"
)

// buildSegment copies every row of a scan's objects into a new segment. The rows
// keep their order, on which zone maps and compression depend, unless the table has a better one. The engine writes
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
	segment := &cache.Segment{Table: scan.Table, Part: scan.Share, Objects: scan.Objects, Arrangement: scan.Arrangement, Purged: scan.Deletes, Columns: including(including(scan.Stored, rowIDColumn), addressColumn)}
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
	query := objectsSQL(scan.Objects, files, segment.Columns)
	var setup []string
	var codes strings.Builder
	for _, c := range scan.Arrangement.Coded {
		name, codeType := step.ColumnName(c.Field), building+"."+step.ColumnName(c.Field.Codes())
		// An enumeration needs at least one value.
		setup = append(setup, fmt.Sprintf("CREATE TYPE %s AS ENUM (SELECT DISTINCT coalesce(%s, min(%[2]s) OVER (), '') FROM (SELECT DISTINCT %[2]s FROM (%s)) ORDER BY 1)", codeType, name, query))
		fmt.Fprintf(&codes, ", CAST(%s AS %s) AS %s", name, codeType, step.ColumnName(c.Field.Codes()))
		segment.Columns = append(segment.Columns, c.Codes())
	}
	order, err := scan.Arrangement.OrderBy()
	if err != nil {
		return err
	}
	coded := "SELECT *" + codes.String() + " FROM ("
	for _, deleted := range a.sources[0].hidings() {
		query = "SELECT * FROM (" + query + ") stored WHERE "
		setup = append(setup, "CREATE TABLE "+purgedTable(building)+" AS "+coded+query+"NOT "+deleted.spares()+")")
		query += deleted.spares()
	}
	if order != nil {
		query = "SELECT * FROM (" + query + ") ORDER BY " + strings.Join(order, ", ")
	}
	return a.fillSegment(ctx, segment, coded+query+")", nil, setup...)
}

// building is the alias of a segment that is being filled.
const building = "building"

// fillSegment publishes a segment of a query's rows.
func (a *attempt) fillSegment(ctx context.Context, segment *cache.Segment, query string, inputs []step.Input, setup ...string) error {
	n, options := a.node, "STORAGE_VERSION 'latest'"
	if len(segment.Arrangement.Order) > 0 {
		options += fmt.Sprintf(", ROW_GROUP_SIZE %d", step.ZoneRows)
	}
	return n.cache.AddSegment(segment, func(path string) error {
		return a.run(ctx, &pool.Task{
			Setup:   slices.Insert(setup, 0, fmt.Sprintf("ATTACH %s AS %s (%s)", workproto.QuoteText(n.engineName(path)), building, options)),
			SQL:     "CREATE TABLE " + segmentTable(building) + " AS " + query,
			Cleanup: []string{"DETACH DATABASE IF EXISTS " + building},
			Inputs:  inputs, Sets: a.sets(), Callbacks: a.callbacks(nil), Ordered: true, Background: true,
		}, nil)
	})
}
