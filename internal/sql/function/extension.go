package function

import (
	"slices"
	"strings"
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
