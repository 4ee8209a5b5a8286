package schema

import (
	"iter"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The roles that every system has.
const (
	Public    ID = 0  // Everyone, as a grantee.
	FirstUser ID = 10 // The superuser that the first start makes. PostgreSQL's clients know the number.
)

// Privileges is a set of the things that a role may do to an object.
type Privileges uint32

// The privileges, in the order that PostgreSQL prints them. Their numbers are stored: add at the end.
const (
	Insert Privileges = 1 << iota
	Select
	Update
	Delete
	Truncate
	References
	Trigger // It allows nothing, and is kept for the scripts that grant it.
	Execute
	Usage
	Create
	Temporary
	Connect
	Maintain
	CreateComputeGroup
	DropComputeGroup
	CreateComputeProfile
	DropComputeProfile
	ManageWorkload
	ExecuteScript
)

// The privileges that each kind of object has.
const (
	ColumnPrivileges   = Insert | Select | Update | References
	TablePrivileges    = ColumnPrivileges | Delete | Truncate | Trigger | Maintain
	SequencePrivileges = Select | Update | Usage
	RoutinePrivileges  = Execute
	SchemaPrivileges   = Usage | Create
	DatabasePrivileges = Create | Temporary | Connect
	// SystemPrivileges are on no object, and PostgreSQL has no letters for them.
	SystemPrivileges = CreateComputeGroup | DropComputeGroup | CreateComputeProfile | DropComputeProfile | ManageWorkload | ExecuteScript
)

const privilegeLetters = "arwdDxtXUCTcm"

var privilegeNames = []string{
	"INSERT", "SELECT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER",
	"EXECUTE", "USAGE", "CREATE", "TEMPORARY", "CONNECT", "MAINTAIN",
	"CREATE COMPUTE GROUP", "DROP COMPUTE GROUP", "CREATE COMPUTE PROFILE", "DROP COMPUTE PROFILE", "MANAGE WORKLOAD", "EXECUTE SCRIPT",
}

// PrivilegeNamed returns the privilege with a name in capitals, or 0.
func PrivilegeNamed(name string) Privileges {
	switch name {
	case "TEMP":
		return Temporary
	case "EXEC":
		return Execute
	}
	if at := slices.Index(privilegeNames, name); at >= 0 {
		return 1 << at
	}
	return 0
}

// All yields each privilege of the set, with its name.
func (p Privileges) All() iter.Seq2[Privileges, string] {
	return func(yield func(Privileges, string) bool) {
		for i, name := range privilegeNames {
			if p&(1<<i) != 0 && !yield(1<<i, name) {
				return
			}
		}
	}
}

// String names the privileges as alternatives.
func (p Privileges) String() string {
	var names []string
	for _, name := range p.All() {
		names = append(names, name)
	}
	return strings.Join(names, " or ")
}

// Denied is the error for a role that lacks the privileges on an object.
func Denied(kind, name string, wanted Privileges) *sqlerr.Error {
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for %s %s", kind, name).WithDetail("It needs %s.", wanted)
}

// NotOwner is the error for a role that does what only an object's owner may.
func NotOwner(kind, name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.InsufficientPrivilege, "must be owner of %s %s", kind, name)
}

// Denied is the error for a role that lacks the privileges on r.
func (r *Relation) Denied(wanted Privileges) *sqlerr.Error { return Denied(r.Kind(), r.Name, wanted) }

// Kind is the words for what r is.
func (r *Relation) Kind() string {
	switch {
	case r.View != nil:
		return "view"
	case r.Foreign != nil:
		return "foreign table"
	case r.Materialized != nil:
		return "materialized view"
	case r.Sequence != nil:
		return "sequence"
	case r.Macro != nil:
		return "macro"
	case r.Authorization != nil:
		return "authorization"
	case r.Server != nil:
		return "foreign server"
	case r.Stream != nil:
		return "stream"
	case r.Function != nil && r.Function.Procedure:
		return "procedure"
	case r.Function != nil:
		return "function"
	case r.JoinIndex != nil:
		return "join index"
	case r.IndexOn != 0:
		return "index"
	case r.Datalake != nil:
		return "datalake"
	}
	return "table"
}

// Grant is what one role has given another on an object, or on one of its columns.
type Grant struct {
	Grantee    ID         `json:"grantee"`
	Grantor    ID         `json:"grantor"`
	Column     FieldID    `json:"column,omitempty"`
	Privileges Privileges `json:"privileges"`
	Grantable  Privileges `json:"grantable,omitempty"` // Those that came WITH GRANT OPTION.
}

// Letters spells the privileges as an aclitem does, such as "ar*w".
func (g Grant) Letters() string {
	var letters []byte
	for i := range privilegeLetters {
		if g.Privileges&(1<<i) != 0 {
			letters = append(letters, privilegeLetters[i])
		}
		if g.Grantable&(1<<i) != 0 {
			letters = append(letters, '*')
		}
	}
	return string(letters)
}

