package session

import (
	"cmp"
	"context"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/compute"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// groupChoice is the compute group that a session asks for. It has no name if it asks for none.
type groupChoice struct {
	name    string
	source  string // "session", "profile" or "user"; empty if none of them has a say.
	id      schema.ID
	refusal *sqlerr.Error // Why the current role cannot use it.
}

// chooseGroup returns the choice that a value of compute_group makes.
func (s *Session) chooseGroup(tx *txn.Txn, setting string) (c groupChoice, err error) {
	var g *catalog.ComputeGroup
	switch c.source = "session"; setting {
	case catalog.NoGroup:
	case catalog.DefaultGroup:
		g, c.source, err = s.engine.catalog.DefaultComputeGroup(tx, s.settings.SessionUserID())
	default:
		if g, err = s.engine.catalog.ComputeGroup(tx, setting); g == nil {
			c.name, c.refusal = setting, catalog.NoComputeGroup(setting)
		}
	}
	if g != nil {
		if c.name, c.id = g.Name, g.ID; !g.UsableBy(s.callerIn(tx)) {
			c.refusal = g.Denied()
		}
	}
	return c, err
}

// computeGroup returns the group of the statement under way, or 0 for the primary. It reads what has been
// committed by now, and not the statement's snapshot, so that an open transaction cannot outlast a revoke.
//
// A group that the session chose and cannot use is an error. A default that it cannot use is not the client's
// doing, so that is passed over with a warning.
func (r *run) computeGroup() (schema.ID, error) {
	setting := r.settings.ComputeGroup()
	if setting == catalog.NoGroup {
		return 0, nil
	}
	tx := r.engine.latest()
	defer tx.Rollback()
	c, err := r.chooseGroup(tx, setting)
	if c.refusal == nil || err != nil {
		r.passedOver = 0
		return c.id, err
	}
	if r.tx.WroteSpace(bfs.CatalogSpace) { // The transaction may have made or granted the group, which has no nodes for it until it commits.
		if own, err := r.chooseGroup(r.tx, setting); own.refusal == nil || err != nil {
			return 0, err
		}
	}
	if c.source == "session" {
		return 0, c.refusal.WithHint("Choose another with SET SESSION COMPUTE GROUP, or NONE for the primary cluster.")
	}
	if r.passedOver != c.id {
		r.passedOver = c.id
		r.Warn(sqlerr.New(sqlerr.Warning, "queries run on the primary cluster, since role %q may not use compute group %q", r.settings.Role(), c.name).
			WithDetail("It is the %s's default.", c.source).WithHint("It needs GRANT COMPUTE GROUP."))
	}
	return 0, nil
}

// checkGroup fails unless the session may choose a group.
func (s *Session) checkGroup(name string) error {
	tx, release := s.freshCatalog()
	defer release()
	c, err := s.chooseGroup(tx, name)
	if err == nil && c.refusal != nil {
		return c.refusal
	}
	return err
}

// shownGroup answers SHOW COMPUTE GROUP.
func (s *Session) shownGroup() ([]Column, [][]types.Value, error) {
	tx, release := s.freshCatalog()
	defer release()
	c, err := s.chooseGroup(tx, s.settings.ComputeGroup())
	columns := []Column{textColumn("compute_group"), textColumn("source"), {Name: "usable", Type: types.Of(types.Bool)}}
	row := []types.Value{types.NewString(cmp.Or(c.name, catalog.NoGroup)), types.NewString(cmp.Or(c.source, "default")), types.NewBool(c.refusal == nil)}
	return columns, [][]types.Value{row}, err
}

// ComputeGroupName implements ddl.Session.
func (d definer) ComputeGroupName() (string, error) {
	c, err := d.chooseGroup(d.tx, d.settings.ComputeGroup())
	return c.name, err
}

// ComputeStatus implements dbc.ComputeHost.
func (s *Session) ComputeStatus(ctx context.Context) ([]compute.GroupStatus, error) {
	return s.engine.compute.Status(ctx)
}
