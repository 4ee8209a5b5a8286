// Package dialect names the kinds of SQL that Tarn reads.
//
// The parser and the binder resolve every difference between them, into types, functions and plans
// that mean one thing. So nothing below the binder imports this package, and the linter keeps it so.
package dialect

import (
	"slices"
	"strings"
)

// Dialect is a grammar and its meaning.
type Dialect uint8

// The dialects.
const (
	Postgres     Dialect = iota
	TeradataBTET         // Teradata's own transaction mode, which is its default.
	TeradataANSI
	Oracle
	MySQL
)

// Names spells each dialect as DBCOMPATIBILITY, the setting and stored text do.
var Names = []string{Postgres: "PG", TeradataBTET: "TD", TeradataANSI: "TD_ANSI", Oracle: "ORA", MySQL: "MYSQL"}

// Named finds a dialect by its name, in any letter case.
func Named(name string) (d Dialect, ok bool) {
	place := slices.Index(Names, strings.ToUpper(name))
	return Dialect(max(place, 0)), place >= 0
}

func (d Dialect) String() string { return Names[d] }

// Teradata reports whether d is Teradata's, in either mode.
func (d Dialect) Teradata() bool { return d == TeradataBTET || d == TeradataANSI }
