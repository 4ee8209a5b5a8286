// Package rest is a client of Iceberg's REST catalog protocol.
//
// It takes from a catalog only names and metadata. Endpoints and credentials that one offers for
// storage are not used, and every request goes through a client that the gate has confined to the catalog's URL.
package rest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"

	"github.com/tarn-db/tarn/internal/external/iceberg/metadata"
	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	pageSize = "1000"
	maxPages = 10_000
	// maxDepth bounds the levels of the namespaces that are listed.
	maxDepth = 8
)

// Connector opens catalogs, and keeps for a while the tokens and configurations that they have been given.
type Connector struct {
	servers *expirable.LRU[[sha256.Size]byte, *server]
}

// NewConnector returns one that has kept nothing.
func NewConnector() *Connector {
	return &Connector{expirable.NewLRU[[sha256.Size]byte, *server](256, nil, 10*time.Minute)}
}

// server is a catalog as one holder of credentials knows it.
type server struct {
	client
	base, warehouse string
	routes          atomic.Pointer[routes]
}

// routes is what a catalog's configuration says of its URLs.
type routes struct{ root, separator string }

// Catalog is a [lake.Catalog] that writes its tables' metadata itself.
type Catalog struct {
	*server
	storage *lake.Storage
}

// Connect is a [lake.Connector].
func (k *Connector) Connect(_ context.Context, c *lake.Connection) (_ lake.Catalog, err error) {
	s := &server{base: strings.TrimRight(c.Options[lake.CatalogLocation], "/"), warehouse: c.Options[lake.CatalogName]}
	if s.http, err = confine(c, lake.CatalogLocation, s.base); err != nil {
		return nil, err
	}
	switch keys := cmp.Or(c.Credentials, &reach.Credentials{}).Keys; {
	case keys.Role.ARN != "":
		return nil, sqlerr.Unsupported("an authorization that assumes a role, for a REST catalog,")
	case keys.Token != "" || keys.User == "":
		s.token = cmp.Or(keys.Token, keys.Password)
	default:
		s.tokenURL = cmp.Or(c.Options[lake.IDPLocation], s.base+"/v1/oauth/tokens")
		if s.idp, err = confine(c, lake.IDPLocation, s.tokenURL); err != nil {
			return nil, err
		}
		s.grant = url.Values{
			"grant_type": {"client_credentials"}, "client_id": {keys.User}, "client_secret": {keys.Password},
			"scope": {cmp.Or(c.Options[lake.IDPTokenScope], "catalog")},
		}
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%q", []string{s.base, s.warehouse, s.token, s.tokenURL, s.grant.Encode()}))
	if known, ok := k.servers.Get(key); ok {
		s = known
	} else {
		k.servers.Add(key, s)
	}
	return &Catalog{s, c.Storage}, nil
}

func confine(c *lake.Connection, option, address string) (*http.Client, error) {
	if !strings.HasPrefix(address, "http://") && !strings.HasPrefix(address, "https://") {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "a REST catalog's %s must be a URL that starts with https:// or http://", option)
	}
	return c.Storage.Gate.HTTPClient(c.Service(address))
}

func (s *server) configured(ctx context.Context) (*routes, error) {
	if r := s.routes.Load(); r != nil {
		return r, nil
	}
	target := s.base + "/v1/config"
	if s.warehouse != "" {
		target += "?" + url.Values{"warehouse": {s.warehouse}}.Encode()
	}
	var config struct{ Defaults, Overrides map[string]string }
	if err := s.call(ctx, http.MethodGet, target, nil, &config); err != nil {
		return nil, sqlerr.From(err) // Its status says nothing of the name that the caller is asking about.
	}
	setting := func(name string) string { return cmp.Or(config.Overrides[name], config.Defaults[name]) }
	r := &routes{root: strings.TrimRight(cmp.Or(config.Overrides["uri"], s.base), "/") + "/v1", separator: cmp.Or(setting("namespace-separator"), "%1F")}
	if prefix := strings.Trim(setting("prefix"), "/"); prefix != "" {
		r.root += "/" + prefix
	}
	if separator, err := url.PathUnescape(r.separator); err == nil {
		r.separator = separator
	}
	s.routes.Store(r)
	return r, nil
}

