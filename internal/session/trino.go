package session

import (
	"net/netip"
	"net/url"
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/external/authorization"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/restcatalog"
	"github.com/tarn-db/tarn/internal/sql/distribute"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/trino"
	"github.com/tarn-db/tarn/internal/txn"
)

// trino returns the Trino cluster of the statement's compute group, or nil. As with the group, it goes by what is committed now.
func (r *run) trino() (*dispatch.Trino, error) {
	id, mode, err := r.placement()
	if id == 0 {
		return nil, err
	}
	e, tx := r.engine, r.engine.latest()
	defer tx.Rollback()
	group, err := e.catalog.ComputeGroupByID(tx, id)
	if group == nil || !slices.ContainsFunc(group.Profiles, func(p catalog.ComputeProfile) bool { return p.Trino != nil }) {
		return nil, err
	}
	terms, err := e.compute.Trino(r.ctx, id)
	if terms == nil {
		return nil, err
	}
	cluster := terms.Profile.Trino
	t := &dispatch.Trino{TrinoTerms: terms, Always: mode == distribute.Always, Log: e.log}
	t.Namespace, t.TableName, t.FieldName = restcatalog.PinnedNamespace, restcatalog.PinnedName, restcatalog.PinnedColumn
	t.Withheld = func(table schema.ID) (string, error) { return e.withheldFromTrino(cluster, table) }
	if !terms.Down {
		if t.Client, err = e.trinoClient(tx, cluster); err != nil {
			terms.Down = true
			e.compute.Found(terms, err)
		}
	}
	return t, nil
}

func (e *Engine) trinoClient(tx *txn.Txn, cluster *catalog.TrinoCluster) (*trino.Client, error) {
	service, err := e.trinoService(tx, cluster)
	if err != nil {
		return nil, err
	}
	client := &trino.Client{Endpoint: cluster.Endpoint}
	if keys := service.Credentials; keys != nil {
		client.User, client.Password = keys.User, keys.Password
	}
	client.HTTP, err = e.gate.HTTPClient(service)
	return client, err
}

// trinoService returns the way to a Trino cluster, if its definer may still go there with its authorization. It makes no connection.
func (e *Engine) trinoService(tx *txn.Txn, t *catalog.TrinoCluster) (reach.Service, error) {
	service := reach.Service{Addresses: []string{t.Endpoint}, ByAdmin: t.ByAdmin}
	if t.Authorization == 0 {
		return service, e.gate.Admit(service)
	}
	found, err := e.catalog.RelationByID(tx, t.Authorization)
	if err != nil {
		return service, err
	}
	rights, err := e.catalog.Rights(tx, t.Definer)
	switch {
	case err != nil:
		return service, err
	case found == nil:
		return service, sqlerr.New(sqlerr.UndefinedObject, "the profile's authorization has been dropped")
	case authorization.Usable(found, rights) != nil:
		return service, sqlerr.New(sqlerr.InsufficientPrivilege, "the role that set the profile's ENDPOINT or AUTHORIZATION may not use that authorization")
	}
	if service.Credentials, err = e.authorizations.Credentials(found); err != nil {
		return service, err
	}
	if service.Credentials.Password != "" && isInTheClear(t.Endpoint) {
		return service, sqlerr.New(sqlerr.InvalidParameterValue, "a password is sent to another machine only by https")
	}
	return service, e.gate.Admit(service)
}

func isInTheClear(endpoint string) bool {
	u, err := url.Parse(endpoint)
	if err != nil {
		return true
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme != "https" && u.Hostname() != "localhost" && !ip.IsLoopback()
}

// CheckTrino implements computegroup.Session.
func (d definer) CheckTrino(cluster *catalog.TrinoCluster) error {
	_, err := d.engine.trinoService(d.tx, cluster)
	return err
}

// withheldFromTrino takes a cluster whose user is not stated to have every privilege.
func (e *Engine) withheldFromTrino(cluster *catalog.TrinoCluster, table schema.ID) (_ string, err error) {
	tx := e.latest()
	defer tx.Rollback()
	rights := &schema.Rights{Superuser: true}
	if cluster.CatalogUser != 0 {
		if rights, err = e.catalog.Rights(tx, cluster.CatalogUser); err != nil {
			return "", err
		}
	}
	return restcatalog.Withheld(e.catalog, tx, rights, table)
}
