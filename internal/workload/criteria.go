package workload

import (
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/querylog/band"
	"github.com/tarn-db/tarn/internal/workload/demand"
)

// The names of criteria. Each has a twin, whose name starts with Exclude.
const (
	ByBand    = "query_band"
	ByObject  = "object"
	ByKind    = "statement_type"
	ByAddress = "client_address"
	Exclude   = "exclude_"
)

// sourceCriteria has, by the name of a criterion, the values that it is matched against.
var sourceCriteria = map[string]func(*Source) []string{
	"user":        func(s *Source) []string { return []string{s.User} },
	"role":        func(s *Source) []string { return s.Roles },
	"profile":     func(s *Source) []string { return []string{s.Profile} },
	"account":     func(s *Source) []string { return []string{s.Account} },
	"application": func(s *Source) []string { return []string{s.Application} },
	"database":    func(s *Source) []string { return []string{s.Database} },
}

// CriterionNames lists those that take patterns, without their twins.
func CriterionNames() []string {
	names := []string{ByBand, ByObject, ByKind, ByAddress}
	for name := range sourceCriteria {
		names = append(names, name)
	}
	return names
}

// Object is the name of a table, view, macro or function, in lower case.
type Object struct{ Database, Schema, Name string }

// NewObject returns the name with those parts.
func NewObject(database, schemaName, name string) Object {
	return Object{strings.ToLower(database), strings.ToLower(schemaName), strings.ToLower(name)}
}

// ObjectPattern reads [[database.]schema.]name.
func ObjectPattern(text string) (_ Object, valid bool) {
	parts := append([]string{"*", "*"}, strings.Split(text, ".")...)
	last := parts[len(parts)-3:]
	return NewObject(last[0], last[1], last[2]), len(parts) <= 5 && !slices.Contains(parts, "")
}

// criteria must all hold. A list holds if any of its patterns matches, and its twin if none does.
type criteria struct {
	patterns            map[string][]string // In lower case.
	objects, notObjects []Object
	kinds, notKinds     demand.Kinds
	amps, estimate      catalog.Between
}

func criteriaOf(def catalog.Workload) criteria {
	c := criteria{patterns: map[string][]string{}, amps: def.AMPs, estimate: def.Estimate}
	for name, patterns := range def.Patterns {
		for _, pattern := range patterns {
			c.patterns[name] = append(c.patterns[name], strings.ToLower(pattern))
			switch object, _ := ObjectPattern(pattern); name {
			case ByObject:
				c.objects = append(c.objects, object)
			case Exclude + ByObject:
				c.notObjects = append(c.notObjects, object)
			case ByKind:
				c.kinds |= demand.KindNamed(pattern)
			case Exclude + ByKind:
				c.notKinds |= demand.KindNamed(pattern)
			}
		}
	}
	return c
}

// HasCriteria reports whether a workload can claim a request. One that cannot gets only a pool's users' requests, and those moved to it.
func HasCriteria(def catalog.Workload) bool {
	c := criteriaOf(def)
	return !c.empty()
}

func (c *criteria) empty() bool {
	return len(c.patterns) == 0 && c.amps == catalog.Between{} && c.estimate == catalog.Between{}
}

func (c *criteria) admitsSource(s *Source) bool {
	for name, patterns := range c.patterns {
		name, excludes := strings.CutPrefix(name, Exclude)
		var matches func(pattern string) bool
		switch name {
		case ByObject, ByKind:
			continue
		case ByBand:
			matches = func(pattern string) bool { return bandMatches(pattern, s.Bands) }
		case ByAddress:
			matches = func(pattern string) bool { return addressMatches(pattern, s.Address) }
		default:
			values := sourceCriteria[name](s)
			matches = func(pattern string) bool {
				return slices.ContainsFunc(values, func(v string) bool { return v != "" && glob(pattern, strings.ToLower(v)) })
			}
		}
		if slices.ContainsFunc(patterns, matches) == excludes {
			return false
		}
	}
	return true
}

// network reads an address, or a range of them such as 10.0.0.0/8.
func network(pattern string) (netip.Prefix, error) {
	if one, err := netip.ParseAddr(pattern); err == nil {
		return one.Unmap().Prefix(one.Unmap().BitLen())
	}
	return netip.ParsePrefix(pattern)
}

// IsAddressPattern reports whether some address could match. A host's name never would, and its rule would do nothing.
func IsAddressPattern(pattern string) bool {
	_, err := network(pattern)
	return err == nil || strings.ContainsAny(pattern, "*?") && strings.Trim(strings.ToLower(pattern), "0123456789abcdef.:*?") == ""
}

func addressMatches(pattern string, address netip.Addr) bool {
	if within, err := network(pattern); err == nil {
		return within.Contains(address.WithZone(""))
	}
	return address.IsValid() && glob(pattern, address.String())
}

// bandMatches needs every pair of the pattern, which was checked when it was stored.
func bandMatches(pattern string, bands band.Set) bool {
	pairs, _ := band.Parse(pattern)
	return !slices.ContainsFunc(pairs, func(p band.Pair) bool {
		value, found := bands.Value(p.Name)
		return !found || !glob(p.Value, strings.ToLower(value))
	})
}

// admitsRequest lets an exclusion free only a request that is wholly of what it lists, so that a mention of one such thing is no way out.
func (c *criteria) admitsRequest(d *demand.Demand, objects []Object) bool {
	switch {
	case c.kinds != 0 && c.kinds&d.Kinds == 0, c.notKinds != 0 && d.Kinds&^c.notKinds == 0:
		return false
	case !c.amps.Holds(float64(d.AMPs)), !c.estimate.Holds(d.Seconds):
		return false
	case c.objects == nil && (c.notObjects == nil || len(objects) == 0):
		return true
	}
	return slices.ContainsFunc(objects, func(o Object) bool { return (c.objects == nil || o.among(c.objects)) && !o.among(c.notObjects) })
}

func (o Object) among(patterns []Object) bool {
	return slices.ContainsFunc(patterns, func(p Object) bool {
		return glob(p.Name, o.Name) && glob(p.Schema, o.Schema) && glob(p.Database, o.Database)
	})
}

// glob matches * with any characters and ? with one. Unlike in [path.Match], nothing else is special.
func glob(pattern, text string) bool {
	afterStar, resume, starred := "", "", false
	for text != "" {
		wanted, n := utf8.DecodeRuneInString(pattern)
		got, size := utf8.DecodeRuneInString(text)
		switch {
		case wanted == '*':
			pattern, afterStar, resume, starred = pattern[n:], pattern[n:], text, true
		case n > 0 && (wanted == '?' || wanted == got):
			pattern, text = pattern[n:], text[size:]
		case starred:
			_, size = utf8.DecodeRuneInString(resume)
			resume = resume[size:]
			pattern, text = afterStar, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern, "*") == ""
}
