package pgcatalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// typeRow is what pg_type says of a type.
type typeRow struct {
	oid, element, array, collation uint32
	name, sqlName                  string
	length                         int16
	category, align, storage       string
	preferred                      bool
	// stem starts the names of its input and output functions, by which drivers tell arrays from other types.
	stem string
}

// The pseudo-types that only signatures have.
const recordType, cstringType, anyType, triggerType, internalType, anyElementType uint32 = 2249, 2275, 2276, 2279, 2281, 2283

var allTypes = func() []*typeRow {
	all := mapped(types.All(), describeType)
	for _, t := range []typeRow{
		{oid: recordType, name: "record", length: -1, align: "d", storage: "x"},
		{oid: cstringType, name: "cstring", length: -2, align: "c", storage: "p"},
		{oid: anyType, name: "any", length: 4, align: "i", storage: "p"},
		{oid: triggerType, name: "trigger", length: 4, align: "i", storage: "p"},
		{oid: internalType, name: "internal", length: 8, align: "d", storage: "p"},
		{oid: anyElementType, name: "anyelement", length: 4, align: "i", storage: "p"},
	} {
		t.category, t.sqlName, t.stem = "P", deparse.Ident(t.name), t.name+"_"
		all = append(all, &t)
	}
	slices.SortFunc(all, func(a, b *typeRow) int { return cmp.Compare(a.oid, b.oid) })
	return all
}()

var typeByOID = func() map[uint32]*typeRow {
	index := map[uint32]*typeRow{}
	for _, t := range allTypes {
		index[t.oid] = t
	}
	return index
}()

func describeType(t types.Type) *typeRow {
	is := func(kinds ...types.Kind) bool { return slices.Contains(kinds, t.Kind) }
	r := &typeRow{
		oid: t.OID(), name: t.InternalName(), sqlName: t.Name(), length: t.Size(), stem: t.InternalName(),
		category: "U", align: "i", storage: choose(t.Size() == -1, "x", "p"),
		preferred: !t.Array && is(types.Bool, types.Text, types.OID, types.Float8, types.Inet, types.Timestamptz, types.Interval),
	}
	switch {
	case is(types.Bool):
		r.category, r.align = "B", "c"
	case is(types.Int2):
		r.category, r.align = "N", "s"
	case is(types.Int8, types.Float8):
		r.category, r.align = "N", "d"
	case is(types.Int4, types.Float4, types.OID), t.Kind.IsReg():
		r.category = "N"
	case is(types.Numeric, types.Inet):
		r.category, r.storage, r.stem = choose(is(types.Inet), "I", "N"), "m", r.stem+"_"
	case is(types.Char, types.Varchar, types.Text):
		r.category, r.collation = "S", defaultCollation
	case is(types.Name):
		r.category, r.align, r.collation, r.element = "S", "c", cCollation, types.Of(types.InternalChar).OID()
	case is(types.InternalChar, types.Unknown):
		r.category, r.align = choose(is(types.Unknown), "X", "Z"), "c"
	case is(types.NodeTree):
		r.category, r.collation, r.stem = "Z", defaultCollation, r.stem+"_"
	case is(types.Date, types.Time, types.Timestamp, types.Timestamptz, types.Interval):
		r.category, r.align, r.stem = choose(is(types.Interval), "T", "D"), choose(is(types.Date), "i", "d"), r.stem+"_"
	case is(types.AnyArray, types.Void):
		r.category, r.align, r.stem = "P", choose(is(types.Void), "i", "d"), r.stem+"_"
	case is(types.UUID, types.JSON, types.JSONB):
		r.align, r.stem = choose(is(types.UUID), "c", "i"), r.stem+"_"
	case is(types.ACLItem):
		r.align = "d"
	}
	if array, _ := types.FromOID(t.ArrayOf().OID()); !t.Array && array.Kind == t.Kind {
		r.array = array.OID()
	}
	if t.Array {
		r.category, r.element, r.align, r.storage, r.stem = "A", t.Element().OID(), choose(r.align == "d", "d", "i"), "x", "array_"
	}
	if t.ArrayForm == types.Vector {
		r.storage, r.stem = "p", r.name
	}
	return r
}

