package sysviews

import "github.com/tarn-db/tarn/internal/sql/schema"

// Relation returns the built-in table or view of that name, or nil.
func Relation(_, _ string) *schema.Relation { return nil }

// RelationByID returns the built-in table or view with that id, or nil.
func RelationByID(schema.ID) *schema.Relation { return nil }
