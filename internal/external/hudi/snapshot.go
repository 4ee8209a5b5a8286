package hudi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/external/source"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
	"github.com/tarn-db/tarn/internal/storage/parquetfile"
)

// snapshot is the state after the first count of a timeline's commits.
type snapshot struct {
	*table
	all     []*commit
	count   int
	columns []schema.Column
	files   []*baseFile // Nil until they are needed.
}

// At implements [lake.Table]. The past has the schema of its time.
func (t *table) At(ctx context.Context, point *lake.Point) (_ lake.Snapshot, err error) {
	s := &snapshot{table: t}
	if s.count, err = t.find(point); err != nil {
		return nil, err
	}
	if s.all, err = t.commits(ctx); err != nil {
		return nil, err
	}
	// Such a table may have renamed or dropped columns, which could not be found by name.
	if slices.ContainsFunc(s.all, func(c *commit) bool { return c.Extra["latest_schema"] != "" }) {
		return nil, t.lacks("schema evolution on read (hoodie.schema.on.read.enable)")
	}
	own, err := s.ownColumns(ctx)
	if err != nil {
		return nil, err
	}
	if !strings.EqualFold(t.properties["hoodie.populate.meta.fields"], "false") {
		for _, name := range metaColumns {
			s.columns = append(s.columns, schema.Column{Name: name, Type: types.Of(types.Text)})
		}
	}
	s.columns = append(s.columns, slices.DeleteFunc(own, func(c schema.Column) bool { return slices.Contains(metaColumns, c.Name) })...)
	for i := range s.columns {
		s.columns[i].ID = schema.FieldID(i + 1)
	}
	return s, nil
}

// ownColumns goes by the last commit that has a schema, or else by the newest file, or else by the schema with which the table was made.
func (s *snapshot) ownColumns(ctx context.Context) ([]schema.Column, error) {
	for _, c := range slices.Backward(s.all[:s.count]) {
		if text := c.Extra["schema"]; strings.HasPrefix(text, "{") {
			return s.parseSchema(text)
		}
	}
	if err := s.findFiles(ctx); err != nil {
		return nil, err
	} else if len(s.files) == 0 {
		return s.parseSchema(s.properties["hoodie.table.create.schema"])
	}
	newest := slices.MaxFunc(s.files, func(a, b *baseFile) int { return strings.Compare(a.time, b.time) })
	footer, err := s.lake.Statement.Node.Footer(ctx, s.folder.Bucket, newest.Object)
	if err != nil {
		return nil, err
	}
	var columns []schema.Column
	for _, f := range footer.Fields {
		if f.Type.Array {
			f.Type = types.Of(types.JSON)
		} else if f.Type.Kind == types.Unknown {
			f.Type = types.Of(types.Text)
		}
		columns = append(columns, schema.Column{Name: f.Name, Type: f.Type})
	}
	return columns, nil
}

func (s *snapshot) parseSchema(text string) ([]schema.Column, error) {
	if text == "" {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the Hudi table %q has no columns yet, since nothing has been written to it", s.name)
	}
	columns, err := avroColumns(text)
	if _, unknown := errors.AsType[unknownType](err); unknown {
		return nil, s.lacks(err.Error())
	} else if err != nil {
		return nil, s.damaged(fmt.Sprintf("its schema: %q", err.Error()))
	}
	return columns, nil
}

func (s *snapshot) findFiles(ctx context.Context) error {
	if s.files != nil {
		return nil
	}
	l, err := s.list(ctx)
	if err == nil {
		s.files, err = s.choose(l, s.all, s.count)
	}
	return err
}

// Definition implements [lake.Snapshot].
func (s *snapshot) Definition() *lake.Definition {
	d := &lake.Definition{Columns: slices.Clone(s.columns), Properties: maps.Clone(s.properties)}
	delete(d.Properties, "hoodie.table.create.schema")
	for _, c := range s.partitionColumns() {
		d.PartitionBy = append(d.PartitionBy, schema.PartitionKey{Column: c.ID, Transform: "identity"})
	}
	return d
}

