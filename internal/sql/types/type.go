// Package types defines SQL types and values, and their text and binary forms.
//
// A [Value] does not know its type: every reader is handed the [Type] that the
// binder derived. Values use the column engine's epochs and units, so they cross
// to and from a worker without conversion.
package types

import (
	"fmt"
	"strings"
)

// Kind is a type without its modifiers.
type Kind uint8

// The kinds. Their numbers are stored in the catalog: add at the end.
const (
	Unknown Kind = iota // A literal or NULL whose type its context will decide.
	Bool
	Int2
	Int4
	Int8
	Numeric
	Float4
	Float8
	Char // Held without trailing blanks, and padded on output.
	Varchar
	Text
	Bytea
	Date
	Time
	Timestamp
	Timestamptz
	Interval
	UUID
	JSON
	JSONB // Held as its normalised text.

	// The kinds of the system catalogs. Each is held as one of those above: see [Kind.Held].

	OID
	XID
	Name
	InternalChar // "char": one ASCII character, or none.
	ACLItem
	NodeTree // Held as SQL text.
	AnyArray // An array of a type that varies by row, held as it prints.
	Void
	Inet
	RegClass // Each reg kind holds a number and its name: see [NewReg].
	RegType
	RegProc
	RegProcedure
	RegNamespace
	RegRole
	RegOper
	RegOperator
	RegCollation
	RegConfig

	// The periods, in the order of their bounds' kinds. Each is held as text: see [NewPeriod].

	PeriodDate
	PeriodTime
	PeriodTimestamp
	PeriodTimestamptz

	// KindCount is one more than the last kind.
	KindCount
)

// ArrayForm says where an array's subscripts start, and how it prints.
type ArrayForm uint8

// The forms of array.
const (
	FromOne  ArrayForm = iota
	FromZero           // What a vector becomes when it is cast to an array.
	Vector             // Starts at 0, has no NULL, and prints with blanks between its elements.
)

// The vectors.
var (
	Int2Vector = Type{Kind: Int2, Array: true, ArrayForm: Vector}
	OIDVector  = Type{Kind: OID, Array: true, ArrayForm: Vector}
)

var vectorOIDs = map[Kind]uint32{Int2: 22, OID: 30}

// NumericForm says where a numeric's scale came from, and so how it prints.
type NumericForm uint8

// The forms of numeric.
const (
	Declared NumericForm = iota // Written as NUMERIC(p,s); clients see the modifier.
	Derived                     // Computed from other types; prints Scale places.
	Trimmed                     // Bare NUMERIC, or computed from one; prints no trailing zeros.
)

// The limits of numeric.
const (
	MaxPrecision = 38
	BareScale    = 16
)

// Type is a SQL type. Types compare with ==.
type Type struct {
	Kind      Kind        `json:"kind"`
	Array     bool        `json:"array,omitempty"`     // A one-dimensional array of the rest.
	Precision uint8       `json:"precision,omitempty"` // Numeric: digits in all.
	Scale     uint8       `json:"scale,omitempty"`     // Numeric: digits after the point.
	Form      NumericForm `json:"form,omitempty"`
	// SecondDigits is one more than the declared places of a time, timestamp or interval; 0 if undeclared.
	SecondDigits uint8     `json:"secondDigits,omitempty"`
	ArrayForm    ArrayForm `json:"arrayForm,omitempty"`
	Length       int32     `json:"length,omitempty"` // Char and varchar: characters; 0 if unlimited.

	Collation Collation `json:"collation,omitempty"` // Char, varchar and text.
	Uppercase bool      `json:"uppercase,omitempty"` // Likewise: a cast to the type makes capitals.

	OneByte bool   `json:"oneByte,omitempty"` // Smallint: see [ByteInt].
	Fields  Fields `json:"fields,omitempty"`  // Interval. Precision is then the digits of the first.
}

