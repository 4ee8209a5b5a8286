package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// Roles, profiles and compute groups belong to no database, so their names lie under these ids, which no object has.
const (
	roleNames schema.ID = iota + 1
	profileNames
	computeNames
)

// The roles that are built in, under PostgreSQL's numbers.
const (
	ReadAllStats  schema.ID = 3375 // Sees every session's statements.
	SignalBackend schema.ID = 4200 // Cancels and ends the sessions of all but superusers.
	ReadAllData   schema.ID = 6181
	WriteAllData  schema.ID = 6182
)

var builtInRoles = map[schema.ID]string{
	ReadAllStats: "pg_read_all_stats", SignalBackend: "pg_signal_backend", ReadAllData: "pg_read_all_data", WriteAllData: "pg_write_all_data",
}

// Role is a user, if it may log in, or a set of privileges for other roles.
type Role struct {
	ID         schema.ID `json:"id"`
	Name       string    `json:"name"`
	Verifier   string    `json:"verifier,omitempty"` // What checks a password; not the password.
	Login      bool      `json:"login,omitempty"`
	Superuser  bool      `json:"superuser,omitempty"`
	CreateDB   bool      `json:"createDB,omitempty"`
	CreateRole bool      `json:"createRole,omitempty"`
	NoInherit  bool      `json:"noInherit,omitempty"` // The default for later memberships.
	BypassRLS  bool      `json:"bypassRLS,omitempty"`
	ValidUntil time.Time `json:"validUntil,omitzero"` // When the password expires.
	Defaults
	Profile  schema.ID    `json:"profile,omitempty"`
	Created  time.Time    `json:"created,omitzero"`
	MemberOf []Membership `json:"memberOf,omitempty"`
	Comment  string       `json:"comment,omitempty"`
}

// Defaults are what a role or a profile gives a new connection.
type Defaults struct {
	ConnectionLimit *int              `json:"connectionLimit,omitempty"` // For each user; nil for none.
	Settings        map[string]string `json:"settings,omitempty"`        // As SHOW prints them.
	Account         string            `json:"account,omitempty"`
	ComputeGroup    schema.ID         `json:"computeGroup,omitempty"` // Unlike the rest, it is read at each request.
	ResourcePool    schema.ID         `json:"resourcePool,omitempty"` // A workload. So is this.
}

// Membership makes a role a member of another.
type Membership struct {
	Role    schema.ID `json:"role"`
	Grantor schema.ID `json:"grantor"`
	Admin   bool      `json:"admin,omitempty"`   // The member may add and remove others.
	Inherit bool      `json:"inherit,omitempty"` // It has the role's privileges.
	Set     bool      `json:"set,omitempty"`     // It may SET ROLE to it.
}

// Profile is what a group of users have in common.
type Profile struct {
	ID   schema.ID `json:"id"`
	Name string    `json:"name"`
	Defaults
	MinPassword  int    `json:"minPassword,omitempty"`  // In characters.
	PasswordDays int    `json:"passwordDays,omitempty"` // How long a new password lasts; 0 for ever.
	Comment      string `json:"comment,omitempty"`
}

// Role returns the role of that name.
func (c *Catalog) Role(r txn.Reader, name string) (*Role, error) {
	return child(r, roleNames, name, c.RoleByID)
}

// RoleByID returns the role with that id.
func (c *Catalog) RoleByID(r txn.Reader, id schema.ID) (*Role, error) {
	return readObject[Role](c, r, roleRows, id)
}

// Roles returns every role, by name.
func (c *Catalog) Roles(r txn.Reader) ([]*Role, error) { return children(r, roleNames, c.RoleByID) }

// LockRole locks a role. Whoever gives it an object, a privilege or a member shares the lock.
func (c *Catalog) LockRole(ctx context.Context, tx *txn.Txn, id schema.ID, mode txn.LockMode) error {
	return lockExisting(ctx, tx, roleRows, id, mode, "role", sqlerr.UndefinedObject)
}

