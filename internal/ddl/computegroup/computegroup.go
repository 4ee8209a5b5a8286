// Package computegroup runs the statements that define compute groups and their profiles.
//
// A group is one catalog row, which holds its profiles and its grants, so two transactions that change
// a group take turns. A statement only writes that row. Package compute hears of the commit, and starts
// and stops clusters afterwards.
//
// A group's owner may do anything to it. Another role needs a grant of that very group, and the privilege
// for the statement. Rights are tested before any lock is taken, so a role that has none holds nobody up.
package computegroup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/access"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// maxProfiles bounds the profiles of a group, which are read with it.
const maxProfiles = 32

// Session is the session that runs a statement.
type Session interface {
	// ComputeGroupName names the group that the session has chosen or has by default. It is empty if there is none.
	ComputeGroupName() (string, error)
	// CheckTrino fails unless a cluster may be reached as it is defined.
	CheckTrino(*catalog.TrinoCluster) error
}

// Statement is one statement under way.
type Statement struct {
	*access.Statement
	Session Session
	Changed func() // Called after the commit.
}

// Run runs a statement and returns its command tag.
func (c *Statement) Run(statement ast.ComputeDefinition) (tag string, err error) {
	c.Txn.AfterEnd(func(committed bool) {
		if committed {
			c.Changed()
		}
	})
	kind := strings.ToUpper(string(statement.Target().Kind()))
	switch s := statement.(type) {
	case *ast.DefineCompute:
		switch {
		case !s.Create:
			return "ALTER " + kind, c.modify(s)
		case s.Profile == nil:
			return "CREATE " + kind, c.createGroup(s)
		}
		return "CREATE " + kind, c.createProfile(s)
	case *ast.DropCompute:
		if s.Profile == nil {
			return "DROP " + kind, c.dropGroup(s)
		}
		return "DROP " + kind, c.dropProfile(s)
	case *ast.SuspendCompute:
		if s.Resume {
			return "RESUME COMPUTE", c.suspend(s, "resume")
		}
		return "SUSPEND COMPUTE", c.suspend(s, "suspend")
	}
	return "", sqlerr.Unsupported("the statement %T", statement)
}

// change is what a statement does to a target.
type change struct {
	ast.ComputeTarget
	verb     string
	needs    schema.Privileges // From a role that does not own the group; 0 if no such role may.
	ifExists bool
}

// group returns a copy of the target's group, to be changed. It is nil after IF EXISTS has found none.
func (c *Statement) group(ch change) (*catalog.ComputeGroup, error) {
	name, err := c.groupName(ch.ComputeTarget)
	if err != nil {
		return nil, err
	}
	found, err := c.Catalog.ComputeGroup(c.Txn, name.Name)
	if found == nil {
		return nil, cmp.Or(err, c.Skip(ch.ifExists, catalog.NoComputeGroup(name.Name).At(name.Position())))
	}
	switch {
	case c.Rights.Owns(found.Guard):
	case !found.UsableBy(c.Rights):
		err = found.Denied()
	case ch.needs == 0:
		err = schema.NotOwner("compute group", found.Name)
	default:
		err = c.NeedOnSystem(ch.needs, fmt.Sprintf("%s %s %q", ch.verb, ch.Kind(), cmp.Or(ch.Profile, &name).Name))
	}
	if err != nil {
		return nil, sqlerr.Placed(err, name.Position())
	}
	g := *found
	g.Profiles = slices.Clone(g.Profiles)
	return &g, nil
}

func (c *Statement) groupName(t ast.ComputeTarget) (ast.Ident, error) {
	if t.Group != nil {
		return *t.Group, nil
	}
	name, err := c.Session.ComputeGroupName()
	if name == "" && err == nil {
		err = sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the statement names no compute group for profile %q, and the session has none", t.Profile.Name).
			WithHint("Add IN COMPUTE GROUP and a name.").At(t.Profile.Position())
	}
	return ast.Ident{Pos: t.Profile.Pos, Name: name}, err
}

// edit stores a group as a function leaves it. The profile is the target's, or nil if that is the group.
func (c *Statement) edit(ch change, edit func(*catalog.ComputeGroup, *catalog.ComputeProfile) error) error {
	g, err := c.group(ch)
	if g == nil {
		return err
	}
	var p *catalog.ComputeProfile
	if ch.Profile != nil {
		at := g.IndexOf(ch.Profile.Name)
		if at < 0 {
			return c.Skip(ch.ifExists, sqlerr.New(sqlerr.UndefinedObject, "compute profile %q does not exist in group %q", ch.Profile.Name, g.Name).At(ch.Profile.Position()))
		}
		p = &g.Profiles[at]
	}
	if err := edit(g, p); err != nil {
		return err
	}
	return c.Catalog.PutComputeGroup(c.Ctx, c.Txn, g)
}

// changing returns the change of a group's own definition, which is for its owner, or of a profile's.
func changing(t ast.ComputeTarget, verb string, ifExists bool) change {
	ch := change{ComputeTarget: t, verb: verb, ifExists: ifExists}
	if t.Profile != nil {
		ch.needs = schema.DropComputeProfile
	}
	return ch
}

