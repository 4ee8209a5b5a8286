package dbc

import (
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// release is that of Teradata whose dictionary this one follows. Tools take 20 or more to mean that there is an object store.
const release = "20.00.00.00"

func init() {
	add(dictionary.Table{Name: "dbcinfov", Columns: "infokey text, infodata text", Rows: func(_ *dictionary.Dictionary, emit emit) error {
		emit(row{"PRODUCT", "Tarn"})
		emit(row{"VERSION", release})
		emit(row{"RELEASE", release})
		return nil
	}})
	add(dictionary.Table{Name: "databasesv", Rows: schemaRows, Columns: `databasename text, creatorname text, ownername text, dbkind text,
		permspace int8, spoolspace int8, tempspace int8, commentstring text, createtimestamp timestamptz`})
	add(dictionary.Table{Name: "usersv", Rows: userRows, Columns: `username text, defaultdatabase text, defaultaccount text, profilename text,
		rolename text, connectionlimit int4, passwordexpires timestamptz, commentstring text, createtimestamp timestamptz, computegroupname text`})
	add(dictionary.Table{Name: "rolemembersv", Rows: memberRows, Columns: "rolename text, grantee text, granteekind text, grantor text, withadmin text"})
	add(dictionary.Table{Name: "profileinfov", Rows: profileRows, Columns: `profilename text, defaultdb text, defaultaccount text,
		connectionlimit int4, expirepassword int4, passwordminchar int4, commentstring text, computegroupname text`})
	add(dictionary.Table{
		Name: "allrightsv", Keys: []string{"username"}, Rows: namespaceRights, OfRelation: relationRights,
		Columns: `username text, databasename text, tablename text, columnname text, accessright text, grantauthority text,
			grantorname text, objectkind text, privilege text`,
	})
}

func schemaRows(d *dictionary.Dictionary, emit emit) error {
	for _, s := range d.Schemas() {
		owner := d.OwnerName(s.Guard)
		emit(row{s.Name, owner, owner, "D", nil, nil, nil, dictionary.OrNull(s.Comment), s.Created})
	}
	return nil
}

func defaultSchema(defaults catalog.Defaults) any {
	first, _, _ := strings.Cut(defaults.Settings["search_path"], ",")
	return dictionary.OrNull(strings.Trim(first, `"`))
}

func profileOf(d *dictionary.Dictionary, role *catalog.Role) *catalog.Profile {
	if role.Profile != 0 {
		for _, p := range d.Profiles() {
			if p.ID == role.Profile {
				return p
			}
		}
	}
	return &catalog.Profile{}
}

func userRows(d *dictionary.Dictionary, emit emit) error {
	profiles, groups := map[schema.ID]any{}, groupNames(d)
	for _, p := range d.Profiles() {
		profiles[p.ID] = p.Name
	}
	for _, u := range d.Roles() {
		if u.Login && actsAs(d, u.ID) {
			emit(row{
				u.Name, defaultSchema(u.Defaults), dictionary.OrNull(u.Account), profiles[u.Profile], dictionary.OrNull(u.Settings["role"]),
				u.ConnectionLimit, u.ValidUntil, dictionary.OrNull(u.Comment), u.Created, groups[u.ComputeGroup],
			})
		}
	}
	return nil
}

func memberRows(d *dictionary.Dictionary, emit emit) error {
	for _, member := range d.Roles() {
		kind := "Role"
		if member.Login {
			kind = "User"
		}
		for _, m := range member.MemberOf {
			if actsAs(d, member.ID) {
				emit(row{d.RoleName(m.Role), member.Name, kind, d.RoleName(m.Grantor), flag(m.Admin)})
			}
		}
	}
	return nil
}

func profileRows(d *dictionary.Dictionary, emit emit) error {
	current, groups := d.Role(d.Rights().Role), groupNames(d)
	for _, p := range d.Profiles() {
		if current != nil && (current.Superuser || current.Profile == p.ID) {
			emit(row{
				p.Name, defaultSchema(p.Defaults), dictionary.OrNull(p.Account), p.ConnectionLimit, dictionary.OrNull(p.PasswordDays), dictionary.OrNull(p.MinPassword),
				dictionary.OrNull(p.Comment), groups[p.ComputeGroup],
			})
		}
	}
	return nil
}

// rightCodes has Teradata's for the privileges that it has too.
var rightCodes = map[schema.Privileges]any{
	schema.Select: "R", schema.Insert: "I", schema.Update: "U", schema.Delete: "D", schema.References: "RF", schema.Execute: "E",
}

// whole stands for every table of a schema, or every column of a table.
const whole = "All"

// granted is an object on which privileges have been granted. Only a relation has columns.
type granted struct {
	schema.Guard
	kind, schemaName, name string
	relation               *schema.Relation
}

// seesGrant shows the owner all the grants, and others those that reach them or that they made.
func seesGrant(d *dictionary.Dictionary, on schema.Guard, g schema.Grant) bool {
	return d.Rights().Owns(on) || d.Rights().Inherits(g.Grantee) || actsAs(d, g.Grantor)
}

func (o granted) list(d *dictionary.Dictionary, emit emit) {
	for _, g := range o.Grants {
		if !seesGrant(d, o.Guard, g) {
			continue
		}
		column := whole
		if g.Column != 0 {
			if o.relation.IndexOfField(g.Column) < 0 {
				continue
			}
			column = columnName(o.relation, g.Column)
		}
		for privilege, name := range g.Privileges.All() {
			code := rightCodes[privilege]
			if o.kind == "function" || o.kind == "procedure" {
				code = "EF"
			}
			emit(row{d.RoleName(g.Grantee), dictionary.OrNull(o.schemaName), o.name, column, code, flag(g.Grantable&privilege != 0), d.RoleName(g.Grantor), o.kind, name})
		}
	}
}

func namespaceRights(d *dictionary.Dictionary, emit emit) error {
	granted{Guard: d.Database().Guard, kind: "database", name: whole}.list(d, emit)
	for _, s := range d.Schemas() {
		granted{Guard: s.Guard, kind: "schema", schemaName: s.Name, name: whole}.list(d, emit)
	}
	return nil
}

func relationRights(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	if !r.System && len(r.Grants) > 0 {
		granted{r.Guard, r.Kind(), d.Schema(r.Schema).Name, r.Name, r}.list(d, emit)
	}
	return nil
}
