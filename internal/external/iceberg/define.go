package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/tarn-db/tarn/internal/external/iceberg/metadata"
	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/icetype"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
)

// onlyValues holds the properties that choose a format, and the one choice that is made here. An empty one allows none.
var onlyValues = map[string]string{
	"format-version": "2", "write.format.default": "parquet", "encryption.key-id": "", metadataPathProperty: "", dataPathProperty: "",
}

func newField(c schema.Column, id int) (iceberg.NestedField, error) {
	if c.Type.Array || c.Type.Kind == types.Interval || !c.Type.Storable() {
		return iceberg.NestedField{}, sqlerr.Unsupported("the type %s, of column %q, in an Iceberg table", c.Type, c.Name).WithHint("Cast it to text.")
	}
	return iceberg.NestedField{ID: id, Name: c.Name, Type: icetype.Stored(0, c.Type), Required: c.NotNull}, nil
}

func creation(name lake.Name, d *lake.Definition) (*metadata.Creation, error) {
	c := &metadata.Creation{Name: name.Table, Properties: map[string]string{}}
	c.Spec.Fields, c.Order.Fields = []metadata.SpecField{}, []metadata.SortField{}
	maps.Copy(c.Properties, d.Properties)
	for property, value := range d.Properties {
		if only, limited := onlyValues[property]; limited && !strings.EqualFold(value, only) {
			return nil, sqlerr.Unsupported("the table property %s = %q", property, value)
		}
	}
	delete(c.Properties, "format-version")
	table := &schema.Relation{Name: name.String(), Columns: d.Columns, PartitionBy: d.PartitionBy, OrderBy: d.OrderBy}
	if _, err := meta.NewLayout(table); err != nil {
		return nil, err
	}
	fields := make([]iceberg.NestedField, len(d.Columns))
	for i, column := range d.Columns {
		var err error
		if fields[i], err = newField(column, i+1); err != nil {
			return nil, err
		}
	}
	c.Schema = iceberg.NewSchema(0, fields...)
	for _, key := range d.PartitionBy {
		source := fields[table.IndexOfField(key.Column)]
		name, transform := source.Name, key.Transform
		if key.Width > 0 {
			transform = fmt.Sprintf("%s[%d]", transform, key.Width)
		}
		if key.Transform != "identity" {
			taken := func(f metadata.SpecField) bool { return f.Name == name }
			for name += "_" + key.Transform; table.IndexOf(name) >= 0 || slices.ContainsFunc(c.Spec.Fields, taken); {
				name += "_"
			}
		}
		c.Partition(source.ID, name, transform)
	}
	for _, key := range d.OrderBy {
		field := metadata.SortField{Source: fields[table.IndexOfField(key.Column)].ID, Transform: "identity", Direction: "asc", NullOrder: "nulls-first"}
		if key.Descending {
			field.Direction, field.NullOrder = "desc", "nulls-last"
		}
		c.Order.ID, c.Order.Fields = 1, append(c.Order.Fields, field)
	}
	return c, nil
}

// Create implements [lake.Maker].
func (*Format) Create(ctx context.Context, l *lake.Lake, name lake.Name, d *lake.Definition) error {
	c, err := creation(name, d)
	if err != nil {
		return err
	}
	ctx, cancel := lake.Settling(ctx)
	defer cancel()
	if catalog, ok := l.Catalog.(committer); ok {
		c.Properties["format-version"] = onlyValues["format-version"]
		return catalog.CreateTable(ctx, name, c)
	}
	homes, ok := l.Catalog.(lake.Homes)
	if !ok {
		return lake.ErrSingle
	}
	folder, err := homes.Home(ctx, name)
	if err != nil {
		return err
	}
	document, err := c.Document(uuid.NewString(), strings.TrimSuffix(folder.URL(), "/"), time.Now().UnixMilli())
	if err != nil {
		return err
	}
	w := &lake.Writer{Lake: l}
	err = publishDocument(ctx, l, lake.Entry{Name: name, Folder: &folder}, folder.In(metadataFolder), 1, document, w.Keep)
	if w.Close(ctx, err); errors.Is(err, lake.ErrConflict) {
		return lake.TableExists(name)
	}
	return err
}

// Alter implements [lake.Alterer].
func (t *table) Alter(ctx context.Context, columns []schema.Column) error {
	if err := t.checkWritable(); err != nil {
		return err
	}
	var next *iceberg.Schema
	return t.commit(ctx, func(_ context.Context, now *table, _ keeper) (_ *metadata.Change, err error) {
		if now.meta.CurrentSchemaID != t.meta.CurrentSchemaID {
			return nil, lake.Conflict(t.entry.Name, "Its columns have changed.")
		}
		if next, err = now.altered(columns); err != nil {
			return nil, err
		}
		change := &metadata.Change{Base: now.meta, Time: now.now(), Schema: next}
		change.Properties, err = now.remapped(next)
		return change, err
	}, func(now *metadata.Table) bool {
		return now.CurrentSchemaID != t.meta.CurrentSchemaID && now.CurrentSchema().Equals(next)
	})
}

