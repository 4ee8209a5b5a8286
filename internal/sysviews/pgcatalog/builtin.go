package pgcatalog

import (
	"slices"
	"strings"
	"sync"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// firstListedID is the oid of the first built-in function, operator or cast. They are numbered
// in order of signature, so an oid lasts only for one version of Tarn.
const firstListedID = 10000

const arraySubscripts = "array_subscript_handler"

// builtInRoutines is the function table as pg_proc and pg_operator list it.
type builtInRoutines struct {
	functions, operators []*routine
	byName               map[string][]*routine
}

func listed(all []*routine, oid schema.ID) *routine {
	if oid < firstListedID || int(oid-firstListedID) >= len(all) {
		return nil
	}
	return all[oid-firstListedID]
}

func (b *builtInRoutines) function(oid schema.ID) *routine { return listed(b.functions, oid) }
func (b *builtInRoutines) operator(oid schema.ID) *routine { return listed(b.operators, oid) }

var builtIns = sync.OnceValue(func() *builtInRoutines {
	b := &builtInRoutines{byName: map[string][]*routine{}}
	list := func(r *routine) {
		all := choose(isOperator(r.name), &b.operators, &b.functions)
		r.oid, r.schema, r.Owner = schema.ID(firstListedID+len(*all)), home, builder
		*all, b.byName[r.name] = append(*all, r), append(b.byName[r.name], r)
	}
	for _, overload := range function.List() {
		if !strings.ContainsAny(overload.Name, " .") {
			list(describeOverload(overload))
		}
	}
	// The conversions of each type are listed for pg_type to point at. SQL cannot call them.
	support := func(name string, param, result uint32) {
		if b.byName[name] == nil {
			list(&routine{name: name, kind: "f", volatility: "i", strict: true, params: []parameter{{mode: "i", of: param}}, result: result})
		}
	}
	support(arraySubscripts, internalType, internalType)
	for _, t := range allTypes {
		own := choose(t.stem == "array_", types.Of(types.AnyArray).OID(), t.oid)
		support(t.stem+"in", cstringType, own)
		support(t.stem+"out", own, cstringType)
		support(t.stem+"recv", internalType, own)
		support(t.stem+"send", own, types.Of(types.Bytea).OID())
	}
	return b
})

func isOperator(name string) bool { return strings.ContainsAny(name, "+-*/<>=~!@#%^&|?") }

func supportFunction(name string) types.Value { return reg(builtIns().byName[name][0].oid, name) }

var (
	patternTypes = map[function.Pattern]uint32{function.Any: anyType, function.Element: anyElementType, function.Array: types.Of(types.AnyArray).OID()}
	kindLetters  = map[function.Kind]string{function.Scalar: "f", function.SetReturning: "f", function.Aggregate: "a", function.OrderedSet: "a", function.Window: "w"}
)

func describeOverload(o function.Overload) *routine {
	f := o.Func
	r := &routine{
		name: o.Name, kind: kindLetters[f.Kind], volatility: "isv"[f.Volatility : f.Volatility+1],
		strict: !f.SeesNulls && kindLetters[f.Kind] == "f", returnsSet: f.Kind == function.SetReturning, orderedSet: f.Kind == function.OrderedSet,
		result: resultOf(o),
	}
	for i, p := range f.Params {
		r.params = append(r.params, parameter{
			name: p.Name, mode: choose(f.Variadic && i == len(f.Params)-1, "v", "i"), initial: p.Default,
			of: choose(p.Pattern == function.Exact, p.Type().OID(), patternTypes[p.Pattern]),
		})
	}
	if len(f.Columns) > 1 {
		for _, c := range f.Columns {
			r.params = append(r.params, parameter{name: c.Name, mode: "o", of: choose(c.Type.Kind == types.Unknown, anyElementType, c.Type.OID())})
		}
		r.result = recordType
	}
	return r
}

// resultOf returns the type that a signature states, or else the one that its parameters' own types lead to.
func resultOf(o function.Overload) uint32 {
	_, stated, _ := strings.Cut(o.Signature, ") ")
	if t, err := types.Named(stated, nil); err == nil {
		return t.OID()
	}
	if !slices.ContainsFunc(o.Func.Params, func(p function.Param) bool { return p.Pattern != function.Exact }) {
		args := mapped(o.Func.Params, func(p function.Param) function.Arg { return function.Arg{Type: p.Type()} })
		if call, err := function.Resolve(o.Name, args); err == nil {
			return call.Result.OID()
		}
	}
	return choose(stated == "anyelement", anyElementType, anyType)
}

func init() {
	add("pg_operator", 2617, dictionary.Table{
		Columns: `oid oid, oprname name, oprnamespace oid, oprowner oid, oprkind char, oprcanmerge bool, oprcanhash bool,
			oprleft oid, oprright oid, oprresult oid, oprcom oid, oprnegate oid, oprcode regproc, oprrest regproc, oprjoin regproc`,
		Keys: keys("oid", "oprname"),
		Rows: general(func(_ *dict, emit func(row)) {
			for _, op := range builtIns().operators {
				left, right := op.operands()
				emit(row{
					op.oid, op.name, home, builder, choose(left == 0, "l", "b"), op.name == "=", op.name == "=",
					left, right, op.result, 0, 0, noReg, noReg, noReg,
				})
			}
		}),
	})
	add("pg_aggregate", 2600, dictionary.Table{
		Columns: `aggfnoid regproc, aggkind char, aggnumdirectargs int2, aggtransfn regproc, aggfinalfn regproc, aggcombinefn regproc,
			aggserialfn regproc, aggdeserialfn regproc, aggmtransfn regproc, aggminvtransfn regproc, aggmfinalfn regproc,
			aggfinalextra bool, aggmfinalextra bool, aggfinalmodify char, aggmfinalmodify char, aggsortop oid,
			aggtranstype oid, aggtransspace int4, aggmtranstype oid, aggmtransspace int4, agginitval text, aggminitval text`,
		Rows: general(func(_ *dict, emit func(row)) {
			for _, f := range builtIns().functions {
				if f.kind == "a" {
					emit(row{
						reg(f.oid, f.name), choose(f.orderedSet, "o", "n"), choose(f.orderedSet, len(f.params)-1, 0), noReg, noReg, noReg,
						noReg, noReg, noReg, noReg, noReg,
						false, false, "r", "r", 0,
						internalType, 0, 0, 0, nil, nil,
					})
				}
			}
		}),
	})
	add("pg_language", 2612, dictionary.Table{
		Columns: "oid oid, lanname name, lanowner oid, lanispl bool, lanpltrusted bool, lanplcallfoid oid, laninline oid, lanvalidator oid, lanacl aclitem[]",
		Keys:    keys("oid"),
		Rows: fixed(
			row{internalLanguage, "internal", builder, false, false, 0, 0, 0, nil},
			row{sqlLanguage, "sql", builder, false, true, 0, 0, 0, nil},
			row{plpgsqlLanguage, "plpgsql", builder, true, true, 0, 0, 0, nil},
			row{splLanguage, "spl", builder, true, true, 0, 0, 0, nil},
		),
	})
}

// operands returns an operator's types. A prefix operator has 0 on its left.
func (r *routine) operands() (left, right uint32) {
	if len(r.params) == 1 {
		return 0, r.params[0].of
	}
	return r.params[0].of, r.params[1].of
}
