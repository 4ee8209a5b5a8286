package lake

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	// hiveSuffix ends the names that Hive and its followers give to the folders of namespaces.
	hiveSuffix = ".db"
	// markerName is a file that keeps a namespace in being while it has no tables. It holds a marker.
	markerName    = "_namespace.json"
	markerVersion = 1
)

type marker struct {
	Version    int               `json:"version"`
	Properties map[string]string `json:"properties,omitempty"`
}

// Folders is the catalog in which table db.t is the folder db/t or db.db/t under storage_location.
type Folders struct {
	root   Place
	format Format
}

// ConnectFolders is the [Connector] of [Folders].
func ConnectFolders(_ context.Context, c *Connection) (Catalog, error) {
	if c.Storage.Root == nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "a datalake without a catalog needs storage_location")
	}
	return &Folders{*c.Storage.Root, c.Format}, nil
}

// isFolderName is false of what would lead elsewhere, and of the hidden folders in which engines stage their work.
func isFolderName(name string) bool {
	return name != "" && name[0] != '.' && name[0] != '_' && !strings.ContainsAny(name, `/\?`)
}

func needFolderName(name string) error {
	if !isFolderName(name) {
		return sqlerr.New(sqlerr.InvalidName, "%q cannot be the name of a folder in a datalake", name).
			WithHint(`It must not start with a dot or an underscore, nor hold /, \ or ?.`)
	}
	return nil
}

// Child returns the folder that a user's name stands for within another.
func Child(parent Place, name string) (Place, error) {
	return parent.In(name + "/"), needFolderName(name)
}

func subfolders(ctx context.Context, parent Place, start string) (names []string, _ error) {
	for o, err := range parent.Bucket.ListFolder(ctx, parent.Key+start) {
		if err != nil {
			return nil, err
		}
		if name := (Place{Key: o.Key}).Name(); o.IsFolder() && isFolderName(name) {
			if names = append(names, name); len(names) > MaxNames {
				return nil, ErrTooManyNames
			}
		}
	}
	return names, nil
}

// Namespaces implements [Catalog].
func (f *Folders) Namespaces(ctx context.Context) ([]string, error) {
	names, err := subfolders(ctx, f.root, "")
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, hiveSuffix)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// homes returns the folders of a namespace, of which there is usually one.
func (f *Folders) homes(ctx context.Context, namespace string) (homes []Place, err error) {
	var names []string
	if isFolderName(namespace) {
		if names, err = subfolders(ctx, f.root, namespace); err != nil {
			return nil, err
		}
	}
	for _, name := range []string{namespace, namespace + hiveSuffix} {
		if slices.Contains(names, name) {
			homes = append(homes, f.root.In(name+"/"))
		}
	}
	if homes == nil {
		return nil, NoNamespace(namespace)
	}
	return homes, nil
}

// Tables implements [Catalog].
func (f *Folders) Tables(ctx context.Context, namespace string) (tables []string, _ error) {
	homes, err := f.homes(ctx, namespace)
	if err != nil {
		return nil, err
	}
	for _, home := range homes {
		names, err := subfolders(ctx, home, "")
		if err != nil {
			return nil, err
		}
		err = Each(ctx, len(names), func(ctx context.Context, i int) error {
			e, err := f.format.Locate(ctx, home.In(names[i]+"/"))
			if sqlerr.Is(err, sqlerr.ObjectNotInPrerequisiteState) { // It is a table, though one that cannot be read.
				return nil
			} else if e == nil {
				names[i] = ""
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		tables = append(tables, slices.DeleteFunc(names, func(name string) bool { return name == "" })...)
	}
	slices.Sort(tables)
	return slices.Compact(tables), nil
}

// Find implements [Catalog].
func (f *Folders) Find(ctx context.Context, name Name) (*Entry, error) {
	if !isFolderName(name.Namespace) || !isFolderName(name.Table) {
		return nil, nil
	}
	for _, home := range []string{name.Namespace, name.Namespace + hiveSuffix} {
		if e, err := locate(ctx, f.format, f.root.In(home+"/"+name.Table+"/"), name); e != nil || err != nil {
			return e, err
		}
	}
	return nil, nil
}

func locate(ctx context.Context, format Format, folder Place, name Name) (*Entry, error) {
	e, err := format.Locate(ctx, folder)
	if e == nil || err != nil {
		return nil, err
	}
	e.Name, e.Folder = name, &folder
	return e, nil
}

// Home implements [Homes].
func (f *Folders) Home(ctx context.Context, name Name) (Place, error) {
	homes, err := f.homes(ctx, name.Namespace)
	if err != nil {
		return Place{}, err
	}
	return Child(homes[0], name.Table)
}

// CreateNamespace implements [Catalog].
func (f *Folders) CreateNamespace(ctx context.Context, name string, properties map[string]string) error {
	home, err := Child(f.root, name)
	if err != nil {
		return err
	} else if strings.HasSuffix(name, hiveSuffix) {
		return sqlerr.New(sqlerr.InvalidName, "the name of a datalake's database cannot end in %s", hiveSuffix)
	}
	if _, err := f.homes(ctx, name); err == nil {
		return NamespaceExists(name)
	} else if !sqlerr.Is(err, sqlerr.InvalidSchemaName) {
		return err
	}
	content, err := json.Marshal(marker{markerVersion, properties})
	if err == nil {
		err = home.In(markerName).Create(ctx, content)
	}
	if errors.Is(err, fs.ErrExist) {
		return NamespaceExists(name)
	}
	return err
}

// DropNamespace implements [Catalog]. Any file keeps a folder in being, and so is in the way.
func (f *Folders) DropNamespace(ctx context.Context, name string) error {
	homes, err := f.homes(ctx, name)
	if err != nil {
		return err
	}
	for _, home := range homes {
		for o, err := range home.Bucket.List(ctx, home.Key) {
			if err != nil {
				return err
			} else if o.Key != home.Key+markerName {
				return NamespaceInUse(name).WithDetail("It holds %s.", home.Bucket.URL(o.Key))
			}
		}
	}
	for _, home := range homes {
		if err := home.In(markerName).Delete(ctx); err != nil {
			return err
		}
		if err := PruneAll(ctx, home); err != nil {
			return err
		}
	}
	return nil
}

// PruneAll removes the empty folders at and below one.
func PruneAll(ctx context.Context, folder Place) error {
	if !folder.Bucket.IsLocal() {
		return nil
	}
	names, err := subfolders(ctx, folder, "")
	for i := 0; err == nil && i < len(names); i++ {
		err = PruneAll(ctx, folder.In(names[i]+"/"))
	}
	folder.Prune(ctx)
	return err
}

// Forget implements [Catalog].
func (f *Folders) Forget(ctx context.Context, e *Entry) error {
	if maker, ok := f.format.(Maker); ok {
		return maker.Unmark(ctx, e)
	}
	return sqlerr.Unsupported("dropping a table of the format %s", f.format.Name())
}