func (t *typeRow) byValue() bool { return t.length > 0 && t.length <= 8 }

func init() {
	add("pg_type", pgType, dictionary.Table{
		Columns: `oid oid, typname name, typnamespace oid, typowner oid, typlen int2, typbyval bool, typtype char, typcategory char,
			typispreferred bool, typisdefined bool, typdelim char, typrelid oid, typsubscript regproc, typelem oid, typarray oid,
			typinput regproc, typoutput regproc, typreceive regproc, typsend regproc, typmodin regproc, typmodout regproc, typanalyze regproc,
			typalign char, typstorage char, typnotnull bool, typbasetype oid, typtypmod int4, typndims int4, typcollation oid,
			typdefaultbin pg_node_tree, typdefault text, typacl aclitem[]`,
		Keys: keys("oid", "typname", "typelem"), Rows: general(typeRows),
	})
	add("pg_collation", 3456, dictionary.Table{
		Columns: `oid oid, collname name, collnamespace oid, collowner oid, collprovider char, collisdeterministic bool, collencoding int4,
			collcollate text, collctype text, colllocale text, collicurules text, collversion text`,
		Keys: keys("oid"),
		Rows: fixed(
			row{defaultCollation, collations[defaultCollation], home, builder, "d", true, -1, nil, nil, nil, nil, nil},
			row{cCollation, collations[cCollation], home, builder, "c", true, -1, "C", "C", nil, nil, nil},
			row{posixCollation, collations[posixCollation], home, builder, "c", true, -1, "POSIX", "POSIX", nil, nil, nil},
			row{basicCollation, collations[basicCollation], home, builder, "b", true, utf8Encoding, nil, nil, "C", nil, "1"},
			row{padSpaceCollation, collations[padSpaceCollation], home, builder, "b", false, utf8Encoding, nil, nil, nil, nil, "1"},
			row{caseBlindCollation, collations[caseBlindCollation], home, builder, "b", false, utf8Encoding, nil, nil, nil, nil, "1"},
		),
	})
	add("pg_cast", 2605, dictionary.Table{
		Columns: "oid oid, castsource oid, casttarget oid, castfunc oid, castcontext char, castmethod char", Rows: general(castRows),
	})
	dictionary.AddFunction("format_type(oid, int4) text", func(_ *dict, args []types.Value) (types.Value, error) {
		if args[0].IsNull() {
			return types.Null, nil
		}
		return types.NewString(formatType(uint32(args[0].Int()), args[1])), nil
	}, dictionary.SeesNulls)
}

func typeRows(_ *dict, emit func(row)) {
	for _, t := range allTypes {
		subscript := noReg
		if t.category == "A" {
			subscript = supportFunction(arraySubscripts)
		}
		emit(row{
			t.oid, t.name, home, builder, t.length, t.byValue(), choose(t.category == "P" || t.category == "X", "p", "b"), t.category,
			t.preferred, true, ",", 0, subscript, t.element, t.array,
			supportFunction(t.stem + "in"), supportFunction(t.stem + "out"), supportFunction(t.stem + "recv"), supportFunction(t.stem + "send"), noReg, noReg, noReg,
			t.align, t.storage, false, 0, -1, 0, t.collation,
			nil, nil, nil,
		})
	}
}

func formatType(oid uint32, modifier types.Value) string {
	if t, found := types.FromOID(oid); found && !modifier.IsNull() {
		return deparse.Type(t.WithModifier(int32(modifier.Int())))
	}
	if t := typeByOID[oid]; t != nil {
		return t.sqlName
	}
	return choose(oid == 0, "-", "???")
}

// castRows leaves out, as PostgreSQL does, the casts that every type has to and from strings.
func castRows(_ *dict, emit func(row)) {
	scalars := slices.DeleteFunc(types.All(), func(t types.Type) bool { return t.Array || t.Kind == types.Unknown })
	for _, from := range scalars {
		for _, to := range scalars {
			context := slices.IndexFunc([]function.Context{function.Implicit, function.Assignment, function.Explicit}, func(c function.Context) bool {
				_, err := function.Cast(from, to, c)
				return err == nil
			})
			if context >= 0 && from != to && (context == 0 || from.IsString() == to.IsString()) {
				emit(row{firstListedID + int(from.Kind)*int(types.KindCount) + int(to.Kind), from.OID(), to.OID(), 0, "iae"[context : context+1], "f"})
			}
		}
	}
}

