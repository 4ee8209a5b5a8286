package step

import (
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Outside is the files that a scan reads in place of objects of Tarn's own. It is plain data.
type Outside struct {
	// Identity is the same in each statement that reads the same relation. Only speed depends on it.
	Identity string
	// Whole says that no file was pruned, so that any other which a node has seen is gone.
	Whole   bool
	Buckets []*reach.Pass
	// Format is empty for Parquet. Any other names a decoder of the node's, which is given Layout.
	Format string
	Layout []byte
	// RejectLimit, unless it is 0, is how many bad rows of text are set aside, in the input that [RejectsOf] names; or negative
	// for any number. The scan ends early with the one that passes it, so whoever reads that input must then fail.
	RejectLimit int64
	// Mappings has one for each column of the scan, but for row ids and positions, and for each field of an equality delete.
	Mappings []Mapping
	Files    []OutsideFile
	// PositionDeletes are Iceberg's: Parquet files of file_path and pos.
	PositionDeletes []OutsideObject
	EqualityDeletes []EqualityDelete
}

// RejectsOf names an input that has one column of text, with a [Reject] as JSON for each bad row of a scan.
func RejectsOf(scan string) string { return scan + "_rejects" }

// Reject is a row of a file that could not be read.
type Reject struct {
	File  string
	Line  int64
	Raw   []byte
	Cause *sqlerr.Error
}

// TextFormat is CSV or JSON, whose layout is a [textfile.Reading] as JSON.
const TextFormat = "text"

// PositionField is a bigint column that any scan of outside files can read: the row's place in its file, from 0.
const PositionField schema.FieldID = AddressField + 1

// OutsideObject is one version of an object.
type OutsideObject struct {
	Bucket int // Its place in [Outside.Buckets].
	Key    string
	Size   int64
	ETag   string // Empty if the object never changes.
}

// OutsideFile is an object that holds rows.
type OutsideFile struct {
	OutsideObject
	Rows     int64 // An estimate.
	FirstRow int64 // A row's [schema.RowIDField] is this plus its position.
	// Constants are the engine's literals for the columns that have one value in the whole file, whatever it stores.
	Constants map[schema.FieldID]string
	Deleted   []byte // Positions, as a portable 64-bit roaring bitmap; may be nil.
	Path      string // As position deletes name it.
	// Sequence and Partition decide which equality deletes apply.
	Sequence  int64
	Partition int
}

// EqualityDelete is a Parquet file whose rows delete those that have the same values of Fields, NULL included.
// It applies to the files of a lower Sequence that are in its Partition, or in any if that is 0.
type EqualityDelete struct {
	OutsideObject
	Fields    []schema.FieldID
	Sequence  int64
	Partition int
}

// Mapping says where files keep a column.
type Mapping struct {
	Column
	Stored
	Default string // The engine's literal for a file that lacks it; empty for NULL.
}

// Stored finds a column, or a part of a nested one, in a file.
type Stored struct {
	// ID, unless it is 0, is the Parquet field id. It decides wherever the file has field ids.
	ID int32
	// Names are tried in order, and then again without regard to letter case.
	Names []string
	// Name is what a struct's member is called in JSON.
	Name string
	// Members are those of a struct, the element of a list, or the key and the value of a map.
	// Without them a nested value is shown as it is stored.
	Members []Stored
}

// Volume measures the objects or the files of a scan.
func (s *Scan) Volume() (rows, bytes int64) {
	for _, o := range s.Objects {
		rows, bytes = rows+o.Rows, bytes+o.Size
	}
	if s.Outside != nil {
		for _, f := range s.Outside.Files {
			rows, bytes = rows+f.Rows, bytes+f.Size
		}
	}
	return rows, bytes
}
