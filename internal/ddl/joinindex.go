package ddl

import (
	"context"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/joinindex"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// JoinIndexSession is what join indexes need of a [Session].
type JoinIndexSession interface {
	// BindNewJoinIndex binds a query's text, and returns what its names mean.
	BindNewJoinIndex(text string) (*joinindex.Definition, []schema.ViewSource, error)
	BindJoinIndex(*schema.Relation) (*joinindex.Definition, error)
	// FillJoinIndex stores the rows of an empty index that is in the catalog.
	FillJoinIndex(context.Context, *schema.Relation) error
}

func (r *run) createJoinIndex(s *ast.CreateJoinIndex) error {
	d, sources, err := r.session.BindNewJoinIndex(s.Text)
	if err != nil {
		return at(s.Query, placeInStatement(err, &ast.CreateView{Query: s.Query, Text: s.Text}))
	}
	primary, err := primaryPlaces(d, s)
	if err != nil {
		return err
	}
	for _, scan := range d.Tables {
		if err := r.lock(scan.Table, txn.Exclusive); err != nil {
			return err
		}
	}
	if len(d.Tables) == 1 && !d.IsAggregate() {
		return r.createSingleTableJoinIndex(s, d, primary)
	}
	if s.Distribution != nil && s.Distribution.Unique {
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "only a single-table join index without aggregates can have a unique primary index").
			At(s.Distribution.Position())
	}
	home, err := r.homeFor(s.Name, false)
	if err != nil {
		return err
	}
	if home.Temporary || slices.ContainsFunc(d.Tables, func(scan *plan.Scan) bool { return scan.Table.Temporary }) {
		return sqlerr.Unsupported("a multi-table or aggregate join index that is temporary, or on a temporary table").At(s.Name.Position())
	}
	index := &schema.Relation{
		Schema: home.ID, Name: s.Name.Last(),
		JoinIndex: &schema.JoinIndex{Query: schema.View{SQL: s.Text, Sources: sources}, Layout: joinindex.Layout},
	}
	if err := r.layOutJoinIndex(index, d, primary); err != nil {
		return at(s.Name, err)
	}
	if err := r.create(index); err != nil {
		return at(s.Name, err)
	}
	for _, scan := range d.Tables {
		if len(scan.Table.JoinIndexes) >= MaxIndexes {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "a table can be in at most %d join indexes", MaxIndexes)
		}
		table := editable(scan.Table)
		table.JoinIndexes = append(table.JoinIndexes, index.ID)
		if err := r.record(table); err != nil {
			return err
		}
	}
	return r.session.FillJoinIndex(r.ctx, index)
}

// primaryPlaces returns the places in d.Values of the primary index.
func primaryPlaces(d *joinindex.Definition, s *ast.CreateJoinIndex) (places []int, err error) {
	switch {
	case len(d.Values) == 0:
		return nil, sqlerr.New(sqlerr.InvalidObjectDefinition, "a join index needs a column").At(s.Query.Position())
	case s.Distribution == nil:
		if first := slices.IndexFunc(d.Places, func(place int) bool { return place >= 0 }); first >= 0 {
			return d.Places[first : first+1], nil
		}
		return []int{0}, nil
	case s.Distribution.Kind != "hash":
		return nil, sqlerr.Unsupported("a join index without a primary index").At(s.Distribution.Position())
	}
	for _, name := range s.Distribution.Columns {
		var problem *sqlerr.Error
		switch i := slices.Index(d.Names, name.Name); {
		case i < 0:
			problem = sqlerr.New(sqlerr.UndefinedColumn, "the join index has no column %q", name.Name)
		case slices.Contains(d.Names[i+1:], name.Name):
			problem = sqlerr.New(sqlerr.AmbiguousColumn, "the join index has more than one column named %q", name.Name)
		case d.Places[i] < 0:
			problem = sqlerr.New(sqlerr.InvalidObjectDefinition, "column %q of the primary index must be in GROUP BY", name.Name)
		case slices.Contains(places, d.Places[i]):
			problem = sqlerr.New(sqlerr.DuplicateColumn, "column %q is in the primary index more than once", name.Name)
		default:
			places = append(places, d.Places[i])
			continue
		}
		return nil, problem.At(name.Position())
	}
	return places, nil
}

