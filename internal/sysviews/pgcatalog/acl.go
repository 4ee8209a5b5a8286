package pgcatalog

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// aclRule is what a NULL ACL means for one kind of object: all privileges for the owner, and perhaps some for everyone.
type aclRule struct{ all, public schema.Privileges }

var (
	tableRule    = aclRule{all: schema.TablePrivileges}
	sequenceRule = aclRule{all: schema.SequencePrivileges}
	schemaRule   = aclRule{all: schema.SchemaPrivileges}
	functionRule = aclRule{schema.RoutinePrivileges, schema.Execute}
	databaseRule = aclRule{schema.DatabasePrivileges, schema.Connect | schema.Temporary}
	usableRule   = aclRule{schema.Usage, schema.Usage}
)

// rulesByLetter has the kinds that acldefault takes.
var rulesByLetter = map[string]aclRule{
	"r": tableRule, "s": sequenceRule, "n": schemaRule, "f": functionRule, "d": databaseRule, "T": usableRule, "l": usableRule,
	"c": {}, "t": {all: schema.Create}, "F": {all: schema.Usage}, "S": {all: schema.Usage}, "L": {all: schema.Select | schema.Update},
}

func (rule aclRule) defaults(owner schema.ID) (grants []schema.Grant) {
	if rule.public != 0 {
		grants = append(grants, schema.Grant{Grantee: schema.Public, Grantor: owner, Privileges: rule.public})
	}
	if rule.all != 0 {
		grants = append(grants, schema.Grant{Grantee: owner, Grantor: owner, Privileges: rule.all})
	}
	return grants
}

// withOwner adds the owner's entry to some grants: first, unless it follows one that the rule gives to everyone.
func (rule aclRule) withOwner(owner schema.ID, grants []schema.Grant) []schema.Grant {
	at := choose(rule.public != 0 && len(grants) > 0 && grants[0].Grantee == schema.Public, 1, 0)
	return slices.Insert(grants, at, schema.Grant{Grantee: owner, Grantor: owner, Privileges: rule.all})
}

func (rule aclRule) acl(d *dict, g schema.Guard) []string {
	grants := rule.withOwner(ownerOf(g), grantsOn(g, 0))
	if slices.Equal(grants, rule.defaults(ownerOf(g))) {
		return nil
	}
	return aclItems(d, grants)
}

func relationACL(d *dict, r *schema.Relation) []string {
	switch {
	case r.Sequence != nil:
		return sequenceRule.acl(d, r.Guard)
	case r.Function != nil, r.Macro != nil:
		return functionRule.acl(d, r.Guard)
	}
	return tableRule.acl(d, r.Guard)
}

// grantsOn returns those on one column, or with 0 on the whole object.
func grantsOn(g schema.Guard, column schema.FieldID) (grants []schema.Grant) {
	for _, grant := range g.Grants {
		if grant.Column == column {
			grant.Grantor = cmp.Or(grant.Grantor, ownerOf(g))
			grants = append(grants, grant)
		}
	}
	return grants
}

var plainRoleName = regexp.MustCompile(`^\w*$`)

func aclItems(d *dict, grants []schema.Grant) []string {
	spell := func(id schema.ID) string {
		if id == schema.Public {
			return ""
		}
		name := cmp.Or(roleName(d, id), strconv.FormatUint(uint64(id), 10))
		return choose(plainRoleName.MatchString(name), name, `"`+strings.ReplaceAll(name, `"`, `""`)+`"`)
	}
	return mapped(grants, func(g schema.Grant) string { return spell(g.Grantee) + "=" + g.Letters() + "/" + spell(g.Grantor) })
}

var aclItemParts = regexp.MustCompile(`^("(?:[^"]|"")*"|[^="]*)=([A-Za-z*]*)(?:/("(?:[^"]|"")*"|[^"]*))?$`)

func parseACLItem(d *dict, item string) (g schema.Grant, err error) {
	parts := aclItemParts.FindStringSubmatch(item)
	if parts == nil {
		return g, sqlerr.New(sqlerr.InvalidTextRepresentation, "%q is not an aclitem", item)
	}
	idOfRole := func(name string, otherwise schema.ID) schema.ID {
		if name == "" {
			return otherwise
		}
		if name[0] == '"' {
			name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
		}
		role, failure := roleNamed(d, name)
		if err = cmp.Or(err, failure); role == nil {
			return 0
		}
		return role.ID
	}
	g.Grantee, g.Grantor = idOfRole(parts[1], schema.Public), idOfRole(parts[3], builder)
	for p := range (^schema.SystemPrivileges).All() {
		letter := schema.Grant{Privileges: p}.Letters()
		g.Privileges |= choose(strings.Contains(parts[2], letter), p, 0)
		g.Grantable |= choose(strings.Contains(parts[2], letter+"*"), p, 0)
	}
	return g, err
}

