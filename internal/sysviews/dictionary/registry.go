package dictionary

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// The ids of the schemas that are built in.
const (
	CatalogSchema     schema.ID = 11
	InformationSchema schema.ID = 13000
	DBCSchema         schema.ID = 13001
)

// What is built in has an id below firstUserID, and from firstGivenID if it states none.
const firstGivenID, firstUserID = 7000, 16384

var systemSchemas = []*catalog.Schema{
	systemSchema(CatalogSchema, catalog.SystemSchema), systemSchema(InformationSchema, "information_schema"), systemSchema(DBCSchema, "dbc"),
}

func systemSchema(id schema.ID, name string) *catalog.Schema {
	open := schema.Grant{Grantee: schema.Public, Grantor: schema.FirstUser, Privileges: schema.Usage}
	return &catalog.Schema{ID: id, Name: name, Guard: schema.Guard{Owner: schema.FirstUser, Grants: []schema.Grant{open}}}
}

// Table describes a system table. Its rows are those of Rows, and then those of OfRelation.
type Table struct {
	Schema, Name string
	ID           schema.ID // If 0, it follows from the name.
	Columns      string    // Such as "oid oid, relname name, relacl aclitem[]".
	Keys         []string  // The columns that queries look rows up by, or join on.

	Rows func(d *Dictionary, emit func(Row)) error
	// OfRelation is called for each relation that the role sees, those that are built in too.
	OfRelation func(d *Dictionary, r *schema.Relation, emit func(Row)) error
	// RelationKeys are keys in which OfRelation puts only r's id, or that of one of r's labels or columns.
	// NameKeys hold only r's name. A lookup by either calls OfRelation for no other relation.
	RelationKeys, NameKeys []string
	// Live says that the rows depend on more than the catalog and the role, so they last for one statement.
	Live bool
}

// builtIn is a system table or view.
type builtIn struct {
	Table
	relation  *schema.Relation
	described sync.Once // A view's columns are found when they are first wanted.

	slot int       // Its place among a relation's cached rows.
	keys []keyKind // By column.
	// What was last seen of its size, for estimates.
	ownRows, relationRows atomic.Int64
	distinct              []atomic.Int64
}

type keyKind uint8

const (
	notKey keyKind = iota
	plainKey
	relationKey
	nameKey
)

type qualifiedName struct{ schema, name string }

// These are filled while packages initialise, and only read afterwards.
var (
	byName     = map[qualifiedName]*builtIn{}
	tableSlots int
)

// AddTable registers a table. Like the other Add functions it is for init, and panics at a malformed definition.
func AddTable(t Table) {
	b := register(t)
	b.relation.Columns = parseColumns(t.Columns)
	b.keys, b.distinct = make([]keyKind, len(b.relation.Columns)), make([]atomic.Int64, len(b.relation.Columns))
	for kind, names := range [...][]string{plainKey: t.Keys, relationKey: t.RelationKeys, nameKey: t.NameKeys} {
		for _, name := range names {
			at := b.relation.IndexOf(name)
			if at < 0 {
				panic("dictionary: " + t.Name + " has no column " + name)
			}
			b.keys[at] = keyKind(kind)
		}
	}
	if t.Rows != nil || t.OfRelation != nil {
		b.slot = tableSlots
		tableSlots++
	}
}

// AddView registers a view, whose text names only system relations, each with its schema.
func AddView(schemaName, name string, id schema.ID, sql string) {
	register(Table{Schema: schemaName, Name: name, ID: id}).relation.View = &schema.View{SQL: sql, Invoker: true}
}

func register(t Table) *builtIn {
	home := slices.IndexFunc(systemSchemas, func(s *catalog.Schema) bool { return s.Name == t.Schema })
	name := qualifiedName{t.Schema, t.Name}
	if home < 0 || byName[name] != nil {
		panic("dictionary: " + t.Schema + "." + t.Name + " is defined twice, or outside the system's schemas")
	}
	readable := schema.Grant{Grantee: schema.Public, Grantor: schema.FirstUser, Privileges: schema.Select}
	byName[name] = &builtIn{Table: t, relation: &schema.Relation{
		ID: t.ID, Schema: systemSchemas[home].ID, Name: t.Name, System: true,
		Guard: schema.Guard{Owner: schema.FirstUser, Grants: []schema.Grant{readable}},
	}}
	return byName[name]
}

