package parquetfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	pq "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
)

// Shape says whether a field holds others.
type Shape uint8

// The shapes.
const (
	Scalar Shape = iota
	Struct
	List // Its one member is the element.
	Map  // Its members are the key and the value.
)

// Field is a column, or a part of a nested one.
type Field struct {
	Name  string
	ID    int32 // 0 if it has none.
	Shape Shape
	// Type holds all its values: an array for a list of scalars, and json for any other that is nested. It is Unknown if they are all NULL.
	Type    types.Type
	Members []Field
	Bounds  *bounds.Range // Of a column that is a scalar; may be nil.

	leaf *pq.PrimitiveNode
}

// Find returns the place of the field with an id, if that is not 0 and the fields have ids, or else with the first
// of the names that one has, exactly or but for letter case. It returns -1 if there is none.
func Find(fields []Field, id int32, names []string) int {
	if id != 0 && slices.ContainsFunc(fields, func(f Field) bool { return f.ID != 0 }) {
		return slices.IndexFunc(fields, func(f Field) bool { return f.ID == id })
	}
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		for _, name := range names {
			if at := slices.IndexFunc(fields, func(f Field) bool { return same(f.Name, name) }); at >= 0 {
				return at
			}
		}
	}
	return -1
}

var jsonType = types.Of(types.JSON)

func describe(n pq.Node) Field {
	if n.RepetitionType() == parquet.Repetitions.Repeated {
		return listOf(n, describeOne(n))
	}
	return describeOne(n)
}

func listOf(n pq.Node, element Field) Field {
	f := Field{Name: n.Name(), ID: max(n.FieldID(), 0), Shape: List, Type: jsonType, Members: []Field{element}}
	if element.Shape == Scalar && element.Type.Kind != types.Unknown {
		f.Type = element.Type.ArrayOf()
	}
	return f
}

// describeOne describes one value of a node, even if that is repeated.
func describeOne(n pq.Node) Field {
	f := Field{Name: n.Name(), ID: max(n.FieldID(), 0), Shape: Struct, Type: jsonType}
	group, isGroup := n.(*pq.GroupNode)
	if !isGroup {
		f.leaf = n.(*pq.PrimitiveNode)
		f.Shape, f.Type = Scalar, typeOf(f.leaf)
		return f
	}
	if group.NumFields() == 1 && group.Field(0).RepetitionType() == parquet.Repetitions.Repeated {
		repeated := describeOne(group.Field(0))
		switch n.LogicalType().(type) {
		case pq.ListLogicalType:
			// Older writers have no level between the list and its elements.
			if len(repeated.Members) == 1 && repeated.Shape == Struct && repeated.Name != "array" && repeated.Name != n.Name()+"_tuple" {
				return listOf(n, repeated.Members[0])
			}
			return listOf(n, repeated)
		case pq.MapLogicalType:
			if len(repeated.Members) == 2 {
				f.Shape, f.Members = Map, repeated.Members
				return f
			}
		}
	}
	if _, isVariant := n.LogicalType().(pq.VariantLogicalType); isVariant {
		f.Shape = Scalar
		return f
	}
	for i := range group.NumFields() {
		f.Members = append(f.Members, describe(group.Field(i)))
	}
	return f
}

// IsSpan reports whether a field is the struct as which Tarn writes an interval.
func (f *Field) IsSpan() bool {
	return f.Shape == Struct && slices.EqualFunc(f.Members, []string{"months", "days", "micros"}, func(m Field, name string) bool {
		return m.Name == name && m.Type.IsInteger()
	})
}

var physicalKinds = map[parquet.Type]types.Kind{
	parquet.Types.Boolean: types.Bool, parquet.Types.Int32: types.Int4, parquet.Types.Int64: types.Int8, parquet.Types.Int96: types.Timestamp,
	parquet.Types.Float: types.Float4, parquet.Types.Double: types.Float8,
	parquet.Types.ByteArray: types.Bytea, parquet.Types.FixedLenByteArray: types.Bytea,
}

func typeOf(n *pq.PrimitiveNode) types.Type {
	kind := physicalKinds[n.PhysicalType()]
	switch logical := n.LogicalType().(type) {
	case pq.StringLogicalType, pq.EnumLogicalType:
		kind = types.Text
	case pq.JSONLogicalType:
		kind = types.JSON
	case pq.UUIDLogicalType:
		kind = types.UUID
	case pq.DateLogicalType:
		kind = types.Date
	case pq.TimeLogicalType:
		kind = types.Time
	case pq.IntervalLogicalType:
		kind = types.Interval
	case pq.Float16LogicalType:
		kind = types.Float4
	case pq.NullLogicalType:
		kind = types.Unknown
	case pq.TimestampLogicalType:
		if kind = types.Timestamp; logical.IsAdjustedToUTC() && !logical.IsFromConvertedType() {
			kind = types.Timestamptz
		}
	case pq.DecimalLogicalType:
		if kind = types.Float8; logical.Precision() <= types.MaxPrecision {
			return types.Decimal(int(logical.Precision()), int(logical.Scale()), types.Declared)
		}
	case pq.IntLogicalType:
		return integerType(int(logical.BitWidth()), logical.IsSigned())
	}
	return types.Of(kind)
}

func integerType(bits int, signed bool) types.Type {
	if !signed {
		bits++
	}
	switch {
	case bits <= 16:
		return types.Of(types.Int2)
	case bits <= 32:
		return types.Of(types.Int4)
	case bits <= 64:
		return types.Of(types.Int8)
	}
	return types.Decimal(20, 0, types.Declared)
}

// sign writes all that a reader sees of a node's type, and counts its leaves.
func sign(w *strings.Builder, n pq.Node) (leaves int) {
	fmt.Fprintf(w, "%q %d %t %s", n.Name(), n.FieldID(), n.RepetitionType() == parquet.Repetitions.Repeated, n.LogicalType())
	if leaf, ok := n.(*pq.PrimitiveNode); ok {
		fmt.Fprintf(w, " %d;", leaf.PhysicalType())
		return 1
	}
	w.WriteByte('(')
	for i, group := 0, n.(*pq.GroupNode); i < group.NumFields(); i++ {
		leaves += sign(w, group.Field(i))
	}
	w.WriteByte(')')
	return leaves
}
