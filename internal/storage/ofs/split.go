package ofs

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/route"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/objstore"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
)

// OnPrimaryOnly reports whether some of the snapshot's objects are on the primary's own disk, where no other node can read them.
func (s *Snapshot) OnPrimaryOnly() bool { return traitsOf(s.view.tree).local }

// Bucketing lists the bucket keys that all the snapshot's objects are partitioned by, the
// distribution's first. It leaves out those whose type cannot be routed.
func (s *Snapshot) Bucketing() []schema.PartitionKey { return bucketing(s.layout, s.view.tree) }

func bucketing(layout *meta.Layout, tree *meta.Tree) []schema.PartitionKey {
	t, objects := layout.Table, traitsOf(tree)
	var keys []schema.PartitionKey
	for _, i := range layout.Buckets() {
		key := layout.Keys[i]
		// Equal strings that are spelled differently lie in different buckets.
		if of := t.Columns[layout.Source(i)].Type; route.Keyable(of) && !of.IsCollated() && (objects.none || slices.Contains(objects.keys, key)) {
			keys = append(keys, key)
		}
	}
	return keys
}

// traits are what holds of a tree's objects together.
type traits struct {
	none, local bool
	keys        []schema.PartitionKey // Those that every object has.
}

func traitsOf(tree *meta.Tree) traits {
	type key struct{}
	return meta.Derive(tree, key{}, func() traits {
		all := traits{none: true}
		for object := range tree.Objects() {
			if all.none {
				all.none, all.keys = false, slices.Clone(object.Keys)
			}
			all.keys = slices.DeleteFunc(all.keys, func(k schema.PartitionKey) bool { return !slices.Contains(object.Keys, k) })
			all.local = all.local || strings.HasPrefix(object.Key, objstore.Local)
		}
		return all
	})
}

// Split is [Snapshot.Scan] for some slots: together the scans give each row once. With a key from
// [Snapshot.Bucketing], a row goes to the slot that a [route.Route] gives it; with nil, rows are spread evenly.
// An object keeps its slot whatever is pruned: that of its bucket, if the table has a bucket for every slot.
func (s *Snapshot) Split(_ context.Context, columns []step.Column, where []schema.Predicate, slots int, by *schema.PartitionKey) ([]step.Scan, Pruning, error) {
	if slots < 1 || by != nil && !slices.Contains(s.Bucketing(), *by) {
		return nil, Pruning{}, fmt.Errorf("table %q cannot be split by %v into %d slots", s.layout.Table.Name, by, slots)
	}
	objects, pruning := s.selectObjects(where)
	shares, slotOf := make([][]*meta.File, slots), placement(s.layout, s.view.tree, slots, by)
	for _, object := range objects {
		slot := slotOf(object)
		shares[slot] = append(shares[slot], object)
	}
	superseded, err := s.supersededOf(objects)
	if err != nil {
		return nil, pruning, err
	}
	ts, held, err := s.splitDelta(columns, where, slots, by)
	if err != nil {
		return nil, pruning, err
	}
	scans, blank := make([]step.Scan, slots), scanOf(s.layout.Table, columns, s.view.tree, nil)
	blank.Where, blank.Arrangement = step.Conditions(where, blank.Stored), s.tuning.Arrangement
	for slot := range scans {
		scan := withObjects(blank, s.view.tree, shares[slot])
		if len(shares[slot]) > 0 {
			scan.Superseded = superseded
		}
		if len(held[slot]) > 0 {
			if scan.Delta, err = s.spool(ts, held[slot]); err != nil {
				return nil, pruning, err
			}
			pruning.DeltaRows += scan.Delta.Rows()
		}
		scans[slot] = scan
	}
	return scans, pruning, nil
}

// placement returns the slot of each object.
func placement(layout *meta.Layout, tree *meta.Tree, slots int, by *schema.PartitionKey) func(*meta.File) int {
	if slots == 1 {
		return func(*meta.File) int { return 0 }
	}
	if by == nil {
		keys := bucketing(layout, tree)
		wide := slices.IndexFunc(keys, func(key schema.PartitionKey) bool { return key.Width >= slots })
		if wide < 0 {
			assigned := assignment(tree, slots)
			return func(object *meta.File) int { return assigned[object] }
		}
		by = &keys[wide]
	}
	owners := route.Owners(by.Width, slots)
	return func(object *meta.File) int {
		if bucket := object.Partition[slices.Index(object.Keys, *by)]; !bucket.IsNull() {
			return owners[bucket.Int()]
		}
		return owners[0]
	}
}

// assignment spreads a tree's objects over slots by their rows. Deleted rows count, since they
// are still read, and so a delete moves no object away from the node that has cached it.
func assignment(tree *meta.Tree, slots int) map[*meta.File]int {
	type key struct{ slots int }
	return meta.Derive(tree, key{slots}, func() map[*meta.File]int {
		objects := slices.Collect(tree.Objects())
		keys, weights := make([]string, len(objects)), make([]int64, len(objects))
		for i, object := range objects {
			keys[i], weights[i] = object.Key, object.Rows
		}
		assigned := make(map[*meta.File]int, len(objects))
		for i, slot := range route.Assign(keys, weights, slots) {
			assigned[objects[i]] = slot
		}
		return assigned
	})
}

// splitDelta returns for each slot its rows of the delta, and their types.
func (s *Snapshot) splitDelta(columns []step.Column, where []schema.Predicate, slots int, by *schema.PartitionKey) ([]types.Type, [][]arrow.RecordBatch, error) {
	if len(columns) == 0 {
		columns = []step.Column{rowIDColumn}
	}
	ts, shares := typesOf(columns), make([][]arrow.RecordBatch, slots)
	routed := by != nil && slots > 1
	if routed {
		t := s.layout.Table
		columns = append(slices.Clip(columns), step.Column{Field: by.Column, Type: t.Columns[t.IndexOfField(by.Column)].Type})
	}
	var parts []arrow.RecordBatch
	for _, part := range s.parts {
		if part.Bounds.Admits(where) {
			rows, err := s.project(part.Rows, columns)
			if err != nil {
				return nil, nil, err
			}
			parts = append(parts, rows)
		}
	}
	if !routed || len(parts) == 0 {
		return ts, deal(parts, shares), nil
	}
	router := route.NewRouter(route.Route{Slots: slots, Buckets: by.Width}, typesOf(columns))
	keep := func(slot int, rows arrow.RecordBatch) error {
		shares[slot] = append(shares[slot], rows)
		return nil
	}
	for _, rows := range parts {
		if err := router.Add(rows, keep); err != nil {
			return nil, nil, err
		}
	}
	return ts, shares, router.Flush(keep)
}

// deal cuts batches into runs of equal length, one for each share.
func deal(batches []arrow.RecordBatch, shares [][]arrow.RecordBatch) [][]arrow.RecordBatch {
	var total, dealt int64
	for _, rows := range batches {
		total += rows.NumRows()
	}
	each := (total + int64(len(shares)) - 1) / int64(len(shares))
	for _, rows := range batches {
		for first, end := int64(0), rows.NumRows(); first < end; {
			n, run := min(end-first, each-dealt%each), rows
			if n < end {
				run = rows.NewSlice(first, first+n)
			}
			shares[dealt/each] = append(shares[dealt/each], run)
			first, dealt = first+n, dealt+n
		}
	}
	return shares
}
