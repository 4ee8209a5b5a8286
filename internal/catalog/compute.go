package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// ComputeGroup is a name under which clusters serve the users who are granted it. It belongs to no database.
type ComputeGroup struct {
	ID       schema.ID `json:"id"`
	Name     string    `json:"name"`
	Analytic bool      `json:"analytic,omitempty"` // The type of a profile that states none.
	// MonthlyBudget is the node-seconds that it may use in a calendar month of UTC; 0 for any number.
	MonthlyBudget int64            `json:"monthlyBudget,omitempty"`
	Profiles      []ComputeProfile `json:"profiles,omitempty"`
	schema.Guard                   // Its one privilege is USAGE.
	Created       time.Time        `json:"created,omitzero"`
	Comment       string           `json:"comment,omitempty"`
}

// ComputeProfile says what clusters a group has, and when.
type ComputeProfile struct {
	ID          schema.ID `json:"id"`
	Name        string    `json:"name"`
	Nodes       int       `json:"nodes"` // In each cluster.
	Analytic    bool      `json:"analytic,omitempty"`
	OwnType     bool      `json:"ownType,omitempty"` // Analytic was stated, and so does not follow the group's.
	MinClusters int       `json:"minClusters"`
	MaxClusters int       `json:"maxClusters"`
	// Start and End are cron expressions in UTC. Both are empty for a profile that is always on.
	Start     string        `json:"start,omitempty"`
	End       string        `json:"end,omitempty"`
	Cooldown  time.Duration `json:"cooldown"`
	Suspended bool          `json:"suspended,omitempty"`
	Comment   string        `json:"comment,omitempty"`
	// Trino is set if the profile stands for a cluster of Trino's. Its size and its counts then mean nothing.
	Trino *TrinoCluster `json:"trino,omitempty"`
}

// TrinoCluster is a cluster that somebody else runs, and that reads our tables through the Iceberg catalog.
type TrinoCluster struct {
	Endpoint      string    `json:"endpoint"`
	ByAdmin       bool      `json:"byAdmin,omitempty"` // A superuser wrote Endpoint.
	Authorization schema.ID `json:"authorization,omitempty"`
	Definer       schema.ID `json:"definer"`               // Who last set either, and must be able to use the authorization.
	Catalog       string    `json:"catalog"`               // Trino's name for the Iceberg catalog.
	CatalogUser   schema.ID `json:"catalogUser,omitempty"` // The role as which it logs in there, if that is known.
}

// The words that a session gives in place of a group's name, and that no group has.
const (
	DefaultGroup = "default" // That of the user's profile, or else the user's.
	NoGroup      = "none"
)

// ComputeMap is a size of cluster.
type ComputeMap struct {
	Name, Short string
	Nodes       int
}

// ComputeMaps lists the sizes, from the smallest.
var ComputeMaps = []ComputeMap{
	{"TD_COMPUTE_XSMALL", "TD_COMPUTE_XS", 1},
	{"TD_COMPUTE_SMALL", "TD_COMPUTE_S", 2},
	{"TD_COMPUTE_MEDIUM", "TD_COMPUTE_M", 4},
	{"TD_COMPUTE_LARGE", "TD_COMPUTE_L", 8},
	{"TD_COMPUTE_XLARGE", "TD_COMPUTE_XL", 16},
	{"TD_COMPUTE_2XLARGE", "TD_COMPUTE_2XL", 32},
	{"TD_COMPUTE_3XLARGE", "TD_COMPUTE_3XL", 64},
}

// IndexOf returns the place of the group's profile of that name, or -1.
func (g *ComputeGroup) IndexOf(profile string) int {
	return slices.IndexFunc(g.Profiles, func(p ComputeProfile) bool { return p.Name == profile })
}

// UsableBy reports whether a role's requests may run on the group's nodes.
func (g *ComputeGroup) UsableBy(r *schema.Rights) bool { return r.Has(g.Guard, schema.Usage) }

