package sysviews

import (
	"github.com/tarn-db/tarn/internal/sql/schema"
	_ "github.com/tarn-db/tarn/internal/sysviews/activity" // It registers its tables.
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
	_ "github.com/tarn-db/tarn/internal/sysviews/pgcatalog" // So does it.
)

// Relation returns the built-in table or view of that name, or nil.
func Relation(schemaName, name string) *schema.Relation { return dictionary.BuiltIn(schemaName, name) }

// RelationByID returns the built-in table or view with that id, or nil.
func RelationByID(id schema.ID) *schema.Relation { return dictionary.BuiltInByID(id) }
