package lake

import (
	"context"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Single is the catalog of one table, which catalog_location names by its folder or by one of its
// metadata files. The table has the name of its folder, and the namespace that of the folder above.
type Single struct {
	name   Name
	folder Place
	file   *Place
	format Format
}

// ConnectSingle is the [Connector] of [Single].
func ConnectSingle(ctx context.Context, c *Connection) (Catalog, error) {
	if c.Options[CatalogLocation] == "" {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "catalog_type('metadata') needs catalog_location: a table's folder, or its metadata file")
	}
	place, err := c.Storage.Resolve(ctx, c.Options[CatalogLocation])
	if err != nil {
		return nil, err
	}
	s := &Single{folder: place.Folder(), format: c.Format}
	if strings.HasSuffix(strings.TrimSuffix(place.Key, ".gz"), ".json") {
		s.file, s.folder = &place, place.Parent().Parent()
	}
	if s.name = (Name{"default", s.folder.Name()}); s.folder.Parent().Key != "" {
		s.name.Namespace = strings.TrimSuffix(s.folder.Parent().Name(), hiveSuffix)
	}
	return s, nil
}

// Namespaces implements [Catalog].
func (s *Single) Namespaces(context.Context) ([]string, error) {
	return []string{s.name.Namespace}, nil
}

// Tables implements [Catalog].
func (s *Single) Tables(_ context.Context, namespace string) ([]string, error) {
	if namespace != s.name.Namespace {
		return nil, NoNamespace(namespace)
	}
	return []string{s.name.Table}, nil
}

// Find implements [Catalog].
func (s *Single) Find(ctx context.Context, name Name) (*Entry, error) {
	switch {
	case name != s.name:
		return nil, nil
	case s.file == nil:
		return locate(ctx, s.format, s.folder, name)
	}
	o, err := s.file.Bucket.Stat(ctx, s.file.Key)
	if err != nil {
		return nil, err
	}
	return &Entry{Name: name, Folder: &s.folder, Metadata: s.file, ETag: o.ETag}, nil
}

// ErrSingle refuses any change through a [Single].
var ErrSingle = sqlerr.Unsupported("a change through a datalake of catalog_type('metadata')").
	WithHint("Use the catalog that the table is in.")

// CreateNamespace implements [Catalog].
func (*Single) CreateNamespace(context.Context, string, map[string]string) error { return ErrSingle }

// DropNamespace implements [Catalog].
func (*Single) DropNamespace(context.Context, string) error { return ErrSingle }

// Forget implements [Catalog].
func (*Single) Forget(context.Context, *Entry) error { return ErrSingle }
