// Package step is the unit of column work: generated SQL, and everything that it reads.
//
// A step names stored objects, never local files. The node that runs it decides
// whether their rows come from its cache or from the object store.
package step

import (
	"context"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Step is one query for a worker.
type Step struct {
	// SQL is a query that does not start with WITH. It reads its Scans and Inputs by their names.
	SQL       string
	Scans     []Scan
	Inputs    []Input
	Result    []types.Type // The engine type of each column is exactly [types.Type.Engine].
	Ordered   bool         // The rows must arrive in the order that SQL gives them.
	Env       types.Env
	Callbacks []function.Callback
	Operator  *Operator // If it is set, it comes between SQL and Result.
	// Background marks maintenance, which runs at a low priority and makes way for queries.
	// If it must do so after it has emitted rows, it fails with 53000.
	Background bool
	// Urgent marks a query of the catalog, which has no Scans. It does not wait for other steps to end.
	Urgent bool
	// Usage, if it is not nil, is added to as the step ends, whether or not it succeeded.
	Usage *Usage
}

// Usage is what a step has cost.
type Usage struct {
	CPU   time.Duration // Of its worker, on all threads.
	Delay time.Duration // Spent waiting for a worker.
}

// Input is a finished spool, readable any number of times, with columns c0, c1 and so on.
type Input struct {
	Name  string
	Spool *spool.Spool
}

// Scan is the rows of some objects of a table, less those deleted or
// superseded, plus the rows of its delta.
type Scan struct {
	Name    string
	Table   schema.ID
	Columns []Column // The columns to read, which may be none. See [ColumnName].
	Stored  []Column // Every column that the table has, for building segments.
	// Coded are those of Columns whose [schema.FieldID.Codes] the scan gives too: as an enumeration, or else as the same strings.
	Coded       []Column
	Arrangement Arrangement // For building segments.
	Objects     []Object
	Outside     *Outside     // Set, in place of Table, Stored and Objects, for a foreign relation.
	Share       Share        // Which part of the table the objects are drawn from.
	Deletes     []DeleteFile // Those that may name rows of Objects.
	// Superseded holds one bigint column: the ids of rows whose versions in Objects are hidden. May be nil.
	Superseded *spool.Spool
	// Delta holds rows that are in no object, with Columns as its columns, or with
	// one column of any type if there are no Columns. May be nil.
	Delta *spool.Spool

	// Filter is an engine condition over Columns that cannot fail, which the scan applies. May be empty.
	Filter string
	// Where holds conditions that the step applies anyway. The scan may leave out rows that fail one.
	Where []Condition
	// Barrier asks that no expression of the step's SQL be evaluated on a row that the scan hides.
	Barrier bool
}

// Share names the objects of a table that go to one of a cluster's slots; the zero value, all of them.
// A node caches each share that it scans apart, so only speed depends on it.
type Share struct {
	Slot  int `json:"slot"`
	Slots int `json:"slots"`
}

// Column is a stored column. [schema.RowIDField] is one that every table has. An
// object that lacks the field reads as NULL, and a narrower type is widened.
type Column struct {
	Field schema.FieldID
	Type  types.Type
}

// AddressField is a bigint column that a scan can read but no object stores: the
// [Object.FirstAddress] of the row's object plus its position there. It is NULL in the delta.
const AddressField schema.FieldID = 2147483000

// Object is an immutable Parquet data object.
type Object struct {
	Key  string // In the object store.
	Size int64
	Rows int64
	// FirstAddress starts a range of Rows numbers that no other object, or new row, of the table is given.
	FirstAddress int64
	// HasRowIDs says that the object stores [schema.RowIDField]. Otherwise a row's id is its address.
	HasRowIDs bool
}

// DeleteFile is an Iceberg position delete file. Beside Iceberg's two columns it
// has [AddressField], which is all that a scan reads.
type DeleteFile struct {
	Key    string
	Size   int64
	Rows   int64
	Object int64 // The FirstAddress of the one object whose rows it names.
}

// Write makes a step store its rows as Parquet files.
type Write struct {
	Columns []WriteColumn // One for each leading column of the result.
	// Partitioned says that one more integer column follows, and that rows which differ in it go to different files.
	Partitioned bool
	TargetSize  int64 // Bytes; 0 makes one file.
	// Keys asks for a summary of each collated column, which takes a reading of it.
	Keys bool
	// Compression is "gzip", "snappy", "zstd" or "none"; or empty, which is Snappy for Parquet and none for text.
	Compression string
	// Format is empty for Parquet. If it is "csv" or "json", the rows must come in order of partition, and files have no metrics.
	Format string
	CSV    []ast.Option // As COPY takes them.
}

// WriteColumn is a column of a written file.
type WriteColumn struct {
	Column
	Name     string
	Required bool
}

// File is a written Parquet file on the node's disk. The caller removes it.
type File struct {
	Path      string
	Size      int64
	Rows      int64
	Partition int
	Columns   map[schema.FieldID]ColumnMetrics // Absent for arrays and intervals.
}

// ColumnMetrics describe one column of a written file.
type ColumnMetrics struct {
	Min, Max types.Value // Bounds of the values other than NaN; NULL if unknown.
	Nulls    int64
	HasNaN   bool
	Keys     *types.KeySummary // Of a collated column, if [Write.Keys] asks for it.
}

// Runner runs steps. Its errors are *sqlerr.Error, or the cause of a canceled context.
type Runner interface {
	// Run hands each batch of the result to emit, in which it may be retained.
	Run(ctx context.Context, s *Step, emit func(arrow.RecordBatch) error) error
	// Write stores the result as files.
	Write(ctx context.Context, s *Step, w *Write) ([]File, error)
}
