package datalake

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// opened is a table as one statement sees it.
type opened struct {
	lake.Snapshot
	lake  *lake.Lake
	table lake.Table
	// definition has the columns' names as SQL knows them.
	definition *lake.Definition
}

func openTable(ctx context.Context, l *lake.Lake, e *lake.Entry, asOf *plan.Const) (_ *opened, err error) {
	point, err := pointOf(asOf)
	if err != nil {
		return nil, err
	}
	o := &opened{lake: l}
	if o.table, err = l.Format.Open(ctx, l, e); err != nil {
		return nil, err
	}
	if o.Snapshot, err = o.table.At(ctx, point); err != nil {
		return nil, err
	}
	o.definition = o.Definition()
	foldNames(o.definition.Columns)
	return o, nil
}

func pointOf(asOf *plan.Const) (*lake.Point, error) {
	if asOf == nil {
		return nil, nil
	}
	switch t := asOf.Of; {
	case t.Is(types.Timestamptz):
		return &lake.Point{Time: time.UnixMicro(asOf.Value.Int())}, nil
	case t.IsInteger():
		return &lake.Point{Version: fmt.Sprint(asOf.Value.Int())}, nil
	case (t.IsString() || t.Is(types.Unknown)) && asOf.Value.Str() != "":
		return &lake.Point{Version: asOf.Value.Str()}, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidParameterValue, "AS OF takes a snapshot's id or name, or TIMESTAMP or DATE and a time")
}

// foldNames gives columns the names that SQL reaches without quotes, except where two would then be alike.
func foldNames(columns []schema.Column) {
	fold := func(name string) string {
		name = strings.Map(func(r rune) rune {
			if r >= 'A' && r <= 'Z' {
				return r - 'A' + 'a'
			}
			return r
		}, name)
		return strings.ToValidUTF8(name[:min(len(name), schema.MaxNameLength)], "")
	}
	counts := map[string]int{}
	for _, c := range columns {
		counts[fold(c.Name)]++
	}
	for i, c := range columns {
		if counts[fold(c.Name)] == 1 {
			columns[i].Name = fold(c.Name)
		}
	}
}

func (v *service) openNamed(s *external.Statement, stored *schema.Relation, name lake.Name, invoker *schema.Rights, asOf *plan.Const) (*opened, error) {
	l, err := v.open(s, stored, invoker)
	if err != nil {
		return nil, err
	}
	e, _, err := lookUp(s.Ctx, l, name)
	if err != nil {
		return nil, err
	} else if e == nil {
		return nil, noTable(stored, name)
	}
	return openTable(s.Ctx, l, e, asOf)
}

func noTable(stored *schema.Relation, name lake.Name) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedTable, "datalake %q has no table %q", stored.Name, name.String()).
		WithHint("HELP DATALAKE lists its databases, and HELP DATABASE their tables.")
}

func (o *opened) external(stored *schema.Relation) *external.Table {
	return &external.Table{Columns: o.definition.Columns, Files: o, Where: "datalake " + stored.Name}
}

// named opens datalake.database.table.
func (v *service) named(r *external.Request) (*external.Table, error) {
	parts := r.Ref.Parts
	if r.Ref.Server != "" || len(parts) != 3 {
		return nil, nil
	}
	stored, err := find(r.Statement, parts[0])
	if stored == nil {
		return nil, err
	} else if !r.Actor.Has(stored.Guard, schema.DatalakePrivileges) { // Nothing is asked of the lake for a stranger.
		return nil, stored.Denied(schema.Select)
	}
	o, err := v.openNamed(r.Statement, stored, lake.Name{Namespace: parts[1], Table: parts[2]}, r.Invoker, r.AsOf)
	if err != nil {
		return nil, err
	}
	t := o.external(stored)
	t.Guard, t.Needs, t.Text = stored.Guard, stored.ID, definitionText(parts, o.definition)
	_, single := o.lake.Catalog.(*lake.Single)
	if writable, ok := o.Snapshot.(lake.Writable); ok && !single && r.AsOf == nil {
		t.Sink, t.Writes = o, writable.Writes()
	}
	return t, nil
}

