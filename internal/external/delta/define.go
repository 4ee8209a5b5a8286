package delta

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
)

// unmappedMarks cannot be in a column's name unless columns are mapped.
const unmappedMarks = " ,;{}()\n\t="

// plainProperties are those of Delta's own that need no feature.
var plainProperties = []string{"delta.appendOnly", "delta.checkpointInterval", "delta.logRetentionDuration", "delta.deletedFileRetentionDuration"}

func typeName(t types.Type) string {
	switch {
	case t.Array:
		return ""
	case t.IsString():
		return "string"
	case t.Is(types.Numeric) && t.Storable():
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	}
	for name, kind := range primitives {
		if kind == t.Kind && kind != types.JSON && name != "byte" {
			return name
		}
	}
	return ""
}

func creation(d *lake.Definition) (*protocol, *metadata, error) {
	p := &protocol{Reader: 1, Writer: 2}
	m := &metadata{ID: uuid.NewString(), PartitionColumns: []string{}, Configuration: map[string]string{}}
	m.Format.Provider, m.Format.Options = "parquet", map[string]string{}
	for key, value := range d.Properties {
		if m.Configuration[key] = value; strings.HasPrefix(strings.ToLower(key), "delta.") && !slices.Contains(plainProperties, key) {
			return nil, nil, sqlerr.Unsupported("the table property %s", key)
		}
	}
	var fields []map[string]any
	for _, c := range d.Columns {
		name, notes := typeName(c.Type), map[string]string{}
		switch {
		case name == "":
			return nil, nil, sqlerr.Unsupported("the type %s, of column %q, in a Delta table", c.Type, c.Name).WithHint("Cast it to text.")
		case strings.ContainsAny(c.Name, unmappedMarks):
			return nil, nil, sqlerr.New(sqlerr.InvalidName, "%q cannot be the name of a column in a Delta table", c.Name).
				WithHint("It must hold no white space, nor any of ,;{}()=.")
		case name == "timestamp_ntz":
			p = &protocol{featureReader, featureWriter, []string{"timestampNtz"}, []string{"timestampNtz", "appendOnly", "invariants"}}
		case name == "string" && c.Type.Length > 0:
			notes[lengthKey] = fmt.Sprintf("varchar(%d)", c.Type.Length)
		}
		fields = append(fields, map[string]any{"name": c.Name, "type": name, "nullable": !c.NotNull, "metadata": notes})
	}
	table := &schema.Relation{Columns: d.Columns, PartitionBy: d.PartitionBy}
	for _, key := range d.PartitionBy {
		if key.Transform != "identity" {
			return nil, nil, sqlerr.Unsupported("partitioning a Delta table by %s", strings.ToUpper(key.Transform))
		}
		m.PartitionColumns = append(m.PartitionColumns, d.Columns[table.IndexOfField(key.Column)].Name)
	}
	if _, err := meta.NewLayout(table); err != nil {
		return nil, nil, err
	} else if d.OrderBy != nil {
		return nil, nil, sqlerr.Unsupported("SORTED BY in a Delta table")
	} else if len(m.PartitionColumns) == len(d.Columns) {
		return nil, nil, sqlerr.New(sqlerr.InvalidTableDefinition, "a Delta table cannot be partitioned by all its columns")
	}
	text, err := json.Marshal(map[string]any{"type": "struct", "fields": fields})
	m.Schema = string(text)
	return p, m, err
}

// Create implements [lake.Maker].
func (*Format) Create(ctx context.Context, l *lake.Lake, name lake.Name, d *lake.Definition) error {
	p, m, err := creation(d)
	if err != nil {
		return err
	}
	folders, ok := l.Catalog.(*lake.Folders)
	if !ok {
		return sqlerr.Unsupported("making a Delta table through any catalog but catalog_type('folder')")
	}
	folder, err := folders.Home(ctx, name)
	if err != nil {
		return err
	}
	info := newCommitInfo("CREATE TABLE")
	m.Created = info.Time
	err = publish(ctx, name, folder.In(logFolder+commitName(0)), info, []action{{Protocol: p}, {Metadata: m}})
	if errors.Is(err, lake.ErrConflict) {
		return lake.TableExists(name)
	}
	return err
}

