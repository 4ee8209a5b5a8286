package restcatalog

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

const (
	defaultPageSize = 1000
	// settlePatience is how long a load waits for a transaction that is rewriting its table.
	settlePatience = 5 * time.Second
)

func (q *request) config() (any, error) {
	database := cmp.Or(q.URL.Query().Get("warehouse"), catalog.DefaultDatabase)
	var served []string
	for _, e := range endpoints {
		served = append(served, e.method+" "+e.path)
	}
	return map[string]any{
		"defaults": struct{}{}, "overrides": map[string]string{"prefix": url.PathEscape(database)}, "endpoints": served,
	}, q.enter(database, func(*warehouse) error { return nil })
}

// page returns the names, which are in order, that the request asks for, and the token of the next page or nil.
// A token is the last name given, so names that come and go between pages cause no gap or repeat.
func (q *request) page(names []string) (_ []string, next *string, _ error) {
	query := q.URL.Query()
	if !query.Has("pageToken") { // Such a client would take the first page for all.
		return names, nil, nil
	}
	after, err := base64.RawURLEncoding.DecodeString(query.Get("pageToken"))
	if err != nil {
		return nil, nil, badRequest("pageToken is not one that this catalog gave")
	}
	size := defaultPageSize
	if query.Has("pageSize") {
		if size, err = strconv.Atoi(query.Get("pageSize")); err != nil || size < 1 {
			return nil, nil, badRequest("pageSize must be a whole number of at least 1")
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name <= string(after) })
	if len(names) <= size {
		return names, nil, nil
	}
	return names[:size], new(base64.RawURLEncoding.EncodeToString([]byte(names[size-1]))), nil
}

func (q *request) listNamespaces() (any, error) {
	var names []string
	err := q.enter(q.PathValue("prefix"), func(w *warehouse) error {
		if parent := q.URL.Query().Get("parent"); parent != "" { // Schemas do not nest.
			_, err := w.namespace(parent, "Namespace")
			return err
		}
		all, err := w.catalog.Schemas(w.tx, w.database.ID)
		for _, s := range all {
			if !s.Temporary && w.rights.Enters(s.Guard) {
				names = append(names, s.Name)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	names, next, err := q.page(names)
	namespaces := make([][]string, len(names))
	for i, name := range names {
		namespaces[i] = []string{name}
	}
	return map[string]any{"namespaces": namespaces, "next-page-token": next}, err
}

func (q *request) loadNamespace() (body any, err error) {
	err = q.inNamespace(func(_ *warehouse, home *catalog.Schema) error {
		properties := map[string]string{}
		if home.Comment != "" {
			properties["comment"] = home.Comment
		}
		body = map[string]any{"namespace": []string{home.Name}, "properties": properties}
		return nil
	})
	return body, err
}

func (q *request) namespaceExists() (any, error) {
	return nil, q.inNamespace(func(*warehouse, *catalog.Schema) error { return nil })
}

type identifier struct {
	Namespace []string `json:"namespace"`
	Name      string   `json:"name"`
}

func (q *request) listTables() (any, error) {
	var names []string
	err := q.inNamespace(func(w *warehouse, home *catalog.Schema) error {
		all, err := w.catalog.Relations(w.tx, home.ID)
		for _, t := range all {
			if w.withheld(t) == nil {
				names = append(names, t.Name)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	names, next, err := q.page(names)
	tables := make([]identifier, len(names))
	for i, name := range names {
		tables[i] = identifier{[]string{q.PathValue("namespace")}, name}
	}
	return map[string]any{"identifiers": tables, "next-page-token": next}, err
}

func (q *request) tableExists() (any, error) {
	return nil, q.withTable(func(*warehouse, *schema.Relation) error { return nil })
}

// notModified is the body of a load whose client has the metadata already.
type notModified struct{}

// loadTable looks the table up again once it is settled, so that the file and the right to it are of one moment.
func (q *request) loadTable() (body any, err error) {
	if q.PathValue("namespace") == PinnedNamespace {
		return q.loadPinned()
	}
	var settled schema.ID
	for body == nil && err == nil {
		err = q.withTable(func(w *warehouse, t *schema.Relation) (err error) {
			if t.ID == settled {
				body, err = q.metadata(w, t)
			}
			settled = t.ID
			return err
		})
		if body == nil && err == nil {
			err = cmp.Or(q.Context().Err(), q.Tables.Settle(q.Context(), settled, settlePatience))
		}
	}
	return body, err
}

func (q *request) metadata(w *warehouse, t *schema.Relation) (any, error) {
	location, content, err := q.Tables.Metadata(q.Context(), w.tx, t.ID)
	if err != nil {
		return nil, err
	}
	tag := fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(location)))
	q.header.Set("ETag", tag)
	if q.Header.Get("If-None-Match") == tag {
		return notModified{}, nil
	}
	return map[string]any{"metadata-location": location, "metadata": json.RawMessage(content), "config": struct{}{}}, nil
}

// listViews lists none: a view of Tarn's is not one of Iceberg's.
func (q *request) listViews() (any, error) {
	_, err := q.namespaceExists()
	return map[string]any{"identifiers": []identifier{}}, err
}

func (q *request) loadView() (any, error) {
	return nil, noSuch("View", "this catalog has no views")
}
