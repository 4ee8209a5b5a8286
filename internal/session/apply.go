package session

import "github.com/tarn-db/tarn/internal/sql/schema"

func (n names) SystemGuard() (schema.Guard, error) { return n.scope.Catalog.SystemGuard(n.tx) }
