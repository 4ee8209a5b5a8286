// Package dictionary makes tables, views and functions of the catalog. Other packages register
// them in init; a [Dictionary] is one statement's view of the catalog, through which they are read.
//
// A dictionary shows only what its role may see, so a hidden row is never produced. Rows are kept
// between statements in a [Cache], apart for each role, together with what was read to make them,
// and are made again only if some of that has changed. No answer depends on the cache.
//
// Definitions are kept too, once for all roles, with indexes by name and id that follow the catalog's list of
// changes. So a lookup by a key costs the same however many relations there are, even straight after DDL.
//
// The methods that list and find objects return no error. The first is kept, and fails the
// table or function that was being computed.
package dictionary

import (
	"cmp"
	"context"
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs"
	"github.com/tarn-db/tarn/internal/storage/tree"
)

// Statement is what a dictionary is opened on.
type Statement struct {
	Ctx   context.Context
	Scope *catalog.Scope
	// Epoch is the same for all who see the same catalog, or 0 if nobody else does.
	Epoch  uint64
	Env    *types.Env
	Tables *ofs.Store
	Trees  *tree.Store
	Host   any
}

// Dictionary is one statement's view of the catalog. It belongs to one goroutine, and
// what it returns is shared: copy a definition or a list before changing it.
type Dictionary struct {
	on      Statement
	shelf   *shelf
	outlook *outlook // Nil until the statement needs a relation that is stored.
	err     error
	basis   *basis // Of the rows that are being made, if any are.

	// What the statement has read so far.
	schemas map[schema.ID]*catalog.Schema
	roles   map[schema.ID]knownRole
	path    []*catalog.Schema
	recent  *schema.Relation // The last whose rows were read, and so the likeliest to be asked about.
	sheets  map[sheetKey]*sheet
	counted bool // The other members' counts of rows.
}

// Open returns a statement's dictionary. It reads nothing yet.
func (c *Cache) Open(s Statement) *Dictionary {
	return &Dictionary{
		on: s, shelf: c.shelfFor(s.Scope), sheets: map[sheetKey]*sheet{},
		schemas: map[schema.ID]*catalog.Schema{}, roles: map[schema.ID]knownRole{},
	}
}

// Context returns the statement's.
func (d *Dictionary) Context() context.Context { return d.on.Ctx }

// Rights returns those of the current role.
func (d *Dictionary) Rights() *schema.Rights { return d.on.Scope.Rights }

// Database returns the session's.
func (d *Dictionary) Database() *catalog.Database {
	return tracked(d, func(d *Dictionary, _ any) *catalog.Database { return d.on.Scope.Database }, nil)
}

// Scope reads the catalog directly, hiding nothing. Rows that use it are made again after any change to the catalog.
func (d *Dictionary) Scope() *catalog.Scope {
	d.dependOnAll()
	return d.on.Scope
}

// Env returns the statement's. Rows that use it, Stores or Host are not kept for another statement.
func (d *Dictionary) Env() *types.Env {
	d.dependOnStatement()
	return d.on.Env
}

// Stores returns those that hold users' tables.
func (d *Dictionary) Stores() (*ofs.Store, *tree.Store) {
	d.dependOnStatement()
	if !d.counted { // So that every member reports the same sizes.
		d.counted = true
		d.on.Trees.ShareCounts(d.on.Ctx)
	}
	return d.on.Tables, d.on.Trees
}

// Statistics returns those of a table in either store.
func (d *Dictionary) Statistics(t *schema.Relation) (*schema.Statistics, error) {
	tables, trees := d.Stores()
	if t.InBFS() {
		return trees.Statistics(t), nil
	}
	snapshot, err := tables.Snapshot(d.Context(), d.Scope().Txn, t)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	return snapshot.Statistics(), nil
}

// Host returns the session. A package that needs more of it asserts an interface of its own.
func (d *Dictionary) Host() any {
	d.dependOnStatement()
	return d.on.Host
}

func (d *Dictionary) fail(err error) { d.err = cmp.Or(d.err, err) }

// Databases returns them all, by name.
func (d *Dictionary) Databases() []*catalog.Database {
	scope := d.Scope()
	all, err := scope.Catalog.Databases(scope.Txn)
	d.fail(err)
	return all
}

// Profiles returns them all, by name.
func (d *Dictionary) Profiles() []*catalog.Profile {
	scope := d.Scope()
	all, err := scope.Catalog.Profiles(scope.Txn)
	d.fail(err)
	return all
}

// ComputeGroups returns them all, by name.
func (d *Dictionary) ComputeGroups() []*catalog.ComputeGroup {
	scope := d.Scope()
	all, err := scope.Catalog.ComputeGroups(scope.Txn)
	if d.fail(err); err != nil {
		return nil
	}
	return all
}

// Roles returns them all, by name, without their verifiers.
func (d *Dictionary) Roles() []*catalog.Role {
	scope := d.Scope()
	all, err := scope.Catalog.Roles(scope.Txn)
	d.fail(err)
	for i, role := range all {
		all[i] = withoutVerifier(role)
	}
	return all
}

// Role returns a role without its verifier, or nil.
func (d *Dictionary) Role(id schema.ID) *catalog.Role {
	tracked(d, (*Dictionary).storedRole, id)
	return d.roles[id].shown
}

type knownRole struct{ stored, shown *catalog.Role }

func (d *Dictionary) storedRole(id schema.ID) *catalog.Role {
	if role, known := d.roles[id]; known {
		return role.stored
	}
	role, err := d.on.Scope.Catalog.RoleByID(d.on.Scope.Txn, id)
	d.roles[id] = knownRole{role, withoutVerifier(role)}
	d.fail(err)
	return role
}

