package pgcatalog

import (
	"maps"
	"slices"
	"strconv"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// masked stands for any password, and for none.
const masked = "********"

func init() {
	add("pg_authid", pgAuthID, dictionary.Table{
		Columns: `oid oid, rolname name, rolsuper bool, rolinherit bool, rolcreaterole bool, rolcreatedb bool, rolcanlogin bool,
			rolreplication bool, rolbypassrls bool, rolconnlimit int4, rolpassword text, rolvaliduntil timestamptz`,
		Keys: keys("oid", "rolname"),
		Rows: ofRoles(func(_ *dict, r *catalog.Role) row {
			return row{r.ID, r.Name, r.Superuser, !r.NoInherit, r.CreateRole, r.CreateDB, r.Login, false, r.BypassRLS, limitOf(r.Defaults), nil, r.ValidUntil}
		}),
	})
	add("pg_roles", 12000, dictionary.Table{
		Columns: `rolname name, rolsuper bool, rolinherit bool, rolcreaterole bool, rolcreatedb bool, rolcanlogin bool, rolreplication bool,
			rolconnlimit int4, rolpassword text, rolvaliduntil timestamptz, rolbypassrls bool, rolconfig text[], oid oid`,
		Keys: keys("oid", "rolname"),
		Rows: ofRoles(func(d *dict, r *catalog.Role) row {
			return row{
				r.Name, r.Superuser, !r.NoInherit, r.CreateRole, r.CreateDB, r.Login, false,
				limitOf(r.Defaults), masked, r.ValidUntil, r.BypassRLS, roleSettings(d, r), r.ID,
			}
		}),
	})
	addUsers("pg_shadow", 12005, nil)
	addUsers("pg_user", 12014, masked)
	add("pg_group", 12010, dictionary.Table{Columns: "groname name, grosysid oid, grolist oid[]", Rows: general(groupRows)})
	add("pg_auth_members", 1261, dictionary.Table{
		Columns: "oid oid, roleid oid, member oid, grantor oid, admin_option bool, inherit_option bool, set_option bool",
		Keys:    keys("roleid", "member"),
		Rows: general(func(d *dict, emit func(row)) {
			oid := firstListedID
			for _, member := range d.Roles() {
				for _, m := range member.MemberOf {
					oid++
					emit(row{oid, m.Role, member.ID, ownerOf(schema.Guard{Owner: m.Grantor}), m.Admin, m.Inherit, m.Set})
				}
			}
		}),
	})
	add("pg_db_role_setting", 2964, dictionary.Table{Columns: "setdatabase oid, setrole oid, setconfig text[]", Rows: general(settingRows)})
	addText("pg_get_userbyid(oid) name", func(d *dict, args []types.Value) string {
		if role := d.Role(idOf(args[0])); role != nil {
			return role.Name
		}
		return "unknown (OID=" + strconv.FormatInt(args[0].Int(), 10) + ")"
	})
}

func ofRoles(describe func(*dict, *catalog.Role) row) func(*dict, func(row)) error {
	return general(func(d *dict, emit func(row)) {
		for _, role := range d.Roles() {
			if r := describe(d, role); r != nil {
				emit(r)
			}
		}
	})
}

func addUsers(name string, id schema.ID, password any) {
	add(name, id, dictionary.Table{
		Columns: "usename name, usesysid oid, usecreatedb bool, usesuper bool, userepl bool, usebypassrls bool, passwd text, valuntil timestamptz, useconfig text[]",
		Keys:    keys("usename", "usesysid"),
		Rows: ofRoles(func(d *dict, r *catalog.Role) row {
			return choose(r.Login, row{r.Name, r.ID, r.CreateDB, r.Superuser, false, r.BypassRLS, password, r.ValidUntil, roleSettings(d, r)}, nil)
		}),
	})
}

func groupRows(d *dict, emit func(row)) {
	roles, members := d.Roles(), map[schema.ID][]schema.ID{}
	for _, member := range roles {
		for _, m := range member.MemberOf {
			members[m.Role] = append(members[m.Role], member.ID)
		}
	}
	for _, role := range roles {
		if !role.Login {
			emit(row{role.Name, role.ID, append([]schema.ID{}, members[role.ID]...)})
		}
	}
}

func settingRows(d *dict, emit func(row)) {
	for _, db := range d.Databases() {
		if len(db.Settings) > 0 && d.Rights().Has(db.Guard, schema.Connect) {
			emit(row{db.ID, 0, settingsOf(db.Defaults)})
		}
	}
	for _, role := range d.Roles() {
		if settings := roleSettings(d, role); settings != nil {
			emit(row{0, role.ID, settings})
		}
	}
}

func limitOf(defaults catalog.Defaults) int {
	if defaults.ConnectionLimit == nil {
		return -1
	}
	return *defaults.ConnectionLimit
}

// roleSettings may hold secrets, so they are shown only to those who have the role's privileges.
func roleSettings(d *dict, role *catalog.Role) []string {
	return choose(d.Rights().Owns(schema.Guard{Owner: role.ID}), settingsOf(role.Defaults), nil)
}

func settingsOf(defaults catalog.Defaults) []string {
	return mapped(slices.Sorted(maps.Keys(defaults.Settings)), func(name string) string { return name + "=" + defaults.Settings[name] })
}

// roleName returns "" for a role that has been dropped.
func roleName(d *dict, id schema.ID) string {
	if role := d.Role(id); role != nil {
		return role.Name
	}
	return ""
}

func roleNamed(d *dict, name string) (*catalog.Role, error) {
	scope := d.Scope()
	role, err := scope.Catalog.Role(scope.Txn, name)
	if role == nil && err == nil {
		err = errAbsent("role", name)
	}
	return role, err
}