// layOutJoinIndex gives a relation its columns and a new tree, as package joinindex draws them.
func (r *run) layOutJoinIndex(index *schema.Relation, d *joinindex.Definition, primary []int) error {
	index.Columns, index.LastFieldID = nil, 0
	for _, c := range d.Columns() {
		index.AddColumn(c)
	}
	places := slices.Clone(primary)
	for place := range d.Values {
		if d.IsAggregate() && !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	if !d.IsAggregate() {
		places = append(places, len(d.Values))
	}
	if len(places) > MaxKeyColumns {
		return sqlerr.New(sqlerr.TooManyColumns, "a join index can have at most %d key columns", MaxKeyColumns)
	}
	var fields []schema.FieldID
	for _, place := range places {
		c := index.Columns[place]
		if err := checkKeyType(c.Name, c.Type, "join index's"); err != nil {
			return err
		}
		fields = append(fields, c.ID)
	}
	index.Distribution = schema.Distribution{Kind: "hash", Columns: fields[:len(primary)]}
	index.Primary = &schema.Index{
		Keys: columnKeys(index, fields), Hashed: firstPlaces(len(primary)), Unique: d.IsAggregate(), NullsNotDistinct: d.IsAggregate(),
	}
	_, err := r.plant(index)
	return err
}

func firstPlaces(n int) []int {
	places := make([]int, n)
	for i := range places {
		places[i] = i
	}
	return places
}

// createSingleTableJoinIndex stores the columns that the list reads, from which its expressions follow.
func (r *run) createSingleTableJoinIndex(s *ast.CreateJoinIndex, d *joinindex.Definition, primary []int) error {
	scan, table := d.Tables[0], d.Tables[0].Table
	if !namesOneTable(s.Query) || len(d.Conditions) > 0 && s.Where == nil {
		return joinindex.Refuse("a subquery or a list of column aliases").At(s.Query.Position())
	}
	if len(s.Name.Parts) > 1 {
		if home, err := r.homeFor(s.Name, false); err != nil {
			return err
		} else if home.ID != table.Schema {
			return sqlerr.Unsupported("a single-table join index outside its table's schema").At(s.Name.Position())
		}
	}
	if taken, err := r.indexNameTaken(table, s.Name.Last(), true); err != nil {
		return err
	} else if taken {
		return relationExists(s.Name.Last(), s.Name)
	}
	unique := s.Distribution != nil && s.Distribution.Unique
	index := schema.Index{Name: s.Name.Last(), Kind: schema.SingleTableJoin, Hashed: firstPlaces(len(primary)), Unique: unique, NullsNotDistinct: unique}
	var keys []schema.FieldID
	for _, place := range primary {
		column, ok := d.Values[place].(*plan.Column)
		if !ok {
			return sqlerr.Unsupported("an expression in the primary index of a single-table join index").
				WithHint("CREATE INDEX can index an expression.").At(s.Query.Position())
		}
		key, err := keyColumn(table, ast.Ident{Pos: s.Name.Pos, Name: column.Name}, "join index's", keys)
		if err != nil {
			return err
		}
		keys = append(keys, key.ID)
	}
	index.Keys = columnKeys(table, keys)
	for i, field := range scan.Fields {
		if !slices.Contains(keys, field) && d.Lists(scan.Columns[i]) {
			index.Include = append(index.Include, field)
		}
	}
	if s.Where != nil {
		var err error
		if index.Where, _, err = r.bindIndexExpression(table, s.Where, true); err != nil {
			return err
		}
	}
	return r.addIndex(table, index)
}

// namesOneTable reports whether q reads its one table directly, and by the names of its columns.
func namesOneTable(q *ast.Query) bool {
	sel, ok := q.Body.(*ast.Select)
	if !ok {
		return false
	}
	table, ok := sel.From[0].(*ast.TableRef)
	return ok && table.Alias.Columns == nil
}

// singleTableJoinIndexesUsing describes those that would go with a column.
func singleTableJoinIndexesUsing(table *schema.Relation, field schema.FieldID) (names []string) {
	for _, index := range table.AllIndexes() {
		if index.Kind == schema.SingleTableJoin && indexUses(index, field) {
			names = append(names, "join index "+parser.QuoteIdent(index.Name))
		}
	}
	return names
}

func isJoinIndex(relation *schema.Relation) bool { return relation.JoinIndex != nil }

// dropJoinIndexes runs DROP JOIN INDEX.
func (r *run) dropJoinIndexes(s *ast.Drop) error {
	for _, name := range s.Names {
		found, err := r.find(name, string(ast.JoinIndexObject), s.IfExists)
		switch {
		case found == nil:
		case isJoinIndex(found):
			err = r.dropRelation(found.ID)
		case found.IndexOn == 0:
			err = wrongKind(name, ast.JoinIndexObject)
		default:
			err = r.changeIndex(found, func(a *alteration, index *schema.Index) error {
				if index.Kind != schema.SingleTableJoin {
					return wrongKind(name, ast.JoinIndexObject).WithHint("Use DROP INDEX.")
				}
				withoutIndex(a.draft, found.Name)
				return a.releaseReferences(s.Cascade, r.describe(found))
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unlinkJoinIndex takes a relation that is being dropped off its tables' lists, if it is a join index.
func (r *run) unlinkJoinIndex(index *schema.Relation) error {
	if !isJoinIndex(index) {
		return nil
	}
	for _, source := range index.Sources() {
		table, err := r.lockByID(source.Relation)
		if table != nil {
			table = editable(table)
			table.JoinIndexes = slices.DeleteFunc(table.JoinIndexes, func(id schema.ID) bool { return id == index.ID })
			err = r.record(table)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rebuildJoinIndexes fills anew the multi-table and aggregate indexes of a table whose rows changed other
// than by a statement's writes. After a change of type, retyped gives the field of each column concerned.
func (r *run) rebuildJoinIndexes(tableID schema.ID, retyped renumbering) error {
	table, err := r.Catalog.RelationByID(r.tx, tableID)
	for i := 0; err == nil && i < len(table.JoinIndexes); i++ {
		var index *schema.Relation
		if index, err = r.lockByID(table.JoinIndexes[i]); index == nil {
			continue
		}
		if stored, affected := renumberSources(*index.JoinIndex, tableID, retyped); retyped == nil || affected {
			index = editable(index)
			index.JoinIndex = &stored
			err = r.rebuildJoinIndex(index)
		}
	}
	return err
}

// renumberSources also reports whether the index uses any of the fields.
func renumberSources(stored schema.JoinIndex, table schema.ID, retyped renumbering) (_ schema.JoinIndex, used bool) {
	stored.Query.Sources = slices.Clone(stored.Query.Sources)
	for i, source := range stored.Query.Sources {
		if source.Relation != table {
			continue
		}
		columns := slices.Clone(source.Columns)
		for j, c := range columns {
			if to, ok := retyped[c.ID]; ok && c.Used {
				columns[j].ID, used = to, true
			}
		}
		stored.Query.Sources[i].Columns = columns
	}
	return stored, used
}

// rebuildJoinIndex lays a draft out again, since its tables' types may have changed, and fills it.
func (r *run) rebuildJoinIndex(index *schema.Relation) error {
	var primary []int
	for _, field := range index.Distribution.Columns {
		primary = append(primary, index.IndexOfField(field))
	}
	d, err := r.session.BindJoinIndex(index)
	if err == nil && slices.Max(primary) >= len(d.Values) {
		err = sqlerr.New(sqlerr.InvalidObjectDefinition, "two keys of GROUP BY have become one")
	}
	if err == nil {
		err = r.layOutJoinIndex(index, d, primary)
	}
	if err != nil {
		return sqlerr.From(err).WithHint("Drop join index %s first.", parser.QuoteIdent(index.Name))
	}
	if err := r.record(index); err != nil {
		return err
	}
	return r.session.FillJoinIndex(r.ctx, index)
}