// address is a namespace or one of its tables, or the list of all of either.
type address struct {
	lake.Name
	tables bool
	query  url.Values
}

func ofTable(name lake.Name) address { return address{Name: name, tables: true} }

func ofNamespace(name string) address { return address{Name: lake.Name{Namespace: name}} }

// escape keeps a name within one segment of a path.
func escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

func (s *server) send(ctx context.Context, method string, to address, in, out any) error {
	r, err := s.configured(ctx)
	if err != nil {
		return err
	}
	target := r.root + "/namespaces"
	if to.Namespace != "" {
		target += "/" + escape(strings.ReplaceAll(to.Namespace, ".", r.separator))
	}
	if to.tables {
		target += "/tables"
	}
	if to.Table != "" {
		target += "/" + escape(to.Table)
	}
	if to.query != nil {
		target += "?" + to.query.Encode()
	}
	return s.call(ctx, method, target, in, out)
}

// page is part of a list of namespaces, or of tables.
type page struct {
	Namespaces  [][]string
	Identifiers []struct{ Name string }
	Next        string `json:"next-page-token"`
}

// list returns the names on all the pages.
func (s *server) list(ctx context.Context, at address) (names []string, _ error) {
	at.query.Set("pageSize", pageSize)
	at.query.Set("pageToken", "")
	for range maxPages {
		var p page
		if err := s.send(ctx, http.MethodGet, at, nil, &p); err != nil {
			return nil, err
		}
		for _, levels := range p.Namespaces {
			names = append(names, strings.Join(levels, "."))
		}
		for _, table := range p.Identifiers {
			names = append(names, table.Name)
		}
		switch {
		case len(names) > lake.MaxNames:
			return nil, lake.ErrTooManyNames
		case p.Next == "":
			return names, nil
		case p.Next == at.query.Get("pageToken"):
			return nil, sqlerr.New(sqlerr.ProtocolViolation, "the catalog sends the same page of a list again")
		}
		at.query.Set("pageToken", p.Next)
	}
	return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the catalog's list has more than %d pages", maxPages)
}

// Namespaces implements [lake.Catalog].
func (c *Catalog) Namespaces(ctx context.Context) ([]string, error) {
	level, err := c.list(ctx, address{query: url.Values{}})
	all := level
	for depth := 1; err == nil && len(level) > 0 && depth < maxDepth; depth++ {
		children := make([][]string, len(level))
		err = lake.Each(ctx, len(level), func(ctx context.Context, i int) (err error) {
			children[i], err = c.children(ctx, level[i])
			return err
		})
		level = slices.Concat(children...)
		if all = append(all, level...); len(all) > lake.MaxNames {
			return nil, lake.ErrTooManyNames
		}
	}
	slices.Sort(all)
	return slices.Compact(all), err
}

func (c *Catalog) children(ctx context.Context, parent string) ([]string, error) {
	names, err := c.list(ctx, address{query: url.Values{"parent": {strings.ReplaceAll(parent, ".", c.routes.Load().separator)}}})
	// A catalog with one level refuses the question, or ignores the parent.
	if status := statusOf(err); status/100 == 4 && status != http.StatusTooManyRequests {
		return nil, nil
	}
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, parent+".") }), err
}

// meaning replaces the failure of a request by what its status means there, if anything.
func meaning(err error, meanings map[int]error) error {
	if meant, ok := meanings[statusOf(err)]; ok {
		return meant
	}
	return err
}

// Tables implements [lake.Catalog].
func (c *Catalog) Tables(ctx context.Context, namespace string) ([]string, error) {
	names, err := c.list(ctx, address{Name: lake.Name{Namespace: namespace}, tables: true, query: url.Values{}})
	slices.Sort(names)
	return names, meaning(err, map[int]error{http.StatusNotFound: lake.NoNamespace(namespace)})
}

