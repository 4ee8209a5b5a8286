package pgcatalog

import (
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

const utf8Encoding = 6

func init() {
	add("pg_database", pgDatabase, dictionary.Table{
		Columns: `oid oid, datname name, datdba oid, encoding int4, datlocprovider char, datistemplate bool, datallowconn bool, dathasloginevt bool,
			datconnlimit int4, datfrozenxid xid, datminmxid xid, dattablespace oid,
			datcollate text, datctype text, datlocale text, daticurules text, datcollversion text, datacl aclitem[]`,
		Keys: keys("oid", "datname"),
		Rows: general(func(d *dict, emit func(row)) {
			for _, db := range d.Databases() {
				emit(row{
					db.ID, db.Name, ownerOf(db.Guard), utf8Encoding, "c", false, true, false,
					limitOf(db.Defaults), 0, 0, defaultTablespace,
					"C", "C", nil, nil, nil, databaseRule.acl(d, db.Guard),
				})
			}
		}),
	})
	add("pg_namespace", pgNamespace, dictionary.Table{
		Columns: "oid oid, nspname name, nspowner oid, nspacl aclitem[]", Keys: keys("oid", "nspname"),
		Rows: general(func(d *dict, emit func(row)) {
			for _, s := range d.Schemas() {
				emit(row{s.ID, s.Name, ownerOf(s.Guard), schemaRule.acl(d, s.Guard)})
			}
		}),
	})
	add("pg_tablespace", 1213, dictionary.Table{
		Columns: "oid oid, spcname name, spcowner oid, spcacl aclitem[], spcoptions text[]", Keys: keys("oid"),
		Rows: fixed(row{defaultTablespace, "pg_default", builder, nil, nil}),
	})
	addConstant("pg_tablespace_location(oid) text", types.NewString(""))

	dictionary.AddFunction("current_schemas(bool) name[]", func(d *dict, args []types.Value) (types.Value, error) {
		stated := d.Scope().SearchPath
		var names []types.Value
		for _, s := range d.SearchPath() {
			implied := s.Temporary && !slices.Contains(stated, catalog.TempSchemaAlias) || s.ID == home && !slices.Contains(stated, s.Name)
			if name := types.NewString(s.Name); (args[0].Bool() || !implied) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		return types.NewArray(names), nil
	})
	dictionary.AddFunction("pg_my_temp_schema() oid", func(d *dict, _ []types.Value) (types.Value, error) {
		s, err := d.Scope().Schema(catalog.TempSchemaAlias)
		if s == nil {
			return types.NewInt(0), err
		}
		return types.NewInt(int64(s.ID)), nil
	})
	dictionary.AddFunction("pg_is_other_temp_schema(oid) bool", func(d *dict, args []types.Value) (types.Value, error) {
		s := d.Schema(idOf(args[0]))
		return types.NewBool(s != nil && s.Temporary && s.Name != d.Scope().TempSchema), nil
	})
}

func schemaNamed(d *dict, name string) (*catalog.Schema, error) {
	if name == catalog.TempSchemaAlias {
		name = d.Scope().TempSchema
	}
	id := systemSchemas[name]
	if id == 0 {
		scope := d.Scope()
		stored, err := scope.Catalog.Schema(scope.Txn, scope.Database.ID, name)
		if err != nil {
			return nil, err
		} else if stored != nil {
			id = stored.ID
		}
	}
	if s := d.Schema(id); s != nil {
		return s, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidSchemaName, "there is no schema named %q", name)
}

var systemSchemas = map[string]schema.ID{catalog.SystemSchema: home, "information_schema": dictionary.InformationSchema, "dbc": dictionary.DBCSchema}

func databaseNamed(d *dict, name string) (*catalog.Database, error) {
	if db, found := find(d.Databases(), func(db *catalog.Database) bool { return db.Name == name }); found {
		return db, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidCatalogName, "there is no database named %q", name)
}

func databaseByOID(d *dict, oid schema.ID) (*catalog.Database, bool) {
	return find(d.Databases(), func(db *catalog.Database) bool { return db.ID == oid })
}
