package types

import (
	"math"
	"strings"
	"time"
	"unsafe"

	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// Value is one SQL value. The zero Value is NULL.
//
//	bool, integers        Int
//	real, double          Float
//	numeric               Int128: the digits, at the scale of its type
//	date                  Int: days since 1970-01-01
//	time                  Int: microseconds since midnight
//	timestamp[tz]         Int: microseconds since 1970-01-01 [UTC]
//	interval              Interval
//	uuid                  Int128: the bytes, big-endian
//	strings, bytea, json  Str
//	arrays                Elements
//
// It is four words, the most that the compiler keeps in registers, which doubles
// the speed of code that passes values about. So text also says what is held:
//
//	NULL       low, high and text are all empty
//	a number   text is numberMark
//	a string   high is 1
//	an array   high is 1, and text is the memory of its elements
//
// Values of one type that are == are equal. The converse holds except for arrays.
type Value struct {
	low, high int64
	text      string
}

// numberMark is a variable so that it has one address.
var numberMark = strings.Clone("#")

const valueSize = int(unsafe.Sizeof(Value{}))

// Null is the NULL of every type.
var Null Value

// Infinite dates and timestamps are these numbers and their negations.
const (
	InfiniteDate      = chrono.InfiniteDate
	InfiniteTimestamp = chrono.InfiniteTimestamp
)

// Span is an interval: Months, Days and Micros. Its parts do not convert into each other.
type Span = chrono.Span

// Env is what a value's meaning can depend on besides the value.
type Env struct {
	Zone *time.Location
	Now  time.Time // The start of the transaction.

	StatementStart time.Time
	Sequences      Sequences // Nil away from a connection, as in a worker.
	Catalog        Catalog   // Likewise.
}

// Catalog opens a statement's dictionary when it is first wanted.
type Catalog interface{ Dictionary() Dictionary }

// Dictionary is what one statement sees of the catalog. It belongs to the statement's goroutine.
type Dictionary interface{ Read(*SystemRead) error }

// SystemRead asks for the rows of a system table: all, or those that have a value in a key.
type SystemRead struct {
	Table   uint64
	Key     int // A column's place, or -1.
	Value   Value
	Prefix  bool         // Value only starts the key, with _ for any character. Other rows may come too.
	Columns []int        // The places of those that are wanted,
	Into    []*Value     // and where each goes.
	Next    func() error // Takes each row. Its error ends the read.
	Kept    any          // What the dictionary has prepared for the next read. It lasts for one statement.
}

// Sequences is one connection's use of sequences, which it knows by their ids in the catalog.
type Sequences interface {
	// Find resolves a name, which is written as in SQL, for a function that the role may call on it.
	Find(name, function string) (id uint64, err error)
	Next(id uint64) (int64, error)
	// Set makes value the next number or, if called, the last.
	Set(id uint64, value int64, called bool) error
	// Position returns what Set would need to put the sequence where it is.
	Position(id uint64) (value int64, called bool, err error)
	// Current returns the connection's last number from one sequence, and Last from any.
	Current(id uint64) (int64, error)
	Last() (int64, error)
	// Pass makes sure that a sequence's next number is past n.
	Pass(id uint64, n int64) error
	// FirstIdentity returns the first number that an identity column took in the last earlier statement in which one did, or 0.
	FirstIdentity() int64
}

// NewBool returns a boolean.
func NewBool(b bool) Value {
	if b {
		return NewInt(1)
	}
	return NewInt(0)
}

// NewInt returns an integer, date, time or timestamp, or the digits of a small numeric.
func NewInt(n int64) Value { return Value{low: n, high: n >> 63, text: numberMark} }

// NewFloat returns a real or a double.
func NewFloat(f float64) Value { return Value{low: int64(math.Float64bits(f)), text: numberMark} }

// NewInt128 returns a numeric or a uuid.
func NewInt128(high int64, low uint64) Value {
	return Value{low: int64(low), high: high, text: numberMark}
}

// NewString returns a string, bytea or JSON value.
func NewString(s string) Value { return Value{high: 1, text: s} }

// NewInterval returns an interval.
func NewInterval(s Span) Value {
	return Value{low: s.Micros, high: int64(s.Months)<<32 | int64(uint32(s.Days)), text: numberMark}
}

// NewArray returns an array, which keeps elements.
func NewArray(elements []Value) Value {
	memory := (*byte)(unsafe.Pointer(unsafe.SliceData(elements)))
	return Value{high: 1, text: unsafe.String(memory, len(elements)*valueSize)}
}

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return len(v.text) == 0 && v.high == 0 }

// Size estimates the bytes of memory that v keeps in use. It leaves out what an array's elements point to.
func (v Value) Size() int { return valueSize + len(v.text) }

// Bool reads a boolean; NULL reads as false.
func (v Value) Bool() bool { return v.low != 0 }

// Int reads an integer, date, time or timestamp.
func (v Value) Int() int64 { return v.low }

// Float reads a real or a double.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.low)) }

// Int128 reads a numeric or a uuid.
func (v Value) Int128() (high int64, low uint64) { return v.high, uint64(v.low) }

// Str reads a string, bytea or JSON value. A number reads as "".
func (v Value) Str() string {
	if unsafe.StringData(v.text) == unsafe.StringData(numberMark) {
		return ""
	}
	return v.text
}

// Interval reads an interval.
func (v Value) Interval() Span {
	return Span{Months: int32(v.high >> 32), Days: int32(v.high), Micros: v.low}
}

// Elements reads an array that is not NULL.
func (v Value) Elements() []Value {
	if len(v.text) == 0 {
		return nil
	}
	return unsafe.Slice((*Value)(unsafe.Pointer(unsafe.StringData(v.text))), len(v.text)/valueSize)
}
