package pgcatalog

import (
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// Each kind of foreign table has a server that is built in. The servers and their wrapper belong
// to an extension that is built in too, which is how pg_dump knows to leave them out.
const (
	pgForeignServer      schema.ID = 1417
	pgForeignDataWrapper schema.ID = 2328
	pgExtension          schema.ID = 3079

	foreignExtension schema.ID = 13900
	foreignWrapper   schema.ID = 13901
	firstServer      schema.ID = 13902
)

// ForeignWrapper is the name of that wrapper, and of its extension.
const ForeignWrapper = "tarn_foreign"

// aliasKind is that of a datalake's alias tables.
const aliasKind = "datalake"

var (
	foreignKinds = []string{"nos", "gsfs", aliasKind}
	// ForeignServers has the server of each kind.
	ForeignServers = []string{"nos", "gsmpp_server", "datalake"}
)

func init() {
	add("pg_extension", pgExtension, dictionary.Table{
		Columns: "oid oid, extname name, extowner oid, extnamespace oid, extrelocatable bool, extversion text, extconfig oid[], extcondition text[]",
		Rows: general(func(d *dict, emit func(row)) {
			if home, found := find(d.Schemas(), func(s *catalog.Schema) bool { return s.Name == catalog.SystemSchema }); found {
				emit(row{foreignExtension, ForeignWrapper, builder, home.ID, false, "1.0", nil, nil})
			}
		}),
	})
	add("pg_foreign_data_wrapper", pgForeignDataWrapper, dictionary.Table{
		Columns: "oid oid, fdwname name, fdwowner oid, fdwhandler oid, fdwvalidator oid, fdwacl aclitem[], fdwoptions text[]",
		Rows:    fixed(row{foreignWrapper, ForeignWrapper, builder, 0, 0, nil, nil}),
	})
	add("pg_foreign_server", pgForeignServer, dictionary.Table{
		Columns: "oid oid, srvname name, srvowner oid, srvfdw oid, srvtype text, srvversion text, srvacl aclitem[], srvoptions text[]",
		Rows: general(func(_ *dict, emit func(row)) {
			for i, name := range ForeignServers {
				emit(row{firstServer + schema.ID(i), name, builder, foreignWrapper, nil, nil, nil, nil})
			}
		}),
	})
	add("pg_foreign_table", 3118, dictionary.Table{
		Columns: "ftrelid oid, ftserver oid, ftoptions text[]", RelationKeys: keys("ftrelid"),
		OfRelation: each(func(d *dict, r *schema.Relation, emit func(row)) {
			if r.Foreign != nil {
				emit(row{r.ID, firstServer + schema.ID(slices.Index(foreignKinds, r.Foreign.Kind)), ForeignOptions(d, r)})
			}
		}),
	})
}

func extensionMembers(_ *dict, emit func(row)) {
	emit(row{pgForeignDataWrapper, foreignWrapper, 0, pgExtension, foreignExtension, 0, "e"})
	for i := range ForeignServers {
		emit(row{pgForeignServer, firstServer + schema.ID(i), 0, pgExtension, foreignExtension, 0, "e"})
	}
}

// ofForeignTable has pg_dump make a foreign table after its error table, and leave out an alias table as it does the datalake.
func (all dependencies) ofForeignTable(self object, foreign *schema.Foreign) {
	if foreign.Kind == aliasKind {
		all.add(self, object{class: pgExtension, oid: foreignExtension}, "e")
	}
	for _, id := range foreign.Needs {
		if needed := all.Relation(id); needed != nil && catalogOf(needed) == pgClass {
			all.add(self, object{class: pgClass, oid: id}, normal)
		}
	}
}

// ServerOf returns the name of a foreign table's server.
func ServerOf(r *schema.Relation) string {
	return ForeignServers[slices.Index(foreignKinds, r.Foreign.Kind)]
}

// ForeignOptions returns each name=value that would make a foreign table again in the form that names a server.
func ForeignOptions(d *dict, r *schema.Relation) []string {
	options := slices.Clip(r.Foreign.Options)
	if name := AuthorizationOf(d, r); name != "" {
		options = append(options, "authorization="+name)
	}
	if r.Foreign.Trust != "" {
		options = append(options, "trust="+r.Foreign.Trust)
	}
	return options
}

// AuthorizationOf returns the full name of a foreign table's authorization, if it has one that the role sees.
func AuthorizationOf(d *dict, r *schema.Relation) string {
	for _, id := range r.Foreign.Needs {
		if holder := d.Relation(id); holder != nil && holder.Authorization != nil {
			return deparse.Ident(d.Schema(holder.Schema).Name) + "." + deparse.Ident(holder.Name)
		}
	}
	return ""
}
