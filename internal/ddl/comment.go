package ddl

import (
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// MaxCommentBytes bounds a comment, which is read with its object's definition.
const MaxCommentBytes = 64 << 10

func (r *run) comment(s *ast.Comment) error {
	if len(s.Text) > MaxCommentBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a comment can have at most %d bytes", MaxCommentBytes).At(s.Position())
	}
	switch s.Kind {
	case ast.DatabaseObject:
		return r.commentOnDatabase(s)
	case ast.SchemaObject:
		return r.commentOnSchema(s)
	case "role":
		return r.commentOnRole(s)
	case "profile":
		return r.commentOnProfile(s)
	case "column":
		return r.commentOnColumn(s)
	case "constraint", "policy":
		return r.commentOnPart(s)
	}
	return r.commentOnRelation(s)
}

func mayNotComment(kind ast.ObjectKind, name ast.Name) error {
	return sqlerr.New(sqlerr.InsufficientPrivilege, "only the owner of %s %q may comment on it", kind, name.Last()).At(name.Position())
}

// annotate stores a change to a relation's comments. No store needs to hear of it.
func (r *run) annotate(relation *schema.Relation, name ast.Name, edit func(draft *schema.Relation) error) (err error) {
	owned := relation
	if relation.IndexOn != 0 {
		if owned, err = r.Catalog.RelationByID(r.tx, relation.IndexOn); err != nil {
			return err
		}
	}
	if relation.System || !r.scope.Rights.Owns(owned.Guard) {
		return mayNotComment(kindOf(relation), name)
	}
	draft := editable(relation)
	if err := edit(draft); err != nil {
		return err
	}
	return r.Catalog.UpdateRelation(r.ctx, r.tx, draft)
}

func (r *run) commentOnRelation(s *ast.Comment) error {
	if s.Kind == "" && len(s.Name.Parts) > 1 {
		if found, _ := r.scope.Find(s.Name.Parts); found == nil {
			return r.commentOnColumn(s)
		}
	}
	relation, err := r.find(s.Name, "relation", false)
	if err != nil {
		return err
	}
	// The name of a single-table join index is held as an index's is.
	if kind := kindOf(relation); s.Kind != "" && s.Kind != kind && (s.Kind != ast.JoinIndexObject || kind != ast.IndexObject) {
		return wrongKind(s.Name, s.Kind)
	}
	return r.annotate(relation, s.Name, func(draft *schema.Relation) error {
		draft.Comment = s.Text
		return nil
	})
}

func (r *run) commentOnColumn(s *ast.Comment) error {
	last := len(s.Name.Parts) - 1
	if last == 0 {
		return sqlerr.New(sqlerr.SyntaxError, "the name of the column must follow that of its table and a dot").At(s.Name.Position())
	}
	name := ast.Name{Pos: s.Name.Pos, Parts: s.Name.Parts[:last]}
	relation, err := r.find(name, "relation", false)
	if err != nil {
		return err
	}
	return r.annotate(relation, name, func(draft *schema.Relation) error {
		if !draft.IsTable() && draft.View == nil {
			return wrongKind(name, "table or view")
		}
		i, missing := findColumn(draft, ast.Ident{Pos: s.Name.Pos, Name: s.Name.Last()})
		if missing != nil {
			return missing
		}
		draft.Columns[i].Comment = s.Text
		return nil
	})
}

func (r *run) commentOnPart(s *ast.Comment) error {
	table, err := r.find(s.Name, "relation", false)
	if err != nil {
		return err
	}
	return r.annotate(table, s.Name, func(draft *schema.Relation) error {
		comment := constraintComment(draft, s.Part.Name)
		if s.Kind == "policy" {
			return sqlerr.Unsupported("COMMENT ON POLICY").At(s.Position())
		}
		if comment == nil {
			return sqlerr.New(sqlerr.UndefinedObject, "table %q has no %s %q", draft.Name, s.Kind, s.Part.Name).At(s.Part.Position())
		}
		*comment = s.Text
		return nil
	})
}

