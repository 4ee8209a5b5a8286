package access

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// administers reports whether the current role may add and remove a role's members.
func (a *Statement) administers(role *catalog.Role) (bool, error) {
	if a.Rights.Superuser || role.Superuser {
		return a.Rights.Superuser, nil
	}
	for _, id := range a.Rights.Inherited {
		member, err := a.Catalog.RoleByID(a.Txn, id)
		if err != nil {
			return false, err
		}
		if member != nil && slices.ContainsFunc(member.MemberOf, func(m catalog.Membership) bool { return m.Role == role.ID && m.Admin }) {
			return true, nil
		}
	}
	return false, nil
}

// firstMemberships lets a maker who is no superuser administer a new role, and runs its IN ROLE, ROLE and ADMIN.
func (a *Statement) firstMemberships(role *catalog.Role, s *ast.DefineRole) error {
	if !a.Rights.Superuser {
		self, err := a.self()
		if err != nil {
			return err
		}
		if err := a.putMemberships(self, append(slices.Clone(self.MemberOf), catalog.Membership{Role: role.ID, Grantor: schema.FirstUser, Admin: true})); err != nil {
			return err
		}
	}
	for _, o := range s.Options {
		grant := &ast.GrantRole{Roles: []ast.RoleName{s.Name}}
		for _, name := range o.List {
			grant.Members = append(grant.Members, ast.RoleName{Ident: ast.Ident{Pos: o.Pos, Name: name}})
		}
		switch o.Name {
		case "in":
			grant.Roles, grant.Members = grant.Members, grant.Roles
		case "admin":
			grant.Options = []ast.Option{{Name: "admin", Value: "true"}}
		case "role":
		default:
			continue
		}
		if err := a.grantRole(grant); err != nil {
			return err
		}
	}
	return nil
}

func (a *Statement) putMemberships(member *catalog.Role, memberships []catalog.Membership) error {
	changed := *member
	changed.MemberOf = memberships
	return a.Catalog.PutRole(a.Ctx, a.Txn, &changed)
}

func (a *Statement) grantRole(s *ast.GrantRole) error {
	for _, name := range s.Roles {
		role, err := a.Role(name)
		if err != nil {
			return err
		}
		if administers, err := a.administers(role); err != nil {
			return err
		} else if !administers {
			return denied("%s role %q", choose(s.Revoke, "revoke", "grant"), role.Name).
				WithDetail("It needs a superuser, or the ADMIN option on a role that is no superuser.").At(name.Position())
		}
		for _, memberName := range s.Members {
			member, err := a.Role(memberName)
			if err == nil {
				err = a.changeMembership(s, role, member)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *Statement) changeMembership(s *ast.GrantRole, role, member *catalog.Role) error {
	all := slices.Clone(member.MemberOf)
	at := slices.IndexFunc(all, func(m catalog.Membership) bool { return m.Role == role.ID })
	switch {
	case s.Revoke && at < 0:
		a.Notify(sqlerr.New(sqlerr.Warning, "role %q is not a member of role %q", member.Name, role.Name))
		return nil
	case s.Revoke && s.Options == nil:
		return a.putMemberships(member, slices.Delete(all, at, at+1))
	case at < 0:
		above, err := a.Catalog.Reach(a.Txn, role, func(catalog.Membership) bool { return true })
		switch {
		case err != nil:
			return err
		case slices.Contains(above, member.ID):
			return sqlerr.New(sqlerr.InvalidGrantOperation, "role %q is a member of role %q", role.Name, member.Name)
		case isBuiltIn(member.Name):
			return sqlerr.New(sqlerr.ReservedName, "role %q is built in", member.Name)
		}
		grantor := a.Rights.Role
		if a.Rights.Superuser { // As in PostgreSQL; pg_dumpall needs any other grantor to hold the admin option.
			grantor = schema.FirstUser
		}
		at, all = len(all), append(all, catalog.Membership{Role: role.ID, Grantor: grantor, Inherit: !member.NoInherit, Set: true})
	}
	for _, o := range s.Options {
		*map[string]*bool{"admin": &all[at].Admin, "inherit": &all[at].Inherit, "set": &all[at].Set}[o.Name] = o.Value == "true"
	}
	return a.putMemberships(member, all)
}

// Skip turns an error into a notice, for IF EXISTS and IF NOT EXISTS.
func (a *Statement) Skip(ifExists bool, missing *sqlerr.Error) error {
	if !ifExists {
		return missing
	}
	a.Notify(sqlerr.New(sqlerr.SuccessfulCompletion, "%s, skipping", missing.Message))
	return nil
}

func (a *Statement) dropRole(name ast.RoleName, ifExists bool) error {
	role, err := a.lookupRole(name)
	if role == nil {
		return cmp.Or(err, a.Skip(ifExists, noRole(name)))
	}
	if err := a.needToManage(role, "drop"); err != nil {
		return err
	}
	switch role.ID {
	case a.Rights.Role, a.Session.SessionRole():
		return sqlerr.New(sqlerr.ObjectInUse, "the session's own role cannot be dropped")
	case schema.FirstUser:
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "the first user cannot be dropped").WithHint("ALTER ROLE can give it NOLOGIN.")
	}
	if err := a.Catalog.LockRole(a.Ctx, a.Txn, role.ID, txn.Exclusive); err != nil {
		return err
	}
	if found, err := a.usesOf(role.ID); err != nil {
		return err
	} else if len(found) > 0 {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "role %q cannot be dropped because some objects depend on it", role.Name).
			WithDetail("%s", strings.Join(found, "\n")).WithHint("Run REASSIGN OWNED and DROP OWNED in each database.")
	}
	members, err := a.Catalog.Roles(a.Txn)
	for i := 0; err == nil && i < len(members); i++ {
		if kept := withoutRole(members[i].MemberOf, role.ID); !slices.Equal(kept, members[i].MemberOf) {
			err = a.putMemberships(members[i], kept)
		}
	}
	if err == nil {
		err = a.EditComputeGuards(func(g schema.Guard) schema.Guard { return Without(g, func(id schema.ID) bool { return id == role.ID }) })
	}
	if err != nil {
		return err
	}
	return a.Catalog.DropRole(a.Ctx, a.Txn, role)
}

// withoutRole leaves out the membership of a role, and credits the first user with those that it granted.
func withoutRole(memberships []catalog.Membership, role schema.ID) (kept []catalog.Membership) {
	for _, m := range memberships {
		if m.Grantor == role {
			m.Grantor = schema.FirstUser
		}
		if m.Role != role {
			kept = append(kept, m)
		}
	}
	return kept
}
