package dictionary

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// made counts the relations whose rows have been made, and lateReads the late cells.
var made, lateReads int

// The columns of dbc.things.
const (
	anyRow = iota - 1
	idColumn
	nameColumn
	parentColumn
	lateColumn
)

func init() {
	AddTable(Table{
		Schema: "dbc", Name: "things", Columns: "id oid, name name, parent text, late int4",
		Keys: []string{"parent"}, RelationKeys: []string{"id"}, NameKeys: []string{"name"},
		OfRelation: func(d *Dictionary, r *schema.Relation, emit func(Row)) error {
			if r.System {
				return nil
			}
			made++
			parent := "none"
			for _, key := range r.ForeignKeys {
				if p := d.Relation(key.Parent); p != nil {
					parent = p.Name
				}
			}
			emit(Row{r.ID, r.Name, parent, Late(func(d *Dictionary) (any, error) { d.Env(); lateReads++; return lateReads, nil })})
			return nil
		},
	})
	AddTable(Table{Schema: "dbc", Name: "broken", Columns: "n int4", Rows: func(_ *Dictionary, emit func(Row)) error {
		emit(Row{true})
		return nil
	}})
}

var (
	superuser = &schema.Rights{Role: schema.FirstUser, Superuser: true}
	stranger  = &schema.Rights{Role: 99, Inherited: []schema.ID{99}}
)

// world is a new system, and a cache of it.
type world struct {
	require.TestingT
	*catalog.Catalog
	txns     *txn.Manager
	cache    *Cache
	database *catalog.Database
	public   *catalog.Schema
}

func newWorld(t interface {
	require.TestingT
	Cleanup(func())
}, memory int64) *world {
	store := must(bfs.Open("bfs", bfs.Options{FS: vfs.NewMem()}))
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	w := &world{TestingT: t, txns: txn.NewManager(store), cache: NewCache(memory)}
	w.Catalog = catalog.New(w.txns)
	require.NoError(t, w.Bootstrap(context.Background()))
	w.do(func(tx *txn.Txn) {
		w.database = must(w.Database(tx, catalog.DefaultDatabase))
		w.public = must(w.Schema(tx, w.database.ID, catalog.DefaultSchema))
	})
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) do(change func(*txn.Txn)) {
	require.NoError(w, w.txns.Update(context.Background(), func(tx *txn.Txn) error {
		change(tx)
		return nil
	}))
}

func (w *world) create(tx *txn.Txn, name string, owner, parent schema.ID) schema.ID {
	r := &schema.Relation{Schema: w.public.ID, Name: name, Guard: schema.Guard{Owner: owner}, ForeignKeys: []schema.ForeignKey{{Parent: parent}}}
	require.NoError(w, w.CreateRelation(context.Background(), tx, r))
	return r.ID
}

func (w *world) open(cache *Cache, tx *txn.Txn, rights *schema.Rights) *Dictionary {
	var epoch uint64
	if changed := w.txns.CatalogChanged(); changed <= tx.Timestamp() && !tx.WroteSpace(bfs.CatalogSpace) {
		epoch = uint64(changed) + 1
	}
	scope := &catalog.Scope{Catalog: w.Catalog, Txn: tx, Database: w.database, SearchPath: []string{"public"}, Rights: rights}
	return cache.Open(Statement{Ctx: context.Background(), Scope: scope, Epoch: epoch})
}

// things returns "name of parent" for the rows that have a value in a key.
func (w *world) things(d *Dictionary, key int, value types.Value) (rows []string) {
	var name, parent types.Value
	require.NoError(w, d.Read(&types.SystemRead{
		Table: uint64(BuiltIn("dbc", "things").ID), Key: key, Value: value,
		Columns: []int{nameColumn, parentColumn}, Into: []*types.Value{&name, &parent},
		Next: func() error {
			rows = append(rows, name.Str()+" of "+parent.Str())
			return nil
		},
	}))
	return rows
}

// cost returns how many relations' rows a read has to make.
func (w *world) cost(key int, value types.Value) int {
	before := made
	w.do(func(tx *txn.Txn) { w.things(w.open(w.cache, tx, superuser), key, value) })
	return made - before
}

