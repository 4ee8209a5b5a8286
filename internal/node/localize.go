package node

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/tarn-db/tarn/internal/node/fetch"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/objstore"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
	"github.com/tarn-db/tarn/internal/storage/remote"
)

const storeLink = "store" // In the folder of links: the root of a local store.

// plainKey matches the keys that the engine takes literally.
var plainKey = regexp.MustCompile(`^[\w./=-]+$`)

// localize gives a source the names by which workers read its objects and its delete files.
func (a *attempt) localize(ctx context.Context, s *source, whole bool) error {
	var wanted []remote.Object
	for _, o := range s.objects {
		wanted = append(wanted, remote.Object{Key: o.Key, Size: o.Size})
	}
	if len(s.scan.Objects) > 0 {
		for _, d := range s.deletes {
			wanted = append(wanted, remote.Object{Key: d.Key, Size: d.Size})
		}
	}
	n, names := a.node, make([]string, len(wanted))
	s.objectFiles, s.deleteFiles = names[:len(s.objects)], names[len(s.objects):]
	if len(wanted) == 0 || !n.isRemote(wanted[0].Key) { // A table's objects are all in one place.
		var err error
		for i := 0; err == nil && i < len(wanted); i++ {
			names[i], err = n.link(wanted[i].Key)
		}
		return err
	}

	var need fetch.Need
	if !whole {
		need = needOf(s)
	}
	requests, store := make([]fetch.Request, len(wanted)), fetch.Own(n.config.Objects)
	for i, o := range wanted {
		if requests[i] = (fetch.Request{Source: store, Object: o}); i < len(s.objects) {
			requests[i].Need = need
		}
	}
	files, err := a.fetchAll(ctx, requests)
	s.objects = slices.Clone(s.objects)
	for i, file := range files {
		if names[i] = n.engineName(file.Path); i < len(s.objects) {
			s.objects[i].FirstAddress += file.FirstRow
			s.unread += s.objects[i].Size - file.Needed
		}
	}
	return err
}

// fetchAll returns local files, which the attempt holds until it is released. It is safe for concurrent use.
func (a *attempt) fetchAll(ctx context.Context, requests []fetch.Request) ([]*fetch.File, error) {
	files, err := a.node.fetcher.All(ctx, requests)
	a.holding.Lock()
	defer a.holding.Unlock()
	a.fetched = append(a.fetched, files...)
	return files, localError(err)
}

// keep spares the node the fetching of what it has just written.
func (n *Node) keep(ctx context.Context, key, path string) {
	if err := n.fetcher.Keep(ctx, key, path); err != nil && ctx.Err() == nil {
		n.config.Log.Warn("cannot keep a written object in the cache", "error", err)
	}
}

func needOf(s *source) fetch.Need {
	need := fetch.Need{Some: true, Groups: groupsOf(s.scan.Where)}
	for _, c := range s.scan.Columns {
		need.Fields = append(need.Fields, int32(c.Field))
	}
	if _, hides := s.superseded(); hides {
		need.Fields = append(need.Fields, int32(schema.RowIDField))
	}
	return need
}

// groupsOf tests the row groups of Tarn's own objects as their table tests whole objects.
func groupsOf(where []step.Condition) func(*metadata.FileMetaData, int) bool {
	var columns []step.Column
	var predicates []schema.Predicate
	for _, c := range where {
		// An object from before a float was widened has bounds of another size.
		if p, err := c.Predicate(); err == nil && bounds.Ordered(c.Type) && !c.Type.IsFloat() {
			columns, predicates = append(columns, c.Column), append(predicates, p)
		}
	}
	if predicates == nil {
		return nil
	}
	return func(footer *metadata.FileMetaData, group int) bool {
		one, err := footer.Subset([]int{group})
		if err != nil {
			return true
		}
		known := bounds.Set{}
		for leaf := range footer.NumColumns() {
			field := schema.FieldID(footer.Schema.Column(leaf).SchemaNode().FieldID())
			if at := slices.IndexFunc(columns, func(c step.Column) bool { return c.Field == field }); at >= 0 {
				if m, counted := columnMetrics(one, leaf, columns[at].Type); counted {
					known[field] = bounds.Range{Type: columns[at].Type, Min: m.Min, Max: m.Max, Rows: one.NumRows, Nulls: m.Nulls}
				}
			}
		}
		return known.Admits(predicates)
	}
}

func (n *Node) isRemote(key string) bool {
	_, local := n.config.Objects.LocalPath("")
	return !local && !n.isKeptApart(key)
}

// isKeptApart reports whether an object is in the server's own folder, and not in the store.
func (n *Node) isKeptApart(key string) bool {
	_, hasFolder := n.config.Objects.LocalPath(objstore.Local)
	return hasFolder && strings.HasPrefix(key, objstore.Local)
}

// link returns a generated name for an object of a local store.
func (n *Node) link(key string) (string, error) {
	path, ok := n.config.Objects.LocalPath(key)
	if !ok {
		return "", sqlerr.New(sqlerr.DataCorrupted, "%q is not the key of an object", key)
	}
	if plainKey.MatchString(key) {
		if n.isKeptApart(key) {
			return n.engineName(filepath.Join(n.dirs.links, key)), nil
		}
		return n.engineName(filepath.Join(n.dirs.links, storeLink, key)), nil
	}
	link := filepath.Join(n.dirs.links, fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
	if err := os.Symlink(path, link); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", localError(err)
	}
	return n.engineName(link), nil
}