// PutRole stores a role, and gives it an id if it has none. It fails with 42710 if a new name is taken.
func (c *Catalog) PutRole(ctx context.Context, tx *txn.Txn, role *Role) error {
	old, err := c.RoleByID(tx, role.ID)
	if err != nil {
		return err
	}
	var oldName string
	if old != nil {
		oldName = old.Name
	} else {
		role.Created = now()
	}
	return c.putNamed(ctx, tx, named{roleRows, roleNames, "role", sqlerr.DuplicateObject}, &role.ID, oldName, role.Name, role)
}

// DropRole removes a role that the caller has locked, and to which nothing refers.
func (c *Catalog) DropRole(ctx context.Context, tx *txn.Txn, role *Role) error {
	tx.Delete(idKey(roleRows, role.ID))
	c.forgetDecoded(tx, role.ID)
	return releaseName(ctx, tx, roleNames, role.Name)
}

// Profile returns the profile of that name.
func (c *Catalog) Profile(r txn.Reader, name string) (*Profile, error) {
	return child(r, profileNames, name, c.ProfileByID)
}

// ProfileByID returns the profile with that id.
func (c *Catalog) ProfileByID(r txn.Reader, id schema.ID) (*Profile, error) {
	return readObject[Profile](c, r, profileRows, id)
}

// Profiles returns every profile, by name.
func (c *Catalog) Profiles(r txn.Reader) ([]*Profile, error) {
	return children(r, profileNames, c.ProfileByID)
}

// LockProfile locks a profile. Whoever gives it to a user shares the lock.
func (c *Catalog) LockProfile(ctx context.Context, tx *txn.Txn, id schema.ID, mode txn.LockMode) error {
	return lockExisting(ctx, tx, profileRows, id, mode, "profile", sqlerr.UndefinedObject)
}

// PutProfile is [Catalog.PutRole] for a profile, which keeps its name.
func (c *Catalog) PutProfile(ctx context.Context, tx *txn.Txn, p *Profile) error {
	var oldName string
	if p.ID != 0 {
		oldName = p.Name
	}
	return c.putNamed(ctx, tx, named{profileRows, profileNames, "profile", sqlerr.DuplicateObject}, &p.ID, oldName, p.Name, p)
}

// DropProfile removes a profile that the caller has locked, and that no user has.
func (c *Catalog) DropProfile(ctx context.Context, tx *txn.Txn, p *Profile) error {
	tx.Delete(idKey(profileRows, p.ID))
	return releaseName(ctx, tx, profileNames, p.Name)
}

// Reach returns a role and, in order of id, all that it is a member of through memberships that pass follow.
func (c *Catalog) Reach(r txn.Reader, role *Role, follow func(Membership) bool) ([]schema.ID, error) {
	reached := map[schema.ID]bool{role.ID: true}
	ids := []schema.ID{role.ID}
	for pending := []*Role{role}; len(pending) > 0; pending = pending[1:] {
		for _, m := range pending[0].MemberOf {
			if reached[m.Role] || !follow(m) {
				continue
			}
			next, err := c.RoleByID(r, m.Role)
			if err != nil {
				return nil, err
			}
			if reached[m.Role] = true; next != nil {
				ids, pending = append(ids, m.Role), append(pending, next)
			}
		}
	}
	slices.Sort(ids)
	return ids, nil
}

// Settable returns the roles that a role's memberships let it become, itself included.
func (c *Catalog) Settable(r txn.Reader, id schema.ID) ([]schema.ID, error) {
	role, err := c.RoleByID(r, id)
	if role == nil {
		return nil, err
	}
	return c.Reach(r, role, func(m Membership) bool { return m.Set })
}

// Rights returns what a role may do. One that has been dropped may do nothing but what everyone may.
func (c *Catalog) Rights(r txn.Reader, id schema.ID) (*schema.Rights, error) {
	role, err := c.RoleByID(r, id)
	if role == nil {
		return &schema.Rights{Role: id}, err
	}
	rights := &schema.Rights{Role: id, Name: role.Name, Superuser: role.Superuser, BypassRLS: role.BypassRLS}
	rights.Inherited, err = c.Reach(r, role, func(m Membership) bool { return m.Inherit })
	rights.ReadsAll, rights.WritesAll = rights.Inherits(ReadAllData), rights.Inherits(WriteAllData)
	return rights, err
}
