package plancache

import (
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// names is what binding a plan learned from the catalog.
type names struct {
	lookups   []lookup
	functions []functionLookup
	rights    map[schema.ID]*schema.Rights
	written   []*schema.Relation
	checked   atomic.Uint64 // An [Epoch] in which every lookup held.
}

// Epoch returns a number that is the same for all who see the same catalog, or 0
// if the transaction sees an older catalog than the latest, or one that it has changed.
func Epoch(tx *txn.Txn) uint64 {
	changed := tx.Manager().CatalogChanged()
	if changed > tx.Timestamp() || tx.WroteSpace(bfs.CatalogSpace) {
		return 0
	}
	return uint64(changed) + 1
}

// lookup is by name or, without one, by id.
type lookup struct {
	role  schema.ID
	name  []string
	id    schema.ID
	found *schema.Relation
}

type functionLookup struct {
	role  schema.ID
	name  []string
	found []*schema.Relation
}

// hold reports whether each lookup gives the same definition in the call's snapshot. While
// the catalog stands still that takes no reading; after any change it takes one round.
func (n *names) hold(call *Call) bool {
	epoch := Epoch(call.Txn)
	if epoch != 0 && n.checked.Load() == epoch {
		return true
	}
	for _, l := range n.lookups {
		var found *schema.Relation
		var err error
		if l.name != nil {
			found, err = call.Catalog.NamesFor(l.role).Relation(l.name)
		} else {
			found, err = call.Catalog.RelationByID(l.id)
		}
		// The catalog gives one pointer for as long as a definition's bytes are the same.
		if err != nil || found != l.found {
			return false
		}
	}
	for _, l := range n.functions {
		if found, err := call.Catalog.NamesFor(l.role).Functions(l.name); err != nil || !slices.Equal(found, l.found) {
			return false
		}
	}
	for role, then := range n.rights {
		if now, err := call.Catalog.Rights(role); err != nil || !reflect.DeepEqual(now, then) {
			return false
		}
	}
	if epoch != 0 {
		n.checked.Store(epoch)
	}
	return true
}

// recorder is a catalog that notes what it is asked, and takes no locks.
type recorder struct {
	catalog binder.Catalog
	names   *names
	reuse   *binder.Reuse
	role    schema.ID // For whom names are resolved.
}

func (r recorder) NamesFor(role schema.ID) binder.Names {
	r.role = role
	return r
}

func (r recorder) Relation(name []string) (*schema.Relation, error) {
	found, err := r.catalog.NamesFor(r.role).Relation(name)
	r.names.lookups = append(r.names.lookups, lookup{role: r.role, name: name, found: found})
	return found, err
}

func (r recorder) RelationByID(id schema.ID) (*schema.Relation, error) {
	found, err := r.catalog.RelationByID(id)
	r.names.lookups = append(r.names.lookups, lookup{id: id, found: found})
	return found, err
}

func (r recorder) Functions(name []string) ([]*schema.Relation, error) {
	found, err := r.catalog.NamesFor(r.role).Functions(name)
	if !slices.ContainsFunc(r.names.functions, func(l functionLookup) bool { return l.role == r.role && slices.Equal(l.name, name) }) {
		r.names.functions = append(r.names.functions, functionLookup{r.role, name, found})
	}
	return found, err
}

func (r recorder) Rights(role schema.ID) (rights *schema.Rights, err error) {
	if r.names.rights == nil {
		r.names.rights = map[schema.ID]*schema.Rights{}
	}
	r.names.rights[role], err = r.catalog.Rights(role)
	return r.names.rights[role], err
}

// Caller is fixed by the plan's scope, but for the name of the role.
func (r recorder) Caller() (binder.Caller, error) {
	caller, err := r.catalog.Caller()
	if err == nil {
		_, err = r.Rights(caller.Role)
	}
	return caller, err
}

func (r recorder) Writable(table *schema.Relation) error {
	if !slices.Contains(r.names.written, table) {
		r.names.written = append(r.names.written, table)
	}
	return nil
}

func (r recorder) Past(table *schema.Relation, point *plan.Const) (*schema.Relation, uint64, error) {
	r.reuse.Fleeting = true
	return r.catalog.Past(table, point)
}

func (r recorder) Setting(name string) (string, error) {
	r.reuse.Fleeting = true
	return r.catalog.Setting(name)
}

func (r recorder) Identity() (binder.Identity, error) {
	r.reuse.Fleeting = true
	return r.catalog.Identity()
}