// Apply implements [external.Sink].
func (o *opened) Apply(ctx context.Context, change *external.Change) error {
	if change.Accompanied {
		return sqlerr.Unsupported("a change to a datalake in a statement that makes other changes").WithDetail(whyAlone)
	}
	if err := needAlone(o.lake.Statement); err != nil || change.Rows.Rows() == 0 {
		return err
	}
	return o.Snapshot.(lake.Writable).Apply(ctx, change)
}

const whyAlone = "It is committed outside Tarn, and could not be rolled back."

func needAlone(s *external.Statement) error {
	if !s.StandsAlone() {
		return sqlerr.New(sqlerr.ActiveTransaction, "a change to a datalake cannot run inside a transaction block, a macro or a function").
			WithDetail(whyAlone).WithHint("Send it as a request of its own, with autocommit on.")
	}
	return s.BeginEffects()
}

// definitionText returns the statement that would make a table again.
func definitionText(name []string, d *lake.Definition) string {
	table := &schema.Relation{Columns: d.Columns}
	column := func(id schema.FieldID) string {
		if at := table.IndexOfField(id); at >= 0 {
			return deparse.Ident(d.Columns[at].Name)
		}
		return fmt.Sprintf(`"field %d"`, id)
	}
	var columns, keys, order, properties []string
	for _, c := range d.Columns {
		if columns = append(columns, column(c.ID)+" "+deparse.Type(c.Type)); c.NotNull {
			columns[len(columns)-1] += " NOT NULL"
		}
	}
	for _, key := range d.PartitionBy {
		text := column(key.Column)
		if key.Width > 0 {
			text = fmt.Sprintf("%d, %s", key.Width, text)
		}
		if key.Transform != "identity" {
			text = strings.ToUpper(key.Transform) + "(" + text + ")"
		}
		keys = append(keys, text)
	}
	for _, key := range d.OrderBy {
		if order = append(order, column(key.Column)); key.Descending {
			order[len(order)-1] += " DESC"
		}
	}
	for _, key := range slices.Sorted(maps.Keys(d.Properties)) {
		properties = append(properties, deparse.String(key)+" = "+deparse.String(d.Properties[key]))
	}
	text := fmt.Sprintf("CREATE TABLE %s.%s.%s (\n  %s\n)", deparse.Ident(name[0]), deparse.Ident(name[1]), deparse.Ident(name[2]), strings.Join(columns, ",\n  "))
	for i, list := range [][]string{keys, order, properties} {
		if list != nil {
			text += "\n" + []string{"PARTITIONED BY", "SORTED BY", "TBLPROPERTIES"}[i] + " (" + strings.Join(list, ", ") + ")"
		}
	}
	return text + ";"
}

func option(options []ast.UsingOption, name string) string {
	if at := slices.IndexFunc(options, func(o ast.UsingOption) bool { return o.Name == name }); at >= 0 {
		return options[at].Value
	}
	return ""
}

// aliasTarget is the stored definition of an alias table, whose datalake is what it needs.
type aliasTarget struct {
	Database string `json:"database"`
	Table    string `json:"table"`
}

func (v *service) defineAlias(s *external.Statement, st *ast.CreateForeignTable, alias *schema.Relation) error {
	rights := s.Scope().Rights
	stored, err := need(s, option(st.Options, ast.DatalakeOption), rights, schema.Select)
	if err != nil {
		return err
	}
	target := aliasTarget{option(st.Options, ast.DatabaseOption), option(st.Options, ast.TableOption)}
	o, err := v.openNamed(s, stored, lake.Name{Namespace: target.Database, Table: target.Table}, rights, nil)
	if err != nil {
		return err
	}
	for _, c := range o.definition.Columns {
		alias.Columns, alias.LastFieldID = append(alias.Columns, schema.Column{ID: c.ID, Name: c.Name, Type: c.Type}), max(alias.LastFieldID, c.ID)
	}
	alias.Foreign = &schema.Foreign{
		Kind: st.Kind, Needs: []schema.ID{stored.ID},
		Clauses: fmt.Sprintf(", DATALAKE = %s, DATALAKE TABLE = %s.%s", deparse.Ident(stored.Name), deparse.Ident(target.Database), deparse.Ident(target.Table)),
	}
	alias.Foreign.Definition, err = json.Marshal(target)
	return err
}

