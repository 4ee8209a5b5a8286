package catalog

import (
	"encoding/json"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// world is a new system with one table, public.t.
type world struct {
	*testing.T
	*Catalog
	database *Database
	public   *Schema
	table    *schema.Relation
}

func newWorld(t *testing.T) *world {
	store, err := bfs.Open("bfs", bfs.Options{FS: vfs.NewMem()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	txns := txn.NewManager(store)
	w := &world{T: t, Catalog: New(txns)}
	require.NoError(t, w.Bootstrap(t.Context()))
	w.do(func(tx *txn.Txn) error {
		w.database = must(w.Database(tx, DefaultDatabase))
		w.public = must(w.Schema(tx, w.database.ID, DefaultSchema))
		w.table = &schema.Relation{Schema: w.public.ID, Name: "t"}
		return w.CreateRelation(t.Context(), tx, w.table)
	})
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type change func(*txn.Txn) error

func (w *world) do(c change) {
	w.Helper()
	require.NoError(w, w.txns.Update(w.Context(), c))
}

func (w *world) begin() *txn.Txn {
	tx := w.txns.Begin(txn.RepeatableRead)
	tx.StartStatement()
	return tx
}

func (w *world) create(name string, sources ...schema.ID) change {
	r := &schema.Relation{Schema: w.public.ID, Name: name}
	for _, id := range sources {
		r.View = &schema.View{Sources: []schema.ViewSource{{Relation: id}}}
	}
	return func(tx *txn.Txn) error { return w.CreateRelation(w.Context(), tx, r) }
}

func (w *world) rename(name string) change {
	r := *w.table
	r.Name = name
	return func(tx *txn.Txn) error { return w.UpdateRelation(w.Context(), tx, &r) }
}

func (w *world) dropTable(tx *txn.Txn) error { return w.DropRelation(w.Context(), tx, w.table.ID) }

func (w *world) undropTable(tx *txn.Txn) error {
	_, err := w.Undrop(w.Context(), tx, w.table.ID, w.public.ID)
	return err
}

func (w *world) purgeTable(tx *txn.Txn) error { return w.Purge(w.Context(), tx, w.table.ID) }

func (w *world) writeRows(tx *txn.Txn) error {
	tx.Append(bfs.NewKey(bfs.TableSpace, uint64(w.table.ID)), nil)
	return w.LockRelation(w.Context(), tx, w.table.ID, txn.Shared)
}

func (w *world) dropSchema(tx *txn.Txn) error {
	if err := w.LockSchema(w.Context(), tx, w.public.ID, txn.Exclusive); err != nil {
		return err
	}
	return w.DropSchema(w.Context(), tx, w.public)
}

func (w *world) createSchema(tx *txn.Txn) error {
	return w.CreateSchema(w.Context(), tx, &Schema{Database: w.database.ID, Name: "s"})
}

func (w *world) dropDatabase(tx *txn.Txn) error {
	if err := w.LockDatabase(w.Context(), tx, w.database.ID, txn.Exclusive); err != nil {
		return err
	}
	return w.DropDatabase(w.Context(), tx, w.database)
}

// In each pair, in either order, the second waits for the first, and conflicts only if that commits.
func TestChangesThatExcludeEachOther(t *testing.T) {
	pairs := map[string]func(*world) [2]change{
		"one name twice":           func(w *world) [2]change { return [2]change{w.create("u"), w.create("u")} },
		"create and rename":        func(w *world) [2]change { return [2]change{w.create("u"), w.rename("u")} },
		"one schema twice":         func(w *world) [2]change { return [2]change{w.createSchema, w.createSchema} },
		"create and drop schema":   func(w *world) [2]change { return [2]change{w.create("u"), w.dropSchema} },
		"create and drop database": func(w *world) [2]change { return [2]change{w.createSchema, w.dropDatabase} },
		"view and drop table":      func(w *world) [2]change { return [2]change{w.create("v", w.table.ID), w.dropTable} },
		"write and alter":          func(w *world) [2]change { return [2]change{w.writeRows, w.rename("u")} },
		"undrop and purge": func(w *world) [2]change {
			w.do(w.dropTable)
			return [2]change{w.undropTable, w.purgeTable}
		},
	}
	for name, pair := range pairs {
		for variant := range 4 {
			order, commit := variant%2, variant < 2
			t.Run(fmt.Sprintf("%s/order=%d/commit=%t", name, order, commit), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					w := newWorld(t)
					changes := pair(w)
					first, second, result := w.begin(), w.begin(), make(chan error, 1)
					require.NoError(t, changes[order](first))
					go func() { result <- changes[1-order](second) }()
					synctest.Wait()
					require.Empty(t, result)
					if commit {
						require.NoError(t, first.Commit(t.Context()))
						require.ErrorIs(t, <-result, txn.ErrConflict)
					} else {
						first.Rollback()
						require.NoError(t, <-result)
					}
				})
			})
		}
	}
}

func TestDefinitionsAreVersioned(t *testing.T) {
	w := newWorld(t)
	before, during := w.begin(), w.begin()
	require.NoError(t, w.rename("u")(during))
	require.NoError(t, w.create("t")(during))
	require.True(t, sqlerr.Is(w.create("u")(during), sqlerr.DuplicateTable))
	require.Equal(t, w.table.ID, must(w.Relation(during, w.public.ID, "u")).ID)
	require.Nil(t, must(w.Relation(before, w.public.ID, "u")))
	require.NoError(t, during.Commit(t.Context()))

	require.Equal(t, w.table, must(w.Relation(before, w.public.ID, "t")))
	after := w.begin()
	require.Len(t, must(w.Relations(after, w.public.ID)), 2)
	require.Equal(t, "t", must(w.RelationByID(after.At(before.Timestamp()), w.table.ID)).Name)
	require.Same(t, must(w.RelationByID(after, w.table.ID)), must(w.Relation(after, w.public.ID, "u")), "decoded once")
}

func TestADroppedTableKeepsItsHistoryUntilPurged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		alive := txn.TimestampAt(time.Now())
		definitionThen := func() (r *schema.Relation) {
			require.NoError(t, w.Collect(txn.Uncommitted))
			w.do(func(tx *txn.Txn) error { r = must(w.RelationByID(tx.At(alive), w.table.ID)); return nil })
			return r
		}
		w.do(func(tx *txn.Txn) error {
			defer time.Sleep(time.Hour)
			return w.dropTable(tx)
		})
		w.do(func(tx *txn.Txn) error {
			require.Empty(t, must(w.Tables(tx)))
			require.WithinDuration(t, time.Now(), must(w.Dropped(tx))[0].At, time.Millisecond, "retention runs from the commit")
			return nil
		})
		require.Equal(t, w.table, definitionThen())

		w.do(w.purgeTable)
		require.Nil(t, definitionThen())
		require.True(t, sqlerr.Is(w.undropTable(w.begin()), sqlerr.UndefinedTable))
	})
}

