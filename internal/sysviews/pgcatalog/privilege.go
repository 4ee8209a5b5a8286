package pgcatalog

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// holding returns a role's privileges on one object, and those that it may pass on.
type holding func(*schema.Rights) (held, grantable schema.Privileges)

func onGuard(g schema.Guard, column schema.FieldID) holding {
	return func(r *schema.Rights) (schema.Privileges, schema.Privileges) { return r.Held(g, column) }
}

func onOpenObject(p schema.Privileges) holding {
	return onGuard(schema.Guard{Owner: builder, Grants: []schema.Grant{{Grantee: schema.Public, Privileges: p}}}, 0)
}

// inquiry is the family of functions that ask about one kind of object.
type inquiry struct {
	kind       string
	privileges schema.Privileges
	resolve    func(d *dict, name string) (schema.ID, error)
	// on finds the object, and returns nil if there is none. Its arguments start with the object's.
	on func(d *dict, oid schema.ID, args []types.Value) (holding, error)
	// column lists the types that a second argument, which names a part of the object, can have.
	column []string
}

func init() {
	ofClass := func(on func(*dict, class, []types.Value) (holding, error)) func(*dict, schema.ID, []types.Value) (holding, error) {
		return func(d *dict, oid schema.ID, args []types.Value) (holding, error) {
			if c, found := classByOID(d, oid); found {
				return on(d, c, args)
			}
			return nil, nil
		}
	}
	builtIn := func(kind string, privilege, public schema.Privileges, names map[schema.ID]string) inquiry {
		return inquiry{
			kind: kind, privileges: privilege,
			resolve: func(_ *dict, name string) (schema.ID, error) {
				for oid := range names {
					if names[oid] == name {
						return oid, nil
					}
				}
				return 0, errAbsent(strings.ReplaceAll(kind, "_", " "), name)
			},
			on: func(_ *dict, oid schema.ID, _ []types.Value) (holding, error) {
				return choose(names[oid] != "", onOpenObject(public), nil), nil
			},
		}
	}
	for _, q := range []inquiry{
		{kind: "table", privileges: schema.TablePrivileges, resolve: classOID, on: ofClass(onTable)},
		{kind: "sequence", privileges: schema.SequencePrivileges, resolve: classOID, on: ofClass(onSequence)},
		{kind: "any_column", privileges: schema.ColumnPrivileges, resolve: classOID, on: ofClass(onAnyColumn)},
		{kind: "column", privileges: schema.ColumnPrivileges, resolve: classOID, on: ofClass(onColumn), column: []string{"text, ", "int2, "}},
		{kind: "function", privileges: schema.RoutinePrivileges, resolve: procedureOID, on: onFunction},
		{kind: "schema", privileges: schema.SchemaPrivileges, resolve: schemaOID, on: onSchema},
		{kind: "database", privileges: schema.DatabasePrivileges, resolve: databaseOID, on: onDatabase},
		{kind: "type", privileges: schema.Usage, resolve: typeOID, on: func(_ *dict, oid schema.ID, _ []types.Value) (holding, error) {
			return choose(typeByOID[uint32(oid)] != nil, onOpenObject(schema.Usage), nil), nil
		}},
		builtIn("language", schema.Usage, schema.Usage, map[schema.ID]string{internalLanguage: "internal", sqlLanguage: "sql"}),
		builtIn("tablespace", schema.Create, 0, map[schema.ID]string{defaultTablespace: "pg_default"}),
		builtIn("server", schema.Usage, 0, nil),
		builtIn("foreign_data_wrapper", schema.Usage, 0, nil),
	} {
		q.register()
	}
	for _, role := range []string{"name", "oid"} {
		addInquiry("pg_has_role", role+", text", func(d *dict, rights *schema.Rights, args []types.Value) (types.Value, error) {
			return hasRole(d, rights, role == "name", args)
		})
	}
	dictionary.AddFunction("row_security_active(oid) bool", func(d *dict, args []types.Value) (types.Value, error) {
		return isFiltered(d, idOf(args[0])), nil
	})
	dictionary.AddFunction("row_security_active(text) bool", func(d *dict, args []types.Value) (types.Value, error) {
		oid, err := classOID(d, args[0].Str())
		return isFiltered(d, oid), err
	})
}

