package function

import (
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// RegMaker names the function that makes a value of a reg kind from a text or an oid, or an array of
// them from an array. It takes the catalog, so the binder calls it in place of the call that [Cast] returns.
func RegMaker(to, from types.Kind) string { return to.InternalName() + " from " + from.InternalName() }

const (
	// NameSubscript gives a byte of a name, counting from 0. No "char" holds one that is not ASCII, so that is NULL.
	NameSubscript = "name subscript"
	// SetConfig is set_config for each row of a query. The session supplies its body.
	SetConfig = "set_config by row"
)

// nameBytes is the size to which PostgreSQL pads a name with zeros.
const nameBytes = 64

func init() {
	define("%s(name, int4) char", NameSubscript).hidden().safe().does(fn2(func(name string, at int) types.Value {
		switch {
		case at < 0 || at >= nameBytes || at < len(name) && name[at] >= utf8.RuneSelf:
			return types.Null
		case at >= len(name):
			return types.NewInternalChar(0)
		}
		return types.NewInternalChar(name[at])
	}))
	for to := types.RegClass; to.IsReg(); to++ {
		for _, from := range []types.Kind{types.Text, types.OID} {
			define("%s(%s[]) %s[]", RegMaker(to, from), from.InternalName(), to.InternalName()).stable().hidden().
				prepares(makeEachReg).ReadsCatalog = true
		}
	}
}

func makeEachReg(call *Call) Body {
	one, err := Resolve(call.Func.Name, []Arg{{Type: call.Args[0].Element()}})
	if err != nil {
		return failingBody(err)
	}
	body := one.Body()
	convert := eachElement(func(env *types.Env, v types.Value) (types.Value, error) { return body(env, []types.Value{v}) })
	return func(env *types.Env, args []types.Value) (types.Value, error) { return convert(env, args[0]) }
}

func integerAndOID(a, b types.Type) bool { return a.IsInteger() && categoryOf(b) == oidCategory }

// never is the first context of a cast that does not exist.
const never = Explicit + 1

// systemCastContext returns the first context that allows a cast of the catalogs' types,
// unless the rules for all types decide it.
func systemCastContext(from, to types.Type) (Context, bool) {
	either := func(a, b types.Kind) bool { return from.Is(a) && to.Is(b) || from.Is(b) && to.Is(a) }
	switch {
	case either(types.InternalChar, types.Int4):
		return Explicit, true
	case from.Is(types.InternalChar) && !to.IsString(), to.Is(types.InternalChar) && !from.IsString():
		return never, true
	case from.IsPeriod() && to.IsPeriod():
		return periodCastContext(from, to), true
	case from.Array || to.Array || from.Kind == to.Kind:
	case integerAndOID(from, to), from.Is(types.OID) && to.Kind.IsReg(), from.Kind.IsReg() && to.Is(types.OID),
		either(types.RegProc, types.RegProcedure), either(types.RegOper, types.RegOperator),
		(from.Is(types.Text) || from.Is(types.Varchar)) && to.Is(types.RegClass), from.Is(types.NodeTree) && to.Is(types.Text):
		return Implicit, true
	case integerAndOID(to, from) && !to.Is(types.Int2),
		from.IsString() && to.Is(types.InternalChar), from.Kind.Truncates() && to.IsString() && !to.Is(types.Text):
		return Assignment, true
	}
	return Explicit, false
}

// systemConverter returns the casts of the catalogs' types that do not go through text, and nil for all others.
func systemConverter(from, to types.Type, cuts bool) conversion {
	total := func(convert func(types.Value) types.Value) conversion {
		return func(_ *types.Env, v types.Value) (types.Value, error) { return convert(v), nil }
	}
	outOfRange := func(v types.Value) (types.Value, error) {
		return types.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "%d is out of range for type %s", v.Int(), to)
	}
	switch {
	case from.IsPeriod() && to.IsPeriod() && !unchanged(from, to):
		return periodConverter(from, to)
	case from.Array || to.Array || from.Kind == to.Kind:
	case from.Kind.IsReg() && !to.IsString():
		return total(func(v types.Value) types.Value {
			oid, _ := v.Reg()
			return types.NewInt(int64(oid))
		}).then(converter(types.Of(types.OID), to, cuts))
	case from.Is(types.Int8) && to.Is(types.OID):
		return func(_ *types.Env, v types.Value) (types.Value, error) {
			if uint64(v.Int()) > math.MaxUint32 {
				return outOfRange(v)
			}
			return v, nil
		}
	case from.IsInteger() && to.Is(types.OID):
		return total(func(v types.Value) types.Value { return types.NewInt(int64(uint32(v.Int()))) })
	case from.Is(types.OID) && to.Is(types.Int4):
		return total(func(v types.Value) types.Value { return types.NewInt(int64(int32(v.Int()))) })
	case from.Is(types.InternalChar) && to.Is(types.Int4):
		return total(func(v types.Value) types.Value { return types.NewInt(int64(v.InternalChar())) })
	case from.Is(types.Int4) && to.Is(types.InternalChar):
		return func(_ *types.Env, v types.Value) (types.Value, error) {
			if v.Int() != int64(int8(v.Int())) {
				return outOfRange(v)
			}
			return types.ParseBinary(to, []byte{byte(v.Int())})
		}
	case from.Is(types.Inet) && to.IsString() && !to.Is(types.Name): // Unlike its output, this always shows the bits.
		return total(func(v types.Value) types.Value { return types.NewString(v.Inet().String()) }).then(converter(types.Of(types.Text), to, cuts))
	}
	return nil
}

func systemCastTemplate(from, to types.Type) string {
	switch {
	case from.IsInteger() && to.Is(types.OID):
		return unless(fmt.Sprintf("$1 NOT BETWEEN 0 AND %d", math.MaxUint32), "CAST($1 AS $T)")
	case from.Is(types.OID) && to.Is(types.Int4):
		return unless(fmt.Sprintf("$1 > %d", math.MaxInt32), "CAST($1 AS $T)")
	case from.Is(types.OID) && to.Is(types.Text):
		return "CAST($1 AS $T)"
	case from.Kind.IsReg() && to.Is(types.OID):
		return fmt.Sprintf("CAST('0x' || left($1, %d) AS $T)", types.RegDigits)
	case from.Kind.IsReg() && to.Is(types.Text):
		return fmt.Sprintf("substr($1, %d)", types.RegDigits+1)
	case from.IsString() && to.Is(types.Name):
		return unless(fmt.Sprintf("strlen($1) > %d", types.MaxNameBytes), "$1")
	}
	return "$GO"
}
