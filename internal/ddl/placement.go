package ddl

import (
	"reflect"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// MaxUnaskedMove is the size in bytes from which a table of unstated storage stays in OFS.
const MaxUnaskedMove = 10 << 30

// placeIn says which store holds a table's rows. [arrange] works out the rest.
func placeIn(table *schema.Relation, bfs bool) {
	if !bfs {
		demotePrimary(table)
		table.Primary, table.Distribution.Name = nil, "" // In OFS no index has that name.
	} else if !table.InBFS() {
		table.Primary, table.LocalDisk = &schema.Index{}, false
	}
}

// stateStorage applies STORAGE = name.
func stateStorage(table *schema.Relation, name string, place ast.Node) error {
	if name != "td_ndsstorage" && name != "td_ofsstorage" {
		return sqlerr.New(sqlerr.InvalidParameterValue, "there is no storage named %q", name).
			WithHint("Use TD_NDSSTORAGE or TD_OFSSTORAGE, or leave STORAGE out.").At(place.Position())
	}
	table.StorageStated = true
	placeIn(table, name == "td_ndsstorage")
	return nil
}

// wantsBFS reports whether a table has anything that serves keyed requests.
func wantsBFS(table *schema.Relation) bool {
	return table.Distribution.PrimaryIndex || table.Partitioning != nil ||
		slices.ContainsFunc(table.Indexes, func(index schema.Index) bool { return index.Kind != schema.SingleTableJoin }) ||
		slices.ContainsFunc(table.ForeignKeys, func(key schema.ForeignKey) bool { return !key.NotEnforced })
}

// wantsOFS reports whether a table has been given what a move would lose: a layout of objects, or a retention of its own.
func wantsOFS(table *schema.Relation) bool {
	return len(table.OrderBy)+len(table.PartitionBy) > 0 || table.Retention > 0 && table.Retention != defaultRetention(table)
}

// preferBFS moves a table of unstated storage that has just gained what wants BFS, unless it is too large.
func (a *alteration) preferBFS() error {
	if a.draft.InBFS() || a.draft.StorageStated || wantsOFS(a.draft) || !wantsBFS(a.draft) {
		return nil
	}
	if a.stored.InOFS() {
		size, err := a.Tables.Bytes(a.ctx, a.tx, a.stored)
		if size >= MaxUnaskedMove || err != nil {
			return err
		}
	}
	placeIn(a.draft, true)
	a.notify(sqlerr.New(sqlerr.SuccessfulCompletion, "table %q moves to row storage (BFS), where its time travel ends", a.draft.Name).
		WithHint("To keep a table in OFS with its keys and indexes, state orientation = column first."))
	return nil
}

// arrange gives a BFS table the primary index that its distribution, keys and partitions call for.
// The tree is kept if its entries would be the same.
func arrange(table *schema.Relation) {
	if !table.InBFS() {
		return
	}
	old := *table.Primary
	demotePrimary(table)
	var primary schema.Index
	hashed := table.Distribution.Columns
	if i := choosePrimary(table, old.Name); i >= 0 {
		primary, table.Distribution.Name = table.Indexes[i], ""
		table.Indexes = slices.Delete(table.Indexes, i, i+1)
		if len(hashed) == 0 {
			hashed = keyFields(&primary)
		}
	} else {
		if len(hashed) == 0 {
			hashed = table.ImpliedPrimaryIndex()
		}
		primary = schema.Index{Name: table.Distribution.Name, Keys: columnKeys(table, hashed)}
	}
	if table.Partitioning != nil {
		primary.Keys = append([]schema.IndexKey{partitionKey}, primary.Keys...)
	}
	primary.Tree, primary.Hashed = 0, nil
	for _, field := range hashed {
		primary.Hashed = append(primary.Hashed, slices.IndexFunc(primary.Keys, func(k schema.IndexKey) bool { return k.Column == field }))
	}
	if sameEntries(&old, &primary) {
		primary.Tree = old.Tree
	}
	table.Primary = &primary
}

func sameEntries(a, b *schema.Index) bool {
	return a.Unique == b.Unique && a.NullsNotDistinct == b.NullsNotDistinct && slices.Equal(a.Hashed, b.Hashed) &&
		slices.EqualFunc(a.Keys, b.Keys, func(x, y schema.IndexKey) bool { return reflect.DeepEqual(x, y) })
}

// demotePrimary lists a unique primary index among the others, as the USI that it would otherwise be.
func demotePrimary(table *schema.Relation) {
	if table.InBFS() && table.Primary.Unique {
		table.Indexes = slices.Insert(table.Indexes, 0, asSecondary(*table.Primary))
		table.Primary = &schema.Index{}
	}
}

// asSecondary returns the definition of a key or index, with no tree yet.
func asSecondary(index schema.Index) schema.Index {
	index.Tree = 0
	index.Keys = slices.DeleteFunc(slices.Clone(index.Keys), func(k schema.IndexKey) bool { return k.Partition })
	if index.Unique && index.Kind != schema.SingleTableJoin {
		index.Hashed = make([]int, len(index.Keys))
		for i := range index.Hashed {
			index.Hashed[i] = i
		}
	}
	return index
}

// choosePrimary returns the place of the unique key by which a table's rows can be kept, or -1.
// The primary key comes first, and then the one named current, which saves a copy.
func choosePrimary(table *schema.Relation, current string) int {
	d, best := table.Distribution, -1
	for i := range table.Indexes {
		index := &table.Indexes[i]
		if !isConstraint(index) && index.Kind != schema.UniquePrimaryIndex || index.Over != nil {
			continue
		}
		fields := keyFields(index)
		suits := subset(d.Columns, fields) && subset(table.Partitioning.Columns(), fields)
		switch {
		case d.PrimaryIndex:
			suits = suits && len(fields) == len(d.Columns)
		case d.Stated && d.Kind == "roundrobin":
			suits = false
		case index.Name != current:
			suits = suits && !slices.ContainsFunc(fields, func(f schema.FieldID) bool { return !table.Columns[table.IndexOfField(f)].NotNull })
		}
		if suits && index.Kind == schema.PrimaryKey {
			return i
		} else if suits && best < 0 {
			best = i
		}
	}
	return best
}

// setDistribution applies DISTRIBUTE BY, or a primary index.
func (r *run) setDistribution(table *schema.Relation, d *ast.Distribution) error {
	fields, err := keyColumns(table, d.Columns, "distribution")
	if err != nil {
		return err
	}
	for _, index := range table.AllIndexes() {
		if index.Kind == schema.UniquePrimaryIndex {
			withoutIndex(table, index.Name)
			break
		}
	}
	table.Distribution = schema.Distribution{Kind: d.Kind, Columns: fields, Stated: true, PrimaryIndex: d.PrimaryIndex && len(fields) > 0}
	if d.Name != "" && findIndex(table, d.Name) != nil && table.Primary != findIndex(table, d.Name) {
		return relationExists(d.Name, d)
	}
	if !d.Unique {
		table.Distribution.Name = d.Name
		return nil
	}
	// A unique primary index admits one NULL, as each of its keys must lead to one row.
	index := schema.Index{Name: d.Name, Kind: schema.UniquePrimaryIndex, Keys: columnKeys(table, fields), Unique: true, NullsNotDistinct: true}
	if key := primaryKey(table); key != nil && sameSet(keyFields(key), fields) {
		return nil
	}
	if index.Name == "" {
		if index.Name, err = r.chooseIndexName(table, &index); err != nil {
			return err
		}
	}
	return at(d, appendIndex(table, index))
}

func (a *alteration) redistribute(d *ast.Distribution) error {
	if err := a.setDistribution(a.draft, d); err != nil {
		return err
	}
	if err := a.releaseReferences(false, "the unique primary index of "+a.describe(a.draft)); err != nil || !d.PrimaryIndex {
		return err
	}
	return a.preferBFS()
}