// Guard says who may use an object. Its owner holds every privilege, and is not among Grants.
type Guard struct {
	Owner  ID      `json:"owner,omitempty"`
	Grants []Grant `json:"grants,omitempty"`
}

// Privileges returns those that a relation of r's kind has.
func (r *Relation) Privileges() Privileges {
	switch {
	case r.Datalake != nil:
		return DatalakePrivileges
	case r.Sequence != nil:
		return SequencePrivileges
	case r.Macro != nil, r.Authorization != nil, r.Function != nil:
		return RoutinePrivileges
	case r.Server != nil:
		return ServerPrivileges
	case r.JoinIndex != nil, r.IndexOn != 0, r.Stream != nil:
		return 0
	}
	return TablePrivileges
}

// Policy lets some roles reach some rows of a table that has [Relation.RowSecurity].
type Policy struct {
	ID          ID         `json:"id"`
	Name        string     `json:"name"`
	Commands    Privileges `json:"commands"` // One of Select, Insert, Update and Delete, or all four.
	Restrictive bool       `json:"restrictive,omitempty"`
	Roles       []ID       `json:"roles"`
	Using       *Condition `json:"using,omitempty"`
	Check       *Condition `json:"check,omitempty"`
	Comment     string     `json:"comment,omitempty"`
}

// Condition is a policy's expression, which may read other relations as a view does.
type Condition struct {
	Expression
	Table   string       `json:"table"` // The name by which it knows its own table.
	Sources []ViewSource `json:"sources,omitempty"`
}

// Rights is a role, and what it gains from others, at one moment.
type Rights struct {
	Role      ID
	Name      string
	Superuser bool
	BypassRLS bool
	Inherited []ID // Role itself and those whose privileges it has, in order of id.
	// ReadsAll and WritesAll come from the roles pg_read_all_data and pg_write_all_data.
	ReadsAll, WritesAll bool
}

// Inherits reports whether a grant to a role, or to [Public], reaches r.
func (r *Rights) Inherits(role ID) bool {
	_, found := slices.BinarySearch(r.Inherited, role)
	return found || role == Public
}

// Owns reports whether r may act as the object's owner.
func (r *Rights) Owns(g Guard) bool { return r.Superuser || g.Owner != Public && r.Inherits(g.Owner) }

// Held returns r's privileges on a whole object or, if column is not 0, on that column, and those that r may pass on.
func (r *Rights) Held(g Guard, column FieldID) (held, grantable Privileges) {
	if r.Owns(g) {
		return ^held, ^grantable
	}
	if r.ReadsAll {
		held |= Select
	}
	if r.WritesAll {
		held |= Insert | Update | Delete
	}
	for _, grant := range g.Grants {
		if (grant.Column == 0 || grant.Column == column) && r.Inherits(grant.Grantee) {
			held, grantable = held|grant.Privileges, grantable|grant.Grantable
		}
	}
	return held, grantable
}

// Has reports whether r holds any of the privileges on a whole object.
func (r *Rights) Has(g Guard, wanted Privileges) bool { return r.HasOnColumn(g, 0, wanted) }

// HasOnColumn reports whether r holds any of the privileges on a column, or on its whole table.
func (r *Rights) HasOnColumn(g Guard, column FieldID, wanted Privileges) bool {
	held, _ := r.Held(g, column)
	return held&wanted != 0
}

// HasOnAnyColumn reports whether r holds any of the privileges on some column, or on the whole table.
func (r *Rights) HasOnAnyColumn(g Guard, wanted Privileges) bool {
	return r.Has(g, wanted) || slices.ContainsFunc(g.Grants, func(grant Grant) bool {
		return grant.Privileges&wanted != 0 && r.Inherits(grant.Grantee)
	})
}

// Enters reports whether r may name what is in a schema.
func (r *Rights) Enters(schema Guard) bool { return r.ReadsAll || r.WritesAll || r.Has(schema, Usage) }

// Sees reports whether catalog views show r a relation. An index shows with its table.
func (r *Rights) Sees(relation *Relation) bool {
	return relation.System || r.Owns(relation.Guard) || r.HasOnAnyColumn(relation.Guard, relation.Privileges())
}

// SeesColumn reports whether catalog views show r a column.
func (r *Rights) SeesColumn(relation *Relation, column FieldID) bool {
	return relation.System || r.HasOnColumn(relation.Guard, column, TablePrivileges|Usage)
}

// Filtered reports whether a table's policies bind r.
func (r *Rights) Filtered(t *Relation) bool {
	return t.RowSecurity && !r.Superuser && !r.BypassRLS && (t.ForceRowSecurity || !r.Owns(t.Guard))
}

// SequenceNeeds returns the privileges of which nextval, currval or setval needs one.
func SequenceNeeds(function string) Privileges {
	switch function {
	case "nextval":
		return Usage | Update
	case "currval":
		return Usage | Select
	}
	return Update
}
