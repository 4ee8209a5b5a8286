package binder

import (
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/joinindex"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// A join index is always bound in definitionEnv, so that it means the same to every
// session. A new one must mean the same in contraryEnv too.
var (
	definitionEnv = &types.Env{Zone: time.FixedZone("", -12*3600), Now: time.Unix(1e9, 0), StatementStart: time.Unix(1e9, 0)}
	contraryEnv   = &types.Env{Zone: time.FixedZone("", 14*3600), Now: time.Unix(2e9, 1e6), StatementStart: time.Unix(2e9, 1e6)}
)

// impersonal is a catalog that refuses what depends on a connection.
type impersonal struct{ Catalog }

func (impersonal) Setting(string) (string, error) { return "", joinindex.Refuse("a setting") }

var errPersonal = joinindex.Refuse("a fact about the connection")

func (impersonal) Caller() (Caller, error) { return Caller{}, errPersonal }

func (impersonal) Identity() (Identity, error) { return Identity{}, errPersonal }

// NewJoinIndex binds the text of a new join index, and returns what its names mean.
// Positions in an error are places in the text.
func (b *Binder) NewJoinIndex(text string) (_ *joinindex.Definition, _ []schema.ViewSource, err error) {
	defer catch(&err)
	view := &viewContext{defining: true}
	d := b.joinIndexText(text, view, definitionEnv)
	contrary := b.joinIndexText(text, &viewContext{defining: true}, contraryEnv)
	if !joinindex.SameMeaning(d.JoinIndex, contrary.JoinIndex) {
		check(joinindex.Refuse("a value that depends on the clock or the time zone").
			WithHint("Write each time with its offset."), nil)
	}
	for _, source := range view.sources {
		relation, err := b.Catalog.RelationByID(source.Relation)
		check(err, nil)
		if !relation.IsTable() {
			check(joinindex.Refuse("a source that is not a table"), nil)
		} else if !b.rights().Owns(relation.Guard) {
			check(schema.NotOwner(relation.Kind(), relation.Name), nil)
		}
	}
	return d, view.sources, nil
}

// JoinIndex binds the definition of a multi-table or aggregate join index.
func (b *Binder) JoinIndex(index *schema.Relation) (_ *joinindex.Definition, err error) {
	defer catch(&err)
	return b.joinIndex(index), nil
}

func (b *Binder) joinIndex(index *schema.Relation) (d *joinindex.Definition) {
	if index.JoinIndex.Layout > joinindex.Layout {
		panic(errorAt(nil, sqlerr.FeatureNotSupported, "join index %q was made by a newer version of the server", index.Name))
	}
	stored := index.JoinIndex.Query
	elsewhere(nil, func() { d = b.joinIndexText(stored.SQL, &viewContext{sources: stored.Sources}, definitionEnv) })
	d.Relation = index
	return d
}

func (b *Binder) joinIndexText(text string, view *viewContext, env *types.Env) *joinindex.Definition {
	q := storedQuery(text)
	if sel, ok := q.Body.(*ast.Select); ok && view.defining {
		if sel.Distinct {
			check(joinindex.Refuse("DISTINCT"), sel)
		}
		b.needOwnTables(sel.From...)
		sel.Items = slices.DeleteFunc(sel.Items, func(item ast.SelectItem) bool { return b.isRowID(item, sel) })
	}
	if view.defining { // With its maker's rights first, so that no error tells of another's table.
		(&Binder{Catalog: b.Catalog, Env: env, view: &viewContext{defining: true}}).query(q, nil)
	}
	own := &Binder{Catalog: impersonal{b.Catalog}, Env: env, view: view, authority: unchecked}
	d, err := joinindex.Define(own.finish(own.query(q, nil)))
	check(err, nil)
	return d
}

// needOwnTables refuses others' tables, and such sources as a partition, which ALTER TABLE could change under the index.
func (b *Binder) needOwnTables(from ...ast.TableExpr) {
	for _, item := range from {
		switch item := item.(type) {
		case *ast.TableRef:
			if item.Partition != nil {
				check(joinindex.Refuse("a partition by name"), item)
			}
			if item.Sample != nil {
				check(joinindex.Refuse("TABLESAMPLE"), item)
			}
			if t := b.relation(item, nil); !t.IsTable() {
				check(joinindex.Refuse("a source that is not a table"), item)
			} else if !b.rights().Owns(t.Guard) {
				check(schema.NotOwner(t.Kind(), t.Name), item)
			}
		case *ast.Join:
			b.needOwnTables(item.Left, item.Right)
		default:
			check(joinindex.Refuse("a subquery or a function in FROM"), item)
		}
	}
}

// isRowID reports whether an item is ROWID, which every entry of a single-table join index has anyway.
func (b *Binder) isRowID(item ast.SelectItem, sel *ast.Select) bool {
	column, ok := item.Expr.(*ast.ColumnRef)
	if !ok || column.Last() != "rowid" {
		return false
	}
	_, visible := (&Binder{Catalog: b.Catalog, Env: b.Env}).from(sel.From, nil, names{}, nil)
	if slices.Contains(fieldNames(visible.fields), "rowid") {
		return false
	}
	if len(visible.tables) != 1 || sel.GroupBy != nil {
		check(sqlerr.Unsupported("ROWID in a multi-table or aggregate join index").WithHint("List the columns that queries need."), column)
	}
	return true
}

// joinIndexesFor returns the multi-table and aggregate join indexes all of whose tables q reads.
func (b *Binder) joinIndexesFor(q *plan.Query) (indexes []*plan.JoinIndex) {
	var tables, candidates []schema.ID
	plan.EachScan(q.Input, func(scan *plan.Scan) {
		if scan.AsOf == 0 && len(scan.Table.JoinIndexes) > 0 && b.onlyAMPs() == nil {
			tables, candidates = append(tables, scan.Table.ID), append(candidates, scan.Table.JoinIndexes...)
		}
	})
	slices.Sort(candidates)
	unread := func(source schema.ViewSource) bool { return !slices.Contains(tables, source.Relation) }
	for _, index := range b.joinIndexRelations(slices.Compact(candidates)) {
		if !slices.ContainsFunc(index.JoinIndex.Query.Sources, unread) {
			indexes = append(indexes, b.joinIndex(index).JoinIndex)
		}
	}
	return indexes
}

// joinIndexRelations leaves out those that were dropped, as an undropped table may still list them.
func (b *Binder) joinIndexRelations(ids []schema.ID) (relations []*schema.Relation) {
	for _, id := range ids {
		index, err := b.Catalog.RelationByID(id)
		check(err, nil)
		if index != nil {
			relations = append(relations, index)
		}
	}
	return relations
}

// upkeep returns the multi-table and aggregate join indexes that changes to t must reach.
func (b *Binder) upkeep(t *schema.Relation) (all []*plan.Upkeep) {
	for _, relation := range b.joinIndexRelations(t.JoinIndexes) {
		u := &plan.Upkeep{Index: b.joinIndex(relation).JoinIndex}
		u.Table = slices.IndexFunc(u.Index.Tables, func(scan *plan.Scan) bool { return scan.Table.ID == t.ID })
		for _, field := range u.Index.Tables[u.Table].Fields {
			u.Places = append(u.Places, t.IndexOfField(field))
		}
		all = append(all, u)
	}
	return all
}
