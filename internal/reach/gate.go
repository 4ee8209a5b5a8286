// Package reach is the only way to a folder, a bucket or a server that a user has named.
//
// A [Gate] holds what the server's operator has allowed. It opens
//
//   - a file, if it lies under an allowed folder once links are followed, and is not one of the server's own;
//   - an object, if it lies under an allowed prefix or endpoint, or the credentials are an administrator's and name its endpoint;
//   - another server, if it is an allowed endpoint or an administrator wrote its address.
//
// A [Bucket] checks every key that it is given, so a name that comes from a manifest is
// held to the same rule. A refusal is 42501, comes before any request, and is the same
// whether or not the place exists. The process's own cloud credentials are never used.
// Everything here is safe for concurrent use.
package reach

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/remote"
)

// Gate decides who may reach what. The zero value allows only what administrators' objects name.
type Gate struct {
	folders   Folders
	prefixes  []Location
	endpoints []endpoint
	own       []Location // The server's remote object store.
}

// NewGate allows some folders, remote prefixes and endpoints, less the server's own folders and object store.
func NewGate(allowed []string, own ...string) (*Gate, error) {
	g := &Gate{}
	for _, text := range allowed {
		if err := g.allow(text); err != nil {
			return nil, fmt.Errorf("--allow-location: %w", err)
		}
	}
	for _, text := range own {
		l, err := Parse(text)
		if err != nil {
			return nil, err
		}
		if l.Scheme != File {
			g.own = append(g.own, l)
			continue
		}
		folder, err := newFolder(l.Key)
		if err != nil {
			return nil, err
		}
		g.folders.Own = append(g.folders.Own, folder)
	}
	return g, nil
}

func (g *Gate) allow(text string) (err error) {
	name, _, hasColon := strings.Cut(text, ":")
	switch {
	case text == "":
		return malformed("it is empty")
	case strings.HasPrefix(text, "/") || KnowsScheme(name) && hasColon:
	case hasColon:
		e, err := parseEndpoint(text)
		g.endpoints = append(g.endpoints, e)
		return err
	default:
		if text, err = filepath.Abs(text); err != nil {
			return err
		}
		text = "file://" + text
	}
	l, err := Parse(text)
	if err != nil || l.Scheme != File {
		g.prefixes = append(g.prefixes, l)
		return err
	}
	folder, err := newFolder(l.Key)
	g.folders.Allowed = append(g.folders.Allowed, folder)
	return err
}

// Folders returns the real paths of the allowed folders.
func (g *Gate) Folders() (paths []string) {
	for _, folder := range g.folders.Allowed {
		paths = append(paths, folder.Real)
	}
	return paths
}

func denied(place string) error {
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for location %s", place).
		WithHint("An administrator allows a location with tarn serve --allow-location, or with an authorization that names its endpoint.")
}

// Open returns the bucket of a location, which for a file is all the allowed folders. Credentials may be nil.
func (g *Gate) Open(ctx context.Context, l Location, c *Credentials) (*Bucket, error) {
	pass, err := g.pass(l, c)
	if err != nil {
		return nil, err
	}
	b, err := pass.Open(ctx)
	if err != nil {
		return nil, err
	}
	b.gate, b.credentials = g, c
	return b, nil
}

// Check fails as Open would for a location that may not be reached. It makes no connection.
func (g *Gate) Check(l Location, c *Credentials) error {
	_, err := g.pass(l, c)
	return err
}

func (g *Gate) pass(l Location, c *Credentials) (*Pass, error) {
	if l.Scheme == File {
		_, _, err := g.folders.resolve(l.Key)
		return &Pass{Location: l, Folders: g.folders}, err
	}
	if c == nil {
		c = &Credentials{}
	}
	place, ok := g.complete(l, c)
	p := &Pass{Location: l, Remote: remote.Config{
		Scheme: l.Scheme, Endpoint: place.Endpoint, Region: place.Region, Account: place.Account, Bucket: l.Bucket, Keys: c.Keys,
	}}
	p.Prefixes = g.open(place, c)
	if len(c.Within) > 0 {
		p.Prefixes = intersect(p.Prefixes, keysIn(c.Within, place, false))
	}
	// A host has many names, so any bucket with the name of the server's own is taken for it.
	p.Own = keysIn(g.own, place, false)
	// Without keys, a role is assumed as the process.
	if !ok || !p.admits(l.Key) || c.Role.ARN != "" && c.User == "" && !c.ByAdmin {
		return nil, denied(l.String())
	}
	return p, nil
}

// complete fills in what a location leaves to its credentials, or to an allowed prefix, and reports whether they agree.
func (g *Gate) complete(l Location, c *Credentials) (_ Location, ok bool) {
	if l.Scheme == Azure && c.User != "" {
		if l.Account = cmp.Or(l.Account, c.User); l.Account != c.User || !accountName.MatchString(l.Account) {
			return l, false
		}
	}
	l.Region = cmp.Or(l.Region, c.Region)
	named := []string{c.Endpoint}
	for _, allowed := range g.prefixes {
		if sameBucket(allowed, l) && under(l.Key, allowed.Key) && (l.Endpoint == "" || sameHost(allowed.Endpoint, l.Endpoint)) {
			named, l.Region, l.Account = append(named, allowed.Endpoint), cmp.Or(l.Region, allowed.Region), cmp.Or(l.Account, allowed.Account)
		}
	}
	if l.Endpoint == "" {
		l.Endpoint = cmp.Or(named...)
		return l, true
	}
	for _, e := range g.endpoints {
		if e.scheme != "tcp" {
			named = append(named, e.String())
		}
	}
	// The form /s3/HOST/ names a host, and leaves the protocol to whoever allowed it.
	if i := slices.IndexFunc(named, func(e string) bool { return sameHost(e, l.Endpoint) }); i == 0 || i > 0 && !slices.Contains(named, l.Endpoint) {
		l.Endpoint = named[i]
	}
	return l, c.Endpoint == "" || c.Endpoint == l.Endpoint
}

func sameHost(a, b string) bool {
	host := func(endpoint string) string {
		_, rest, _ := strings.Cut(endpoint, "://")
		name, _, _ := strings.Cut(rest, "/")
		return name
	}
	return a != "" && host(a) == host(b)
}

// open returns the prefixes that may be reached in the bucket of a complete location.
func (g *Gate) open(l Location, c *Credentials) []string {
	if c.ByAdmin && l.Endpoint == c.Endpoint {
		return []string{""}
	}
	if e, err := parseEndpoint(l.Endpoint); err == nil && g.opens(e, false, nil) {
		return []string{""}
	}
	return keysIn(g.prefixes, l, true)
}

func sameBucket(a, b Location) bool {
	return a.Scheme == b.Scheme && a.Bucket == b.Bucket && (a.Account == b.Account || a.Account == "" || b.Account == "")
}

// keysIn returns the keys of the prefixes that are in l's bucket.
func keysIn(prefixes []Location, l Location, sameEndpoint bool) (keys []string) {
	for _, p := range prefixes {
		// On Azure's own hosts, the account is the host.
		if sameBucket(p, l) && (!sameEndpoint || p.Endpoint == l.Endpoint && (p.Endpoint != "" || p.Account == l.Account)) {
			keys = append(keys, p.Key)
		}
	}
	return keys
}

// intersect returns the prefixes of the keys that lie under one of each list.
func intersect(these, those []string) (both []string) {
	for _, a := range these {
		for _, b := range those {
			if under(a, b) {
				both = append(both, a)
			} else if under(b, a) {
				both = append(both, b)
			}
		}
	}
	return both
}
