package catalog

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// The families of rows, each with the rest of its key and its value. A record is
// one byte of format version and then JSON.
var (
	bootstrapKey    = family(1)  // -> nothing
	idCounter       = family(2)  // A counter.
	nameRows        = family(4)  // parent id, name -> id. The parent of a database is 0.
	databaseRows    = family(5)  // id -> Database
	schemaRows      = family(6)  // id -> Schema
	tableRows       = family(7)  // id -> schema.Relation
	otherRows       = family(8)  // id -> schema.Relation that is not a table
	dependantRows   = family(9)  // source id, view id -> nothing
	droppedRows     = family(10) // id -> DroppedTable
	droppedNameRows = family(11) // database id, name, id -> nothing
	purgedRows      = family(12) // id -> nothing, until the table's old definitions are collected
	objectLocks     = family(13) // id; locked and never written
	roleRows        = family(14) // id -> Role
	profileRows     = family(15) // id -> Profile
	computeRows     = family(16) // id -> ComputeGroup
	systemGuardKey  = family(17) // -> schema.Guard, once a privilege on the system has been granted
	workloadRows    = family(40) // workloadRulesID -> WorkloadRules, once any are defined

	collectedRows = []bfs.Key{
		roleRows, profileRows, nameRows, databaseRows, schemaRows, otherRows, dependantRows, droppedRows, droppedNameRows, purgedRows,
		computeRows, systemGuardKey, workloadRows,
	}
)

const (
	// Format 3 adds collations, periods and SET tables, which a server that reads format 2 would overlook. A record
	// of format 2 is read as it stands. No release wrote format 1, which has no owners.
	recordVersion, oldestVersion = 3, 2

	decodedRows = 32768 // How many definitions are kept decoded.
)

func family(n uint64) bfs.Key { return bfs.NewKey(bfs.CatalogSpace, n) }

func idKey(stem bfs.Key, id schema.ID) bfs.Key { return stem.Uint64(uint64(id)) }

func nameKey(parent schema.ID, name string) bfs.Key { return idKey(nameRows, parent).Text(name) }

func write(tx *txn.Txn, key bfs.Key, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	tx.Put(key, append([]byte{recordVersion}, text...))
	return tx.Err()
}

var errMalformed = sqlerr.New(sqlerr.DataCorrupted, "the catalog holds a malformed record")

func decode[T any](record []byte) (*T, error) {
	if len(record) > 0 && (record[0] < oldestVersion || record[0] > recordVersion) {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState,
			"the catalog holds a record of format %d, and this server reads formats %d to %d", record[0], oldestVersion, recordVersion)
	}
	value := new(T)
	if len(record) == 0 || json.Unmarshal(record[1:], value) != nil {
		return nil, errMalformed
	}
	return value, nil
}

func read[T any](r txn.Reader, key bfs.Key) (*T, error) {
	record, found, err := r.Get(key)
	if !found || err != nil {
		return nil, err
	}
	return decode[T](record)
}

// decodedRow is matched by the bytes it came from, so it is right for every
// snapshot and for uncommitted writes, and nothing has to invalidate it.
type decodedRow struct {
	record []byte
	value  any
}

func decodeCached[T any](c *Catalog, id schema.ID, record []byte) (*T, error) {
	if row, found := c.decoded.Get(id); found && bytes.Equal(row.record, record) {
		if value, ok := row.value.(*T); ok {
			return value, nil
		}
	}
	value, err := decode[T](record)
	if err == nil {
		c.decoded.Add(id, decodedRow{bytes.Clone(record), value})
	}
	return value, err
}

// forgetDecoded frees the memory of a definition that tx removes. An older snapshot can decode it again.
func (c *Catalog) forgetDecoded(tx *txn.Txn, id schema.ID) {
	tx.AfterEnd(func(bool) { c.decoded.Remove(id) })
}

func readObject[T any](c *Catalog, r txn.Reader, rows bfs.Key, id schema.ID) (*T, error) {
	record, found, err := r.Get(idKey(rows, id))
	if !found || err != nil {
		return nil, err
	}
	return decodeCached[T](c, id, record)
}

func allObjects[T any](c *Catalog, r txn.Reader, rows bfs.Key) (objects []*T, err error) {
	err = r.Scan(rows, func(key bfs.Key, record []byte) error {
		object, err := decodeCached[T](c, schema.ID(key.LastUint64()), record)
		objects = append(objects, object)
		return err
	})
	return objects, err
}

