package ddl

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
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
		return r.access().CommentOnRole(ast.Ident{Pos: s.Name.Pos, Name: s.Name.Last()}, s.Text)
	case "profile":
		return r.access().CommentOnProfile(ast.Ident{Pos: s.Name.Pos, Name: s.Name.Last()}, s.Text)
	case ast.ComputeGroupObject, ast.ComputeProfileObject:
		return r.compute().Comment(s)
	case "column":
		return r.commentOnColumn(s)
	case "constraint", "policy":
		return r.commentOnPart(s)
	}
	return r.commentOnRelation(s)
}

// annotate stores a change to a relation's comments. No store needs to hear of it.
func (r *run) annotate(relation *schema.Relation, edit func(draft *schema.Relation) error) error {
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
	if kind := kindOf(relation); s.Kind != "" && !s.Kind.Includes(kind) && (s.Kind != ast.JoinIndexObject || kind != ast.IndexObject) {
		return wrongKind(s.Name, s.Kind)
	}
	return r.annotate(relation, func(draft *schema.Relation) error {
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
	return r.annotate(relation, func(draft *schema.Relation) error {
		if !draft.IsTable() && draft.View == nil && draft.Foreign == nil {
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
	return r.annotate(table, func(draft *schema.Relation) error {
		comment := constraintComment(draft, s.Part.Name)
		if s.Kind == "policy" {
			comment = policyComment(draft, s.Part.Name)
		}
		if comment == nil {
			return sqlerr.New(sqlerr.UndefinedObject, "table %q has no %s %q", draft.Name, s.Kind, s.Part.Name).At(s.Part.Position())
		}
		*comment = s.Text
		return nil
	})
}

func policyComment(draft *schema.Relation, name string) *string {
	i := slices.IndexFunc(draft.Policies, func(p schema.Policy) bool { return p.Name == name })
	if i < 0 {
		return nil
	}
	draft.Policies = slices.Clone(draft.Policies)
	return &draft.Policies[i].Comment
}

// constraintComment returns where a table keeps the comment on a constraint of any kind, or nil.
func constraintComment(table *schema.Relation, name string) *string {
	if index := findIndex(table, name); index != nil && isConstraint(index) {
		return &index.Comment
	}
	if i := table.IndexOfNotNull(name); i >= 0 {
		return &table.Columns[i].NotNullComment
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
		return at(s.Name, schema.NotOwner("schema", found.Name))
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
		// A dump may be restored under another name, so this is no error.
		r.notify(sqlerr.New(sqlerr.Warning, "database %q does not exist, so the comment is not kept", s.Name.Last()))
		return nil
	case !r.scope.Rights.Owns(found.Guard):
		return at(s.Name, schema.NotOwner("database", found.Name))
	}
	changed := *found
	changed.Comment = s.Text
	return r.Catalog.UpdateDatabase(r.ctx, r.tx, &changed)
}
