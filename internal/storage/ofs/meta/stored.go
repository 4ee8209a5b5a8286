package meta

import (
	"path"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/icetype"
)

// Edition names the metadata file with a key, among all that any table has had.
func Edition(key string) string { return strings.TrimSuffix(path.Base(key), ".metadata.json") }

// Describes reports whether the metadata file of a stored tree has a column, with its type.
func (t *Tree) Describes(c schema.Column) bool {
	field, found := t.schema.FindFieldByID(int(c.ID))
	return found && field.Type.Equals(icetype.Stored(c.ID, c.Type))
}