func withoutVerifier(role *catalog.Role) *catalog.Role {
	if role != nil && role.Verifier != "" {
		role = new(*role)
		role.Verifier = ""
	}
	return role
}

// Schemas returns those that are built in, and then by name those of the database that the role sees.
func (d *Dictionary) Schemas() []*catalog.Schema {
	d.dependOnAll()
	return append(slices.Clone(systemSchemas), slices.DeleteFunc(d.storedSchemas(), func(s *catalog.Schema) bool { return !d.seesSchema(s) })...)
}

func (d *Dictionary) storedSchemas() []*catalog.Schema {
	scope := d.on.Scope
	all, err := scope.Catalog.Schemas(scope.Txn, scope.Database.ID)
	if d.fail(err); err != nil {
		return nil
	}
	return all
}

// Schema returns nil if the schema is hidden or absent.
func (d *Dictionary) Schema(id schema.ID) *catalog.Schema {
	return tracked(d, (*Dictionary).schema, id)
}

func (d *Dictionary) schema(id schema.ID) *catalog.Schema {
	if s := d.anySchema(id); s != nil && d.seesSchema(s) {
		return s
	}
	return nil
}

// anySchema returns a schema of the database, even a hidden one.
func (d *Dictionary) anySchema(id schema.ID) *catalog.Schema {
	found, known := d.schemas[id]
	if known {
		return found
	}
	if at := slices.IndexFunc(systemSchemas, func(s *catalog.Schema) bool { return s.ID == id }); at >= 0 {
		return systemSchemas[at]
	}
	found, err := d.on.Scope.Catalog.SchemaByID(d.on.Scope.Txn, id)
	if d.fail(err); found != nil && found.Database != d.on.Scope.Database.ID {
		found = nil
	}
	d.schemas[id] = found
	return found
}

func (d *Dictionary) seesSchema(s *catalog.Schema) bool {
	return d.Rights().Enters(s.Guard) || d.Rights().Has(s.Guard, schema.SchemaPrivileges) || d.currentOutlook().occupiedSchemas()[s.ID]
}

// Relations returns those of every kind that the role sees in the database, by id. The first are built in.
func (d *Dictionary) Relations() []*schema.Relation {
	d.dependOnAll()
	return d.currentOutlook().visible()
}

// Relation returns nil if the relation is hidden, absent or in another database.
func (d *Dictionary) Relation(id schema.ID) *schema.Relation {
	return tracked(d, (*Dictionary).relation, id)
}

func (d *Dictionary) relation(id schema.ID) *schema.Relation {
	if d.recent != nil && d.recent.ID == id {
		return d.recent
	}
	if id < firstUserID {
		return BuiltInByID(id)
	}
	if r := d.currentOutlook().find(id); d.outlook.shows(r, d.Rights()) {
		return r
	}
	return nil
}

// QualifiedName spells a relation's name as SQL, with its schema unless the search path leads to it.
func (d *Dictionary) QualifiedName(r *schema.Relation) string {
	name := parser.QuoteIdent(r.Name)
	if home := d.Schema(r.Schema); home != nil && !d.OnPath(r) {
		return parser.QuoteIdent(home.Name) + "." + name
	}
	return name
}

// OnPath reports whether a relation's bare name means it.
func (d *Dictionary) OnPath(r *schema.Relation) bool {
	return tracked(d, (*Dictionary).onPath, member{r.Schema, r.Name})
}

// member is a name in a schema.
type member struct {
	schema schema.ID
	name   string
}

func (d *Dictionary) onPath(m member) bool {
	for _, s := range d.searchPath() {
		if s.ID == m.schema {
			return true
		} else if d.named(s, m.name) != nil {
			break
		}
	}
	return false
}

// named returns a schema's relation, even a hidden one.
func (d *Dictionary) named(home *catalog.Schema, name string) *schema.Relation {
	if home.ID < firstUserID {
		return BuiltIn(home.Name, name)
	}
	bearers := 0
	for id := range d.currentOutlook().names.having(name) {
		if r := d.outlook.find(id); r != nil && r.Schema == home.ID && r.Name == name {
			return r
		}
		if bearers++; bearers > fewBearers {
			r, err := d.on.Scope.Catalog.Relation(d.on.Scope.Txn, home.ID, name)
			d.fail(err)
			return r
		}
	}
	return nil
}

// fewBearers is the number of relations with one name, in as many schemas, that are searched faster than the catalog is read.
const fewBearers = 16

// searchPath returns the schemas in which a bare name is sought, in order.
func (d *Dictionary) searchPath() []*catalog.Schema {
	if d.path != nil {
		return d.path
	}
	scope := d.on.Scope
	names := []string{catalog.TempSchemaAlias}
	if !slices.Contains(scope.SearchPath, catalog.SystemSchema) {
		names = append(names, catalog.SystemSchema)
	}
	for _, name := range append(names, scope.SearchPath...) {
		if name == "$user" {
			name = scope.Rights.Name
		}
		if at := slices.IndexFunc(systemSchemas, func(s *catalog.Schema) bool { return s.Name == name }); at >= 0 {
			d.path = append(d.path, systemSchemas[at])
			continue
		}
		found, err := scope.Schema(name)
		if d.fail(err); found != nil && (found.Temporary || scope.Rights.Enters(found.Guard)) {
			d.path = append(d.path, found)
		}
	}
	return d.path
}