// constraintComment returns where a table keeps the comment on a constraint of any kind, or nil.
func constraintComment(table *schema.Relation, name string) *string {
	if index := findIndex(table, name); index != nil && isConstraint(index) {
		return &index.Comment
	}
	if i := indexOfCheck(table, name); i >= 0 {
		return &table.Checks[i].Comment
	}
	if i := indexOfForeignKey(table, name); i >= 0 {
		return &table.ForeignKeys[i].Comment
	}
	if i := slices.IndexFunc(table.DeclaredKeys, func(key schema.DeclaredKey) bool { return key.Name == name }); i >= 0 {
		return &table.DeclaredKeys[i].Comment
	}
	return nil
}

func (r *run) commentOnSchema(s *ast.Comment) error {
	found, err := r.findSchema(s.Name.Last(), s.Name, false)
	if err != nil {
		return err
	} else if !r.scope.Rights.Owns(found.Guard) {
		return mayNotComment(ast.SchemaObject, s.Name)
	}
	changed := *found
	changed.Comment = s.Text
	return r.Catalog.UpdateSchema(r.ctx, r.tx, &changed)
}

func (r *run) commentOnDatabase(s *ast.Comment) error {
	found, err := r.Catalog.Database(r.tx, s.Name.Last())
	switch {
	case err != nil:
		return err
	case found == nil:
		if home, _ := r.scope.Schema(s.Name.Last()); home != nil { // What Teradata calls a database is a schema here.
			return r.commentOnSchema(s)
		}
		return sqlerr.New(sqlerr.InvalidCatalogName, "database %q does not exist", s.Name.Last()).At(s.Name.Position())
	case !r.scope.Rights.Owns(found.Guard):
		return mayNotComment(ast.DatabaseObject, s.Name)
	}
	changed := *found
	changed.Comment = s.Text
	return r.Catalog.UpdateDatabase(r.ctx, r.tx, &changed)
}

func (r *run) commentOnRole(s *ast.Comment) error {
	found, err := r.Catalog.Role(r.tx, s.Name.Last())
	if err != nil {
		return err
	} else if found == nil {
		return sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", s.Name.Last()).At(s.Name.Position())
	}
	if err := r.needRoleMaker(found, s); err != nil {
		return err
	}
	if err := r.Catalog.LockRole(r.ctx, r.tx, found.ID, txn.Exclusive); err != nil {
		return err
	}
	changed := *found
	changed.Comment = s.Text
	return r.Catalog.PutRole(r.ctx, r.tx, &changed)
}

func (r *run) commentOnProfile(s *ast.Comment) error {
	if err := r.needRoleMaker(nil, s); err != nil {
		return err
	}
	found, err := r.Catalog.Profile(r.tx, s.Name.Last())
	if err != nil {
		return err
	} else if found == nil {
		return sqlerr.New(sqlerr.UndefinedObject, "profile %q does not exist", s.Name.Last()).At(s.Name.Position())
	}
	if err := r.Catalog.LockProfile(r.ctx, r.tx, found.ID, txn.Exclusive); err != nil {
		return err
	}
	changed := *found
	changed.Comment = s.Text
	return r.Catalog.PutProfile(r.ctx, r.tx, &changed)
}

// needRoleMaker admits a superuser, or a role with CREATEROLE that administers target, if there is one.
func (r *run) needRoleMaker(target *catalog.Role, s *ast.Comment) error {
	if r.scope.Rights.Superuser {
		return nil
	}
	var creates, administers bool
	for _, id := range r.scope.Rights.Inherited {
		role, err := r.Catalog.RoleByID(r.tx, id)
		if err != nil {
			return err
		} else if role != nil {
			creates = creates || id == r.scope.Rights.Role && role.CreateRole
			administers = administers || target == nil ||
				!target.Superuser && slices.ContainsFunc(role.MemberOf, func(m catalog.Membership) bool { return m.Role == target.ID && m.Admin })
		}
	}
	if creates && administers {
		return nil
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "only a superuser, or one who administers %s %q, may comment on it", s.Kind, s.Name.Last()).
		At(s.Name.Position())
}