func TestBootstrapRunsOnce(t *testing.T) {
	w := newWorld(t)
	w.do(func(tx *txn.Txn) error {
		return w.UpdateDatabase(t.Context(), tx, &Database{ID: w.database.ID, Name: "mine"})
	})
	require.NoError(t, w.Bootstrap(t.Context()))
	require.Equal(t, []*Database{{ID: w.database.ID, Name: "mine"}}, must(w.Databases(w.begin())))
}

func TestUsersAndNewerRecords(t *testing.T) {
	w := newWorld(t)
	tx, ann := w.begin(), Role{Name: "ann", Verifier: "v", Superuser: true}
	require.NoError(t, w.PutRole(t.Context(), tx, &ann))
	require.Equal(t, &ann, must(w.Role(tx, "ann")))
	require.Nil(t, must(w.Role(tx, "an")))

	tx.Put(idKey(roleRows, ann.ID), []byte{recordVersion + 1, '{', '}'})
	_, err := w.Role(tx, "ann")
	require.ErrorContains(t, err, "format 4")

	older, err := json.Marshal(ann)
	require.NoError(t, err)
	tx.Put(idKey(roleRows, ann.ID), append([]byte{oldestVersion}, older...))
	require.Equal(t, &ann, must(w.Role(tx, "ann")))
}

func TestScopeFindsNames(t *testing.T) {
	w := newWorld(t)
	s := &Scope{Catalog: w.Catalog, Txn: w.begin(), Database: w.database, Rights: &schema.Rights{Name: "ann", Superuser: true}, SearchPath: []string{"$user", "none", "public"}, TempSchema: "pg_temp_1"}
	add := func(home *Schema) schema.ID {
		home.Database = w.database.ID
		require.NoError(t, w.CreateSchema(t.Context(), s.Txn, home))
		r := &schema.Relation{Schema: home.ID, Name: "t"}
		require.NoError(t, w.CreateRelation(t.Context(), s.Txn, r))
		return r.ID
	}
	find := func(name ...string) schema.ID { return must(s.Find(name)).ID }

	add(&Schema{Name: "pg_temp_2", Temporary: true})
	require.Equal(t, w.table.ID, find("t"))
	require.Nil(t, must(s.Find([]string{"pg_temp", "t"})))
	require.Equal(t, add(&Schema{Name: "ann"}), find("t"))
	require.Equal(t, add(&Schema{Name: "pg_temp_1", Temporary: true}), find("t"))
	require.Equal(t, find("t"), find("pg_temp", "t"))
	require.Equal(t, w.table.ID, find("tarn", "public", "t"))
	require.Equal(t, "ann", must(s.CurrentSchema()).Name)
	for _, name := range [][]string{{"other", "public", "t"}, {"pg_temp_2", "t"}} {
		_, err := s.Find(name)
		require.True(t, sqlerr.Is(err, sqlerr.FeatureNotSupported), err)
	}
}

func TestTenThousandTablesInOneTransaction(t *testing.T) {
	w := newWorld(t)
	w.do(func(tx *txn.Txn) error {
		for i := range 10_000 {
			require.NoError(t, w.create(fmt.Sprint("t", i))(tx))
			require.Empty(t, must(w.Dependants(tx, w.table.ID)))
		}
		return nil
	})
	tx := w.begin()
	require.Len(t, must(w.Tables(tx)), 10_001)
	require.Less(t, testing.AllocsPerRun(100, func() { must(w.Relation(tx, w.public.ID, "t5000")) }), 30.0)
}