func (c *Statement) createGroup(s *ast.DefineCompute) error {
	name := s.Group
	if err := c.NeedOnSystem(schema.CreateComputeGroup, fmt.Sprintf("create compute group %q", name.Name)); err != nil {
		return sqlerr.Placed(err, name.Position())
	}
	if word := strings.ToLower(name.Name); word == catalog.NoGroup || word == catalog.DefaultGroup {
		return sqlerr.New(sqlerr.ReservedName, "the compute group name %q is reserved", name.Name).At(name.Position())
	}
	g := &catalog.ComputeGroup{Name: name.Name, Guard: schema.Guard{Owner: c.Rights.Role}}
	if err := setGroupOptions(g, s.Options); err != nil {
		return err
	}
	if taken, err := c.Catalog.ComputeGroup(c.Txn, name.Name); taken != nil || err != nil {
		return cmp.Or(err, c.Skip(s.Conditional, sqlerr.New(sqlerr.DuplicateObject, "compute group %q already exists", name.Name).At(name.Position())))
	}
	if err := c.Catalog.LockRole(c.Ctx, c.Txn, g.Owner, txn.Shared); err != nil {
		return err
	}
	return c.Catalog.PutComputeGroup(c.Ctx, c.Txn, g)
}

func (c *Statement) createProfile(s *ast.DefineCompute) error {
	g, err := c.group(change{ComputeTarget: s.ComputeTarget, verb: "create", needs: schema.CreateComputeProfile})
	if err != nil {
		return err
	}
	name := s.Profile
	p := newProfile(name.Name, g)
	if err := c.setProfileOptions(&p, s); err != nil {
		return err
	}
	if g.IndexOf(p.Name) >= 0 {
		return c.Skip(s.Conditional, sqlerr.New(sqlerr.DuplicateObject, "compute profile %q already exists in group %q", p.Name, g.Name).At(name.Position()))
	}
	if len(g.Profiles) >= maxProfiles {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a compute group can have at most %d profiles", maxProfiles).At(name.Position())
	}
	if p.ID, err = c.Catalog.NewID(); err != nil {
		return err
	}
	g.Profiles = append(g.Profiles, p)
	return c.Catalog.PutComputeGroup(c.Ctx, c.Txn, g)
}

func (c *Statement) modify(s *ast.DefineCompute) error {
	return c.edit(changing(s.ComputeTarget, "modify", s.Conditional), func(g *catalog.ComputeGroup, p *catalog.ComputeProfile) error {
		if p != nil {
			return c.setProfileOptions(p, s)
		}
		return setGroupOptions(g, s.Options)
	})
}

// Comment sets the comment on a group or a profile.
func (c *Statement) Comment(s *ast.Comment) error {
	var t ast.ComputeTarget
	if s.Name.Parts != nil {
		t.Group = &ast.Ident{Pos: s.Name.Pos, Name: s.Name.Last()}
	}
	if s.Kind == ast.ComputeProfileObject {
		t.Profile = &s.Part
	}
	return c.edit(changing(t, "comment on", false), func(g *catalog.ComputeGroup, p *catalog.ComputeProfile) error {
		if p != nil {
			p.Comment = s.Text
		} else {
			g.Comment = s.Text
		}
		return nil
	})
}

func (c *Statement) suspend(s *ast.SuspendCompute, verb string) error {
	ch := change{ComputeTarget: s.ComputeTarget, verb: verb, needs: schema.DropComputeProfile}
	return c.edit(ch, func(g *catalog.ComputeGroup, only *catalog.ComputeProfile) error {
		for i := range g.Profiles {
			if p := &g.Profiles[i]; only == nil || only == p {
				p.Suspended = !s.Resume
			}
		}
		return nil
	})
}

func (c *Statement) dropProfile(s *ast.DropCompute) error {
	return c.edit(changing(s.ComputeTarget, "drop", s.IfExists), func(g *catalog.ComputeGroup, p *catalog.ComputeProfile) error {
		at := g.IndexOf(p.Name)
		g.Profiles = slices.Delete(g.Profiles, at, at+1)
		return nil
	})
}

func (c *Statement) dropGroup(s *ast.DropCompute) error {
	g, err := c.group(change{ComputeTarget: s.ComputeTarget, verb: "drop", needs: schema.DropComputeGroup, ifExists: s.IfExists})
	if g == nil {
		return err
	}
	if err := c.Catalog.LockComputeGroup(c.Ctx, c.Txn, g.ID, txn.Exclusive); err != nil {
		return err
	}
	cleared, err := c.ClearDefaultGroup(g.ID)
	if err != nil {
		return err
	}
	if cleared > 0 {
		c.Notify(sqlerr.New(sqlerr.SuccessfulCompletion, "compute group %q is no longer a default", g.Name).WithDetail("Users and profiles that had it: %d.", cleared))
	}
	return c.Catalog.DropComputeGroup(c.Ctx, c.Txn, g)
}
