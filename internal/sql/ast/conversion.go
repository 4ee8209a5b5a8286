package ast

// CastStyle is how a [Cast] was written.
type CastStyle uint8

// The styles of cast.
const (
	StandardCast CastStyle = iota
	PostfixCast            // x (type, attributes), which lays a number out at its format's full width.
	TryCast                // TRYCAST, which gives NULL for a bad value.
	Difference             // (a - b) DAY TO SECOND. The operand is the subtraction.
)

// Attributes are the phrases that follow a type, or stand in its place. Each is nil if it is not stated.
type Attributes struct {
	Format, Title, Named *string
	Touched              bool // ON UPDATE CURRENT_TIMESTAMP.
	Declared             *DeclaredType
}

// NamedBy returns the name that a NAMED phrase gives an expression, or "".
func NamedBy(e Expr) string {
	cast, ok := e.(*Cast)
	switch {
	case !ok:
		return ""
	case cast.Named != nil:
		return *cast.Named
	}
	return NamedBy(cast.Operand)
}

// DeclaredType is a column's type as it was written, where a wider one holds its values.
type DeclaredType struct {
	Text    string
	Choices []string // Those of an ENUM.
}

// Redeclare is MySQL's MODIFY, after which a column has just what is stated.
type Redeclare struct {
	action
	Column ColumnDef
}
