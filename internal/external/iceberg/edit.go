package iceberg

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/tarn-db/tarn/internal/external/iceberg/metadata"
	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/icetype"
)

const (
	mergeProperty = "commit.manifest-merge.enabled"
	// Once a spec has mergeCount manifests of fewer than manifestFiles/2 files, they are merged.
	mergeCount    = 100
	manifestFiles = 2000
)

// edit is the files that one statement adds to and removes from the snapshot that it read.
type edit struct {
	base    *snapshot
	writer  *lake.Writer
	added   map[int][]added // By spec.
	removed []*file

	id    int64                  // The new snapshot's.
	fresh []iceberg.ManifestFile // They list the added files, and serve every attempt.
}

type added struct {
	lake.Written
	partition []types.Value
}

func (e *edit) commit(ctx context.Context) error {
	e.id = 1 + rand.Int64N(1<<63-1)
	for _, id := range slices.Sorted(maps.Keys(e.added)) {
		for files := range slices.Chunk(e.added[id], manifestFiles) {
			m, err := e.writeManifest(ctx, e.base.table, id, e.writer.Keep, func(w *manifestWriter) error { return w.addAll(files) })
			if err != nil {
				return err
			}
			e.fresh = append(e.fresh, m)
		}
	}
	return e.base.commit(ctx, e.propose, func(now *metadata.Table) bool { return now.Snapshot(e.id) != nil })
}

// propose writes the snapshot that the edit makes of a table as it is now.
func (e *edit) propose(ctx context.Context, t *table, keep keeper) (*metadata.Change, error) {
	parent := t.meta.Current()
	if parent != nil && parent.ManifestList == "" {
		return nil, sqlerr.Unsupported("changing table %q, whose snapshot has no manifest list,", t.entry.String())
	}
	manifests, err := t.manifests(ctx, parent)
	if err != nil {
		return nil, err
	}
	if t.meta != e.base.meta {
		if err := e.checkFollows(ctx, t, manifests); err != nil {
			return nil, err
		}
	}
	if manifests, err = e.carry(ctx, t, manifests, keep); err != nil {
		return nil, err
	}
	s := &metadata.Snapshot{
		Moment: metadata.Moment{ID: e.id, Time: t.now()}, Parent: t.meta.CurrentSnapshotID, Summary: e.summary(parent), SchemaID: &t.meta.CurrentSchemaID,
	}
	if t.meta.FormatVersion > 1 {
		s.Sequence = t.meta.LastSequenceNumber + 1
	}
	var list bytes.Buffer
	if err := iceberg.WriteManifestList(t.meta.FormatVersion, &list, s.ID, s.Parent, &s.Sequence, 0, slices.Concat(e.fresh, manifests)); err != nil {
		return nil, err
	}
	s.ManifestList, err = t.store(ctx, fmt.Sprintf("snap-%d-%s.avro", s.ID, uuid.New()), list.Bytes(), keep)
	return &metadata.Change{Base: t.meta, Time: s.Time, Snapshot: s}, err
}

// checkFollows fails if what others have committed since the statement began would be undone, or broken, by the edit.
func (e *edit) checkFollows(ctx context.Context, t *table, manifests []iceberg.ManifestFile) error {
	base, name := e.base, t.entry.Name
	if t.meta.FormatVersion != base.meta.FormatVersion {
		return lake.Conflict(name, "Its format version has changed.")
	}
	for _, f := range t.meta.CurrentSchema().Fields() {
		if old, _ := base.schema.FindFieldByID(f.ID); f.Required && !old.Required {
			return lake.Conflict(name, "Its column %q has become required.", f.Name)
		}
	}
	for id := range e.added {
		if t.meta.Spec(id) == nil {
			return lake.Conflict(name, "Its partition spec %d has been removed.", id)
		}
	}
	if e.removed == nil {
		return nil
	}
	if !slices.ContainsFunc(t.meta.Ancestry(), func(s *metadata.Snapshot) bool { return s.ID == base.state.ID }) {
		return lake.Conflict(name, "The snapshot that the statement read has been rolled back or has expired.")
	}
	recent, err := t.selectFiles(ctx, slices.DeleteFunc(slices.Clone(manifests), func(m iceberg.ManifestFile) bool {
		return m.ManifestContent() == iceberg.ManifestContentData || m.SequenceNum() <= base.state.Sequence
	}), nil)
	if err == nil && slices.ContainsFunc(e.removed, recent.deletes.touches) {
		return lake.Conflict(name, "Rows may have been deleted from a file that the statement changes.")
	}
	return err
}

