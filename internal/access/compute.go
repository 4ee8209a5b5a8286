package access

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/txn"
)

// usableGroup returns the compute group of a name, if the current role may use it.
func (a *Statement) usableGroup(name string) (*catalog.ComputeGroup, error) {
	group, err := a.Catalog.ComputeGroup(a.Txn, name)
	switch {
	case group == nil:
		return nil, cmp.Or(err, error(catalog.NoComputeGroup(name)))
	case !group.UsableBy(a.Rights):
		return nil, group.Denied()
	}
	return group, nil
}

func (g *granting) onComputeGroup(name ast.Name) error {
	group, err := g.usableGroup(name.Last())
	if err != nil {
		return err
	}
	changed := *group
	if changed.Grants, err = g.apply(object{kind: "compute group", name: group.Name, guard: group.Guard, offers: schema.Usage}); err != nil || slices.Equal(changed.Grants, group.Grants) {
		return err
	}
	return g.Catalog.PutComputeGroup(g.Ctx, g.Txn, &changed)
}

// onSystem grants what is on no object.
func (g *granting) onSystem() error {
	guard, err := g.Catalog.SystemGuard(g.Txn)
	if err = cmp.Or(err, g.checkScripts()); err != nil {
		return err
	}
	if !g.Rights.Has(guard, schema.SystemPrivileges) {
		return denied("%s %s", choose(g.Revoke, "revoke", "grant"), g.Privileges.Privileges[0].Name).WithDetail("It needs a superuser, or the grant option.")
	}
	grants, err := g.apply(object{kind: "system", name: "compute", guard: guard, offers: schema.SystemPrivileges})
	if err != nil || slices.Equal(grants, guard.Grants) {
		return err
	}
	return g.Catalog.PutSystemGuard(g.Ctx, g.Txn, schema.Guard{Owner: guard.Owner, Grants: grants})
}

// NeedOnSystem fails unless the current role has a privilege that is on no object.
func (a *Statement) NeedOnSystem(privilege schema.Privileges, action string) error {
	guard, err := a.Catalog.SystemGuard(a.Txn)
	if err == nil && !a.Rights.Has(guard, privilege) {
		return denied("%s", action).WithDetail("It needs %s.", privilege)
	}
	return err
}

// setDefaultGroup gives no right to use the group.
func (a *Statement) setDefaultGroup(d *catalog.Defaults, o ast.Option) error {
	if d.ComputeGroup = 0; o.Bare {
		return nil
	}
	group, err := a.usableGroup(o.Value)
	if err != nil {
		return err
	}
	d.ComputeGroup = group.ID
	return a.Catalog.LockComputeGroup(a.Ctx, a.Txn, group.ID, txn.Shared)
}

// ClearDefaultGroup takes a group, which the caller has locked alone, from the users and profiles whose default it is, and counts them.
func (a *Statement) ClearDefaultGroup(group schema.ID) (cleared int, _ error) {
	roles, err := a.Catalog.Roles(a.Txn)
	for i := 0; err == nil && i < len(roles); i++ {
		if role := *roles[i]; role.ComputeGroup == group {
			role.ComputeGroup, cleared = 0, cleared+1
			if err = a.Catalog.LockRole(a.Ctx, a.Txn, role.ID, txn.Shared); err == nil {
				err = a.Catalog.PutRole(a.Ctx, a.Txn, &role)
			}
		}
	}
	if err != nil {
		return 0, err
	}
	profiles, err := a.Catalog.Profiles(a.Txn)
	for i := 0; err == nil && i < len(profiles); i++ {
		if profile := *profiles[i]; profile.ComputeGroup == group {
			profile.ComputeGroup, cleared = 0, cleared+1
			if err = a.Catalog.LockProfile(a.Ctx, a.Txn, profile.ID, txn.Shared); err == nil {
				err = a.Catalog.PutProfile(a.Ctx, a.Txn, &profile)
			}
		}
	}
	return cleared, err
}

// EditComputeGuards edits the guard of every compute group, and that of the system.
func (a *Statement) EditComputeGuards(edit func(schema.Guard) schema.Guard) error {
	groups, err := a.Catalog.ComputeGroups(a.Txn)
	for i := 0; err == nil && i < len(groups); i++ {
		changed := *groups[i]
		if changed.Guard = edit(changed.Guard); Differ(changed.Guard, groups[i].Guard) {
			err = a.Catalog.PutComputeGroup(a.Ctx, a.Txn, &changed)
		}
	}
	if err != nil {
		return err
	}
	guard, err := a.Catalog.SystemGuard(a.Txn)
	if changed := edit(guard); err == nil && Differ(changed, guard) {
		return a.Catalog.PutSystemGuard(a.Ctx, a.Txn, changed)
	}
	return err
}

// noteComputeUses leaves out what a role has only been granted, which goes with it as a membership does.
func (a *Statement) noteComputeUses(found *uses, role schema.ID) error {
	passedOn := func(g schema.Guard) schema.Guard {
		g.Grants = slices.DeleteFunc(slices.Clone(g.Grants), func(grant schema.Grant) bool { return grant.Grantor != role })
		return g
	}
	groups, err := a.Catalog.ComputeGroups(a.Txn)
	if err != nil {
		return err
	}
	for _, g := range groups {
		found.note(passedOn(g.Guard), role, "%s", choose(g.UsableBy(a.Rights), "compute group "+g.Name, "a compute group"))
	}
	guard, err := a.Catalog.SystemGuard(a.Txn)
	found.note(passedOn(guard), role, "compute groups and profiles")
	return err
}
