package workload

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/querylog/band"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/txn"
)

// NoPool stands for no resource pool where one is named.
const NoPool = "default_pool"

// Source is where requests come from.
type Source struct {
	Identity
	Account, Application, Database string
	Address                        netip.Addr
	Bands                          band.Set
}

// Identity is what the catalog says of a session's user.
type Identity struct {
	User, Profile string
	Roles         []string // The current role, and all that the user is a member of, so that SET ROLE is no way out of a rule.
	Pool          schema.ID
	Administrator bool // The user may change the rules.
}

// IdentityOf reads that of a user who is acting as a role.
func IdentityOf(c *catalog.Catalog, r txn.Reader, user, acting schema.ID) (id Identity, _ error) {
	role, err := c.RoleByID(r, user)
	if role == nil {
		return id, err
	}
	profile, err := c.ProfileByID(r, role.Profile)
	if err != nil {
		return id, err
	}
	profile = cmp.Or(profile, &catalog.Profile{})
	id = Identity{User: role.Name, Profile: profile.Name, Pool: cmp.Or(role.ResourcePool, profile.ResourcePool)}
	reached, err := c.Reach(r, role, func(catalog.Membership) bool { return true })
	if err != nil {
		return id, err
	}
	if !slices.Contains(reached, acting) {
		reached = append(reached, acting)
	}
	for _, other := range reached {
		if role, err = c.RoleByID(r, other); err != nil {
			return id, err
		} else if role != nil {
			id.Roles = append(id.Roles, role.Name)
		}
	}
	rights, err := c.Rights(r, user)
	if err != nil {
		return id, err
	}
	guard, err := c.SystemGuard(r)
	id.Administrator = rights.Has(guard, schema.ManageWorkload)
	return id, err
}
