package ddl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

// session stands in for the binder, and prints the work on rows that it is asked for. It
// knows only queries of plain columns from one relation, and conditions made of operators.
type session struct {
	JoinIndexSession // Join indexes are tested against the server.

	RoutineSession // So are functions and materialized views.

	ServerSession // So are foreign servers and streams.

	Partitioner // Partitions are tested through a server.

	scope   *catalog.Scope
	inBlock bool
	mark    txn.Timestamp
	out     *strings.Builder
}

func (s *session) Scope() *catalog.Scope    { return s.scope }
func (s *session) InTransactionBlock() bool { return s.inBlock }

func (*session) EndSessions(context.Context, schema.ID) error { return nil }

func (s *session) Env() *types.Env { return &types.Env{} }

func (s *session) ComputeGroupName() (string, error) { return "", nil }

func (*session) CheckTrino(*catalog.TrinoCluster) error { return nil }

func (s *session) SessionRole() schema.ID { return schema.FirstUser }

func (s *session) StoredSetting(_ string, values []string) (string, error) { return values[0], nil }

func (s *session) BindPolicy(text string, _ *schema.Relation) (*schema.Condition, error) {
	return &schema.Condition{Expression: schema.Expression{SQL: text}}, nil
}

func (s *session) printf(format string, args ...any) { fmt.Fprintf(s.out, format+"\n", args...) }

func (s *session) Notice(e *sqlerr.Error) {
	s.printf("  notice %s: %s", e.Code, strings.TrimSpace(e.Message+" "+strings.ReplaceAll(e.Detail, "\n", "; ")))
}

func (s *session) OnCommit(_ schema.ID, action string) { s.printf("  on commit %s", action) }

func (s *session) Type(name ast.TypeName) (types.Type, error) {
	t, err := types.Named(name.Name, name.Modifiers)
	t.Array = name.Array
	return t, err
}

func (s *session) DefaultSources(string) ([]schema.ViewSource, error) { return nil, nil }

func (*session) FixMoments(text string, _ *schema.Relation, _ types.Type) string { return text }

func (s *session) CheckSources(string, *schema.Relation) ([]schema.ViewSource, error) {
	return nil, nil
}

func (s *session) BindDefault(e ast.Expr, t types.Type) error {
	if e.(*ast.Literal).Kind == ast.NullLiteral {
		return nil
	}
	_, err := types.ParseText(t, e.(*ast.Literal).Text, nil)
	return err
}

func (s *session) BindCheck(e ast.Expr, table *schema.Relation) (map[string]schema.FieldID, error) {
	columns := map[string]schema.FieldID{}
	for pending := []ast.Expr{e}; len(pending) > 0; pending = pending[1:] {
		switch e := pending[0].(type) {
		case *ast.Operator:
			pending = append(pending, e.Left, e.Right)
		case *ast.ColumnRef:
			i, missing := findColumn(table, ast.Ident{Pos: e.Pos, Name: e.Last()})
			if missing != nil {
				return nil, missing
			}
			columns[e.Last()] = table.Columns[i].ID
		}
	}
	return columns, nil
}

func (s *session) BindIndexed(e ast.Expr, table *schema.Relation, _ bool) (map[string]schema.FieldID, types.Type, error) {
	columns, err := s.BindCheck(e, table)
	return columns, types.Of(types.Bool), err
}

func (s *session) ValidateForeignKey(_ context.Context, table *schema.Relation, name string) error {
	s.printf("  validate %s of %s", name, table.Name)
	return nil
}

func (s *session) BuildIndexes(_ context.Context, table *schema.Relation, trees []schema.ID) error {
	for _, index := range table.Indexes {
		if slices.Contains(trees, index.Tree) {
			s.printf("  build %s", index.Name)
		}
	}
	return nil
}

func (s *session) Copy(_ context.Context, _, to *schema.Relation) error {
	s.printf("  copy to %s", outline(to))
	return nil
}

func (s *session) bind(q *ast.Query) (columns []schema.Column, source schema.ViewSource, err error) {
	body := q.Body.(*ast.Select)
	from, err := s.scope.Find(body.From[0].(*ast.TableRef).Parts)
	if err != nil {
		return nil, source, err
	}
	source.Relation = from.ID
	for _, item := range body.Items {
		ref := item.Expr.(*ast.ColumnRef)
		i, missing := findColumn(from, ast.Ident{Pos: ref.Pos, Name: ref.Last()})
		if missing != nil {
			return nil, source, missing
		}
		columns = append(columns, from.Columns[i])
	}
	for _, c := range from.Columns {
		source.Columns = append(source.Columns, schema.SourceColumn{ID: c.ID, Name: c.Name, Used: slices.ContainsFunc(columns, func(d schema.Column) bool { return d.ID == c.ID })})
	}
	return columns, source, nil
}

