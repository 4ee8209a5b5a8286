package restcatalog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/txn"
)

// PinnedNamespace is in every warehouse, and is not listed. No schema can have its name.
//
// Each of its tables is one metadata file of a table in any database, with the columns named for their fields. So a name
// there means the same rows whatever is renamed, altered or committed later. It goes to those who may load the table now.
const PinnedNamespace = "pg_snapshot"

// PinnedName returns the name in [PinnedNamespace] of an edition of a table.
func PinnedName(table schema.ID, edition string) string { return fmt.Sprintf("%d-%s", table, edition) }

// PinnedColumn returns the name of a field in [PinnedNamespace]. Trino skips row groups by the statistics of whichever column of an
// object has the name, and an object keeps the names that it was written with. So this one is longer than any column's can be.
func PinnedColumn(field schema.FieldID) string {
	return fmt.Sprintf("tarn_field_%d_by_a_name_that_is_too_long_to_be_that_of_any_column", field)
}

// Withheld says why the catalog would not hand a table to a user, and is empty if it would.
func Withheld(c *catalog.Catalog, tx *txn.Txn, rights *schema.Rights, table schema.ID) (string, error) {
	f, err := withheldByID(c, tx, rights, table)
	if f == nil {
		return "", err
	}
	return f.Message, nil
}

func withheldByID(c *catalog.Catalog, tx *txn.Txn, rights *schema.Rights, table schema.ID) (*failure, error) {
	missing := noSuch("Table", "the table is temporary, dropped or not yet committed")
	t, err := c.RelationByID(tx, table)
	if t == nil {
		return missing, err
	}
	home, err := c.SchemaByID(tx, t.Schema)
	if home == nil || home.Temporary {
		return missing, err
	}
	database, err := c.DatabaseByID(tx, home.Database)
	switch {
	case database == nil:
		return missing, err
	case !rights.Has(database.Guard, schema.Connect) || !rights.Enters(home.Guard):
		return forbidden("permission denied for the table's database or schema"), nil
	}
	return (&warehouse{rights: rights}).withheld(t), nil
}

func (q *request) loadPinned() (body any, err error) {
	err = q.enter(q.PathValue("prefix"), func(w *warehouse) error {
		number, edition, _ := strings.Cut(q.PathValue("table"), "-")
		id, _ := strconv.ParseUint(number, 10, 63) // No table has the id 0.
		if f, err := withheldByID(w.catalog, w.tx, w.rights, schema.ID(id)); err != nil {
			return err
		} else if f != nil {
			return f
		}
		location, content, err := q.Tables.EditionMetadata(q.Context(), w.tx, schema.ID(id), edition)
		if err != nil {
			return err
		}
		if content == nil {
			return noSuch("Table", "the table has no such snapshot, or no longer keeps it")
		}
		metadata, err := namedForFields(content)
		body = map[string]any{"metadata-location": location, "metadata": metadata, "config": struct{}{}}
		return err
	})
	return body, err
}

// namedForFields renames the columns in a metadata file. Readers find them in the objects by their ids.
func namedForFields(content []byte) (map[string]any, error) {
	var metadata map[string]any
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	if err := decoder.Decode(&metadata); err != nil {
		return nil, err
	}
	for _, s := range objectsIn(metadata["schemas"]) {
		for _, field := range objectsIn(s["fields"]) {
			id, err := strconv.Atoi(fmt.Sprint(field["id"]))
			if err != nil {
				return nil, err
			}
			field["name"] = PinnedColumn(schema.FieldID(id))
		}
	}
	return metadata, nil
}

func objectsIn(array any) (objects []map[string]any) {
	items, _ := array.([]any)
	for _, item := range items {
		if object, ok := item.(map[string]any); ok {
			objects = append(objects, object)
		}
	}
	return objects
}
