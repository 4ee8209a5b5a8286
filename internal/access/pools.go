package access

import (
	"fmt"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
	"github.com/tarn-db/tarn/internal/workload"
)

func (a *Statement) setPool(d *catalog.Defaults, o ast.Option) error {
	if err := a.NeedOnSystem(schema.ManageWorkload, "choose a resource pool"); err != nil {
		return err
	}
	if d.ResourcePool = 0; o.Bare || strings.EqualFold(o.Value, workload.NoPool) {
		return nil
	}
	if err := a.Catalog.LockWorkloadRules(a.Ctx, a.Txn, txn.Shared); err != nil {
		return err
	}
	rules, err := a.Catalog.WorkloadRules(a.Txn)
	if err != nil {
		return err
	}
	switch pool := workload.Named(workload.Definitions(rules), o.Value); {
	case pool == nil:
		return sqlerr.New(sqlerr.UndefinedObject, "resource pool %q does not exist", o.Value)
	case pool.Filter != "":
		return sqlerr.New(sqlerr.WrongObjectType, "workload %q is a filter, and cannot be a resource pool", pool.Name)
	default:
		d.ResourcePool = pool.ID
		return nil
	}
}

// PoolUser names a user or a profile whose resource pool a workload is, if there is one.
func (a *Statement) PoolUser(pool schema.ID) (string, error) {
	roles, err := a.Catalog.Roles(a.Txn)
	if err != nil {
		return "", err
	}
	for _, role := range roles {
		if role.ResourcePool == pool {
			return fmt.Sprintf("user %q", role.Name), nil
		}
	}
	profiles, err := a.Catalog.Profiles(a.Txn)
	if err != nil {
		return "", err
	}
	for _, profile := range profiles {
		if profile.ResourcePool == pool {
			return fmt.Sprintf("profile %q", profile.Name), nil
		}
	}
	return "", nil
}
