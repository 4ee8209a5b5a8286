package dictionary

import "github.com/tarn-db/tarn/internal/sql/schema"

// SystemSchemaName returns the name of a schema that is built in, or "".
func SystemSchemaName(id schema.ID) string {
	for _, s := range systemSchemas {
		if s.ID == id {
			return s.Name
		}
	}
	return ""
}