// Of returns the type of a kind with no modifiers.
func Of(k Kind) Type {
	if k == Numeric {
		return Type{Kind: Numeric, Precision: MaxPrecision, Scale: BareScale, Form: Trimmed}
	}
	return Type{Kind: k}
}

// Decimal returns a numeric type.
func Decimal(precision, scale int, form NumericForm) Type {
	return Type{Kind: Numeric, Precision: uint8(precision), Scale: uint8(scale), Form: form}
}

// Is reports whether t is a scalar of kind k.
func (t Type) Is(k Kind) bool { return t.Kind == k && !t.Array }

// IsInteger reports whether t is smallint, integer or bigint.
func (t Type) IsInteger() bool { return t.Is(Int2) || t.Is(Int4) || t.Is(Int8) }

// IsFloat reports whether t is real or double precision.
func (t Type) IsFloat() bool { return t.Is(Float4) || t.Is(Float8) }

// IsString reports whether t is char, varchar, text, name or "char".
func (t Type) IsString() bool {
	return !t.Array && (t.Kind == Char || t.Kind == Varchar || t.Kind == Text || t.Kind.Truncates())
}

// Truncates reports whether k is a string that silently keeps only the start of a longer one.
func (k Kind) Truncates() bool { return k == Name || k == InternalChar }

// IsReg reports whether k is regclass or one of its siblings.
func (k Kind) IsReg() bool { return k >= RegClass && k <= RegConfig }

// Held returns the kind whose values stand for those of k, with the same order and equality.
// Code that only moves, stores, sorts or hashes values needs to know no kind after [JSONB].
func (k Kind) Held() Kind { return kinds[k].held }

// Storable reports whether a table can have a column of type t. The name in a reg value would go stale.
func (t Type) Storable() bool {
	return !t.Kind.IsReg() && t.Kind != Void && t.Kind != AnyArray
}

// FirstIndex is the subscript of an array's first element.
func (t Type) FirstIndex() int {
	if t.ArrayForm == FromOne {
		return 1
	}
	return 0
}

// RefusesRounding reports whether t is the type of a numeric column that was computed with few
// places. Nobody asked for that scale, so a value with more is refused rather than rounded.
func (t Type) RefusesRounding() bool {
	return t.Kind == Numeric && t.Form != Declared && t.Precision == MaxPrecision && t.Scale < BareScale
}

// Element returns the type of an array's elements.
func (t Type) Element() Type {
	t.Array, t.ArrayForm = false, FromOne
	return t
}

// ArrayOf returns the type of an array of t.
func (t Type) ArrayOf() Type {
	t.Array = true
	return t
}

