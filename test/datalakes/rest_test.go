//go:build interop

package datalakes

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
)

// restCatalog serves the REST protocol, one name to a page. iceberg-go checks and applies its commits.
type restCatalog struct {
	*httptest.Server
	warehouse string

	mu         sync.Mutex
	namespaces map[string]map[string]table.Metadata
	token      int
	// fault, if set, is the status of the next commit, which applies says whether to make.
	fault   int
	applies bool
}

func newRESTCatalog(t *testing.T, warehouse string) *restCatalog {
	c := &restCatalog{warehouse: warehouse, namespaces: map[string]map[string]table.Metadata{}}
	mux := http.NewServeMux()
	for pattern, handle := range map[string]func(*http.Request) (int, any){
		"POST /v1/oauth/tokens": c.grant, "GET /v1/p/namespaces": c.list, "GET /v1/p/namespaces/{ns}/tables": c.list,
		"POST /v1/p/namespaces": c.createNamespace, "POST /v1/p/namespaces/{ns}/tables": c.create, "/v1/p/namespaces/{ns}/tables/{table}": c.table,
		"GET /v1/config": func(*http.Request) (int, any) {
			return http.StatusOK, object{"defaults": object{}, "overrides": object{"prefix": "p"}}
		},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			c.mu.Lock()
			defer c.mu.Unlock()
			status, body := http.StatusUnauthorized, any(r.Header.Get("Authorization"))
			if body == fmt.Sprint("Bearer token", c.token) || body == "Bearer fixed" || strings.HasSuffix(pattern, "tokens") {
				status, body = handle(r)
			}
			if status >= http.StatusBadRequest {
				body = object{"error": object{"message": fmt.Sprint(body), "type": "Exception", "code": status}}
			}
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(body) // The client may have gone.
		})
	}
	c.Server = httptest.NewServer(mux)
	t.Cleanup(c.Close)
	return c
}

type object = map[string]any

func (c *restCatalog) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (c *restCatalog) grant(r *http.Request) (int, any) {
	if r.FormValue("grant_type") != "client_credentials" || r.FormValue("client_id") != "app" || r.FormValue("client_secret") != "s&cret" {
		return http.StatusUnauthorized, "unknown client"
	}
	return http.StatusOK, object{"access_token": fmt.Sprint("token", c.token), "token_type": "bearer", "expires_in": 3600}
}

func (c *restCatalog) list(r *http.Request) (int, any) {
	namespace, names := r.PathValue("ns"), slices.Sorted(maps.Keys(c.namespaces))
	if namespace != "" {
		names = slices.Sorted(maps.Keys(c.namespaces[namespace]))
	}
	at, _ := strconv.Atoi(r.FormValue("pageToken"))
	page := object{}
	if at < len(names) && namespace == "" {
		page["namespaces"] = [][]string{{names[at]}}
	} else if at < len(names) {
		page["identifiers"] = []object{{"namespace": []string{namespace}, "name": names[at]}}
	}
	if at+1 < len(names) {
		page["next-page-token"] = strconv.Itoa(at + 1)
	}
	return http.StatusOK, page
}

func (c *restCatalog) createNamespace(r *http.Request) (int, any) {
	var in struct{ Namespace []string }
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		return http.StatusBadRequest, err
	} else if c.namespaces[in.Namespace[0]] != nil {
		return http.StatusConflict, "it exists"
	}
	c.namespaces[in.Namespace[0]] = map[string]table.Metadata{}
	return http.StatusOK, in
}

func loaded(m table.Metadata) object {
	return object{"metadata-location": m.Location() + "/metadata/current.metadata.json", "metadata": m, "config": object{}}
}