func (s *session) BindView(text string) ([]schema.Column, []schema.ViewSource, error) {
	q, err := parser.ParseQuery(text)
	if err != nil {
		return nil, nil, err
	}
	columns, source, err := s.bind(q)
	return columns, []schema.ViewSource{source}, err
}

func (s *session) Describe(_ context.Context, q *ast.Query) ([]schema.Column, error) {
	columns, _, err := s.bind(q)
	return columns, err
}

// ResolveAsOf gives the time of the last mark.
func (s *session) ResolveAsOf(context.Context, *schema.Relation, *ast.AsOf) (txn.Timestamp, error) {
	return s.mark, nil
}

func (s *session) Fill(_ context.Context, table *schema.Relation, q *ast.Query) (int64, error) {
	_, source, err := s.bind(q)
	if source.Relation == table.ID {
		s.printf("  the query reads the table that it fills")
	}
	return 0, err
}

func (s *session) Assign(_ context.Context, table *schema.Relation, column string, _ ast.Expr) error {
	s.printf("  assign %s in %s", column, outline(table))
	return nil
}

func (s *session) Validate(_ context.Context, table *schema.Relation) error {
	s.printf("  validate %s", outline(table))
	return nil
}

// outline prints what a definition has beyond the defaults. A column's field id follows its name.
func outline(r *schema.Relation) string {
	var parts []string
	for _, c := range r.Columns {
		part := fmt.Sprintf("%s#%d %s", c.Name, c.ID, c.Type)
		if c.NotNull {
			part += " not null"
		}
		if c.Default != "" {
			part += " default " + c.Default
		}
		parts = append(parts, part)
	}
	for _, c := range r.Checks {
		parts = append(parts, fmt.Sprintf("%s %v", c.Name, c.Columns))
	}
	for _, key := range r.ForeignKeys {
		parts = append(parts, fmt.Sprintf("%s %v to %v", key.Name, key.Columns, key.ParentColumns))
	}
	text := "(" + strings.Join(parts, ", ") + ")"
	if len(r.Distribution.Columns)+len(r.PartitionBy)+len(r.OrderBy) > 0 {
		text += fmt.Sprintf(" hash %v partition %v order %v", r.Distribution.Columns, r.PartitionBy, r.OrderBy)
	}
	for _, index := range r.AllIndexes() {
		role := map[bool]string{true: "rows in", false: "index"}[index == r.Primary]
		text += fmt.Sprintf(" %s %s%v hashed %v", role, index.Name, keyFields(index), index.Hashed)
	}
	if len(r.ReferencedBy) > 0 {
		text += fmt.Sprintf(" children %d", len(r.ReferencedBy))
	}
	if r.IsTable() && r.Retention != schema.DefaultRetention {
		text += fmt.Sprintf(" retention %s", r.Retention)
	}
	return text
}

// rowlessStore prints the calls that would change rows.
type rowlessStore struct{ s *session }

func (r rowlessStore) note(verb string, table *schema.Relation) error {
	r.s.printf("  %s %s", verb, table.Name)
	return nil
}

func (rowlessStore) Create(context.Context, *txn.Txn, *schema.Relation) error { return nil }
func (rowlessStore) Alter(context.Context, *txn.Txn, *schema.Relation) error  { return nil }

// Bytes makes a table named huge too large to move.
func (rowlessStore) Bytes(_ context.Context, _ *txn.Txn, t *schema.Relation) (int64, error) {
	if t.Name == "huge" {
		return MaxUnaskedMove, nil
	}
	return 0, nil
}

func (r rowlessStore) Retire(*txn.Txn, schema.ID) { r.s.printf("  retire a tree") }

func (r rowlessStore) Tidy(context.Context) error {
	r.s.printf("  tidy")
	return nil
}

func (r rowlessStore) Truncate(_ context.Context, _ *txn.Txn, t *schema.Relation) error {
	return r.note("truncate", t)
}

func (r rowlessStore) Restore(_ context.Context, _ *txn.Txn, t *schema.Relation, _ txn.Timestamp) error {
	return r.note("restore", t)
}

func (r rowlessStore) Reorganize(_ context.Context, _ *txn.Txn, t *schema.Relation) error {
	return r.note("reorganize", t)
}

func (r rowlessStore) Analyze(_ context.Context, _ *txn.Txn, t *schema.Relation) error {
	return r.note("analyze", t)
}

func (r rowlessStore) Vacuum(_ context.Context, t *schema.Relation, _ bool) error {
	return r.note("vacuum", t)
}