// alias opens an alias table, which reads with its owner's right to the datalake.
func (v *service) alias(r *external.Request) (*external.Table, error) {
	var target aliasTarget
	if err := json.Unmarshal(r.Stored.Foreign.Definition, &target); err != nil {
		return nil, err
	}
	scope := r.Scope()
	stored, err := scope.Catalog.RelationByID(scope.Txn, r.Stored.Foreign.Needs[0])
	if err != nil {
		return nil, err
	}
	if owner, err := scope.Catalog.Rights(scope.Txn, r.Stored.Owner); err != nil {
		return nil, err
	} else if !owner.Has(stored.Guard, schema.Select) {
		return nil, stored.Denied(schema.Select).WithDetail("The owner of the alias table needs SELECT.")
	}
	o, err := v.openNamed(r.Statement, stored, lake.Name{Namespace: target.Database, Table: target.Table}, r.Invoker, r.AsOf)
	if err != nil {
		return nil, err
	}
	// Views and column grants know the alias's columns by id, so no id may come to mean another column.
	now := &schema.Relation{Columns: o.definition.Columns}
	for _, c := range r.Stored.Columns {
		if at := now.IndexOfField(c.ID); at >= 0 && (now.Columns[at].Name != c.Name || now.Columns[at].Type != c.Type) || at < 0 && r.AsOf == nil {
			return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q of alias table %q is no longer the same in the datalake", c.Name, r.Stored.Name).
				WithHint("Drop the alias table and make it again.")
		}
	}
	return o.external(stored), nil
}

func (v *service) help(r *external.Request) (*external.Table, error) {
	stored, err := need(r.Statement, option(r.Operator.Options, ast.DatalakeOption), r.Actor, schema.DatalakePrivileges)
	if err != nil {
		return nil, err
	}
	l, err := v.open(r.Statement, stored, r.Invoker)
	if err != nil {
		return nil, err
	}
	column, list := "databasename", l.Catalog.Namespaces
	if r.Operator.Name == ast.HelpDatalakeDatabase {
		column, list = "tablename", func(ctx context.Context) ([]string, error) {
			name, err := namespace(ctx, l, option(r.Operator.Options, ast.DatabaseOption))
			if err != nil {
				return nil, err
			}
			return l.Catalog.Tables(ctx, name)
		}
	}
	report := (&lake.Report{Rows: func(ctx context.Context) (rows [][]types.Value, _ error) {
		names, err := list(ctx)
		for _, name := range names {
			rows = append(rows, []types.Value{types.NewString(name)})
		}
		return rows, err
	}}).With(column, types.Text)
	return &external.Table{Columns: report.Columns, Rows: report, Where: "datalake " + stored.Name}, nil
}

// inspect opens TD_SNAPSHOTS or one of its like. The binder has checked that the actor may read all of the table.
func inspect(r *external.Request, aspect string) (*external.Table, error) {
	op, operator := r.Operator, strings.ToUpper(r.Operator.Name)
	if op.Options != nil || op.PartitionBy != nil || op.HashBy != nil || op.OrderBy != nil {
		return nil, sqlerr.Unsupported("%s with any clause but ON", operator)
	}
	var o *opened
	if table := r.OnTable; table != nil && table.Foreign != nil {
		if table.Opened() == nil {
			mention := *r.Mention
			mention.Operator, mention.Ref, mention.Stored = nil, op.OnTable, table
			var err error
			if table, err = r.Open(&mention); err != nil {
				return nil, err
			}
		}
		o, _ = table.Opened().Source.(*opened)
	}
	if o == nil {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%s needs ON and a table of a datalake", operator)
	}
	var report *lake.Report
	if inspector, ok := o.table.(lake.Inspector); ok {
		report = inspector.Inspect(aspect)
	}
	if report == nil {
		return nil, sqlerr.Unsupported("%s of a table of the format %s", operator, strings.ToUpper(o.lake.Format.Name()))
	}
	return &external.Table{Columns: report.Columns, Rows: report, Where: "a datalake's metadata"}, nil
}