func TestOnlyWhatIsWantedAndHasChangedIsMade(t *testing.T) {
	w := newWorld(t, 1<<20)
	var first schema.ID
	w.do(func(tx *txn.Txn) {
		first = w.create(tx, "first", 0, 0)
		w.create(tx, "child", 0, first)
		for i := range 48 {
			w.create(tx, fmt.Sprint("t", i), 0, 0)
		}
	})
	require.Equal(t, 1, w.cost(idColumn, types.NewInt(int64(first))))
	require.Equal(t, 1, w.cost(nameColumn, types.NewString("child")))
	require.Equal(t, 48, w.cost(anyRow, types.Null))
	require.Zero(t, w.cost(parentColumn, types.NewString("first")))

	w.do(func(tx *txn.Txn) { w.create(tx, "another", 0, 0) })
	require.Equal(t, 1, w.cost(anyRow, types.Null))
	w.do(func(tx *txn.Txn) {
		renamed := *must(w.RelationByID(tx, first))
		renamed.Name = "second"
		require.NoError(t, w.UpdateRelation(t.Context(), tx, &renamed))
	})
	require.Equal(t, 2, w.cost(anyRow, types.Null), "the table and its child")

	w.do(func(tx *txn.Txn) {
		for i, before := 0, made; i < 5; i++ {
			w.create(tx, fmt.Sprint("own", i), 0, 0)
			require.Len(t, w.things(w.open(w.cache, tx, superuser), anyRow, types.Null), 52+i)
			require.Equal(t, i+1, made-before)
		}
	})
}

// TestTheCacheChangesNoAnswer reads through one cache from a writer and an old snapshot, as two roles.
func TestTheCacheChangesNoAnswer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, rapid.SampledFrom([]int64{0, 4 << 10, 1 << 20}).Draw(t, "memory"))
		begin := func(level txn.Isolation) *txn.Txn {
			tx := w.txns.Begin(level)
			tx.StartStatement()
			return tx
		}
		writer, reader := begin(txn.ReadCommitted), begin(txn.RepeatableRead)
		defer func() { writer.Rollback(); reader.Rollback() }()
		savepoint, names := writer.Savepoint(), 0
		newName := func() string { names++; return fmt.Sprint("t", names) }
		existing := func(t *rapid.T) *schema.Relation {
			all := must(w.Relations(writer, w.public.ID))
			if len(all) == 0 {
				w.create(writer, newName(), stranger.Role, 0)
				all = must(w.Relations(writer, w.public.ID))
			}
			return all[rapid.IntRange(0, len(all)-1).Draw(t, "relation")]
		}
		owners := rapid.SampledFrom([]schema.ID{stranger.Role, schema.FirstUser})
		t.Repeat(map[string]func(*rapid.T){
			"create": func(t *rapid.T) { w.create(writer, newName(), owners.Draw(t, "owner"), existing(t).ID) },
			"alter": func(t *rapid.T) {
				r := *existing(t)
				r.Name, r.Owner = newName(), owners.Draw(t, "owner")
				require.NoError(t, w.UpdateRelation(t.Context(), writer, &r))
			},
			"drop":      func(t *rapid.T) { require.NoError(t, w.DropRelation(t.Context(), writer, existing(t).ID)) },
			"savepoint": func(*rapid.T) { savepoint = writer.Savepoint() },
			"undo":      func(*rapid.T) { writer.RollbackTo(savepoint) },
			"commit": func(t *rapid.T) {
				require.NoError(t, writer.Commit(t.Context()))
				writer = begin(txn.ReadCommitted)
				savepoint = writer.Savepoint()
			},
			"new snapshot": func(*rapid.T) {
				reader.Rollback()
				reader = begin(txn.RepeatableRead)
			},
			"collect": func(t *rapid.T) { require.NoError(t, w.Collect(w.txns.OldestActive())) },
			"": func(t *rapid.T) {
				tx := []*txn.Txn{writer, reader}[rapid.IntRange(0, 1).Draw(t, "transaction")]
				w.checkAgainstCatalog(tx, rapid.SampledFrom([]*schema.Rights{superuser, stranger}).Draw(t, "role"))
			},
		})
	})
}