// parseColumns reads a list of names and types. A name may hold blanks.
func parseColumns(list string) (columns []schema.Column) {
	for item := range strings.SplitSeq(list, ",") {
		words := strings.Fields(item)
		t, err := types.Named(words[len(words)-1], nil)
		if err != nil || len(words) < 2 {
			panic("dictionary: malformed column " + item)
		}
		columns = append(columns, schema.Column{ID: schema.FieldID(len(columns) + 1), Name: strings.Join(words[:len(words)-1], " "), Type: t})
	}
	return columns
}

// byID gives an id to each relation that lacks one. Users' views keep such ids, so each
// is a hash of the name, which adding other relations does not change unless two collide.
var byID = sync.OnceValue(func() map[schema.ID]*builtIn {
	all := map[schema.ID]*builtIn{}
	var unnumbered []*builtIn
	for _, b := range byName {
		switch {
		case b.ID == 0:
			unnumbered = append(unnumbered, b)
		case all[b.ID] != nil:
			panic("dictionary: " + b.Name + " has the id of " + all[b.ID].Name)
		default:
			all[b.ID] = b
		}
	}
	slices.SortFunc(unnumbered, func(a, b *builtIn) int { return cmp.Or(cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Name, b.Name)) })
	for _, b := range unnumbered {
		for hash := crc32.ChecksumIEEE([]byte(b.Schema + "." + b.Name)); b.ID == 0 || all[b.ID] != nil; hash++ {
			b.ID = firstGivenID + schema.ID(hash%(firstUserID-firstGivenID))
		}
		b.relation.ID, all[b.ID] = b.ID, b
	}
	return all
})

// BuiltIn returns the system table or view of that name, or nil.
func BuiltIn(schemaName, name string) *schema.Relation {
	return byName[qualifiedName{schemaName, name}].definition()
}

// BuiltInByID returns the system table or view with that id, or nil.
func BuiltInByID(id schema.ID) *schema.Relation {
	if id >= firstUserID {
		return nil
	}
	return byID()[id].definition()
}

func (b *builtIn) definition() *schema.Relation {
	if b == nil {
		return nil
	}
	b.described.Do(func() {
		if byID(); b.relation.View != nil {
			// A view that does not bind has no columns, and tells why to whoever reads it.
			b.relation.Columns, _ = viewColumns(b.relation.View.SQL)
		}
	})
	return b.relation
}

// builtInRelations returns them all, by id.
var builtInRelations = sync.OnceValue(func() (all []*schema.Relation) {
	for _, b := range byID() {
		all = append(all, b.definition())
	}
	slices.SortFunc(all, func(a, b *schema.Relation) int { return cmp.Compare(a.ID, b.ID) })
	return all
})

// Statistics estimates a system table from what was last seen of it. Its keys, and no other columns, have a count of distinct values.
func Statistics(table *schema.Relation) *schema.Statistics {
	const guessedRows, rowsPerValue = 1000, 10
	b := byID()[table.ID]
	s := &schema.Statistics{Columns: map[schema.FieldID]schema.ColumnStatistics{}}
	if b.Rows != nil {
		s.Rows = cmp.Or(b.ownRows.Load(), guessedRows/rowsPerValue)
	}
	if b.OfRelation != nil {
		s.Rows += max(b.relationRows.Load(), guessedRows)
	}
	for i, kind := range b.keys {
		c, distinct := table.Columns[i], b.distinct[i].Load()
		switch {
		case kind == notKey:
			continue
		case c.Name == "oid":
			distinct = s.Rows
		case kind != plainKey:
			distinct = s.Rows / 2
		case distinct == 0:
			distinct = s.Rows / rowsPerValue
		}
		s.Columns[c.ID] = schema.ColumnStatistics{Distinct: max(distinct, 1)}
	}
	return s
}
