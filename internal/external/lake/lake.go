// Package lake is what table formats and catalogs share, and how they meet.
//
// A [Catalog] turns a name into an [Entry], a [Format] opens that as a [Table], and a [Snapshot] of the table lists its files
// for a scan. What a format can do besides reading is in further interfaces, and a statement that needs one which is
// missing is refused by name. Files are reached only as a [Place], and so only through the gate. The SQL is in package datalake.
//
// A change writes new files with a [Writer], and then commits them in one step that fails if another writer came first.
// A failure before that step, or a refusal of it, removes the files. If its outcome is [Unknown], they are kept.
package lake

import (
	"context"
	"time"

	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/external/source"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// The options of a datalake.
const (
	CatalogType     = "catalog_type"
	CatalogLocation = "catalog_location"
	CatalogName     = "catalog_name"
	StorageLocation = "storage_location"
	StorageRegion   = "storage_region"
	IDPLocation     = "idp_location"
	IDPTokenScope   = "idp_token_scope"
)

// Lake is a datalake as one statement has opened it.
type Lake struct {
	Storage   *Storage
	Catalog   Catalog
	Format    Format
	Statement *external.Statement
}

// Format is a table format. A server has one value of each, which many statements use at once.
type Format interface {
	// Name is the one that TABLE FORMAT takes, in lower case.
	Name() string
	// Locate returns an entry, to which the caller adds the name and the folder, or nil if a folder holds no table of the format.
	Locate(ctx context.Context, folder Place) (*Entry, error)
	// Open reads no more than is needed to answer for the table's snapshots and columns.
	Open(context.Context, *Lake, *Entry) (Table, error)
}

// Maker is a format whose tables can be made and dropped.
type Maker interface {
	Create(context.Context, *Lake, Name, *Definition) error
	// Unmark makes the folder of a located table one in which Locate finds none, and leaves the data.
	Unmark(context.Context, *Entry) error
}

// Definition is a table as CREATE TABLE states it.
type Definition struct {
	Columns     []schema.Column
	PartitionBy []schema.PartitionKey
	OrderBy     []schema.SortKey
	Properties  map[string]string
}

// Table is a table as one statement found it.
type Table interface {
	// At returns the state at a point, or the latest if that is nil.
	At(context.Context, *Point) (Snapshot, error)
}

// Point is FOR SNAPSHOT AS OF: a version or, if that is empty, a time.
type Point struct {
	Version string
	Time    time.Time
}

// Snapshot is one state of a table.
type Snapshot interface {
	source.Files
	// Definition has the columns' names as the format spells them. The caller may change it.
	Definition() *Definition
}

// Writable is a latest snapshot that takes changes.
type Writable interface {
	// Writes returns some of Insert, Update and Delete.
	Writes() schema.Privileges
	// Apply commits a change, which is outside any transaction block and has rows.
	Apply(context.Context, *external.Change) error
}

// Inspector is a table that can describe itself.
type Inspector interface {
	// Inspect answers for "snapshots", "history", "manifests" or "partitions". It returns nil for one that the format lacks.
	Inspect(aspect string) *Report
}

// Alterer is a table whose columns can be changed.
type Alterer interface {
	// Alter gives the table these columns. One with the id 0 is new, and the others keep their types.
	Alter(context.Context, []schema.Column) error
}

// Purger is a table whose files can be removed with it.
type Purger interface {
	// Purge calls forget, which takes the table from its catalog, and then removes the files. It counts those that are not the table's to remove.
	Purge(ctx context.Context, forget func() error) (left int, err error)
}