// loader reads an object by its id.
type loader[T any] func(txn.Reader, schema.ID) (*T, error)

// follow loads the object that the value of a name row points to.
func follow[T any](r txn.Reader, value []byte, load loader[T]) (*T, error) {
	if len(value) != 8 {
		return nil, errMalformed
	}
	object, err := load(r, schema.ID(binary.BigEndian.Uint64(value)))
	if object == nil && err == nil {
		// Only a mix of the transaction's own writes and an old snapshot can leave a name dangling.
		return nil, txn.ErrConflict
	}
	return object, err
}

func child[T any](r txn.Reader, parent schema.ID, name string, load loader[T]) (*T, error) {
	value, found, err := r.Get(nameKey(parent, name))
	if !found || err != nil {
		return nil, err
	}
	return follow(r, value, load)
}

// children returns the objects in parent, by name.
func children[T any](r txn.Reader, parent schema.ID, load loader[T]) (objects []*T, err error) {
	err = r.Scan(idKey(nameRows, parent), func(_ bfs.Key, value []byte) error {
		object, err := follow(r, value, load)
		objects = append(objects, object)
		return err
	})
	return objects, err
}

// lastCommit returns when the version of a row that r sees was committed, or 0.
func lastCommit(r txn.Reader, key bfs.Key) (last txn.Timestamp, err error) {
	err = r.History(key, func(committed txn.Timestamp, _ []byte) (bool, error) {
		last = committed
		return false, nil
	})
	return last, err
}

func lockUnchanged(ctx context.Context, tx *txn.Txn, key bfs.Key, mode txn.LockMode) error {
	if err := tx.Lock(ctx, key, mode); err != nil {
		return err
	}
	return tx.CheckUnchanged(key)
}

// lockObject locks an object whose definition is in one of the families.
func lockObject(ctx context.Context, tx *txn.Txn, id schema.ID, mode txn.LockMode, families ...bfs.Key) error {
	key := idKey(objectLocks, id)
	err := tx.LockTable(ctx, key, mode)
	if err == nil && mode == txn.Exclusive {
		err = tx.CheckSharers(key)
	}
	for i := 0; err == nil && i < len(families); i++ {
		err = tx.CheckUnchanged(idKey(families[i], id))
	}
	return err
}

// claimName gives a name to an object, or fails with the code if the name is taken.
func claimName(ctx context.Context, tx *txn.Txn, parent schema.ID, name string, id schema.ID, kind string, taken sqlerr.Code) error {
	key := nameKey(parent, name)
	if err := lockUnchanged(ctx, tx, key, txn.Exclusive); err != nil {
		return err
	}
	if _, found, err := tx.Get(key); err != nil {
		return err
	} else if found {
		return sqlerr.New(taken, "%s %q already exists", kind, name)
	}
	tx.Put(key, binary.BigEndian.AppendUint64(nil, uint64(id)))
	return nil
}

// releaseName frees the name of an object that is locked. It locks the name too, so
// that whoever wants it next waits for the outcome.
func releaseName(ctx context.Context, tx *txn.Txn, parent schema.ID, name string) error {
	key := nameKey(parent, name)
	if err := tx.Lock(ctx, key, txn.Exclusive); err != nil {
		return err
	}
	tx.Delete(key)
	return nil
}

// named says where the objects of a kind, and their names, are kept.
type named struct {
	rows   bfs.Key
	parent schema.ID
	kind   string
	taken  sqlerr.Code
}

// putNamed locks and stores an object, which is new if oldName is empty. It sets an id that is 0.
func (c *Catalog) putNamed(ctx context.Context, tx *txn.Txn, in named, id *schema.ID, oldName, name string, object any) (err error) {
	if *id == 0 {
		if *id, err = c.NewID(); err != nil {
			return err
		}
	}
	key := idKey(in.rows, *id)
	if err := lockUnchanged(ctx, tx, key, txn.Exclusive); err != nil {
		return err
	}
	if name != oldName {
		if err := claimName(ctx, tx, in.parent, name, *id, in.kind, in.taken); err != nil {
			return err
		}
		if oldName != "" {
			if err := releaseName(ctx, tx, in.parent, oldName); err != nil {
				return err
			}
		}
	}
	return write(tx, key, object)
}
