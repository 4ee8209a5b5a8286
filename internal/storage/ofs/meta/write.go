package meta

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/icetype"
)

const (
	// manifestFiles is how many files a manifest lists. Few, so that pruning a manifest is likely.
	manifestFiles = 64
	// maxSparseManifests is how many manifests may be less than half full before they are merged.
	maxSparseManifests = 8

	manifestsProperty = "tarn.manifests"
)

// Commit describes the snapshot that a tree becomes.
type Commit struct {
	Upload   Upload
	Layout   *Layout
	Previous *Tree
	Sequence int64 // Above that of every earlier commit of the table. It is the snapshot's id too.
	// Operation is Iceberg's word for the change: append, overwrite, or replace if no row changed.
	Operation string
	// Put stores one file. It is called concurrently.
	Put func(ctx context.Context, key string, data []byte) error
}

type commit struct {
	Commit
	url    func(key string) string
	schema *iceberg.Schema
	spec   iceberg.PartitionSpec
	types  map[int]types.Type
}

// Write stores the metadata of a tree whose objects have the layout, and returns the stored tree.
func (s *Store) Write(ctx context.Context, tree *Tree, description Commit) (*Tree, error) {
	c := &commit{Commit: description, url: s.objects.URL, spec: description.Layout.spec(), types: map[int]types.Type{}}
	c.schema = c.Layout.schema(0, tree.Summary())
	if previous := c.Previous.schema; previous != nil {
		c.schema.ID = previous.ID
		if !c.schema.Equals(previous) {
			c.schema.ID++
		}
	}
	for id, t := range fieldTypes(c.schema) {
		c.types[id] = icetype.SQL(t)
	}

	name := func(suffix string) string { return c.Upload.key("metadata", c.Sequence, suffix) }
	next := &Tree{key: name("metadata.json"), list: name("list.avro"), schema: c.schema}
	contents := map[string][]byte{}
	var groups [][]*File
	var err error
	if next.manifests, groups, err = c.regroup(tree); err != nil {
		return nil, err
	}
	for i, files := range groups {
		m, data, err := c.encodeManifest(name(fmt.Sprintf("%d.avro", i)), files)
		if err != nil {
			return nil, fmt.Errorf("encoding a manifest: %w", err)
		}
		next.manifests, contents[m.key] = append(next.manifests, m), data
	}
	if contents[next.list], err = c.encodeList(next); err != nil {
		return nil, fmt.Errorf("encoding a manifest list: %w", err)
	}
	if contents[next.key], err = json.Marshal(c.metadata(next)); err != nil {
		return nil, fmt.Errorf("encoding a metadata file: %w", err)
	}

	// The metadata file goes last, for readers that find it by listing the folder.
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for key, data := range contents {
		if key != next.key {
			group.Go(func() error { return c.Put(groupCtx, key, data) })
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := c.Put(ctx, next.key, contents[next.key]); err != nil {
		return nil, err
	}
	s.remember(next)
	return next, nil
}

// regroup returns the stored manifests that stay, and the files of each new one.
func (c *commit) regroup(tree *Tree) (kept []*manifest, groups [][]*File, err error) {
	isSparse := func(m *manifest) bool { return len(m.files) < manifestFiles/2 }
	sparse := 0
	for _, m := range tree.manifests {
		if isSparse(m) {
			sparse++
		}
	}
	var loose []*File
	for _, m := range tree.manifests {
		switch {
		case !slices.Equal(m.files[0].Keys, c.Layout.Keys):
			return nil, nil, fmt.Errorf("%s is not partitioned as its table is", m.files[0].Key)
		case m.key == "" || c.widens(m.schema) || sparse > maxSparseManifests && isSparse(m):
			loose = append(loose, m.files...)
		default:
			kept = append(kept, m)
		}
	}
	// Addresses follow the order of a load, so neighbours have near bounds too.
	slices.SortFunc(loose, func(a, b *File) int {
		return cmp.Or(c.Layout.ComparePartitions(a.Partition, b.Partition), cmp.Compare(a.FirstAddress, b.FirstAddress))
	})
	for _, files := range byContent(loose) {
		groups = slices.AppendSeq(groups, slices.Chunk(files, manifestFiles))
	}
	return kept, groups, nil
}

// widens reports whether a column now has another type than it had in old.
// Not every reader can decode a bound that was written for the narrower type.
func (c *commit) widens(old *iceberg.Schema) bool {
	if old.Equals(c.schema) {
		return false
	}
	return slices.ContainsFunc(old.Fields(), func(f iceberg.NestedField) bool {
		now, kept := c.types[f.ID]
		return kept && now != icetype.SQL(f.Type)
	})
}

func (c *commit) encodeList(t *Tree) ([]byte, error) {
	entries := make([]iceberg.ManifestFile, len(t.manifests))
	for i, m := range t.manifests {
		entries[i] = m.entry
	}
	var out bytes.Buffer
	err := iceberg.WriteManifestList(formatVersion, &out, c.Sequence, nil, &c.Sequence, 0, entries)
	return out.Bytes(), err
}

// metadataFile is the part of Iceberg's table metadata that Tarn uses.
type metadataFile struct {
	FormatVersion      int                     `json:"format-version"`
	TableUUID          uuid.UUID               `json:"table-uuid"`
	Location           string                  `json:"location"`
	LastSequenceNumber int64                   `json:"last-sequence-number"`
	LastUpdated        int64                   `json:"last-updated-ms"`
	LastColumnID       int                     `json:"last-column-id"`
	Schemas            []*iceberg.Schema       `json:"schemas"`
	CurrentSchemaID    int                     `json:"current-schema-id"`
	PartitionSpecs     []iceberg.PartitionSpec `json:"partition-specs"`
	DefaultSpecID      int                     `json:"default-spec-id"`
	LastPartitionID    int                     `json:"last-partition-id"`
	SortOrders         []sortOrder             `json:"sort-orders"`
	DefaultSortOrderID int                     `json:"default-sort-order-id"`
	Properties         map[string]string       `json:"properties"`
	Snapshots          []snapshot              `json:"snapshots"`
	CurrentSnapshotID  int64                   `json:"current-snapshot-id"`
	SnapshotLog        []snapshotLogEntry      `json:"snapshot-log"`
	Refs               map[string]reference    `json:"refs"`
}

type sortOrder struct {
	ID     int         `json:"order-id"`
	Fields []sortField `json:"fields"`
}

type sortField struct {
	Source    int    `json:"source-id"`
	Transform string `json:"transform"`
	Direction string `json:"direction"`
	NullOrder string `json:"null-order"`
}

type snapshotLogEntry struct {
	ID   int64 `json:"snapshot-id"`
	Time int64 `json:"timestamp-ms"`
}

type snapshot struct {
	snapshotLogEntry
	Sequence     int64             `json:"sequence-number"`
	ManifestList string            `json:"manifest-list"`
	Summary      map[string]string `json:"summary"`
	SchemaID     int               `json:"schema-id"`
}

type reference struct {
	Snapshot int64  `json:"snapshot-id"`
	Type     string `json:"type"`
}

func (c *commit) metadata(t *Tree) metadataFile {
	made := snapshotLogEntry{ID: c.Sequence, Time: time.Now().UnixMilli()}
	order, summary := c.sortOrder(), t.Summary()
	return metadataFile{
		FormatVersion: formatVersion, TableUUID: uuid.NewSHA1(uuid.NameSpaceURL, []byte(c.Upload.Folder)),
		Location: strings.TrimSuffix(c.url(c.Upload.Folder), "/"), Properties: c.properties(),
		LastSequenceNumber: c.Sequence, LastUpdated: made.Time,
		Schemas: []*iceberg.Schema{c.schema}, CurrentSchemaID: c.schema.ID, LastColumnID: int(c.Layout.Table.LastFieldID),
		PartitionSpecs: []iceberg.PartitionSpec{c.spec}, LastPartitionID: firstPartitionID + len(c.Layout.Keys) - 1,
		SortOrders: []sortOrder{order}, DefaultSortOrderID: order.ID,
		Snapshots: []snapshot{{
			snapshotLogEntry: made, Sequence: c.Sequence, ManifestList: c.url(t.list), SchemaID: c.schema.ID,
			Summary: map[string]string{
				"operation": c.Operation, manifestsProperty: decimal(len(t.manifests)),
				"total-data-files": decimal(summary.Objects), "total-records": decimal(summary.Rows),
				"total-delete-files": decimal(len(t.index.deletes)), "total-position-deletes": decimal(t.index.deletedRows),
				"total-equality-deletes": "0",
			},
		}},
		CurrentSnapshotID: made.ID, SnapshotLog: []snapshotLogEntry{made},
		Refs: map[string]reference{"main": {Snapshot: made.ID, Type: "branch"}},
	}
}

// sortOrder stops at the first column that is nested or case-blind, by which Iceberg cannot sort.
func (c *commit) sortOrder() sortOrder {
	order := sortOrder{Fields: []sortField{}}
	for _, key := range c.Layout.Order {
		if t := c.Layout.Table; c.types[int(key.Column)].Kind == types.Unknown || t.Columns[t.IndexOfField(key.Column)].Type.Collation == types.CaseBlind {
			break
		}
		field := sortField{Source: int(key.Column), Transform: "identity", Direction: "asc", NullOrder: "nulls-last"}
		if key.Descending {
			field.Direction = "desc"
		}
		order.ID, order.Fields = 1, append(order.Fields, field)
	}
	return order
}

func (c *commit) properties() map[string]string {
	distribution := c.Layout.Table.Distribution
	properties := map[string]string{"tarn.distribution": cmp.Or(distribution.Kind, "roundrobin")}
	if len(distribution.Columns) > 0 {
		ids := make([]string, len(distribution.Columns))
		for i, id := range distribution.Columns {
			ids[i] = decimal(int(id))
		}
		properties["tarn.distribution.field-ids"] = strings.Join(ids, ",")
	}
	return properties
}

func decimal[T int | int64](n T) string { return strconv.FormatInt(int64(n), 10) }