func (c *restCatalog) create(r *http.Request) (int, any) {
	in := struct {
		Name       string
		Schema     *iceberg.Schema
		Spec       *iceberg.PartitionSpec `json:"partition-spec"`
		Order      table.SortOrder        `json:"write-order"`
		Properties iceberg.Properties
	}{Order: table.UnsortedSortOrder}
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		return http.StatusBadRequest, err
	}
	m, err := table.NewMetadata(in.Schema, in.Spec, in.Order, c.warehouse+r.PathValue("ns")+"/"+in.Name, in.Properties)
	if err != nil {
		return http.StatusBadRequest, err
	}
	c.namespaces[r.PathValue("ns")][in.Name] = m
	return http.StatusOK, loaded(m)
}

func (c *restCatalog) table(r *http.Request) (int, any) {
	tables, name := c.namespaces[r.PathValue("ns")], r.PathValue("table")
	switch {
	case tables[name] == nil:
		return http.StatusNotFound, "no such table"
	case r.Method == http.MethodGet:
		return http.StatusOK, loaded(tables[name])
	case r.Method == http.MethodDelete:
		delete(tables, name)
		return http.StatusNoContent, nil
	}
	var in struct {
		Requirements table.Requirements
		Updates      table.Updates
	}
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		return http.StatusBadRequest, err
	}
	for _, requirement := range in.Requirements {
		if err := requirement.Validate(tables[name]); err != nil {
			return http.StatusConflict, err
		}
	}
	next, err := table.UpdateTableMetadata(tables[name], in.Updates, "")
	if err != nil {
		return http.StatusBadRequest, err
	}
	fault := c.fault
	if c.fault = 0; fault == 0 || c.applies {
		tables[name] = next
	}
	if fault != 0 {
		return fault, "a fault"
	}
	return http.StatusOK, loaded(next)
}

// attach makes the datalake pond, which has the database db.
func (c *restCatalog) attach(s *site, storage string) {
	s.Expect("", fmt.Sprintf(`CREATE AUTHORIZATION app USER 'app' PASSWORD 's&cret'
CREATE DATALAKE pond EXTERNAL SECURITY CATALOG app %s USING catalog_type('rest') catalog_location('%s') TABLE FORMAT iceberg
CREATE DATABASE pond.db`, storage, c.URL))
}

func TestRESTCatalog(t *testing.T) {
	s := newSites(t)(t)
	c := newRESTCatalog(t, "file://"+s.Dir+"/")
	c.attach(s, "")
	s.Expect("a\ndb\nz", "CREATE DATABASE pond.a\nCREATE DATABASE pond.z\nHELP DATALAKE pond")
	raceWriters(s, "pond.db.race")
	c.locked(func() { c.token++ })
	s.Expect("race\nt", "CREATE TABLE pond.db.t (a int)\nHELP DATABASE pond.db")

	for _, fault := range []struct {
		status      int
		applies     bool
		answer      string
		rows, files int
	}{
		{http.StatusBadGateway, true, "^$", 1, 1}, {http.StatusConflict, true, "^$", 2, 2}, {http.StatusConflict, false, "^$", 3, 3},
		{http.StatusForbidden, false, "^42501", 3, 3}, {http.StatusGatewayTimeout, false, "^08007", 3, 4},
	} {
		c.locked(func() { c.fault, c.applies = fault.status, fault.applies })
		require.Regexp(t, fault.answer, s.Do("INSERT INTO pond.db.t VALUES (1)"))
		s.Expect(strconv.Itoa(fault.rows), "SELECT count(*) FROM pond.db.t")
		require.Len(t, s.files("db/t/data/*"), fault.files, "a file goes only if it is sure not to be committed")
	}

	s.Expect("3", "REPLACE AUTHORIZATION app USER '' PASSWORD 'fixed'\nSELECT count(*) FROM pond.db.t")
	s.Expect("28000: the catalog answered with status 401: Bearer ********", "REPLACE AUTHORIZATION app USER '' PASSWORD 'wrong'\nTABLE pond.db.t")

	redirecting := httptest.NewServer(http.RedirectHandler(c.URL+"/v1/config", http.StatusTemporaryRedirect))
	defer redirecting.Close()
	require.Regexp(t, "^42501", s.Do("ALTER DATALAKE pond ADD catalog_location('"+redirecting.URL+"')\nTABLE pond.db.t"))
}