func isFiltered(d *dict, oid schema.ID) types.Value {
	t := d.Relation(oid)
	return types.NewBool(t != nil && d.Rights().Filtered(t))
}

// addInquiry registers a function about the current role, and two more whose first argument is another.
func addInquiry(name, params string, body func(*dict, *schema.Rights, []types.Value) (types.Value, error)) {
	dictionary.AddFunction(name+"("+params+") bool", func(d *dict, args []types.Value) (types.Value, error) { return body(d, d.Rights(), args) })
	for _, user := range []string{"name", "oid"} {
		dictionary.AddFunction(name+"("+user+", "+params+") bool", func(d *dict, args []types.Value) (types.Value, error) {
			id := schema.ID(args[0].Int())
			if user == "name" && args[0].Str() == "public" && name != "pg_has_role" {
				id = schema.Public
			} else if user == "name" {
				role, err := roleNamed(d, args[0].Str())
				if err != nil {
					return types.Null, err
				}
				id = role.ID
			}
			rights, err := d.Scope().Catalog.Rights(d.Scope().Txn, id)
			if err != nil {
				return types.Null, err
			}
			return body(d, rights, args[1:])
		})
	}
}

func (q inquiry) register() {
	for _, object := range []string{"text", "oid"} {
		for _, column := range choose(q.column == nil, []string{""}, q.column) {
			addInquiry("has_"+q.kind+"_privilege", object+", "+column+"text", func(d *dict, rights *schema.Rights, args []types.Value) (_ types.Value, err error) {
				oid := schema.ID(args[0].Int())
				if object == "text" {
					if oid, err = q.resolve(d, args[0].Str()); err != nil && rights.Role == d.Rights().Role && isHiddenRelation(d, args[0].Str(), err) {
						return types.NewBool(false), nil
					} else if err != nil {
						return types.Null, err
					}
				}
				return q.ask(d, rights, oid, args)
			})
		}
	}
}

// isHiddenRelation reports whether a name was not found only because the role has no privilege on what it means.
func isHiddenRelation(d *dict, name string, absent error) bool {
	if !sqlerr.Is(absent, sqlerr.UndefinedTable) {
		return false
	}
	found, err := schema.FindSpelled(name, d.Scope().Find)
	return err == nil && !d.Rights().Sees(found)
}

func (q inquiry) ask(d *dict, rights *schema.Rights, oid schema.ID, args []types.Value) (types.Value, error) {
	toHold, toGrant, err := parsePrivileges(args[len(args)-1].Str(), q.privileges)
	if err != nil {
		return types.Null, err
	}
	of, err := q.on(d, oid, args)
	if of == nil {
		return types.Null, err
	}
	held, grantable := of(rights)
	return types.NewBool(held&toHold != 0 || grantable&toGrant != 0), nil
}

// parsePrivileges reads a list such as "select, insert with grant option".
func parsePrivileges(list string, allowed schema.Privileges) (toHold, toGrant schema.Privileges, _ error) {
	for item := range strings.SplitSeq(list, ",") {
		name, withOption := strings.CutSuffix(strings.ToUpper(strings.TrimSpace(item)), " WITH GRANT OPTION")
		p := schema.PrivilegeNamed(name) & allowed
		if p == 0 {
			return 0, 0, errNoPrivilege(item)
		}
		*choose(withOption, &toGrant, &toHold) |= p
	}
	return toHold, toGrant, nil
}

func errNoPrivilege(name string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "there is no privilege %q on this kind of object", strings.TrimSpace(name))
}

func onTable(_ *dict, c class, _ []types.Value) (holding, error) { return onGuard(c.Guard, 0), nil }

func onSequence(_ *dict, c class, _ []types.Value) (holding, error) {
	if err := c.named().NeedSequence(); err != nil {
		return nil, err
	}
	return onGuard(c.Guard, 0), nil
}

