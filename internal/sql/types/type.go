// Package types defines SQL types and values, and their text and binary forms.
//
// A [Value] does not know its type: every reader is handed the [Type] that the
// binder derived. Values use the column engine's epochs and units, so they cross
// to and from a worker without conversion.
package types

import "fmt"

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
)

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
	SecondDigits uint8 `json:"secondDigits,omitempty"`
	Length       int32 `json:"length,omitempty"` // Char and varchar: characters; 0 if unlimited.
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

// IsString reports whether t is char, varchar or text.
func (t Type) IsString() bool { return t.Is(Char) || t.Is(Varchar) || t.Is(Text) }

// RefusesRounding reports whether t is the type of a numeric column that was computed with few
// places. Nobody asked for that scale, so a value with more is refused rather than rounded.
func (t Type) RefusesRounding() bool {
	return t.Kind == Numeric && t.Form != Declared && t.Precision == MaxPrecision && t.Scale < BareScale
}

// Element returns the type of an array's elements.
func (t Type) Element() Type {
	t.Array = false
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
}{
	Unknown:     {"unknown", "unknown", "VARCHAR", 705, 1009, -2},
	Bool:        {"boolean", "bool", "BOOLEAN", 16, 1000, 1},
	Int2:        {"smallint", "int2", "SMALLINT", 21, 1005, 2},
	Int4:        {"integer", "int4", "INTEGER", 23, 1007, 4},
	Int8:        {"bigint", "int8", "BIGINT", 20, 1016, 8},
	Numeric:     {"numeric", "numeric", "DECIMAL", 1700, 1231, -1},
	Float4:      {"real", "float4", "FLOAT", 700, 1021, 4},
	Float8:      {"double precision", "float8", "DOUBLE", 701, 1022, 8},
	Char:        {"character", "bpchar", "VARCHAR", 1042, 1014, -1},
	Varchar:     {"character varying", "varchar", "VARCHAR", 1043, 1015, -1},
	Text:        {"text", "text", "VARCHAR", 25, 1009, -1},
	Bytea:       {"bytea", "bytea", "BLOB", 17, 1001, -1},
	Date:        {"date", "date", "DATE", 1082, 1182, 4},
	Time:        {"time without time zone", "time", "TIME", 1083, 1183, 8},
	Timestamp:   {"timestamp without time zone", "timestamp", "TIMESTAMP", 1114, 1115, 8},
	Timestamptz: {"timestamp with time zone", "timestamptz", "TIMESTAMPTZ", 1184, 1185, 8},
	Interval:    {"interval", "interval", "INTERVAL", 1186, 1187, 16},
	UUID:        {"uuid", "uuid", "UUID", 2950, 2951, 16},
	JSON:        {"json", "json", "VARCHAR", 114, 199, -1},
	JSONB:       {"jsonb", "jsonb", "VARCHAR", 3802, 3807, -1},
}

// InternalName is the kind's name in pg_type, such as int4.
func (k Kind) InternalName() string { return kinds[k].internal }

// Name is the type's SQL name without modifiers, as pg_typeof prints it.
func (t Type) Name() string { return kinds[t.Kind].name + t.brackets() }

// String is the type's SQL name with its modifiers.
func (t Type) String() string {
	name := kinds[t.Kind].name
	switch {
	case t.Kind == Numeric && t.Form == Declared:
		name = fmt.Sprintf("%s(%d,%d)", name, t.Precision, t.Scale)
	case t.Length > 0:
		name = fmt.Sprintf("%s(%d)", name, t.Length)
	case t.SecondDigits > 0:
		name = fmt.Sprintf("%s(%d)", kinds[t.Kind].internal, t.SecondDigits-1)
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
	if t.Array {
		return kinds[t.Kind].arrayOID
	}
	return kinds[t.Kind].oid
}

// FromOID returns the unmodified type with that number.
func FromOID(oid uint32) (Type, bool) {
	for k := len(kinds) - 1; k >= 0; k-- {
		switch oid {
		case kinds[k].oid:
			return Of(Kind(k)), true
		case kinds[k].arrayOID:
			return Of(Kind(k)).ArrayOf(), true
		}
	}
	return Type{}, false
}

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
	case modifier >= 0 && (t.Kind == Time || t.Kind == Timestamp || t.Kind == Timestamptz):
		t.SecondDigits = uint8(modifier) + 1
	}
	return t
}
