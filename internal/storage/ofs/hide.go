package ofs

import (
	"context"
	"fmt"
	"math"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/delta"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
)

// hit is the positions at which an object holds some of the rows that are sought.
type hit struct {
	object    *meta.File
	positions *roaring.Bitmap
}

// hide returns the edit that deletes from a tree's objects every version of the rows with these ids.
func (k *task) hide(ctx context.Context, tree *meta.Tree, ids *roaring64.Bitmap) (*meta.Edit, error) {
	hits, err := k.locate(ctx, tree, ids)
	if err != nil {
		return nil, err
	}
	edits := make([]meta.Edit, len(hits))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests * k.slots)
	for i, h := range hits {
		if !h.positions.IsEmpty() {
			group.Go(func() error { return k.deleteFrom(ctx, i%k.slots, tree, h, &edits[i]) })
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	edit := &meta.Edit{}
	for _, e := range edits {
		edit.Remove, edit.Add = append(edit.Remove, e.Remove...), append(edit.Add, e.Add...)
	}
	return edit, nil
}

// deleteFrom replaces an object's delete file by one that names more positions, or drops the object if no row is left.
func (k *task) deleteFrom(ctx context.Context, slot int, tree *meta.Tree, h hit, edit *meta.Edit) error {
	if old := tree.DeletesOf(h.object); old != nil {
		deleted, err := k.store.trees.ReadDeletes(ctx, old)
		if err != nil {
			return err
		}
		if h.positions.Or(deleted); h.positions.GetCardinality() == deleted.GetCardinality() {
			return nil
		}
		edit.Remove = append(edit.Remove, old)
	}
	if int64(h.positions.GetCardinality()) == h.object.Rows {
		edit.Remove = append(edit.Remove, h.object)
		return nil
	}
	deletes, content := k.store.trees.NewDeletes(k.upload.Upload, h.object, h.positions)
	edit.Add = append(edit.Add, deletes)
	k.upload.note(deletes.Key)
	return k.at(ctx, slot, func(site Site) (err error) {
		deletes.Size, err = site.StoreDeletes(ctx, content, deletes.Key)
		return err
	})
}

// locate finds rows by id, deleted or not. Only objects that store their ids need to be read.
func (k *task) locate(ctx context.Context, tree *meta.Tree, ids *roaring64.Bitmap) ([]hit, error) {
	var found, unread []hit
	for object := range tree.Objects() {
		first, last := idRange(object)
		it := ids.Iterator()
		if it.AdvanceIfNeeded(first); !it.HasNext() || it.PeekNext() > last {
			continue
		}
		h := hit{object, roaring.New()}
		if object.HasRowIDs {
			unread = append(unread, h)
			continue
		}
		for it.HasNext() && it.PeekNext() <= last {
			h.positions.Add(uint32(it.Next() - first))
		}
		found = append(found, h)
	}
	if len(unread) == 0 {
		return found, nil
	}
	shares, slotOf := make([][]hit, k.slots), placement(k.layout, tree, k.slots, nil)
	for _, h := range unread {
		slot := slotOf(h.object)
		shares[slot] = append(shares[slot], h)
	}
	joins, ctx := errgroup.WithContext(ctx)
	for slot, share := range shares {
		if len(share) > 0 {
			joins.Go(func() error {
				return k.at(ctx, slot, func(site Site) error { return k.join(ctx, site, ids, share) })
			})
		}
	}
	return append(found, unread...), joins.Wait()
}

// idRange bounds the ids of an object's rows.
func idRange(object *meta.File) (first, last uint64) {
	if !object.HasRowIDs {
		return uint64(object.FirstAddress), uint64(object.FirstAddress + object.Rows - 1)
	}
	if r := object.Bounds[schema.RowIDField]; !r.Min.IsNull() && !r.Max.IsNull() {
		return uint64(r.Min.Int()), uint64(r.Max.Int())
	}
	return 0, math.MaxInt64
}

// join fills in the positions of hits, by a step that reads their objects.
func (k *task) join(ctx context.Context, site Site, ids *roaring64.Bitmap, hits []hit) error {
	possible := roaring64.New() // The others need not travel.
	for _, h := range hits {
		first, last := idRange(h.object)
		possible.AddRange(max(first, ids.Minimum()), min(last, ids.Maximum())+1)
	}
	possible.And(ids)
	sought, err := k.store.fill([]types.Type{bigint}, delta.Batches(possible))
	if err != nil {
		return err
	}
	defer sought.Close()
	sort.Slice(hits, func(i, j int) bool { return hits[i].object.FirstAddress < hits[j].object.FirstAddress })
	objects := make([]*meta.File, len(hits))
	for i, h := range hits {
		objects[i] = h.object
	}
	s := newStep([]types.Type{bigint}, k.background)
	s.SQL = "SELECT " + step.ColumnName(step.AddressField) + " FROM " + source +
		" WHERE " + step.ColumnName(schema.RowIDField) + " IN (SELECT c0 FROM sought)"
	s.Scans = []step.Scan{scanOf(k.layout.Table, []step.Column{rowIDColumn, addressColumn}, &meta.Tree{}, objects)}
	s.Inputs = []step.Input{{Name: "sought", Spool: sought}}
	return site.Run(ctx, s, func(rows arrow.RecordBatch) error {
		for _, address := range rows.Column(0).(*array.Int64).Int64Values() {
			i := sort.Search(len(objects), func(i int) bool { return address < objects[i].FirstAddress+objects[i].Rows })
			if i == len(objects) || address < objects[i].FirstAddress {
				return fmt.Errorf("a scan gave address %d, which is in none of its objects", address)
			}
			hits[i].positions.Add(uint32(address - objects[i].FirstAddress))
		}
		return nil
	})
}

// fold returns the edit after which a view's objects alone give its rows.
func (k *task) fold(ctx context.Context, v view) (*meta.Edit, error) {
	parts, err := v.delta.Parts(k.layout.Table.Columns)
	if err != nil {
		return nil, err
	}
	edit, err := k.hide(ctx, v.tree, v.delta.Superseded)
	if err != nil {
		return nil, err
	}
	l := k.newLoader(ctx, true)
	defer l.abort()
	for _, part := range parts {
		if err := l.add(part.Rows); err != nil {
			return nil, err
		}
	}
	objects, err := l.finish()
	edit.Add = append(edit.Add, objects...)
	return edit, err
}
