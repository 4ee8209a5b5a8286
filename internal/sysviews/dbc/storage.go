package dbc

import (
	"cmp"
	"context"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

func init() {
	for _, v := range []relationView{{
		name: "ofstablesv", covers: (*schema.Relation).InOFS, rows: columnTableRow,
		columns: "version int8, objects int8, deletefiles int8, bytes int8, deltarows int8, retention interval, metadatalocation text",
	}, {
		name: "multiversioninfotblv", covers: (*schema.Relation).InOFS, rows: versionRows,
		columns: "ofsstartversionnumber int8, versiontimestamp timestamptz",
	}, {
		name: "bfstablesv", covers: func(r *schema.Relation) bool { return r.IsTable() && r.InBFS() }, rows: rowTableRow,
		columns: "rowcount int8, bytes int8, distribution text, primaryindex text, uniqueflag text, partitioned bool",
	}, {
		name: "tablesizev", covers: holdsRows, rows: sizeRows,
		columns: "vproc int4, currentperm int8, peakperm int8, rowcount int8",
	}} {
		v.live = true
		v.add()
	}
	add(dictionary.Table{Name: "storagev", Columns: "storagename text, storage text", Rows: func(_ *dictionary.Dictionary, emit emit) error {
		emit(row{"TD_NDSSTORAGE", "BFS"})
		emit(row{"TD_OFSSTORAGE", "OFS"})
		return nil
	}})
}

// readsAll reports whether the role may read every row and column of a table, and so may be told figures about them.
func readsAll(d *dictionary.Dictionary, t *schema.Relation) bool {
	return d.Rights().Has(t.Guard, schema.Select) && !d.Rights().Filtered(t)
}

func columnTableRow(d *dictionary.Dictionary, t *schema.Relation, emit emit) error {
	if !readsAll(d, t) {
		emit(row{nil, nil, nil, nil, nil, t.Retention, nil})
		return nil
	}
	tables, _ := d.Stores()
	stored, err := tables.Describe(d.Context(), d.Scope().Txn, t)
	if err != nil {
		return err
	}
	location, err := tables.MetadataLocation(d.Context(), d.Scope().Txn, t)
	emit(row{stored.Version, stored.Objects, stored.DeleteFiles, stored.Bytes, stored.DeltaRows, t.Retention, location})
	return err
}

func versionRows(d *dictionary.Dictionary, t *schema.Relation, emit emit) error {
	if !readsAll(d, t) {
		return nil
	}
	tables, _ := d.Stores()
	versions, err := tables.Versions(d.Scope().Txn, t)
	for _, v := range versions {
		emit(row{v.Number, v.Time})
	}
	return err
}

func rowTableRow(d *dictionary.Dictionary, t *schema.Relation, emit emit) error {
	var count, bytes, primary any
	if _, trees := d.Stores(); readsAll(d, t) {
		count, bytes = trees.Statistics(t).Rows, trees.Bytes(t)
	}
	if indexes := indexesOf(d, t); len(indexes) > 0 && indexes[0].number == primaryNumber {
		primary = strings.Join(indexes[0].names, ", ")
	}
	distribution := t.Distribution.Kind
	if len(t.Primary.Hashed) > 0 && distribution != "replication" {
		distribution = "hash"
	}
	emit(row{count, bytes, distribution, primary, flag(t.Primary.Unique), t.Partitioning != nil})
	return nil
}

// sizeRows gives a row for each AMP that the table's trees are spread over, and one without an AMP for its objects.
func sizeRows(d *dictionary.Dictionary, t *schema.Relation, emit emit) error {
	if !readsAll(d, t) {
		return nil
	}
	if t.InOFS() {
		tables, _ := d.Stores()
		stored, err := tables.Describe(d.Context(), d.Scope().Txn, t)
		if emit(row{nil, stored.Bytes, nil, stored.Rows}); err != nil || len(t.Indexes) == 0 {
			return err
		}
	}
	bytes, rows, err := measureAMPs(d, t)
	if err != nil {
		return err
	}
	for amp := range keys.AMPs {
		emit(row{amp, bytes[amp], nil, rows[amp]})
	}
	return nil
}

// measureAMPs reads all of a table's trees.
func measureAMPs(d *dictionary.Dictionary, t *schema.Relation) (bytes, rows [keys.AMPs]int64, _ error) {
	ctx := d.Context()
	for _, index := range t.Trees() {
		err := d.Scope().Txn.Range(bfs.Under(tree.Stem(index.Tree)), func(key bfs.Key, value []byte) (bool, error) {
			amp := key.AMP(keys.AMPs)
			if bytes[amp] += int64(len(key) + len(value)); index == t.Primary {
				rows[amp]++
			}
			return ctx.Err() == nil, nil
		})
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return bytes, rows, err
		}
	}
	return bytes, rows, nil
}
