package catalog

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// TempSchemaAlias is the name by which every session knows its own temporary schema.
const TempSchemaAlias = "pg_temp"

// SystemSchema is searched before the search path, unless that names it.
const SystemSchema = "pg_catalog"

// IsSystemSchema reports whether a name is that of a schema that is built in.
func IsSystemSchema(name string) bool {
	return name == SystemSchema || name == "information_schema" || name == "dbc"
}

// Scope resolves names for one session.
type Scope struct {
	Catalog    *Catalog
	Txn        *txn.Txn
	Database   *Database
	SearchPath []string // "$user" stands for the name of the role.
	// Rights are those of the current role or, while a macro runs, of its owner.
	Rights *schema.Rights
	// System returns a relation that is built in, or nil.
	System func(schemaName, name string) *schema.Relation
	// TempSchema names this session's temporary schema, which is made on first use. It
	// starts with "pg_", as no schema of a user's can, and no other session has the same.
	TempSchema string
	// WaryOfTemp says that the session does not own Rights. A bare name then finds a temporary
	// relation last, and only if it is that role's own or a table without expressions.
	WaryOfTemp bool
}

// Split checks a name of up to three parts, and returns its schema, if it has one, and its last part.
func (s *Scope) Split(name []string) (schemaName, object string, err error) {
	switch {
	case len(name) == 0 || len(name) > 3:
		return "", "", sqlerr.New(sqlerr.SyntaxError, "the name %q must have one to three parts", strings.Join(name, "."))
	case len(name) == 3 && name[0] != s.Database.Name:
		return "", "", sqlerr.Unsupported("a reference to another database (%q)", strings.Join(name, "."))
	case len(name) == 1:
		return "", name[0], nil
	}
	return name[len(name)-2], name[len(name)-1], nil
}

// Schema returns the schema of that name in the session's database.
func (s *Scope) Schema(name string) (*Schema, error) {
	if name == TempSchemaAlias {
		name = s.TempSchema
	}
	if name == "" {
		return nil, nil
	}
	found, err := s.Catalog.Schema(s.Txn, s.Database.ID, name)
	if found != nil && found.Temporary && name != s.TempSchema {
		return nil, sqlerr.Unsupported("access to the temporary schema of another session")
	}
	return found, err
}

// Path returns the schemas on the search path that exist and that the role may use.
func (s *Scope) Path() (schemas []*Schema, err error) {
	for _, entry := range s.SearchPath {
		if found, err := s.Schema(s.expand(entry)); err != nil {
			return nil, err
		} else if found != nil && s.enters(found) {
			schemas = append(schemas, found)
		}
	}
	return schemas, nil
}

func (s *Scope) expand(entry string) string {
	if entry == "$user" {
		return s.Rights.Name
	}
	return entry
}

// CurrentSchema returns the first schema on the search path that exists, or nil.
func (s *Scope) CurrentSchema() (*Schema, error) {
	schemas, err := s.Path()
	if len(schemas) == 0 {
		return nil, err
	}
	return schemas[0], nil
}

func (s *Scope) enters(home *Schema) bool { return home.Temporary || s.Rights.Enters(home.Guard) }

// Enter is [Scope.Schema] for a schema whose members are to be named. It fails with 42501 if the role may not.
func (s *Scope) Enter(name string) (*Schema, error) {
	home, err := s.Schema(name)
	if home != nil && !s.enters(home) {
		return nil, schema.Denied("schema", home.Name, schema.Usage)
	}
	return home, err
}

// Find returns the relation that a name means, or nil. A bare name is sought in the
// temporary schema and then along the search path, in the schemas that the role may use.
func (s *Scope) Find(name []string) (*schema.Relation, error) {
	schemaName, object, err := s.Split(name)
	if err != nil {
		return nil, err
	}
	if schemaName != "" && s.Rights != nil && schemaName == s.Rights.Name { // A caller's table must not stand in for one of a routine's owner.
		if found, err := s.findIn(s.TempSchema, object); found != nil && found.Volatile && found.Owner == s.Rights.Role || err != nil {
			return found, err
		}
	}
	if schemaName != "" {
		return s.findIn(schemaName, object)
	}
	var found *schema.Relation
	if !s.WaryOfTemp {
		found, err = s.findIn(s.TempSchema, object)
	}
	if found == nil && err == nil && !slices.Contains(s.SearchPath, SystemSchema) {
		found, err = s.findIn(SystemSchema, object)
	}
	for i := 0; found == nil && err == nil && i < len(s.SearchPath); i++ {
		if found, err = s.findIn(s.expand(s.SearchPath[i]), object); sqlerr.Is(err, sqlerr.InsufficientPrivilege) {
			err = nil
		}
	}
	if found == nil && err == nil && s.WaryOfTemp {
		if found, err = s.findIn(s.TempSchema, object); found != nil && found.Owner != s.Rights.Role && !isInert(found) {
			return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "a routine with its owner's rights cannot use its caller's %s %q", found.Kind(), object).
				WithDetail("It can use only a temporary table that has no defaults, checks, generated columns or policies.")
		}
	}
	return found, err
}

// isInert reports whether a relation is a table that runs nothing of its owner's writing.
func isInert(r *schema.Relation) bool {
	return r.IsTable() && len(r.Checks) == 0 && len(r.Policies) == 0 &&
		!slices.ContainsFunc(r.Columns, func(c schema.Column) bool { return c.Default != "" || c.Generated != nil })
}

func (s *Scope) findIn(schemaName, object string) (*schema.Relation, error) {
	if s.System != nil {
		if found := s.System(schemaName, object); found != nil {
			return found, nil
		}
	}
	home, err := s.Enter(schemaName)
	if home == nil {
		return nil, err
	}
	if home.Abandoned { // Or the name of a temporary table might now find a permanent one.
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "this session's temporary tables were dropped while its server was cut off from the cluster").
			WithHint("Run DISCARD TEMP, or connect again.")
	}
	return s.Catalog.Relation(s.Txn, home.ID, object)
}
