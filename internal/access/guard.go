package access

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/schema"
)

// The functions here return new lists, since the catalog shares the old ones.

func isEmpty(g schema.Grant) bool { return g.Privileges == 0 }

func samePair(a, b schema.Grant) bool { return a.Grantee == b.Grantee && a.Grantor == b.Grantor }

// given adds a grant to a list.
func given(grants []schema.Grant, g schema.Grant) []schema.Grant {
	grants = slices.Clone(grants)
	at := slices.IndexFunc(grants, func(old schema.Grant) bool { return samePair(old, g) && old.Column == g.Column })
	if at < 0 {
		return slices.DeleteFunc(append(grants, g), isEmpty)
	}
	grants[at].Privileges |= g.Privileges
	grants[at].Grantable |= g.Grantable
	return grants
}

// taken removes a grant's privileges and grant options. Those on a whole table go from each column too.
func taken(grants []schema.Grant, g schema.Grant) []schema.Grant {
	grants = slices.Clone(grants)
	for i, old := range grants {
		if samePair(old, g) && (g.Column == 0 || old.Column == g.Column) {
			grants[i].Privileges &^= g.Privileges
			grants[i].Grantable &^= g.Privileges | g.Grantable
		}
	}
	return slices.DeleteFunc(grants, isEmpty)
}

// founded keeps only the privileges that a chain of grant options connects to the owner.
func founded(g schema.Guard) []schema.Grant {
	kept := slices.Clone(g.Grants)
	for i := range kept {
		kept[i].Privileges, kept[i].Grantable = 0, 0
	}
	type holding struct {
		role   schema.ID
		column schema.FieldID
	}
	options := map[holding]schema.Privileges{{role: g.Owner}: ^schema.Privileges(0)}
	for grew := true; grew; {
		grew = false
		for i, grant := range g.Grants {
			allowed := options[holding{role: grant.Grantor}] | options[holding{grant.Grantor, grant.Column}]
			grant.Privileges &= allowed
			grant.Grantable &= allowed
			options[holding{grant.Grantee, grant.Column}] |= grant.Grantable
			grew = grew || grant != kept[i]
			kept[i] = grant
		}
	}
	return slices.DeleteFunc(kept, isEmpty)
}

// Differ reports whether two guards do.
func Differ(a, b schema.Guard) bool { return a.Owner != b.Owner || !slices.Equal(a.Grants, b.Grants) }

// Transfer gives an object to a new owner, who becomes the grantor of what the old one granted.
func Transfer(g schema.Guard, owner schema.ID) schema.Guard {
	moved := schema.Guard{Owner: owner}
	for _, grant := range g.Grants {
		if grant.Grantor == g.Owner {
			grant.Grantor = owner
		}
		if grant.Grantee != owner {
			moved.Grants = given(moved.Grants, grant)
		}
	}
	return moved
}

// Without removes what was granted to the roles for which gone is true, and all that they passed on.
func Without(g schema.Guard, gone func(schema.ID) bool) schema.Guard {
	g.Grants = slices.DeleteFunc(slices.Clone(g.Grants), func(grant schema.Grant) bool { return grant.Grantee != schema.Public && gone(grant.Grantee) })
	g.Grants = founded(g)
	return g
}

// grantorFor returns the role through which some rights can pass on the most of a grant, and how much that is.
func grantorFor(rights *schema.Rights, g schema.Guard, column schema.FieldID, wanted schema.Privileges) (grantor schema.ID, can schema.Privileges) {
	if rights.Owns(g) {
		return g.Owner, wanted
	}
	for _, role := range append([]schema.ID{rights.Role}, rights.Inherited...) {
		alone := schema.Rights{Inherited: []schema.ID{role}}
		if _, grantable := alone.Held(g, column); rights.Inherits(role) && grantable&wanted > can {
			grantor, can = role, grantable&wanted
		}
	}
	return grantor, can
}