func (w *world) checkAgainstCatalog(tx *txn.Txn, rights *schema.Rights) {
	tx.StartStatement()
	d := w.open(w.cache, tx, rights)
	var all, orphans []string
	for _, r := range must(w.Relations(tx, w.public.ID)) {
		var row []string
		if parent := must(w.RelationByID(tx, r.ForeignKeys[0].Parent)); rights.Sees(r) && parent != nil && rights.Sees(parent) {
			row = []string{r.Name + " of " + parent.Name}
		} else if rights.Sees(r) {
			row = []string{r.Name + " of none"}
			orphans = append(orphans, row...)
		}
		require.Equal(w, row, w.things(d, idColumn, types.NewInt(int64(r.ID))))
		require.Equal(w, row, w.things(d, nameColumn, types.NewString(r.Name)))
		all = append(all, row...)
	}
	require.ElementsMatch(w, all, w.things(d, anyRow, types.Null))
	require.ElementsMatch(w, orphans, w.things(d, parentColumn, types.NewString("none")))
	var held int64
	for _, s := range w.cache.shelves {
		held += s.bytes.Load()
	}
	require.LessOrEqual(w, held, w.cache.limit)
}

func TestALookupAfterDDLCostsTheSameInAnyCatalog(t *testing.T) {
	allocations := func(tables int, rights *schema.Rights) float64 {
		w := newWorld(t, 1<<20)
		create := func(tx *txn.Txn) string {
			tables--
			w.create(tx, fmt.Sprint("t", tables), stranger.Role, 0)
			return fmt.Sprint("t", tables)
		}
		w.do(func(tx *txn.Txn) {
			for tables > 0 {
				create(tx)
			}
		})
		return testing.AllocsPerRun(200, func() {
			w.do(func(tx *txn.Txn) {
				name := create(tx)
				require.Len(t, w.things(w.open(w.cache, tx, rights), nameColumn, types.NewString(name)), 1)
			})
		})
	}
	for _, rights := range []*schema.Rights{superuser, stranger} {
		require.Less(t, allocations(2000, rights), 1.5*allocations(10, rights))
	}
}

func TestCollectingTheCatalogLeavesTheCacheAbleToFollow(t *testing.T) {
	w := newWorld(t, 1<<20)
	require.NoError(t, w.cache.Warm(t.Context(), w.Catalog, w.txns))
	w.do(func(tx *txn.Txn) { w.create(tx, "t", 0, 0) })
	require.NoError(t, w.Collect(w.txns.OldestActive()))
	w.do(func(tx *txn.Txn) {
		_, _, known, err := w.Changes(tx, w.cache.directoryOf(w.Catalog, w.database.ID).latest.Load().version)
		require.NoError(t, err)
		require.True(t, known)
	})
}

func TestALateCellThatReadsTheSessionIsComputedForEachRead(t *testing.T) {
	w := newWorld(t, 1<<20)
	w.do(func(tx *txn.Txn) { w.create(tx, "t", 0, 0) })
	before := lateReads
	w.cost(anyRow, types.Null)
	require.Equal(t, before, lateReads)
	for i := range 2 {
		w.do(func(tx *txn.Txn) {
			var late types.Value
			require.NoError(t, w.open(w.cache, tx, superuser).Read(&types.SystemRead{
				Table: uint64(BuiltIn("dbc", "things").ID), Key: anyRow, Columns: []int{lateColumn}, Into: []*types.Value{&late}, Next: func() error { return nil },
			}))
			require.EqualValues(t, before+i+1, late.Int())
		})
	}
}

func TestASchemaShowsThroughWhatIsInIt(t *testing.T) {
	w := newWorld(t, 1<<20)
	w.do(func(tx *txn.Txn) {
		home := &catalog.Schema{Database: w.database.ID, Name: "Private", Guard: schema.Guard{Owner: schema.FirstUser}}
		require.NoError(t, w.CreateSchema(t.Context(), tx, home))
		require.Nil(t, w.open(w.cache, tx, stranger).Schema(home.ID))
		r := &schema.Relation{Schema: home.ID, Name: "mine", Guard: schema.Guard{Owner: stranger.Role}}
		require.NoError(t, w.CreateRelation(t.Context(), tx, r))
		d := w.open(w.cache, tx, stranger)
		require.True(t, slices.ContainsFunc(d.Schemas(), func(s *catalog.Schema) bool { return s.ID == home.ID }))
		require.Equal(t, `"Private".mine`, d.QualifiedName(r))
		require.Equal(t, "t", d.QualifiedName(must(w.RelationByID(tx, w.create(tx, "t", stranger.Role, 0)))))
	})
}

func TestMalformedRowsFail(t *testing.T) {
	w := newWorld(t, 1<<20)
	w.do(func(tx *txn.Txn) {
		err := w.open(w.cache, tx, superuser).Read(&types.SystemRead{Table: uint64(BuiltIn("dbc", "broken").ID), Key: anyRow})
		require.True(t, sqlerr.Is(err, sqlerr.InternalError), err)
	})
}
