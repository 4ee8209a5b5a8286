// Package metadata reads and changes the JSON document at the root of an Iceberg table. It does no I/O.
//
// A change patches the document that it was given, so whatever another engine has put there survives.
// Versions 1 and 2 of the format are understood, and a later one is refused.
package metadata

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	// LatestVersion is the newest version of the format that is understood, and the one that new tables get.
	LatestVersion = 2
	// MaxBytes bounds a document.
	MaxBytes = 256 << 20

	firstPartitionID = 1000
	mainBranch       = "main"
)

// Table is one version of a table's metadata. It is not changed once parsed.
type Table struct {
	FormatVersion      int               `json:"format-version"`
	UUID               string            `json:"table-uuid"`
	Location           string            `json:"location"`
	LastSequenceNumber int64             `json:"last-sequence-number"`
	LastUpdated        int64             `json:"last-updated-ms"`
	LastColumnID       int               `json:"last-column-id"`
	Schemas            []*iceberg.Schema `json:"schemas"`
	CurrentSchemaID    int               `json:"current-schema-id"`
	Specs              []Spec            `json:"partition-specs"`
	DefaultSpecID      int               `json:"default-spec-id"`
	LastPartitionID    int               `json:"last-partition-id"`
	SortOrders         []SortOrder       `json:"sort-orders"`
	DefaultSortOrderID int               `json:"default-sort-order-id"`
	Properties         map[string]string `json:"properties"`
	Snapshots          []*Snapshot       `json:"snapshots"`
	CurrentSnapshotID  *int64            `json:"current-snapshot-id,omitempty"`
	SnapshotLog        []Moment          `json:"snapshot-log"`
	MetadataLog        []Predecessor     `json:"metadata-log"`
	Refs               map[string]Ref    `json:"refs"`

	Statistics          []StatisticsFile `json:"statistics,omitempty"`
	PartitionStatistics []StatisticsFile `json:"partition-statistics,omitempty"`

	document []byte
	byID     map[int64]*Snapshot
}

// Spec is a way in which the table has been partitioned.
type Spec struct {
	ID     int         `json:"spec-id"`
	Fields []SpecField `json:"fields"`
}

// SpecField is a transform of a column.
type SpecField struct {
	Source    int    `json:"source-id"`
	ID        int    `json:"field-id"`
	Name      string `json:"name"`
	Transform string `json:"transform"`
}

// SortOrder is an order that writers are asked to keep.
type SortOrder struct {
	ID     int         `json:"order-id"`
	Fields []SortField `json:"fields"`
}

// SortField is a key of a [SortOrder].
type SortField struct {
	Source    int    `json:"source-id"`
	Transform string `json:"transform"`
	Direction string `json:"direction"`
	NullOrder string `json:"null-order"`
}

// Moment says when a snapshot was made, or became the current one.
type Moment struct {
	ID   int64 `json:"snapshot-id"`
	Time int64 `json:"timestamp-ms"`
}

// Snapshot is the table's rows after one commit.
type Snapshot struct {
	Moment
	Parent       *int64            `json:"parent-snapshot-id,omitempty"`
	Sequence     int64             `json:"sequence-number,omitempty"`
	ManifestList string            `json:"manifest-list,omitempty"`
	Manifests    []string          `json:"manifests,omitempty"` // Version 1 may have these in place of a list.
	Summary      map[string]string `json:"summary,omitempty"`
	SchemaID     *int              `json:"schema-id,omitempty"`
}

// Predecessor is an earlier metadata file.
type Predecessor struct {
	File string `json:"metadata-file"`
	Time int64  `json:"timestamp-ms"`
}

// Ref is a branch or a tag.
type Ref struct {
	Snapshot       int64  `json:"snapshot-id"`
	Type           string `json:"type"`
	MinSnapshots   *int   `json:"min-snapshots-to-keep,omitempty"`
	MaxSnapshotAge *int64 `json:"max-snapshot-age-ms,omitempty"`
	MaxAge         *int64 `json:"max-ref-age-ms,omitempty"`
}

// StatisticsFile is a file that another engine keeps beside a snapshot.
type StatisticsFile struct {
	Path string `json:"statistics-path"`
}

// Parse reads a document, which may be compressed with gzip.
func Parse(document []byte) (*Table, error) {
	document, err := inflate(document)
	if err != nil {
		return nil, err
	}
	var whole struct {
		Table
		// Version 1 may have only these.
		Schema *iceberg.Schema `json:"schema"`
		Spec   []SpecField     `json:"partition-spec"`
	}
	if err := json.Unmarshal(document, &whole); err != nil {
		// A later version may hold what does not decode, and its number is the better reason to give.
		var head struct {
			FormatVersion int `json:"format-version"`
		}
		if json.Unmarshal(document, &head) == nil && head.FormatVersion > LatestVersion {
			err = tooNew(head.FormatVersion)
		}
		return nil, err
	}
	t := &whole.Table
	if t.FormatVersion > LatestVersion {
		return nil, tooNew(t.FormatVersion)
	}
	if t.Schemas == nil && whole.Schema != nil {
		t.Schemas, t.CurrentSchemaID = []*iceberg.Schema{whole.Schema}, whole.Schema.ID
	}
	if t.Specs == nil && t.FormatVersion == 1 {
		t.Specs = []Spec{{ID: t.DefaultSpecID, Fields: whole.Spec}}
	}
	t.document = document
	return t, t.index()
}

