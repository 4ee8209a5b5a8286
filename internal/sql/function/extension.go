package function

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// extensions holds the entries that PostgreSQL lacks, by name.
var extensions = map[string][]*Func{}

// extend is [define] for an entry that PostgreSQL lacks, and so that its catalog does not list.
func extend(format string, args ...any) entry {
	e := define(format, args...).hidden()
	extensions[e.Name] = append(extensions[e.Name], e.Func)
	return e
}

// IsExtension reports whether a name is of a function that PostgreSQL lacks, and that its users may therefore define.
func IsExtension(name string) bool { return extensions[name] != nil }

// Extensions is [List] for the entries that PostgreSQL lacks.
func Extensions() []Overload {
	var list []Overload
	for name, funcs := range extensions {
		for _, f := range funcs {
			list = append(list, Overload{name, strings.TrimSpace(name + f.paramList() + " " + f.result), f})
		}
	}
	slices.SortFunc(list, func(a, b Overload) int { return strings.Compare(a.Signature, b.Signature) })
	return list
}

// Overloads returns the entries of a name. The caller must not change them.
func Overloads(name string) []*Func { return overloads[name] }

// Converts reports whether PostgreSQL has a cast in that context.
func Converts(from, to types.Type, context Context) bool { return castable(from, to, context) }