// Denied is the error for a role that may not use the group.
func (g *ComputeGroup) Denied() *sqlerr.Error {
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for compute group %q", g.Name).WithDetail("It needs GRANT COMPUTE GROUP.")
}

// NoComputeGroup is the error for a name that is no group's.
func NoComputeGroup(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedObject, "compute group %q does not exist", name)
}

// ComputeGroup returns the group of that name.
func (c *Catalog) ComputeGroup(r txn.Reader, name string) (*ComputeGroup, error) {
	return child(r, computeNames, name, c.ComputeGroupByID)
}

// ComputeGroupByID returns the group with that id.
func (c *Catalog) ComputeGroupByID(r txn.Reader, id schema.ID) (*ComputeGroup, error) {
	return readObject[ComputeGroup](c, r, computeRows, id)
}

// ComputeGroups returns every group, by name.
func (c *Catalog) ComputeGroups(r txn.Reader) ([]*ComputeGroup, error) {
	return children(r, computeNames, c.ComputeGroupByID)
}

// DefaultComputeGroup returns the group of a user's profile or else the user's own, and which of the two gave it.
func (c *Catalog) DefaultComputeGroup(r txn.Reader, user schema.ID) (_ *ComputeGroup, source string, _ error) {
	role, err := c.RoleByID(r, user)
	if role == nil {
		return nil, "", err
	}
	id, source := role.ComputeGroup, "user"
	if role.Profile != 0 {
		profile, err := c.ProfileByID(r, role.Profile)
		if err != nil {
			return nil, "", err
		}
		if profile != nil && profile.ComputeGroup != 0 {
			id, source = profile.ComputeGroup, "profile"
		}
	}
	if id == 0 {
		return nil, "", nil
	}
	g, err := c.ComputeGroupByID(r, id)
	return g, source, err
}

// LockComputeGroup locks a group. Whoever makes it a default shares the lock.
func (c *Catalog) LockComputeGroup(ctx context.Context, tx *txn.Txn, id schema.ID, mode txn.LockMode) error {
	return lockExisting(ctx, tx, computeRows, id, mode, "compute group", sqlerr.UndefinedObject)
}

// PutComputeGroup is [Catalog.PutRole] for a group, which keeps its name. It looks for a conflict only once
// it holds the row, so a statement that must run again keeps its turn.
func (c *Catalog) PutComputeGroup(ctx context.Context, tx *txn.Txn, g *ComputeGroup) error {
	oldName := g.Name
	if g.ID == 0 {
		oldName, g.Created = "", now()
	} else if err := tx.Lock(ctx, idKey(objectLocks, g.ID), txn.Shared); err != nil {
		return err
	}
	return c.putNamed(ctx, tx, named{computeRows, computeNames, "compute group", sqlerr.DuplicateObject}, &g.ID, oldName, g.Name, g)
}

// DropComputeGroup removes a group that the caller has locked, and that is nobody's default.
func (c *Catalog) DropComputeGroup(ctx context.Context, tx *txn.Txn, g *ComputeGroup) error {
	tx.Delete(idKey(computeRows, g.ID))
	return releaseName(ctx, tx, computeNames, g.Name)
}

// SystemGuard says who holds the privileges that are on no object. The first user owns it.
func (c *Catalog) SystemGuard(r txn.Reader) (schema.Guard, error) {
	g, err := read[schema.Guard](r, systemGuardKey)
	if g == nil {
		return schema.Guard{Owner: schema.FirstUser}, err
	}
	return *g, nil
}

// PutSystemGuard locks and stores it.
func (c *Catalog) PutSystemGuard(ctx context.Context, tx *txn.Txn, g schema.Guard) error {
	if err := lockUnchanged(ctx, tx, systemGuardKey, txn.Exclusive); err != nil {
		return err
	}
	return write(tx, systemGuardKey, g)
}