func (t *table) altered(columns []schema.Column) (*iceberg.Schema, error) {
	old, lastID, id := t.meta.CurrentSchema(), t.meta.LastColumnID, 0
	fields := make([]iceberg.NestedField, len(columns))
	for i, c := range columns {
		var kept bool
		if fields[i], kept = old.FindFieldByID(int(c.ID)); !kept {
			var err error
			lastID++
			if fields[i], err = newField(c, lastID); err != nil {
				return nil, err
			}
		}
		fields[i].Name = c.Name
		for _, f := range t.meta.Spec(t.meta.DefaultSpecID).Fields {
			if f.Name == c.Name && f.Source != fields[i].ID {
				return nil, sqlerr.New(sqlerr.DuplicateColumn, "%q is the name of one of the table's partition fields", c.Name)
			}
		}
	}
	for _, s := range t.meta.Schemas {
		id = max(id, s.ID+1)
	}
	next := iceberg.NewSchemaWithIdentifiers(id, old.IdentifierFieldIDs, fields...)
	needed := map[int]string{}
	for _, f := range t.meta.Order().Fields {
		needed[f.Source] = "the table is sorted by it"
	}
	for _, spec := range t.meta.Specs { // Other engines cannot read a manifest whose spec has lost its column.
		for _, f := range spec.Fields {
			needed[f.Source] = "the table is, or has been, partitioned by it"
		}
	}
	for _, field := range old.IdentifierFieldIDs {
		needed[field] = "it identifies the table's rows"
	}
	for field, reason := range needed {
		name, had := old.FindColumnName(field)
		if _, has := next.FindFieldByID(field); had && !has {
			return nil, sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop column %q, since %s", name, reason)
		}
	}
	return next, nil
}

// remapped returns the name mapping that goes with a new schema, if the table has one. A name stays with the field that had it first.
func (t *table) remapped(next *iceberg.Schema) (map[string]string, error) {
	var mapping iceberg.NameMapping
	text := t.meta.Properties[nameMappingProperty]
	if text == "" {
		return nil, nil
	} else if err := json.Unmarshal([]byte(text), &mapping); err != nil {
		return nil, damaged("the name mapping of table "+t.entry.String(), err)
	}
	for _, f := range next.Fields() {
		if slices.ContainsFunc(mapping, func(m iceberg.MappedField) bool { return slices.Contains(m.Names, f.Name) }) {
			continue
		}
		at := slices.IndexFunc(mapping, func(m iceberg.MappedField) bool { return m.FieldID != nil && *m.FieldID == f.ID })
		if at < 0 {
			at, mapping = len(mapping), append(mapping, iceberg.MappedField{FieldID: &f.ID})
		}
		mapping[at].Names = append(mapping[at].Names, f.Name)
	}
	encoded, err := json.Marshal(mapping)
	return map[string]string{nameMappingProperty: string(encoded)}, err
}

// Purge implements [lake.Purger]. It removes what the metadata leads to, and only within the table's folder.
func (t *table) Purge(ctx context.Context, forget func() error) (left int, _ error) {
	if err := t.checkWritable(); err != nil {
		return 0, err
	} else if strings.EqualFold(t.meta.Properties["gc.enabled"], "false") {
		return 0, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "table %q has gc.enabled = false, so other tables may share its files", t.entry.String()).
			WithHint("Use NO PURGE.")
	}
	urls, err := t.reachable(ctx)
	if err != nil {
		return 0, err
	}
	var files []lake.Place
	for url := range urls {
		if place, err := t.resolve(ctx, url); err == nil && t.folder.Holds(place) {
			files = append(files, place)
		} else {
			left++
		}
	}
	if current := t.entry.Metadata; current != nil && t.folder.Holds(*current) {
		document, err := current.Read(ctx, metadata.MaxBytes)
		if err != nil && !isMissing(err) {
			return 0, err
		}
		files = append(files, *current, keptMetadata(current.Parent(), document))
	}
	if err := forget(); err != nil {
		return 0, err
	}
	if err := lake.Each(ctx, len(files), func(ctx context.Context, i int) error { return files[i].Delete(ctx) }); err != nil {
		return 0, sqlerr.From(err).WithDetail("The table has been dropped, but some of its files remain.")
	}
	return left, lake.PruneAll(ctx, t.folder)
}

// reachable returns the URL of every file that any snapshot needs, and of the earlier metadata.
func (t *table) reachable(ctx context.Context) (map[string]bool, error) {
	urls := map[string]bool{}
	for _, earlier := range t.meta.MetadataLog {
		urls[earlier.File] = true
	}
	for _, statistics := range slices.Concat(t.meta.Statistics, t.meta.PartitionStatistics) {
		urls[statistics.Path] = true
	}
	var unread []iceberg.ManifestFile
	for _, s := range t.meta.Snapshots {
		manifests, err := t.manifests(ctx, s)
		if err != nil && !isMissing(err) {
			return nil, err
		}
		for _, m := range manifests {
			if !urls[m.FilePath()] {
				urls[m.FilePath()], unread = true, append(unread, m)
			}
		}
		if s.ManifestList != "" {
			urls[s.ManifestList] = true
		}
	}
	found := make([][]*file, len(unread))
	err := lake.Each(ctx, len(unread), func(ctx context.Context, i int) (err error) {
		if found[i], err = t.files(ctx, unread[i]); isMissing(err) {
			return nil
		}
		return err
	})
	for _, f := range slices.Concat(found...) {
		urls[f.url] = true
	}
	return urls, err
}