// partitionColumns returns those whose values name a partition's folders, or nil if the names are made in any other way.
func (s *snapshot) partitionColumns() (columns []schema.Column) {
	const generators = "org.apache.hudi.keygen."
	class, kind := s.properties["hoodie.table.keygenerator.class"], s.properties["hoodie.table.keygenerator.type"]
	class = strings.Replace(strings.TrimPrefix(class, generators), "Avro", "", 1)
	if kind = strings.TrimSuffix(kind, "_AVRO"); class != "SimpleKeyGenerator" && class != "ComplexKeyGenerator" && (class != "" || kind != "SIMPLE" && kind != "COMPLEX") {
		return nil
	}
	for name := range strings.SplitSeq(s.properties["hoodie.table.partition.fields"], ",") {
		at := slices.IndexFunc(s.columns, func(c schema.Column) bool { return c.Name == name })
		if at < 0 {
			return nil
		}
		columns = append(columns, s.columns[at])
	}
	return columns
}

// folderBounds returns what a partition's name proves. The values themselves are read from its files.
func (s *snapshot) folderBounds(partition string, columns []schema.Column) bounds.Set {
	set, names := bounds.Set{}, strings.Split(partition, "/")
	for i := 0; i < len(columns) && len(names) == len(columns); i++ {
		c := columns[i]
		text, hiveStyle := strings.CutPrefix(names[i], c.Name+"=")
		plain, err := url.PathUnescape(text)
		// A NULL, an empty string and an escape are each spelt in more than one way.
		if err != nil || plain != text || text == "" || text == "default" || text == "__HIVE_DEFAULT_PARTITION__" ||
			hiveStyle != strings.EqualFold(s.properties["hoodie.datasource.write.hive_style_partitioning"], "true") ||
			!c.Type.Is(types.Text) && !c.Type.IsInteger() && !c.Type.Is(types.Date) || c.Type.Is(types.Date) && len(text) != len(time.DateOnly) {
			continue
		}
		if value, err := types.ParseText(c.Type, text, &types.Env{Zone: time.UTC}); err == nil {
			set[c.ID] = bounds.Range{Type: c.Type, Min: value, Max: value, Rows: 1}
		}
	}
	return set
}

// List implements [source.Files]. It prunes by the names of partitions, and gives the bounds in the footers of the files that are left.
func (s *snapshot) List(ctx context.Context, scan *source.Scan) (*source.Listing, error) {
	if err := s.findFiles(ctx); err != nil {
		return nil, err
	}
	columns, admitted := s.partitionColumns(), map[string]bool{}
	files := slices.DeleteFunc(slices.Clone(s.files), func(f *baseFile) bool {
		if _, known := admitted[f.partition]; !known {
			admitted[f.partition] = s.folderBounds(f.partition, columns).Admits(scan.Predicates)
		}
		return !admitted[f.partition]
	})
	l := &source.Listing{
		Identity: "hudi " + s.credentials + s.folder.URL(), Stored: map[schema.FieldID]step.Stored{}, Objects: len(s.files), Files: make([]source.File, len(files)),
	}
	if s.count > 0 {
		l.Notes = []string{fmt.Sprintf("It reads the instant %s.", s.completed[s.count-1].time)}
	}
	for _, c := range s.columns {
		l.Stored[c.ID] = step.Stored{Names: []string{c.Name}}
	}
	wanted := slices.DeleteFunc(slices.Clone(s.columns), func(c schema.Column) bool { return !slices.Contains(scan.Fields, c.ID) })
	return l, lake.Each(ctx, len(files), func(ctx context.Context, i int) error {
		o := files[i].Object
		footer, err := s.lake.Statement.Node.Footer(ctx, s.folder.Bucket, o)
		if err != nil {
			return err
		}
		l.Files[i] = source.File{Object: source.Object{Bucket: s.folder.Bucket, Key: o.Key, Size: o.Size, ETag: o.ETag}, Rows: footer.Rows, Bounds: bounds.Set{}}
		for _, c := range wanted {
			if at := parquetfile.Find(footer.Fields, 0, l.Stored[c.ID].Names); at >= 0 {
				if r, known := footer.Fields[at].BoundsAs(c.Type); known {
					l.Files[i].Bounds[c.ID] = r
				}
			}
		}
		return nil
	})
}
