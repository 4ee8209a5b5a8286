package lake

import (
	"context"

	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// MaxNames bounds the namespaces of a catalog, and the tables of a namespace.
const MaxNames = 1_000_000

// Name is that of a table in its catalog. Dots part the levels of a nested namespace.
type Name struct{ Namespace, Table string }

func (n Name) String() string { return n.Namespace + "." + n.Table }

// Entry is what a catalog knows of a table.
type Entry struct {
	Name
	// Folder is the table's. It may be left out if Metadata or Document is set.
	Folder *Place
	// Metadata is the table's current metadata file, if its format has one. ETag is set unless that is never replaced.
	Metadata *Place
	ETag     string
	Document []byte // The content of that file, if the catalog has sent it.
	// State is for whoever made the entry: a registry's record, or what [Format.Locate] has found.
	State any
}

// Catalog finds a datalake's tables. It takes names exactly as they are spelt.
type Catalog interface {
	Namespaces(context.Context) ([]string, error)
	// Tables lists those of the datalake's format.
	Tables(ctx context.Context, namespace string) ([]string, error)
	// Find returns nil if there is no such table.
	Find(context.Context, Name) (*Entry, error)

	CreateNamespace(ctx context.Context, name string, properties map[string]string) error
	// DropNamespace fails if the namespace has tables.
	DropNamespace(ctx context.Context, name string) error
	// Forget removes a table from the catalog, and leaves its data.
	Forget(context.Context, *Entry) error
}

// Homes is a catalog that leaves the choice of a table's folder to its client.
type Homes interface {
	// Home returns the folder for a new table.
	Home(context.Context, Name) (Place, error)
}

// Registry is a catalog that keeps a pointer to each table's metadata, which its clients write.
type Registry interface {
	Homes
	// Point makes an entry's Metadata the table's current one. If the entry came from Find, it fails with
	// [ErrConflict] where the table has changed since. Otherwise it adds a table. Its outcome may be [Unknown].
	Point(ctx context.Context, e *Entry, columns []schema.Column) error
}

// Connection is what a catalog is opened with.
type Connection struct {
	Storage *Storage
	Format  Format
	Options map[string]string // The datalake's.
	// Credentials are those of EXTERNAL SECURITY CATALOG, or nil.
	Credentials *reach.Credentials
	ByAdmin     bool // An administrator wrote the options.
}

// Service describes a server of the catalog's to the gate.
func (c *Connection) Service(url string) reach.Service {
	return reach.Service{Addresses: []string{url}, ByAdmin: c.ByAdmin, Credentials: c.Credentials}
}

// Connector opens a catalog. It checks the options and asks the gate, but sends no request.
type Connector func(context.Context, *Connection) (Catalog, error)

var linked = map[string]Connector{}

// Link adds, while the program starts, a catalog type whose client is too large for every package to import.
func Link(catalogType string, c Connector) { linked[catalogType] = c }

// Linked returns such a catalog's connector, or nil.
func Linked(catalogType string) Connector { return linked[catalogType] }

// NoNamespace is the error for a namespace that is not there.
func NoNamespace(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidSchemaName, "the datalake has no database %q", name)
}

// NamespaceExists is the error for one that is there already.
func NamespaceExists(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.DuplicateDatabase, "the datalake already has a database %q", name)
}

// NamespaceInUse is the error for the dropping of one that has tables.
func NamespaceInUse(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.DependentObjectsStillExist, "the datalake's database %q is not empty", name).WithHint("Drop its tables first.")
}

// NoTable is the error for a table that is not there.
func NoTable(name Name) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedTable, "the datalake has no table %q", name.String())
}

// TableExists is the error for one that is there already.
func TableExists(name Name) *sqlerr.Error {
	return sqlerr.New(sqlerr.DuplicateTable, "the datalake already has a table %q", name.String())
}

// ErrTooManyNames ends a listing at [MaxNames].
var ErrTooManyNames = sqlerr.New(sqlerr.ProgramLimitExceeded, "the catalog lists more than %d names", MaxNames)