var kinds = [...]struct {
	name, internal, engine string
	oid, arrayOID          uint32
	size                   int16
	held                   Kind
}{
	Unknown:     {"unknown", "unknown", "VARCHAR", 705, 1009, -2, Unknown},
	Bool:        {"boolean", "bool", "BOOLEAN", 16, 1000, 1, Bool},
	Int2:        {"smallint", "int2", "SMALLINT", 21, 1005, 2, Int2},
	Int4:        {"integer", "int4", "INTEGER", 23, 1007, 4, Int4},
	Int8:        {"bigint", "int8", "BIGINT", 20, 1016, 8, Int8},
	Numeric:     {"numeric", "numeric", "DECIMAL", 1700, 1231, -1, Numeric},
	Float4:      {"real", "float4", "FLOAT", 700, 1021, 4, Float4},
	Float8:      {"double precision", "float8", "DOUBLE", 701, 1022, 8, Float8},
	Char:        {"character", "bpchar", "VARCHAR", 1042, 1014, -1, Char},
	Varchar:     {"character varying", "varchar", "VARCHAR", 1043, 1015, -1, Varchar},
	Text:        {"text", "text", "VARCHAR", 25, 1009, -1, Text},
	Bytea:       {"bytea", "bytea", "BLOB", 17, 1001, -1, Bytea},
	Date:        {"date", "date", "DATE", 1082, 1182, 4, Date},
	Time:        {"time without time zone", "time", "TIME", 1083, 1183, 8, Time},
	Timestamp:   {"timestamp without time zone", "timestamp", "TIMESTAMP", 1114, 1115, 8, Timestamp},
	Timestamptz: {"timestamp with time zone", "timestamptz", "TIMESTAMPTZ", 1184, 1185, 8, Timestamptz},
	Interval:    {"interval", "interval", "INTERVAL", 1186, 1187, 16, Interval},
	UUID:        {"uuid", "uuid", "UUID", 2950, 2951, 16, UUID},
	JSON:        {"json", "json", "VARCHAR", 114, 199, -1, JSON},
	JSONB:       {"jsonb", "jsonb", "VARCHAR", 3802, 3807, -1, JSONB},

	OID:          {"oid", "oid", "BIGINT", 26, 1028, 4, Int8},
	XID:          {"xid", "xid", "BIGINT", 28, 1011, 4, Int8},
	Name:         {"name", "name", "VARCHAR", 19, 1003, 64, Text},
	InternalChar: {`"char"`, "char", "VARCHAR", 18, 1002, 1, Text},
	ACLItem:      {"aclitem", "aclitem", "VARCHAR", 1033, 1034, 16, Text},
	NodeTree:     {"pg_node_tree", "pg_node_tree", "VARCHAR", 194, 1009, -1, Text},
	AnyArray:     {"anyarray", "anyarray", "VARCHAR", 2277, 1009, -1, Text},
	Void:         {"void", "void", "VARCHAR", 2278, 1009, 4, Text},
	Inet:         {"inet", "inet", "VARCHAR", 869, 1041, -1, Text},
	RegClass:     {"regclass", "regclass", "VARCHAR", 2205, 2210, 4, Text},
	RegType:      {"regtype", "regtype", "VARCHAR", 2206, 2211, 4, Text},
	RegProc:      {"regproc", "regproc", "VARCHAR", 24, 1008, 4, Text},
	RegProcedure: {"regprocedure", "regprocedure", "VARCHAR", 2202, 2207, 4, Text},
	RegNamespace: {"regnamespace", "regnamespace", "VARCHAR", 4089, 4090, 4, Text},
	RegRole:      {"regrole", "regrole", "VARCHAR", 4096, 4097, 4, Text},
	RegOper:      {"regoper", "regoper", "VARCHAR", 2203, 2208, 4, Text},
	RegOperator:  {"regoperator", "regoperator", "VARCHAR", 2204, 2209, 4, Text},
	RegCollation: {"regcollation", "regcollation", "VARCHAR", 4191, 4192, 4, Text},
	RegConfig:    {"regconfig", "regconfig", "VARCHAR", 3734, 3735, 4, Text},

	// PostgreSQL has none of these. With a number above its own, a driver asks pg_type and then takes them as text.
	PeriodDate:        {"period(date)", "period_date", "VARCHAR", 16370, 16371, -1, Text},
	PeriodTime:        {"period(time)", "period_time", "VARCHAR", 16372, 16373, -1, Text},
	PeriodTimestamp:   {"period(timestamp)", "period_timestamp", "VARCHAR", 16374, 16375, -1, Text},
	PeriodTimestamptz: {"period(timestamp with time zone)", "period_timestamptz", "VARCHAR", 16376, 16377, -1, Text},
}

// InternalName is the kind's name in pg_type, such as int4.
func (k Kind) InternalName() string { return kinds[k].internal }

// Name is the type's SQL name without modifiers, as pg_typeof prints it.
func (t Type) Name() string {
	if t.ArrayForm == Vector {
		return t.InternalName()
	}
	return kinds[t.Kind].name + t.brackets()
}

// InternalName is the type's name in pg_type, such as int4, _int4 or int2vector.
func (t Type) InternalName() string {
	switch {
	case t.ArrayForm == Vector:
		return kinds[t.Kind].internal + "vector"
	case t.Array:
		return "_" + kinds[t.Kind].internal
	}
	return kinds[t.Kind].internal
}

