package ddl

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// DeferrableKeys returns the foreign keys that SET CONSTRAINTS names. To defer any other constraint is an error.
func DeferrableKeys(scope *catalog.Scope, st *ast.SetConstraints) (keys []schema.ID, _ error) {
	for _, name := range st.Names {
		named, err := constraintsNamed(scope, name.Parts)
		if err != nil {
			return nil, sqlerr.Placed(err, name.Position())
		}
		for _, c := range named {
			if c.Foreign != nil && c.Foreign.Deferrable {
				keys = append(keys, c.OID)
			} else if st.Deferred {
				return nil, sqlerr.New(sqlerr.WrongObjectType, "constraint %q is not deferrable", c.Name).At(name.Position())
			}
		}
	}
	return keys, nil
}

// constraintsNamed returns those of the first schema that has any, on tables that the role sees.
func constraintsNamed(scope *catalog.Scope, parts []string) (named []deparse.Constraint, _ error) {
	schemaName, name, err := scope.Split(parts)
	if err != nil {
		return nil, err
	}
	homes, err := schemasSearched(scope, schemaName)
	if err != nil {
		return nil, err
	}
	for _, home := range homes {
		tables, err := scope.Catalog.Relations(scope.Txn, home.ID)
		if err != nil {
			return nil, err
		}
		for _, t := range tables {
			for _, c := range deparse.Constraints(t) {
				if c.Name == name && scope.Rights.Sees(t) {
					named = append(named, c)
				}
			}
		}
		if named != nil {
			return named, nil
		}
	}
	return nil, sqlerr.New(sqlerr.UndefinedObject, "there is no constraint named %q", name)
}

// schemasSearched returns the schema that is named or, if none is, the temporary one and those on the path.
func schemasSearched(scope *catalog.Scope, name string) ([]*catalog.Schema, error) {
	first, err := scope.Enter(cmp.Or(name, catalog.TempSchemaAlias))
	switch {
	case err != nil:
		return nil, err
	case name != "" && first == nil:
		return nil, sqlerr.New(sqlerr.InvalidSchemaName, "there is no schema named %q", name)
	case name != "":
		return []*catalog.Schema{first}, nil
	}
	path, err := scope.Path()
	if first != nil {
		path = slices.Insert(path, 0, first)
	}
	return path, err
}