func tooNew(version int) error {
	return sqlerr.Unsupported("version %d of Iceberg's table format", version).WithHint("Versions 1 and 2 can be read.")
}

func inflate(document []byte) ([]byte, error) {
	if !bytes.HasPrefix(document, []byte{0x1f, 0x8b}) {
		return document, nil
	}
	r, err := gzip.NewReader(bytes.NewReader(document))
	if err != nil {
		return nil, err
	}
	if document, err = io.ReadAll(io.LimitReader(r, MaxBytes+1)); len(document) > MaxBytes {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a table's metadata is larger than %d MiB", MaxBytes>>20)
	}
	return document, err
}

// index fills in what old writers left out, and checks that the document's parts refer to each other.
func (t *Table) index() error {
	if t.FormatVersion < 1 || t.Location == "" || slices.Contains(t.Schemas, nil) || slices.Contains(t.Snapshots, nil) {
		return errors.New("it is not the metadata of an Iceberg table")
	}
	for _, spec := range t.Specs {
		for i := range spec.Fields {
			spec.Fields[i].ID = cmp.Or(spec.Fields[i].ID, firstPartitionID+i)
		}
	}
	t.byID = make(map[int64]*Snapshot, len(t.Snapshots))
	for _, s := range t.Snapshots {
		if t.byID[s.ID] = s; s.ManifestList == "" && s.Manifests == nil {
			return fmt.Errorf("snapshot %d names no manifests", s.ID)
		}
	}
	if main, ok := t.Refs[mainBranch]; ok {
		t.CurrentSnapshotID = &main.Snapshot
	} else if t.CurrentSnapshotID != nil && *t.CurrentSnapshotID == -1 {
		t.CurrentSnapshotID = nil
	}
	switch {
	case t.CurrentSchema() == nil:
		return errors.New("it lacks its current schema")
	case t.Spec(t.DefaultSpecID) == nil:
		return errors.New("it lacks its default partition spec")
	case t.CurrentSnapshotID != nil && t.Current() == nil:
		return errors.New("it lacks its current snapshot")
	}
	return nil
}

// Size is that of the document, in bytes.
func (t *Table) Size() int { return len(t.document) }

// Schema returns the one with an id, or nil.
func (t *Table) Schema(id int) *iceberg.Schema {
	if at := slices.IndexFunc(t.Schemas, func(s *iceberg.Schema) bool { return s.ID == id }); at >= 0 {
		return t.Schemas[at]
	}
	return nil
}

// CurrentSchema returns the schema that writers use.
func (t *Table) CurrentSchema() *iceberg.Schema { return t.Schema(t.CurrentSchemaID) }

// Field returns a field as it is now or, if it has been dropped, as it last was.
func (t *Table) Field(id int) (iceberg.NestedField, bool) {
	f, ok := t.CurrentSchema().FindFieldByID(id)
	for i := len(t.Schemas) - 1; !ok && i >= 0; i-- {
		f, ok = t.Schemas[i].FindFieldByID(id)
	}
	return f, ok
}

// Spec returns the one with an id, or nil.
func (t *Table) Spec(id int) *Spec {
	if at := slices.IndexFunc(t.Specs, func(s Spec) bool { return s.ID == id }); at >= 0 {
		return &t.Specs[at]
	}
	return nil
}

// Order returns the order that writers are asked to keep, which may have no fields.
func (t *Table) Order() SortOrder {
	if at := slices.IndexFunc(t.SortOrders, func(o SortOrder) bool { return o.ID == t.DefaultSortOrderID }); at >= 0 {
		return t.SortOrders[at]
	}
	return SortOrder{}
}

// Snapshot returns the one with an id, or nil.
func (t *Table) Snapshot(id int64) *Snapshot { return t.byID[id] }

// Current returns the head of the main branch, or nil if nothing has been written.
func (t *Table) Current() *Snapshot {
	if t.CurrentSnapshotID == nil {
		return nil
	}
	return t.byID[*t.CurrentSnapshotID]
}

// History returns each time that a snapshot became the current one, oldest first.
func (t *Table) History() []Moment {
	if len(t.SnapshotLog) > 0 {
		return t.SnapshotLog
	}
	var moments []Moment
	for _, s := range slices.Backward(t.Ancestry()) {
		moments = append(moments, s.Moment)
	}
	return moments
}

// At returns the snapshot that was current at a time in milliseconds, or nil.
func (t *Table) At(millis int64) *Snapshot {
	for _, m := range slices.Backward(t.History()) {
		if m.Time <= millis {
			return t.byID[m.ID]
		}
	}
	return nil
}

// Ancestry returns the current snapshot, its parent, and so on for as long as they are kept.
func (t *Table) Ancestry() (line []*Snapshot) {
	for s := t.Current(); s != nil && len(line) < len(t.Snapshots); s = t.byID[*s.Parent] {
		if line = append(line, s); s.Parent == nil {
			break
		}
	}
	return line
}
