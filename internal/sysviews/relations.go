// Package sysviews gathers the built-in tables and views, which the packages below it register with package dictionary.
package sysviews

import (
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"

	// These register their tables.
	_ "github.com/tarn-db/tarn/internal/sysviews/activity"
	_ "github.com/tarn-db/tarn/internal/sysviews/dbc"
	_ "github.com/tarn-db/tarn/internal/sysviews/dbql"
	_ "github.com/tarn-db/tarn/internal/sysviews/infoschema"
	_ "github.com/tarn-db/tarn/internal/sysviews/pgcatalog"
)

// Relation returns the built-in table or view of that name, or nil.
func Relation(schemaName, name string) *schema.Relation { return dictionary.BuiltIn(schemaName, name) }

// RelationByID returns the built-in table or view with that id, or nil.
func RelationByID(id schema.ID) *schema.Relation { return dictionary.BuiltInByID(id) }
