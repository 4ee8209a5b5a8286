package pgcatalog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

func reg(oid schema.ID, name string) types.Value { return types.NewReg(uint32(oid), name) }

var noReg = reg(0, "-")

// regType converts between the oids and the names of one kind of object. Its name is "" for an oid that is not one's.
type regType struct {
	resolve func(d *dict, name string) (schema.ID, error)
	name    func(d *dict, oid schema.ID) string
}

func (t regType) of(d *dict, oid schema.ID) types.Value {
	if oid == 0 {
		return noReg
	}
	name := t.name(d, oid)
	return reg(oid, choose(name == "", strconv.FormatUint(uint64(oid), 10), name))
}

func (t regType) parse(d *dict, args []types.Value) (types.Value, error) {
	text := args[0].Str()
	if text == "-" {
		return noReg, nil
	}
	if text != "" && strings.Trim(text, "0123456789") == "" {
		oid, err := types.ParseText(types.Of(types.OID), text, nil)
		return t.of(d, schema.ID(oid.Int())), err
	}
	oid, err := t.resolve(d, text)
	return t.of(d, oid), err
}

// absences are the errors that to_regclass and its siblings answer with NULL.
var absences = []sqlerr.Code{
	sqlerr.UndefinedTable, sqlerr.UndefinedObject, sqlerr.UndefinedFunction, sqlerr.InvalidSchemaName, sqlerr.AmbiguousFunction,
	sqlerr.InvalidName, sqlerr.InvalidTextRepresentation, sqlerr.NumericValueOutOfRange,
}

func init() {
	for kind, t := range map[types.Kind]regType{
		types.RegClass:     {classOID, className},
		types.RegType:      {typeOID, func(_ *dict, oid schema.ID) string { return typeName(uint32(oid)) }},
		types.RegProc:      {loneOID, func(d *dict, oid schema.ID) string { return routineName(d, routineByOID(d, oid), false) }},
		types.RegProcedure: {procedureOID, func(d *dict, oid schema.ID) string { return routineName(d, routineByOID(d, oid), true) }},
		types.RegOper:      {loneOID, func(d *dict, oid schema.ID) string { return routineName(d, builtIns().operator(oid), false) }},
		types.RegOperator:  {procedureOID, func(d *dict, oid schema.ID) string { return routineName(d, builtIns().operator(oid), true) }},
		types.RegNamespace: {unqualified(schemaOID), func(d *dict, oid schema.ID) string { return identOrEmpty(schemaName(d, oid)) }},
		types.RegRole:      {unqualified(roleOID), func(d *dict, oid schema.ID) string { return identOrEmpty(roleName(d, oid)) }},
		types.RegCollation: {collationOID, func(_ *dict, oid schema.ID) string { return identOrEmpty(collations[uint32(oid)]) }},
		types.RegConfig: {
			func(_ *dict, name string) (schema.ID, error) { return 0, errAbsent("text search configuration", name) },
			func(*dict, schema.ID) string { return "" },
		},
	} {
		name := kind.InternalName()
		dictionary.AddFunction(function.RegMaker(kind, types.Text)+"(text) "+name, t.parse, dictionary.Hidden)
		dictionary.AddFunction(function.RegMaker(kind, types.OID)+"(oid) "+name, func(d *dict, args []types.Value) (types.Value, error) {
			return t.of(d, idOf(args[0])), nil
		}, dictionary.Hidden)
		if kind == types.RegConfig {
			continue
		}
		dictionary.AddFunction("to_"+name+"(text) "+name, func(d *dict, args []types.Value) (types.Value, error) {
			v, err := t.parse(d, args)
			if err != nil && slices.Contains(absences, sqlerr.From(err).Code) {
				return types.Null, nil
			}
			return v, err
		})
	}
	dictionary.AddFunction("to_regtypemod(text) int4", func(_ *dict, args []types.Value) (types.Value, error) {
		written, err := parseTypeName(args[0].Str())
		t, absent := types.Named(written.Name, written.Modifiers)
		return choose(absent == nil, types.NewInt(int64(t.Modifier())), types.Null), err
	})
}

func errAbsent(kind, name string) error {
	return sqlerr.New(sqlerr.UndefinedObject, "there is no %s named %q", kind, name)
}

func identOrEmpty(name string) string { return choose(name == "", "", deparse.Ident(name)) }

func unqualified(resolve func(*dict, string) (schema.ID, error)) func(*dict, string) (schema.ID, error) {
	return func(d *dict, spelled string) (schema.ID, error) {
		parts, err := schema.SplitSpelled(spelled)
		if err == nil && len(parts) > 1 {
			err = sqlerr.New(sqlerr.InvalidName, "the name %q cannot be qualified", spelled)
		}
		if err != nil {
			return 0, err
		}
		return resolve(d, parts[0])
	}
}

// sought returns the last part of a name that is written as in SQL, and the schemas in which to seek it.
func sought(d *dict, spelled string) (name string, in []*catalog.Schema, err error) {
	parts, err := schema.SplitSpelled(spelled)
	if err != nil {
		return "", nil, err
	}
	qualifier, name, err := d.Scope().Split(parts)
	if err != nil || qualifier == "" {
		return name, d.SearchPath(), err
	}
	s, err := schemaNamed(d, qualifier)
	return name, choose(err == nil, []*catalog.Schema{s}, nil), err
}

