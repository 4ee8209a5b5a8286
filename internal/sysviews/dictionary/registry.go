package dictionary

import (
	"cmp"
	"fmt"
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
	ID           schema.ID // If 0, it follows from the name. Users' views store it, so it must never change.
	Columns      string    // Such as "oid oid, relname name, relacl aclitem[]".
	Keys         []string  // The columns that queries look rows up by, or join on.

	Rows func(d *Dictionary, emit func(Row)) error
	// OfRelation is called for each relation that the role sees, those that are built in too.
	OfRelation func(d *Dictionary, r *schema.Relation, emit func(Row)) error
	// A lookup by one of these calls OfRelation only for the relations that can have the value. In RelationKeys it puts only the id of
	// r, or of one of its indexes, constraints, defaults, policies or rule; in NameKeys only the name of r, or of one of its indexes or
	// constraints. MentionKeys are as RelationKeys, but may also hold such an id of a relation that r refers to, or what is no relation's.
	RelationKeys, NameKeys, MentionKeys []string
	// Live says that the rows depend on more than the catalog and the role, so they last for one statement.
	Live bool
	// Stream takes the place of Rows and OfRelation.
	Stream *Stream
}

// builtIn is a system table.
type builtIn struct {
	Table
	relation *schema.Relation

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
	mentionKey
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
	for kind, names := range [...][]string{plainKey: t.Keys, relationKey: t.RelationKeys, nameKey: t.NameKeys, mentionKey: t.MentionKeys} {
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

func register(t Table) *builtIn {
	home := slices.IndexFunc(systemSchemas, func(s *catalog.Schema) bool { return s.Name == t.Schema })
	name := qualifiedName{t.Schema, t.Name}
	if home < 0 || byName[name] != nil {
		panic("dictionary: " + t.Schema + "." + t.Name + " is defined twice, or outside the system's schemas")
	}
	readable := schema.Grant{Grantee: schema.Public, Grantor: schema.FirstUser, Privileges: schema.Select}
	if t.ID == 0 {
		t.ID = firstGivenID + schema.ID(crc32.ChecksumIEEE([]byte(t.Schema+"."+t.Name))%(firstUserID-firstGivenID))
	}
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

// byID refuses a collision, since settling it here could move an id that a user's view has stored.
var byID = sync.OnceValue(func() map[schema.ID]*builtIn {
	all := map[schema.ID]*builtIn{}
	for _, b := range byName {
		if other := all[b.ID]; other != nil {
			panic(fmt.Sprintf("dictionary: %s and %s both have the id %d; state another for the newer", b.Name, other.Name, b.ID))
		}
		all[b.ID] = b
	}
	return all
})

// BuiltIn returns the system table of that name, or nil.
func BuiltIn(schemaName, name string) *schema.Relation {
	return byName[qualifiedName{schemaName, name}].definition()
}

// BuiltInByID returns the system table with that id, or nil.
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
	const guessedRows, guessedSchemas, rowsPerValue = 1000, 4, 10
	b := byID()[table.ID]
	s := &schema.Statistics{Columns: map[schema.FieldID]schema.ColumnStatistics{}}
	if b.Stream != nil {
		s.Rows = b.Stream.Rows
	}
	if b.Rows != nil {
		s.Rows = cmp.Or(b.ownRows.Load(), guessedRows/rowsPerValue)
	}
	if b.OfRelation != nil {
		s.Rows += max(cmp.Or(b.relationRows.Load(), mostRelations.Load()), guessedRows)
	}
	for i, kind := range b.keys {
		c, distinct := table.Columns[i], b.distinct[i].Load()
		switch {
		case kind == notKey:
			continue
		case b.Stream != nil:
			distinct = b.Stream.Distinct
		case c.Name == "oid":
			distinct = s.Rows
		case kind != plainKey:
			distinct = s.Rows / 2
		case distinct == 0 && strings.HasSuffix(c.Name, "namespace"):
			distinct = guessedSchemas
		case distinct == 0:
			distinct = s.Rows / rowsPerValue
		}
		s.Columns[c.ID] = schema.ColumnStatistics{Distinct: max(distinct, 1)}
	}
	return s
}

// SystemSchemaName returns the name of a schema that is built in, or "".
func SystemSchemaName(id schema.ID) string {
	for _, s := range systemSchemas {
		if s.ID == id {
			return s.Name
		}
	}
	return ""
}

// Stream gives the rows of a table that is too large to hold. Each scan reads it anew.
type Stream struct {
	// Read hands on exactly the rows that the request wants, as [types.Dictionary] does.
	Read func(d *Dictionary, request *types.SystemRead) error
	// These are the planner's estimates: of the table's rows, and of the values in each of its Keys.
	Rows, Distinct int64
}
