package infoschema

import (
	"cmp"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// privilegeTable is a pair of tables that list grants. The one named for roles leaves out what reaches the role only through PUBLIC.
type privilegeTable struct {
	name, forRoles, object, own, tail string
	rows                              func(d *dictionary.Dictionary, r *schema.Relation, list lister)
}

// lister emits the grants of some privileges on a relation, or on one of its columns.
type lister func(object row, column schema.FieldID, of schema.Privileges)

func init() {
	for _, t := range []privilegeTable{
		{"table_privileges", "role_table_grants", "table_*", "table_name", ", with_hierarchy varchar", tableGrants},
		{"column_privileges", "role_column_grants", "table_*, column_name", "table_name", "", columnGrants},
		{"routine_privileges", "role_routine_grants", "specific_*, routine_*", "", "", routineGrants},
		{"usage_privileges", "role_usage_grants", "object_*, object_type varchar", "object_name", "", usageGrants},
	} {
		columns := "grantor, grantee, " + t.object + ", privilege_type varchar, is_grantable varchar" + t.tail
		addByRelation(t.name, columns, t.own, t.describer(true))
		addByRelation(t.forRoles, columns, t.own, t.describer(false))
	}
	add("enabled_roles", "role_name", func(d *dictionary.Dictionary, emit emit) error {
		for _, role := range d.Roles() {
			if enabled(d, role.ID) {
				emit(row{role.Name})
			}
		}
		return nil
	})
	add("applicable_roles", "grantee, role_name, is_grantable varchar", memberships(false))
	add("administrable_role_authorizations", "grantee, role_name, is_grantable varchar", memberships(true))
}

func tableGrants(d *dictionary.Dictionary, r *schema.Relation, list lister) {
	if listed(r) {
		list(nameOf(d, r), 0, schema.TablePrivileges&^schema.Maintain)
	}
}

func columnGrants(d *dictionary.Dictionary, r *schema.Relation, list lister) {
	table := nameOf(d, r)
	eachColumn(d, r, func(_ int, c *schema.Column) { list(join(table, row{c.Name}), c.ID, schema.ColumnPrivileges) })
}

func routineGrants(d *dictionary.Dictionary, r *schema.Relation, list lister) {
	if r.Function != nil {
		list(routineName(d, r), 0, schema.Execute)
	}
}

func usageGrants(d *dictionary.Dictionary, r *schema.Relation, list lister) {
	if r.Sequence != nil {
		list(append(nameOf(d, r), "SEQUENCE"), 0, schema.Usage)
	}
}

func (t privilegeTable) describer(withPublic bool) describer {
	return func(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
		t.rows(d, r, func(object row, column schema.FieldID, of schema.Privileges) {
			for _, g := range grantsOn(r, column) {
				if !enabled(d, g.Grantor) && !enabled(d, g.Grantee) && (g.Grantee != schema.Public || !withPublic) {
					continue
				}
				parties := row{d.RoleName(g.Grantor), d.RoleName(g.Grantee)}
				for privilege, name := range (g.Privileges & of).All() {
					granted := join(parties, object, row{name, yesOrNo(g.Grantable&privilege != 0)})
					if t.tail != "" {
						granted = append(granted, yesOrNo(privilege == schema.Select))
					}
					emit(granted)
				}
			}
		})
		return nil
	}
}

// grantsOn returns one grant for each grantor and grantee: the owner's own, and those on the whole relation or the column.
func grantsOn(r *schema.Relation, column schema.FieldID) []schema.Grant {
	owner := cmp.Or(r.Owner, schema.FirstUser)
	grants := []schema.Grant{{Grantor: owner, Grantee: owner, Privileges: r.Privileges(), Grantable: r.Privileges()}}
	places := map[[2]schema.ID]int{{owner, owner}: 0}
	for _, g := range r.Grants {
		if g.Column != 0 && g.Column != column {
			continue
		}
		pair := [2]schema.ID{g.Grantor, g.Grantee}
		if i, met := places[pair]; met {
			grants[i].Privileges |= g.Privileges
			grants[i].Grantable |= g.Grantable
		} else {
			places[pair], grants = len(grants), append(grants, g)
		}
	}
	return grants
}

// enabled reports whether the current role has another's privileges.
func enabled(d *dictionary.Dictionary, role schema.ID) bool {
	return role != schema.Public && d.Rights().Owns(schema.Guard{Owner: role})
}

func memberships(onlyAdmin bool) func(*dictionary.Dictionary, emit) error {
	return func(d *dictionary.Dictionary, emit emit) error {
		for _, member := range d.Roles() {
			for _, m := range member.MemberOf {
				if enabled(d, member.ID) && (m.Admin || !onlyAdmin) {
					emit(row{member.Name, d.RoleName(m.Role), yesOrNo(m.Admin)})
				}
			}
		}
		return nil
	}
}
