// Package source is how the rows of a foreign relation reach a query. A source has one of two faces.
//
// [Files] lists files. They are pruned, dealt out over a cluster's slots, fetched and cached by nodes, and read by workers.
// [Rows] makes batches on the primary, which are fed to a worker as those of a row table are.
//
// A source is opened for one statement, may be scanned any number of times by it, and shows each scan the same
// state. Conditions are only advice: the query tests them again. Package external finds the source for a name.
package source

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
)

// Scan is what a query wants of a source: the Fields, as the types of Columns, of at least the rows that meet the Conditions.
type Scan struct {
	*plan.Scan
	Env *types.Env
	// Limit, unless it is negative, is how many rows are enough, provided that each of them meets all the Conditions.
	Limit int64
}

// Rows is a source whose rows pass through the primary.
type Rows interface {
	// Read hands emit batches of the scan's columns, which may be none. It is called on the statement's goroutine, and never by EXPLAIN alone.
	Read(ctx context.Context, scan *Scan, emit func(arrow.RecordBatch) error) error
	// Estimate is called while the scan is planned. It returns about how many rows Read would give, and lines for EXPLAIN.
	Estimate(ctx context.Context, scan *Scan) (rows int64, notes []string, err error)
}

// Files is a source whose rows are in files.
type Files interface {
	// List returns at least the files that may hold a wanted row. They are then pruned by their Constants and Bounds.
	// The listing becomes the caller's, who changes none of its files.
	List(ctx context.Context, scan *Scan) (*Listing, error)
}

// Listing is the files of one scan.
type Listing struct {
	Identity string // See [step.Outside], as for Format and Layout.
	Format   string
	Layout   []byte
	// Stored says where files keep each field. One that it lacks is sought by its column's name.
	// A narrower type is widened, and a nested value becomes JSON unless its column is an array.
	Stored map[schema.FieldID]step.Stored
	// Defaults are the values of the fields that a file lacks, if they are not NULL.
	Defaults map[schema.FieldID]types.Value
	// Dropped are the columns that equality deletes name and the relation no longer has.
	Dropped []schema.Column

	Files           []File
	EqualityDeletes []EqualityDelete

	// Objects counts the relation's files before any pruning; 0 for len(Files). It is for EXPLAIN, as Notes are.
	Objects int
	Notes   []string
}

// Object is one version of an object.
type Object struct {
	Bucket *reach.Bucket
	Key    string
	Size   int64
	ETag   string // Empty if the object never changes.
}

// File is an object that holds rows.
type File struct {
	Object
	Rows int64 // An estimate, deleted rows included.
	// FirstRow plus a row's position is its [schema.RowIDField], by which UPDATE and DELETE name it.
	FirstRow int64
	// Constants are the fields that have one value in the whole file, whatever it stores: partition values, or its own name.
	Constants map[schema.FieldID]types.Value
	// Bounds summarise fields, as the types of their columns. Results depend on them: one whose
	// count of nulls is unknown has Nulls 1 and Rows 2, and one that may hold a NaN has HasNaN.
	Bounds bounds.Set

	Deleted *roaring64.Bitmap // Positions; may be nil.
	// PositionDeletes are Iceberg's position delete files that may name it, as Path.
	PositionDeletes []Object
	Path            string
	// Sequence and Partition decide which equality deletes apply.
	Sequence  int64
	Partition string
}

// EqualityDelete is a Parquet file whose rows delete those that have the same values of Fields, NULL included.
// It applies to the files of a lower Sequence that are in its Partition, or in any if that is empty.
type EqualityDelete struct {
	Object
	Fields    []schema.FieldID
	Sequence  int64
	Partition string
}