// Find implements [lake.Catalog].
func (c *Catalog) Find(ctx context.Context, name lake.Name) (*lake.Entry, error) {
	var loaded struct {
		Location string          `json:"metadata-location"`
		Metadata json.RawMessage `json:"metadata"`
		Config   map[string]any  `json:"config"`
	}
	if err := c.send(ctx, http.MethodGet, ofTable(name), nil, &loaded); err != nil {
		return nil, meaning(err, map[int]error{http.StatusNotFound: nil})
	}
	if loaded.Config["scan-planning-mode"] == "server" {
		return nil, sqlerr.Unsupported("a table whose scans the catalog must plan")
	} else if loaded.Metadata == nil {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "the catalog sent no metadata for table %q", name.String())
	}
	e := &lake.Entry{Name: name, Document: loaded.Metadata}
	// The file is needed only to purge it, so one that is out of reach does not keep the table from being read.
	if file, err := c.storage.Resolve(ctx, loaded.Location); err == nil {
		e.Metadata = &file
	}
	return e, nil
}

// CreateNamespace implements [lake.Catalog].
func (c *Catalog) CreateNamespace(ctx context.Context, name string, properties map[string]string) error {
	request := struct {
		Namespace  []string          `json:"namespace"`
		Properties map[string]string `json:"properties,omitempty"`
	}{strings.Split(name, "."), properties}
	return meaning(c.send(ctx, http.MethodPost, address{}, request, nil), map[int]error{http.StatusConflict: lake.NamespaceExists(name)})
}

// DropNamespace implements [lake.Catalog].
func (c *Catalog) DropNamespace(ctx context.Context, name string) error {
	return meaning(c.send(ctx, http.MethodDelete, ofNamespace(name), nil, nil),
		map[int]error{http.StatusNotFound: lake.NoNamespace(name), http.StatusConflict: lake.NamespaceInUse(name)})
}

// change sends a request that changes a table, and tells a failure from an outcome that is not known.
func (c *Catalog) change(ctx context.Context, method string, name lake.Name, to address, in any, meanings map[int]error) error {
	err := c.send(ctx, method, to, in, nil)
	if r, ok := errors.AsType[*refusal](err); mayHaveRun(err) || ok && r.kind == "CommitStateUnknownException" {
		return lake.Unknown(name, err)
	}
	return meaning(err, meanings)
}

// Forget implements [lake.Catalog].
func (c *Catalog) Forget(ctx context.Context, e *lake.Entry) error {
	to := ofTable(e.Name)
	to.query = url.Values{"purgeRequested": {"false"}}
	return c.change(ctx, http.MethodDelete, e.Name, to, nil, map[int]error{http.StatusNotFound: lake.NoTable(e.Name)})
}

// CreateTable makes a table, in a place of the catalog's choosing.
func (c *Catalog) CreateTable(ctx context.Context, name lake.Name, table *metadata.Creation) error {
	return c.change(ctx, http.MethodPost, name, ofTable(lake.Name{Namespace: name.Namespace}), table,
		map[int]error{http.StatusNotFound: lake.NoNamespace(name.Namespace), http.StatusConflict: lake.TableExists(name)})
}

// Commit applies a change, or fails with [lake.ErrConflict] if the table is no longer as that requires.
func (c *Catalog) Commit(ctx context.Context, name lake.Name, change *metadata.Change) error {
	requirements, updates := change.Request()
	request := map[string]any{
		"identifier":   map[string]any{"namespace": strings.Split(name.Namespace, "."), "name": name.Table},
		"requirements": requirements, "updates": updates,
	}
	return c.change(ctx, http.MethodPost, name, ofTable(name), request,
		map[int]error{http.StatusNotFound: lake.NoTable(name), http.StatusConflict: lake.ErrConflict})
}