// String is the type's SQL name with its modifiers.
func (t Type) String() string {
	name := kinds[t.Kind].name
	switch {
	case t.Kind == Numeric && t.Form == Declared:
		name = fmt.Sprintf("%s(%d,%d)", name, t.Precision, t.Scale)
	case t.Length > 0:
		name = fmt.Sprintf("%s(%d)", name, t.Length)
	case t.SecondDigits > 0 && t.Kind.isPeriod():
		unit, zone, zoned := strings.Cut(strings.TrimSuffix(name, ")"), " ")
		if name = fmt.Sprintf("%s(%d))", unit, t.SecondDigits-1); zoned {
			name = fmt.Sprintf("%s(%d) %s)", unit, t.SecondDigits-1, zone)
		}
	case t.SecondDigits > 0:
		name = fmt.Sprintf("%s(%d)", kinds[t.Kind].internal, t.SecondDigits-1)
	default:
		return t.Name()
	}
	return name + t.brackets()
}

// Engine is the column engine's name for the type that holds t.
func (t Type) Engine() string {
	if t.Kind == Numeric {
		return fmt.Sprintf("DECIMAL(%d,%d)%s", t.Precision, t.Scale, t.brackets())
	}
	return kinds[t.Kind].engine + t.brackets()
}

func (t Type) brackets() string {
	if t.Array {
		return "[]"
	}
	return ""
}

// OID is the number by which PostgreSQL clients know the type.
func (t Type) OID() uint32 {
	switch {
	case t.ArrayForm == Vector:
		return vectorOIDs[t.Kind]
	case t.Array:
		return kinds[t.Kind].arrayOID
	}
	return kinds[t.Kind].oid
}

// FromOID returns the unmodified type with that number.
func FromOID(oid uint32) (Type, bool) {
	t, ok := byOID[oid]
	return t, ok
}

// All returns every type that has a number of its own, without modifiers.
func All() []Type {
	all := []Type{Int2Vector, OIDVector}
	for k := range KindCount {
		all = append(all, Of(k))
		// A kind without an array type of its own lends that of text.
		if k == Text || kinds[k].arrayOID != kinds[Text].arrayOID {
			all = append(all, Of(k).ArrayOf())
		}
	}
	return all
}

var byOID = func() map[uint32]Type {
	index := map[uint32]Type{}
	for _, t := range All() {
		index[t.OID()] = t
	}
	return index
}()

// Size is the protocol's length of a value, negative if it varies.
func (t Type) Size() int16 {
	if t.Array {
		return -1
	}
	return kinds[t.Kind].size
}

// modifierHeader is what PostgreSQL adds to a length or precision to make its modifier.
const modifierHeader = 4

// Modifier is the protocol's type modifier, -1 if there is none.
func (t Type) Modifier() int32 {
	switch {
	case t.Kind == Numeric && t.Form == Declared:
		return int32(t.Precision)<<16 | int32(t.Scale) + modifierHeader
	case t.Length > 0:
		return t.Length + modifierHeader
	case t.SecondDigits > 0 && t.Kind != Interval:
		return int32(t.SecondDigits) - 1
	case t.OneByte:
		return 1
	}
	return -1
}

// WithModifier is the inverse of [Type.Modifier].
func (t Type) WithModifier(modifier int32) Type {
	n := modifier - modifierHeader
	switch {
	case t.Kind == Numeric && n > 0:
		t.Precision, t.Scale, t.Form = uint8(n>>16), uint8(n), Declared
	case t.Kind == Char || t.Kind == Varchar:
		t.Length = max(n, 0)
	case modifier >= 0 && (t.Kind == Time || t.Kind == Timestamp || t.Kind == Timestamptz || t.Kind.isPeriod()):
		t.SecondDigits = uint8(modifier) + 1
	case t.Kind == Int2:
		t.OneByte = modifier == 1
	}
	return t
}