// carry returns the manifests that list what stays of some others' files.
func (e *edit) carry(ctx context.Context, t *table, manifests []iceberg.ManifestFile, keep keeper) (carried []iceberg.ManifestFile, _ error) {
	going := make(map[string]bool, len(e.removed))
	for _, f := range e.removed {
		going[f.url] = true
	}
	losses := make([]int, len(manifests))
	err := lake.Each(ctx, len(manifests), func(ctx context.Context, i int) error {
		if len(going) == 0 || manifests[i].ManifestContent() != iceberg.ManifestContentData {
			return nil
		}
		files, err := t.files(ctx, manifests[i])
		for _, f := range files {
			if going[f.url] {
				losses[i]++
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var groups [][]iceberg.ManifestFile
	small, lost := map[int32][]iceberg.ManifestFile{}, 0
	for i, m := range manifests {
		switch lost += losses[i]; {
		case losses[i] > 0:
			groups = append(groups, manifests[i:i+1])
		case liveFiles(m) == 0 && m.DeletedDataFiles() > 0: // It tells only of an earlier snapshot's change.
		case m.ManifestContent() == iceberg.ManifestContentData && liveFiles(m) > 0 && liveFiles(m) < manifestFiles/2:
			small[m.PartitionSpecID()] = append(small[m.PartitionSpecID()], m)
		default:
			carried = append(carried, m)
		}
	}
	if lost != len(e.removed) {
		return nil, lake.Conflict(t.entry.Name, "A file that the statement changes has been replaced or removed.")
	}
	for _, id := range slices.Sorted(maps.Keys(small)) {
		if len(small[id]) < mergeCount || t.meta.Properties[mergeProperty] == "false" {
			carried = append(carried, small[id]...)
		} else {
			groups = append(groups, small[id])
		}
	}
	rewritten := make([]iceberg.ManifestFile, len(groups))
	err = lake.Each(ctx, len(groups), func(ctx context.Context, i int) (err error) {
		rewritten[i], err = e.writeManifest(ctx, t, int(groups[i][0].PartitionSpecID()), keep, func(w *manifestWriter) error {
			return w.copyAll(ctx, groups[i], going)
		})
		return err
	})
	return append(rewritten, carried...), err
}

func (e *edit) summary(parent *metadata.Snapshot) map[string]string {
	var plus, minus [3]int64
	for _, files := range e.added {
		for _, f := range files {
			plus = [3]int64{plus[0] + 1, plus[1] + f.Rows, plus[2] + f.Size}
		}
	}
	for _, f := range e.removed {
		minus = [3]int64{minus[0] + 1, minus[1] + f.rows, minus[2] + f.size}
	}
	summary := map[string]string{"operation": "overwrite", "engine-name": "tarn"}
	if minus[0] == 0 {
		summary["operation"] = "append"
	} else if plus[0] == 0 {
		summary["operation"] = "delete"
	}
	total := func(name string, change int64) {
		if parent == nil {
			summary["total-"+name] = strconv.FormatInt(change, 10)
		} else if before, err := strconv.ParseInt(parent.Summary["total-"+name], 10, 64); err == nil {
			summary["total-"+name] = strconv.FormatInt(before+change, 10)
		}
	}
	for i, names := range [][2]string{{"data-files", "deleted-"}, {"records", "deleted-"}, {"files-size", "removed-"}} {
		if total(names[0], plus[i]-minus[i]); plus[i] > 0 {
			summary["added-"+names[0]] = strconv.FormatInt(plus[i], 10)
		}
		if minus[i] > 0 {
			summary[names[1]+names[0]] = strconv.FormatInt(minus[i], 10)
		}
	}
	for _, name := range []string{"delete-files", "position-deletes", "equality-deletes"} {
		total(name, 0)
	}
	return summary
}

type manifestWriter struct {
	*iceberg.ManifestWriter
	table   *table
	spec    *spec
	encoded iceberg.PartitionSpec
	id      int64
}

// writeManifest stores the manifest of one spec that fill makes.
func (e *edit) writeManifest(ctx context.Context, t *table, specID int, keep keeper, fill func(*manifestWriter) error) (_ iceberg.ManifestFile, err error) {
	w := &manifestWriter{table: t, id: e.id}
	if w.spec, err = t.spec(specID); err != nil {
		return nil, err
	}
	var fields []iceberg.PartitionField
	current := t.meta.CurrentSchema()
	columns := current.Fields()
	for _, f := range w.spec.fields {
		if f.stored == nil {
			return nil, sqlerr.Unsupported("changing files that are partitioned by %s as %q", f.Transform, f.Name)
		}
		if _, kept := current.FindFieldByID(f.SourceID()); !kept { // An old spec's column may have been dropped since.
			dropped, _ := t.meta.Field(f.SourceID())
			dropped.Name += "_" + strconv.Itoa(dropped.ID)
			columns = append(columns, dropped)
			current = iceberg.NewSchema(current.ID, columns...)
		}
		f.Name = avroName(f.Name)
		fields = append(fields, f.PartitionField)
	}
	w.encoded = iceberg.NewPartitionSpecID(specID, fields...)
	var out bytes.Buffer
	if w.ManifestWriter, err = iceberg.NewManifestWriter(t.meta.FormatVersion, &out, w.encoded, current, e.id); err != nil {
		return nil, sqlerr.Unsupported("writing the partitions of table %q", t.entry.String()).WithDetail("%v", err)
	}
	if err := fill(w); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	url, err := t.store(ctx, uuid.NewString()+"-m0.avro", out.Bytes(), keep)
	if err != nil {
		return nil, err
	}
	return w.ToManifestFile(url, int64(out.Len()))
}

// avroName spells in hexadecimal what Avro forbids in a name, as other engines do. Readers go by field id.
func avroName(name string) string {
	var spelled []byte
	for i, r := range name {
		switch digit := r >= '0' && r <= '9'; {
		case digit && i == 0:
			spelled = append(spelled, '_', byte(r))
		case digit, r == '_', r >= 'a' && r <= 'z', r >= 'A' && r <= 'Z':
			spelled = append(spelled, byte(r))
		default:
			spelled = fmt.Appendf(spelled, "_x%X", r)
		}
	}
	return string(spelled)
}

func (w *manifestWriter) addAll(files []added) error {
	for _, f := range files {
		partition := map[int]any{}
		for i, field := range w.spec.fields {
			if partition[field.FieldID] = nil; !f.partition[i].IsNull() {
				partition[field.FieldID] = icetype.Literal(icetype.SQL(field.stored), f.partition[i]).Any()
			}
		}
		b, err := iceberg.NewDataFileBuilder(w.encoded, iceberg.EntryContentData, w.table.url(f.Place), iceberg.ParquetFile, partition, nil, nil, f.Rows, f.Size)
		if err != nil {
			return err
		}
		metrics := icetype.NewMetrics()
		for field, r := range f.Bounds {
			if err := metrics.Add(int(field), r.Type, r, f.Rows); err != nil {
				return err
			}
		}
		if err := w.Add(iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &w.id, nil, nil, metrics.Build(b))); err != nil {
			return err
		}
	}
	return nil
}

// copyAll lists the live files of some manifests again, with all that their writers said of them.
func (w *manifestWriter) copyAll(ctx context.Context, manifests []iceberg.ManifestFile, going map[string]bool) error {
	contents := make([][]byte, len(manifests))
	err := lake.Each(ctx, len(manifests), func(ctx context.Context, i int) error {
		place, err := w.table.resolve(ctx, manifests[i].FilePath())
		if err == nil {
			contents[i], err = place.Read(ctx, maxManifestBytes)
		}
		return err
	})
	for i := 0; err == nil && i < len(manifests); i++ {
		err = eachEntry(ctx, manifests[i], contents[i], func(entry iceberg.ManifestEntry) error {
			if going[entry.DataFile().FilePath()] {
				return w.Delete(entry)
			}
			return w.Existing(entry)
		})
	}
	return err
}