// initialPrivileges lists those that the system's own objects are born with, which pg_dump leaves out.
func initialPrivileges(d *dict, emit func(row)) {
	for _, s := range d.Schemas() {
		if catalog.IsSystemSchema(s.Name) {
			emit(row{s.ID, pgNamespace, 0, "i", schemaRule.acl(d, s.Guard)})
		}
	}
	for _, r := range d.Relations() {
		if r.System {
			emit(row{r.ID, pgClass, 0, "i", tableRule.acl(d, r.Guard)})
		}
	}
}

func init() {
	add("pg_init_privs", 3394, dictionary.Table{
		Columns: "objoid oid, classoid oid, objsubid int4, privtype char, initprivs aclitem[]", Rows: general(initialPrivileges),
	})
	add("pg_default_acl", 826, dictionary.Table{
		Columns: "oid oid, defaclrole oid, defaclnamespace oid, defaclobjtype char, defaclacl aclitem[]", Rows: general(defaultACLRows),
	})
	dictionary.AddFunction("acldefault(char, oid) aclitem[]", func(d *dict, args []types.Value) (types.Value, error) {
		rule, known := rulesByLetter[args[0].Str()]
		if !known {
			return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "no kind of object has the letter %q", args[0].Str())
		}
		return types.NewArray(mapped(aclItems(d, rule.defaults(idOf(args[1]))), types.NewString)), nil
	})
	dictionary.AddFunction("makeaclitem(oid, oid, text, bool) aclitem", func(d *dict, args []types.Value) (types.Value, error) {
		wanted, _, err := parsePrivileges(args[2].Str(), ^schema.Privileges(0))
		g := schema.Grant{Grantee: idOf(args[0]), Grantor: idOf(args[1]), Privileges: wanted, Grantable: choose(args[3].Bool(), wanted, 0)}
		return types.NewString(aclItems(d, []schema.Grant{g})[0]), err
	})
	dictionary.AddSetFunction("aclexplode(aclitem[]) oid", "grantor oid, grantee oid, privilege_type text, is_grantable bool",
		func(d *dict, args []types.Value, emit func(row)) error {
			for _, item := range args[0].Elements() {
				g, err := parseACLItem(d, item.Str())
				if err != nil {
					return err
				}
				for p, name := range g.Privileges.All() {
					emit(row{g.Grantor, g.Grantee, name, g.Grantable&p != 0})
				}
			}
			return nil
		})
}

// defaultKinds gives each kind of default grant its letter and its rule. Macros take the letter of procedures.
var defaultKinds = map[string]struct {
	letter string
	aclRule
}{
	"tables": {"r", tableRule}, "sequences": {"S", sequenceRule}, "functions": {"f", functionRule}, "schemas": {"n", schemaRule},
	"macros": {"p", aclRule{all: schema.RoutinePrivileges}},
}

// defaultACLRows gives an entry for one schema as what it adds, and one for all schemas as a whole ACL.
func defaultACLRows(d *dict, emit func(row)) {
	type target struct {
		owner, schema schema.ID
		kind          string
	}
	var targets []target
	grouped := map[target][]catalog.DefaultGrant{}
	db, found := databaseByOID(d, d.Database().ID) // The session keeps the row that it connected with.
	if !found {
		return
	}
	for _, g := range db.DefaultGrants {
		t := target{g.Grantor, g.Schema, g.Kind}
		if grouped[t] = append(grouped[t], g); len(grouped[t]) == 1 && (g.Schema == 0 || d.Schema(g.Schema) != nil) {
			targets = append(targets, t)
		}
	}
	for i, t := range targets {
		kind := defaultKinds[t.kind]
		var grants []schema.Grant
		if t.schema == 0 {
			grants = kind.defaults(t.owner)
		}
		for _, g := range grouped[t] {
			if g.Withheld {
				grants = slices.DeleteFunc(grants, func(builtIn schema.Grant) bool { return builtIn.Grantee == g.Grantee })
			} else {
				grants = append(grants, g.Grant)
			}
		}
		slices.SortStableFunc(grants, func(a, b schema.Grant) int { return cmp.Compare(a.Grantee, b.Grantee) })
		emit(row{firstListedID + i, t.owner, t.schema, kind.letter, append([]string{}, aclItems(d, grants)...)})
	}
}