func onAnyColumn(_ *dict, c class, _ []types.Value) (holding, error) {
	whole := schema.Guard{Owner: c.Owner, Grants: slices.Clone(c.Grants)}
	for i := range whole.Grants {
		whole.Grants[i].Column = 0
	}
	return onGuard(whole, 0), nil
}

func onColumn(d *dict, c class, args []types.Value) (holding, error) {
	if name := args[1].Str(); name != "" {
		column, err := c.column(d, name)
		return choose(err == nil, onGuard(c.Guard, column.ID), nil), err
	}
	if n := int(args[1].Int()); n >= 1 && n <= len(c.named().Columns) && seesColumns(d, c.Relation, c.Columns[n-1].ID) {
		return onGuard(c.Guard, c.Columns[n-1].ID), nil
	}
	return nil, nil
}

func onFunction(d *dict, oid schema.ID, _ []types.Value) (holding, error) {
	r := routineByOID(d, oid)
	if r == nil {
		return nil, nil
	}
	return choose(r.stored == nil, onOpenObject(schema.Execute), onGuard(r.Guard, 0)), nil
}

func onSchema(d *dict, oid schema.ID, _ []types.Value) (holding, error) {
	s := d.Schema(oid)
	if s == nil {
		return nil, nil
	}
	return func(r *schema.Rights) (held, grantable schema.Privileges) {
		held, grantable = r.Held(s.Guard, 0)
		return held | choose(r.Enters(s.Guard), schema.Usage, 0), grantable
	}, nil
}

func onDatabase(d *dict, oid schema.ID, _ []types.Value) (holding, error) {
	if db, found := databaseByOID(d, oid); found {
		return onGuard(db.Guard, 0), nil
	}
	return nil, nil
}

func schemaOID(d *dict, name string) (schema.ID, error) {
	s, err := schemaNamed(d, name)
	if err != nil {
		return 0, err
	}
	return s.ID, nil
}

func databaseOID(d *dict, name string) (schema.ID, error) {
	db, err := databaseNamed(d, name)
	if err != nil {
		return 0, err
	}
	return db.ID, nil
}

func roleOID(d *dict, name string) (schema.ID, error) {
	role, err := roleNamed(d, name)
	if err != nil {
		return 0, err
	}
	return role.ID, nil
}

// roleTies says which memberships give each tie that pg_has_role asks about.
var roleTies = map[string]func(catalog.Membership) bool{
	"MEMBER": func(catalog.Membership) bool { return true },
	"USAGE":  func(m catalog.Membership) bool { return m.Inherit },
	"SET":    func(m catalog.Membership) bool { return m.Set },
}

func hasRole(d *dict, rights *schema.Rights, byName bool, args []types.Value) (_ types.Value, err error) {
	target, user, has := schema.ID(args[0].Int()), d.Role(rights.Role), rights.Superuser
	if byName {
		if target, err = roleOID(d, args[0].Str()); err != nil {
			return types.Null, err
		}
	}
	administers := func(id schema.ID) bool {
		return slices.ContainsFunc(d.Role(id).MemberOf, func(m catalog.Membership) bool { return m.Role == target && m.Admin })
	}
	for item := range strings.SplitSeq(args[1].Str(), ",") {
		tie, option, _ := strings.Cut(strings.ToUpper(strings.TrimSpace(item)), " WITH ")
		if roleTies[tie] == nil || option != "" && option != "ADMIN OPTION" && option != "GRANT OPTION" {
			return types.Null, errNoPrivilege(item)
		}
		if has || user == nil {
			continue
		}
		reached, err := d.Scope().Catalog.Reach(d.Scope().Txn, user, roleTies[choose(option == "", tie, "MEMBER")])
		if err != nil {
			return types.Null, err
		}
		has = option == "" && slices.Contains(reached, target) || option != "" && slices.ContainsFunc(reached, administers)
	}
	return types.NewBool(has), nil
}