func classOID(d *dict, spelled string) (schema.ID, error) {
	name, schemas, err := sought(d, spelled)
	if err != nil && sqlerr.From(err).Code != sqlerr.InvalidSchemaName {
		return 0, err
	}
	for _, s := range schemas {
		r := d.Named(s.ID, name)
		if r != nil && r.IndexOn != 0 {
			r = d.Relation(r.IndexOn)
		}
		if r == nil {
			continue
		}
		if c, found := find(classesOf(d, r), func(c class) bool { return c.name() == name }); found {
			return c.oid(), nil
		}
	}
	// An index that holds no name in its schema is known only to its table.
	for _, s := range schemas {
		for _, t := range d.Bearing(name) {
			if index, found := find(Indexes(d, t), func(index *schema.Index) bool { return index.Name == name }); found && t.Schema == s.ID {
				return index.OID, nil
			}
		}
	}
	return 0, sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", spelled)
}

func className(d *dict, oid schema.ID) string {
	if c, found := classByOID(d, oid); found {
		return d.QualifiedName(c.named())
	}
	return ""
}

func parseTypeName(spelled string) (ast.TypeName, error) {
	e, err := parser.ParseExpr("NULL::" + spelled)
	if cast, ok := e.(*ast.Cast); ok && err == nil {
		if _, direct := cast.Operand.(*ast.Literal); direct {
			return cast.Type, nil
		}
	}
	if err != nil && sqlerr.From(err).Code == sqlerr.FeatureNotSupported {
		return ast.TypeName{}, errAbsent("type", spelled)
	}
	return ast.TypeName{}, sqlerr.New(sqlerr.SyntaxError, "%q is not the name of a type", spelled)
}

func typeOID(_ *dict, spelled string) (schema.ID, error) {
	written, err := parseTypeName(spelled)
	if err != nil {
		return 0, err
	}
	t, found := find(allTypes, func(t *typeRow) bool { return t.name == written.Name })
	if !found || written.Array && t.array == 0 {
		return 0, errAbsent("type", spelled)
	}
	return schema.ID(choose(written.Array, t.array, t.oid)), nil
}

func typeName(oid uint32) string {
	if t := typeByOID[oid]; t != nil {
		return t.sqlName
	}
	return ""
}

func collationOID(d *dict, spelled string) (schema.ID, error) {
	name, _, err := sought(d, spelled)
	for oid := range collations {
		if collations[oid] == name && err == nil {
			return schema.ID(oid), nil
		}
	}
	return 0, errAbsent("collation", spelled)
}

// routinesNamed returns the functions, macros or operators that a name can mean, in the order of the search path.
func routinesNamed(d *dict, spelled string) (found []*routine, err error) {
	name, schemas, err := sought(d, spelled)
	if err != nil {
		return nil, err
	}
	stored := mapped(d.Bearing(name), routineOf)
	for _, s := range schemas {
		for _, r := range slices.Concat(builtIns().byName[name], stored) {
			if r != nil && r.schema == s.ID && !slices.Contains(found, r) {
				found = append(found, r)
			}
		}
	}
	return found, nil
}

func errNoRoutine(spelled string) error {
	return sqlerr.New(sqlerr.UndefinedFunction, "there is no function or operator %q", spelled)
}

// loneOID resolves a name without parameters, which must have one meaning.
func loneOID(d *dict, spelled string) (schema.ID, error) {
	found, err := routinesNamed(d, spelled)
	switch {
	case err != nil:
		return 0, err
	case len(found) == 0:
		return 0, errNoRoutine(spelled)
	case len(found) > 1:
		return 0, sqlerr.New(sqlerr.AmbiguousFunction, "more than one function or operator is named %q", spelled).WithHint("Give the types of its parameters.")
	}
	return found[0].oid, nil
}

// splitOutside cuts text at each separator that is outside quotes and parentheses.
func splitOutside(text string, separator rune) (parts []string) {
	start, depth, quoted := 0, 0, false
	for at, c := range text {
		switch {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == separator && depth == 0:
			parts, start = append(parts, text[start:at]), at+1
			depth += choose(c == '(', 1, 0)
		case c == '(':
			depth++
		case c == ')':
			depth--
		}
	}
	return append(parts, text[start:])
}

// procedureOID resolves a name with the types of its parameters, such as f(int, text).
func procedureOID(d *dict, spelled string) (schema.ID, error) {
	parts := splitOutside(spelled, '(')
	list, closed := strings.CutSuffix(strings.TrimSpace(parts[len(parts)-1]), ")")
	if len(parts) != 2 || !closed {
		return 0, sqlerr.New(sqlerr.InvalidTextRepresentation, "%q needs the types of its parameters, in parentheses", spelled)
	}
	var wanted []uint32
	for _, item := range splitOutside(list, ',') {
		if strings.TrimSpace(list) == "" || strings.EqualFold(strings.TrimSpace(item), "none") {
			continue
		}
		oid, err := typeOID(d, item)
		if err != nil {
			return 0, err
		}
		wanted = append(wanted, uint32(oid))
	}
	candidates, err := routinesNamed(d, parts[0])
	if r, found := find(candidates, func(r *routine) bool { return slices.Equal(r.inputTypes(), wanted) }); found {
		return r.oid, nil
	}
	return 0, choose(err == nil, errNoRoutine(spelled), err)
}

// routineName qualifies a name that would not lead back to r, which may be nil.
func routineName(d *dict, r *routine, withParams bool) string {
	if r == nil {
		return ""
	}
	name := choose(isOperator(r.name) && r.stored == nil, r.name, deparse.Ident(r.name))
	reached := r.stored == nil || d.OnPath(r.stored)
	if !withParams && reached {
		oid, _ := loneOID(d, name) // A name with several meanings leads to none.
		reached = oid == r.oid
	}
	if !reached {
		name = deparse.Ident(schemaName(d, r.schema)) + "." + name
	}
	if !withParams {
		return name
	}
	params := mapped(r.inputTypes(), typeName)
	if r.stored == nil && isOperator(r.name) && len(params) == 1 {
		params = []string{"NONE", params[0]}
	}
	return name + "(" + strings.Join(params, ",") + ")"
}
