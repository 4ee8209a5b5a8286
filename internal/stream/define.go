package stream

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/external/link"
	"github.com/tarn-db/tarn/internal/ingest/reject"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/stream/kafka"
	"github.com/tarn-db/tarn/internal/txn"
)

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// Definer is the session that runs CREATE or ALTER STREAM.
type Definer interface {
	reject.Session
	Scope() *catalog.Scope
}

// definition is one such statement under way.
type definition struct {
	*Manager
	*ast.DefineStream
	ctx      context.Context
	session  Definer
	scope    *catalog.Scope
	relation *schema.Relation
	stream   *schema.Stream
	start    *ast.UsingOption // Nil if the position stays.
	key      *ast.UsingOption
}

// Define applies a statement to a stream that is new or locked, and calls store once the definition is complete.
// A position is settled here, so that a stream which starts at the latest message misses none that is sent afterwards.
func (m *Manager) Define(ctx context.Context, s Definer, relation *schema.Relation, st *ast.DefineStream, store func() error) error {
	d := &definition{Manager: m, DefineStream: st, ctx: ctx, session: s, scope: s.Scope(), relation: relation, start: st.Restart}
	d.stream = &schema.Stream{Topic: st.Topic}
	if !st.Create {
		*d.stream = *relation.Stream
	}
	relation.Stream, d.stream.Paused = d.stream, st.Pause || d.stream.Paused && !st.Resume
	steps := []func() error{d.takeOptions, d.takeRejects}
	if st.Create {
		steps = []func() error{d.takeSource, d.takeTable, d.takeOptions, d.takeRejects}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	progress, err := d.progress()
	if err == nil {
		err = store()
	}
	if err != nil {
		return err
	}
	progress.store(d.scope.Txn, relation.ID)
	d.scope.Txn.AfterEnd(func(committed bool) {
		if committed {
			m.wake(relation.ID)
		}
	})
	return nil
}

func (d *definition) takeSource() error {
	server, err := link.Find(d.scope, d.Server.Name)
	switch {
	case err != nil:
		return sqlerr.Placed(err, d.Server.Position())
	case server.Server.Kind != schema.Kafka:
		return sqlerr.New(sqlerr.WrongObjectType, "foreign server %q is not a Kafka cluster", server.Name).At(d.Server.Position())
	case !topicName.MatchString(d.Topic):
		return invalid("the name of a topic is up to 249 letters, digits, dots, hyphens and underscores")
	}
	d.stream.Server, d.start = server.ID, &ast.UsingOption{Value: "earliest"}
	return d.Catalog.LockRelation(d.ctx, d.scope.Txn, server.ID, txn.Shared)
}

func (d *definition) takeTable() error {
	if t, _ := d.scope.Find(d.Table.Parts); t != nil && (!t.IsTable() || t.Temporary || d.scope.Rights.Filtered(t)) {
		return sqlerr.Unsupported("a stream into anything but a permanent table, or under row policies,").At(d.Table.Position())
	}
	var names []string
	for _, c := range d.Columns {
		names = append(names, c.Name)
	}
	to, err := d.session.Loader(d.Table.Parts, names)
	if err != nil {
		return sqlerr.Placed(err, d.Table.Position())
	}
	if d.stream.Table = to.Table.ID; names != nil {
		d.stream.Columns = sourceColumns(to.Columns)
	}
	return nil
}

func sourceColumns(columns []schema.Column) (used []schema.SourceColumn) {
	for _, c := range columns {
		used = append(used, schema.SourceColumn{ID: c.ID, Name: c.Name, Used: true})
	}
	return used
}

// takeOptions adds to the stored options. An empty value removes one.
func (d *definition) takeOptions() error {
	if !d.Create && d.Options == nil {
		return nil
	}
	options := map[string]string{}
	maps.Copy(options, d.stream.Options)
	for _, o := range d.Options {
		switch {
		case o.Name == "start" && !d.Create:
			return invalid("START is only for a new stream").WithHint("Use RESTART AT.").At(o.Position())
		case o.Name == "start":
			d.start = &o
		case o.Name == "key":
			d.key = &o
		case o.Value == "" && !d.Create:
			delete(options, o.Name)
		default:
			options[o.Name] = o.Value
		}
	}
	s, err := readSettings(options)
	if err != nil {
		return err
	}
	table, _, err := d.hold(d.ctx, d.scope.Txn, d.stream.Table)
	if err != nil {
		return err
	}
	if d.stream.Options = options; s.format == "csv" && d.stream.Columns == nil { // Or a new column would spoil every message.
		d.stream.Columns = sourceColumns(writable(table))
	}
	if err := d.takeKey(table, s.changes()); err != nil {
		return err
	}
	t, err := d.targetOf(d.ctx, d.scope.Txn, d.stream)
	if err == nil {
		_, err = newConverter(&s, t.columns, d.session.Env())
	}
	return err
}

func (d *definition) takeKey(table *schema.Relation, needed bool) error {
	var places []int
	switch {
	case !needed && d.key != nil:
		return invalid("KEY is only for change events").At(d.key.Position())
	case !needed:
		d.stream.Key = nil
		return nil
	case d.key != nil:
		for name := range strings.SplitSeq(d.key.Value, ",") {
			parts, err := schema.SplitSpelled(strings.TrimSpace(name))
			if err != nil || len(parts) != 1 || table.IndexOf(parts[0]) < 0 || slices.Contains(places, table.IndexOf(parts[0])) {
				return sqlerr.New(sqlerr.UndefinedColumn, "KEY must list different columns of table %q", table.Name).At(d.key.Position())
			}
			places = append(places, table.IndexOf(parts[0]))
		}
	case d.stream.Key != nil:
		return nil
	default:
		if places = table.PlacesOf(primaryKey(table)); len(places) == 0 {
			return invalid("change events need a key, and table %q has no primary key", table.Name).WithHint("Name its columns, as in KEY('id').")
		}
	}
	key := pick(table.Columns, places)
	if at := slices.IndexFunc(key, func(c schema.Column) bool { return c.Type.Is(types.JSON) }); at >= 0 {
		return invalid("column %q cannot be part of a key, since json has no equality", key[at].Name)
	}
	if at := slices.IndexFunc(key, func(c schema.Column) bool { return c.Identity == "always" }); at >= 0 {
		return sqlerr.New(sqlerr.GeneratedAlways, "column %q is GENERATED ALWAYS, so events cannot give it", key[at].Name).WithHint("Make it GENERATED BY DEFAULT.")
	}
	for _, needed := range []schema.Privileges{schema.Select, schema.Update, schema.Delete} {
		if !d.scope.Rights.Has(table.Guard, needed) {
			return table.Denied(needed)
		}
	}
	d.stream.Key = sourceColumns(key)
	return nil
}

func primaryKey(t *schema.Relation) []schema.FieldID {
	for _, kind := range []schema.IndexKind{schema.PrimaryKey, schema.UniquePrimaryIndex} {
		for _, x := range t.AllIndexes() {
			if x.Kind == kind {
				return x.Columns()
			}
		}
		for _, k := range t.DeclaredKeys {
			if k.Kind == kind {
				return k.Columns
			}
		}
	}
	return nil
}

func (d *definition) takeRejects() error {
	policy, _, err := reject.Take(d.Rejects)
	if err != nil {
		return err
	}
	if policy.Table != nil {
		table, err := reject.Prepare(d.session, policy.Table)
		switch {
		case err != nil:
			return err
		case table.Temporary || table.ID == d.stream.Table:
			return invalid("a stream's error table must be permanent, and not the table that it writes")
		}
		d.stream.ErrorTable = table.ID
	}
	if !slices.ContainsFunc(d.Rejects, func(o ast.Option) bool { return o.Name == "reject_limit" }) {
		return nil
	}
	if d.stream.ErrorTable == 0 {
		return invalid("a stream's REJECT LIMIT needs LOG INTO, so that no message is lost")
	}
	if d.stream.RejectLimit = &policy.Limit; policy.Limit == reject.Unlimited {
		d.stream.RejectLimit = nil
	}
	return nil
}

func (d *definition) progress() (p Progress, err error) {
	if !d.Create {
		if p, err = ProgressOf(d.scope.Txn, d.relation.ID); err != nil {
			return p, err
		}
	}
	if d.Resume {
		p.Forgiven = p.Rejected
	}
	if d.start == nil && !d.SkipGaps {
		return p, nil
	}
	to, err := d.open(d.scope, d.relation)
	if err != nil {
		return p, err
	}
	client, err := kafka.Connect(to, d.stream.Topic)
	if err != nil {
		return p, err
	}
	defer client.Close()
	if d.start != nil {
		moment, err := d.moment()
		if err == nil {
			p.Position, err = client.Locate(d.ctx, moment)
		}
		return p, err
	}
	var skipped []string
	if p.Position, skipped, err = client.Mend(d.ctx, p.Position); skipped != nil {
		d.session.Notice(sqlerr.New(sqlerr.Warning, "the stream skips what the brokers no longer have").WithDetail("%s", strings.Join(skipped, "\n")))
	}
	return p, err
}

func (d *definition) moment() (int64, error) {
	switch strings.ToLower(d.start.Value) {
	case "earliest":
		return kafka.Earliest, nil
	case "latest":
		return kafka.Latest, nil
	}
	at, err := types.ParseText(types.Of(types.Timestamptz), d.start.Value, d.session.Env())
	if err != nil {
		return 0, invalid("a stream starts at 'earliest', 'latest' or a timestamp").At(d.start.Position())
	}
	return max(at.Int()/1000, 0), nil
}