// keptFolder is where Unmark puts a log.
func (l *logFiles) keptFolder() lake.Place {
	return l.folder.Parent().In(fmt.Sprintf("_dropped_log_%.8x/", sha256.Sum256(fmt.Append(nil, l.latest, " ", l.mark(l.latest)))))
}

func listTree(ctx context.Context, folder lake.Place) (objects []reach.Object, _ error) {
	for o, err := range folder.Bucket.List(ctx, folder.Key) {
		if err != nil {
			return nil, err
		} else if len(objects) == maxLogFiles {
			return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the log %s has more than %d files", folder.URL(), maxLogFiles)
		}
		objects = append(objects, o)
	}
	return objects, nil
}

func deleteAll(ctx context.Context, bucket *reach.Bucket, objects []reach.Object) error {
	return lake.Each(ctx, len(objects), func(ctx context.Context, i int) error { return bucket.Delete(ctx, objects[i].Key) })
}

// Unmark implements [lake.Maker]. The log is moved to a folder beside its own, from which it can be put back.
func (*Format) Unmark(ctx context.Context, e *lake.Entry) error {
	log := e.State.(*logFiles)
	bucket, kept := log.folder.Bucket, log.keptFolder()
	objects, err := listTree(ctx, log.folder)
	if err != nil {
		return err
	}
	if err := lake.Each(ctx, len(objects), func(ctx context.Context, i int) error {
		r, err := bucket.Open(ctx, objects[i])
		if err != nil {
			return err
		}
		defer r.Close()
		return bucket.Put(ctx, kept.Key+strings.TrimPrefix(objects[i].Key, log.folder.Key), r)
	}); err != nil {
		return err
	}
	ctx, cancel := lake.Settling(ctx)
	defer cancel()
	// The newest commit goes last, so that nobody takes an older version for the table.
	last := log.folder.In(commitName(log.latest))
	if err := deleteAll(ctx, bucket, slices.DeleteFunc(objects, func(o reach.Object) bool { return o.Key == last.Key })); err != nil {
		return err
	}
	if err := last.Delete(ctx); err != nil {
		return err
	}
	log.folder.In(sidecarFolder).Prune(ctx)
	log.folder.Prune(ctx)
	return nil
}

// Purge implements [lake.Purger]. It removes the files that the log still names, and the log.
func (t *table) Purge(ctx context.Context, forget func() error) (left int, err error) {
	kept := t.log.keptFolder()
	named, err := t.namedFiles(ctx)
	if err != nil {
		return 0, err
	}
	var own []reach.Object
	for _, place := range named {
		if t.folder.Holds(place) && !strings.Contains("/"+place.Key, "/../") {
			own = append(own, reach.Object{Key: place.Key})
		} else {
			left++
		}
	}
	if err := forget(); err != nil {
		return 0, err
	}
	for _, folder := range []lake.Place{t.log.folder, kept} {
		objects, err := listTree(ctx, folder)
		if err != nil {
			return left, err
		}
		own = append(own, objects...)
	}
	if err := deleteAll(ctx, t.folder.Bucket, own); err != nil {
		return left, err
	}
	for _, folder := range []lake.Place{kept.In(sidecarFolder), kept, t.log.folder.In(sidecarFolder), t.log.folder} {
		folder.Prune(ctx)
	}
	return left, lake.PruneAll(ctx, t.folder)
}

func (t *table) namedFiles(ctx context.Context) (map[string]lake.Place, error) {
	if err := t.listWhole(ctx); err != nil {
		return nil, err
	}
	s, err := t.stateAt(ctx, t.log.latest)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	named := map[string]lake.Place{}
	note := func(a *fileAction) error {
		if a == nil {
			return nil
		}
		data, err := t.resolve(ctx, t.folder, a.Path)
		deletes := data
		if err == nil && a.Vector != nil && a.Vector.Storage != "i" {
			deletes, err = t.vectorPlace(ctx, a.Vector)
		}
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			named[data.URL()], named[deletes.URL()] = data, deletes
		}
		return err
	}
	for _, f := range s.files {
		if err := note(f.fileAction); err != nil {
			return nil, err
		}
	}
	commits := slices.Collect(maps.Values(t.log.commits))
	return named, lake.Each(ctx, len(commits), func(ctx context.Context, i int) error {
		return readJSON(ctx, t.folder.Bucket, commits[i], func(a *action) error { return cmp.Or(note(a.Add), note(a.Remove), note(a.Change)) })
	})
}