// operatorClass says how an index orders a type. Each has one, under PostgreSQL's numbers.
type operatorClass struct {
	oid, family uint32
	familyName  string
}

var operatorClasses = map[types.Kind]operatorClass{
	types.AnyArray: {10000, 397, "array"}, types.Bool: {10003, 424, "bool"}, types.Char: {10004, 426, "bpchar"},
	types.Bytea: {10006, 428, "bytea"}, types.InternalChar: {10007, 429, "char"}, types.Date: {3122, 434, "datetime"},
	types.Float4: {10012, 1970, "float"}, types.Float8: {3123, 1970, "float"}, types.Int2: {1979, 1976, "integer"},
	types.Int4: {1978, 1976, "integer"}, types.Int8: {3124, 1976, "integer"}, types.Interval: {10022, 1982, "interval"},
	types.Name: {10028, 1994, "text"}, types.Numeric: {3125, 1988, "numeric"}, types.OID: {1981, 1989, "oid"},
	types.Text: {3126, 1994, "text"}, types.Time: {10038, 1996, "time"}, types.Timestamptz: {3127, 434, "datetime"},
	types.Timestamp: {3128, 434, "datetime"}, types.UUID: {10065, 2968, "uuid"}, types.JSONB: {10088, 4033, "jsonb"},
}

func operatorClassOf(t types.Type) operatorClass {
	if t.Array {
		return operatorClasses[types.AnyArray]
	}
	return cmp.Or(operatorClasses[t.Kind], operatorClasses[t.Kind.Held()], operatorClasses[types.Text])
}

func init() {
	add("pg_opclass", 2616, dictionary.Table{
		Columns: "oid oid, opcmethod oid, opcname name, opcnamespace oid, opcowner oid, opcfamily oid, opcintype oid, opcdefault bool, opckeytype oid",
		Keys:    keys("oid"),
		Rows: general(func(_ *dict, emit func(row)) {
			for kind := range types.KindCount {
				if c, found := operatorClasses[kind]; found {
					name := strings.TrimPrefix(kind.InternalName(), "any") + "_ops"
					emit(row{c.oid, btreeMethod, name, home, builder, c.family, types.Of(kind).OID(), true, 0})
				}
			}
		}),
	})
	add("pg_opfamily", 2753, dictionary.Table{
		Columns: "oid oid, opfmethod oid, opfname name, opfnamespace oid, opfowner oid",
		Rows: general(func(_ *dict, emit func(row)) {
			listed := map[uint32]bool{0: true}
			for kind := range types.KindCount {
				if c := operatorClasses[kind]; !listed[c.family] {
					listed[c.family] = true
					emit(row{c.family, btreeMethod, c.familyName + "_ops", home, builder})
				}
			}
		}),
	})
	hasClass := func(matches func(operatorClass) bool) bool {
		for _, c := range operatorClasses {
			if matches(c) {
				return true
			}
		}
		return false
	}
	// Users make none of these, so whatever exists is in pg_catalog and cannot be shadowed.
	for kind, exists := range map[string]func(oid uint32) bool{
		"type":      func(oid uint32) bool { return typeByOID[oid] != nil },
		"collation": func(oid uint32) bool { return collations[oid] != "" },
		"opclass":   func(oid uint32) bool { return hasClass(func(c operatorClass) bool { return c.oid == oid }) },
		"opfamily":  func(oid uint32) bool { return hasClass(func(c operatorClass) bool { return c.family == oid }) },
		"operator":  func(oid uint32) bool { return builtIns().operator(schema.ID(oid)) != nil },
	} {
		dictionary.AddFunction("pg_"+kind+"_is_visible(oid) bool", func(_ *dict, args []types.Value) (types.Value, error) {
			return choose(exists(uint32(args[0].Int())), types.NewBool(true), types.Null), nil
		})
	}
}
