package nos

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/external/source"
	"github.com/tarn-db/tarn/internal/ingest/reject"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
	"github.com/tarn-db/tarn/internal/storage/parquetfile"
	"github.com/tarn-db/tarn/internal/textfile"
)

// table is the objects at one location, as a statement finds them.
type table struct {
	*external.Statement
	definition
	store   *store
	bucket  *reach.Bucket
	prefix  string
	matcher *regexp.Regexp // Nil unless the location has a wildcard.
	// all and data list the location once: each object, and those that hold rows.
	all, data func() ([]object, error)

	// passedTables has the format of each folder whose log the wildcard left out.
	passedTables map[string]string

	columns     schema.Relation
	shown       int             // Counts the first columns, which * stands for.
	pathColumns []schema.Column // Those of PARTITION BY, while the table is defined.
}

// The columns that every table has, and * leaves out. That of a pattern's nth segment is firstSegmentField + n.
const (
	hiddenLocationField schema.FieldID = 1_000_000_000 + iota
	pathField
	firstSegmentField
)

const (
	locationColumn = "location"
	// textRowBytes is a guess at the size of a row of text.
	textRowBytes = 100
)

var (
	textType     = types.Of(types.Text)
	locationType = types.Type{Kind: types.Varchar, Length: 2048}
)

func (s *store) newTable(st *external.Statement, def definition, credentials *reach.Credentials) (*table, error) {
	location, err := reach.Parse(def.Location)
	if err != nil {
		return nil, err
	}
	t := &table{Statement: st, definition: def, store: s, passedTables: map[string]string{}}
	if t.prefix, t.matcher, err = wildcard(location.Key); err != nil {
		return nil, err
	}
	if t.bucket, err = st.Gate.Open(st.Ctx, location.At(t.prefix), credentials); err != nil {
		return nil, err
	}
	t.all = sync.OnceValues(t.list)
	t.data = sync.OnceValues(func() ([]object, error) {
		objects, err := t.all()
		if err != nil {
			return nil, err
		}
		return t.holdingRows(objects)
	})
	return t, nil
}

func (t *table) where() string { return t.Location }

func (t *table) opened() *external.Table {
	columns := slices.Clone(t.columns.Columns)
	if t.columns.IndexOf(locationColumn) < 0 {
		columns = append(columns, schema.Column{ID: hiddenLocationField, Name: locationColumn, Type: locationType})
	}
	columns = append(columns, schema.Column{ID: pathField, Name: ast.PathColumn, Type: textType})
	for i, segment := range t.Pattern.orDefault() {
		if isVariable(segment) {
			columns = append(columns, schema.Column{ID: firstSegmentField + schema.FieldID(i), Name: ast.PathColumn + "." + segment, Type: textType})
		}
	}
	opened := &external.Table{Columns: columns, Hidden: len(columns) - t.shown, Where: t.where(), Files: t}
	opened.Declared = func(id schema.FieldID) bool { return !t.Inferred || id == t.LocationField || id >= hiddenLocationField }
	if t.Rejects.Limit != 0 {
		t.tolerate(opened, func() (*reject.Log, error) { return t.Rejects.Open(t.Statement, t.Spools) })
	}
	return opened
}

var parquetSuffixes = []string{".parquet", ".parq", ".pq"}

// formatOf returns the stated format or else, by its name or its first bytes, that of the first object.
func (t *table) formatOf(objects []object) (string, error) {
	switch {
	case t.Format != "":
		return t.Format, nil
	case slices.ContainsFunc(objects, func(o object) bool { return slices.Contains(parquetSuffixes, strings.ToLower(path.Ext(o.Key))) }):
		return parquetFormat, nil
	case objects[0].Size < int64(len(parquetfile.Magic)):
		return textFormat, nil
	}
	var start strings.Builder
	if err := objects[0].bucket.CopyRange(t.Ctx, &start, objects[0].Object, 0, int64(len(parquetfile.Magic))); err != nil || start.String() != parquetfile.Magic {
		return textFormat, err
	}
	return parquetFormat, nil
}

// List implements [source.Files]. It reads the footer of no object that its path rules out.
func (t *table) List(ctx context.Context, scan *source.Scan) (*source.Listing, error) {
	objects, err := t.data()
	listing := &source.Listing{Identity: kindName + " " + t.Location, Objects: len(objects)}
	if err != nil || len(objects) == 0 {
		return listing, err
	}
	for _, o := range objects {
		file := source.File{Object: source.Object{Bucket: o.bucket, Key: o.Key, Size: o.Size, ETag: o.ETag}, Rows: o.Size/textRowBytes + 1}
		if file.Constants, err = t.constantsOf(o, scan); err != nil {
			return nil, err
		}
		listing.Files = append(listing.Files, file)
	}
	if listing.Files, err = scan.Prune(ctx, listing.Files); err != nil {
		return nil, err
	}
	format, err := t.formatOf(objects)
	if err != nil {
		return nil, err
	}
	listing.Notes = []string{fmt.Sprintf("stored as: %s, objects left by their paths=%d", format, len(listing.Files))}
	if format == textFormat {
		return listing, t.describeText(listing)
	}
	return listing, t.describeParquet(ctx, scan, listing)
}

// constantsOf returns the values that an object's key gives the scan's columns.
func (t *table) constantsOf(o object, scan *source.Scan) (constants map[schema.FieldID]types.Value, err error) {
	for i, field := range scan.Fields {
		value := types.Null
		switch {
		case field == t.LocationField || field == hiddenLocationField:
			value = types.NewString(strings.ToValidUTF8(o.url(), "\uFFFD"))
		case field == pathField:
			value = types.NewString(strings.ToValidUTF8(o.path, "\uFFFD"))
		case field >= firstSegmentField:
			if segments, at := strings.Split(o.path, "/"), int(field-firstSegmentField); at < len(segments) {
				value = types.NewString(strings.ToValidUTF8(segments[at], "\uFFFD"))
			}
		case !slices.Contains(t.PathFields, field) && (t.Inferred || !strings.Contains(o.below, "=")):
			continue
		default:
			column := scan.Table.Columns[scan.Table.IndexOfField(field)]
			text, named := t.pathValue(o, column)
			if !named {
				continue
			}
			if value, err = t.parsePathValue(text, scan.Columns[i].Of); err != nil {
				failure := *sqlerr.From(err)
				failure.Message = fmt.Sprintf("the key of object %q does not fit column %q: %s", o.url(), column.Name, failure.Message)
				return nil, &failure
			}
		}
		if constants == nil {
			constants = map[schema.FieldID]types.Value{}
		}
		constants[field] = value
	}
	return constants, nil
}

// pathValue returns the text that an object's key has for a column: in a Hive partition, or at the pattern's variable of that name.
func (t *table) pathValue(o object, column schema.Column) (text string, named bool) {
	for _, segment := range slices.Backward(strings.Split(folderOf(o.below), "/")) {
		if name, value, ok := hiveSegment(segment); ok && (name == column.Name || textfile.ColumnName(name) == column.Name) {
			return value, true
		}
	}
	at, segments := slices.Index(t.Pattern.orDefault(), "$"+column.Name), strings.Split(o.path, "/")
	if at >= 0 && at < len(segments) && slices.Contains(t.PathFields, column.ID) {
		return strings.TrimPrefix(segments[at], emptySegment), true
	}
	return "", false
}

func (t *table) parsePathValue(text string, of types.Type) (types.Value, error) {
	if text == hiveNull || (text == "" || text == "NULL") && !of.IsString() {
		return types.Null, nil
	}
	text = unescaped(text) // Only now, since a text that equals hiveNull is written with a character encoded.
	if err := types.CheckEncoding(text); err != nil {
		return types.Null, err
	}
	return types.ParseText(of, text, &types.Env{Zone: time.UTC})
}

// isStored reports whether a column's values are sought in the objects.
func (t *table) isStored(c schema.Column) bool {
	return c.ID != t.LocationField && c.ID != t.PayloadField && c.ID < hiddenLocationField
}

func (t *table) describeText(listing *source.Listing) (err error) {
	reading := textfile.Reading{Options: t.Text, Inferred: t.Inferred}
	for _, c := range t.columns.Columns {
		if slices.Contains(t.PathFields, c.ID) {
			reading.Optional = append(reading.Optional, c.Name)
		} else if t.isStored(c) {
			reading.Columns = append(reading.Columns, c.Name)
		}
	}
	if !t.Inferred {
		reading.Options.Names = reading.Columns
	}
	listing.Format = step.TextFormat
	listing.Layout, err = json.Marshal(reading)
	return err
}

// footersOf describes some Parquet objects.
func (t *table) footersOf(ctx context.Context, n int, objectAt func(int) (*reach.Bucket, reach.Object)) ([]*parquetfile.Footer, error) {
	footers := make([]*parquetfile.Footer, n)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelObjects)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() (err error) {
			bucket, o := objectAt(i)
			footers[i], err = t.Node.Footer(ctx, bucket, o)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return footers, context.Cause(t.Ctx)
}

// describeParquet gives each file its rows and bounds. A LIMIT with no condition needs only the first few files.
func (t *table) describeParquet(ctx context.Context, scan *source.Scan, listing *source.Listing) error {
	listing.Stored = map[schema.FieldID]step.Stored{}
	places := map[string][]int{} // By a layout's signature, where it keeps each column of the scan.
	limited, atOnce := scan.Limit >= 0 && len(scan.Conditions) == 0, len(listing.Files)
	if limited {
		atOnce = 1
	}
	var rows int64
	for done := 0; done < len(listing.Files); atOnce *= 2 {
		files := listing.Files[done:min(done+atOnce, len(listing.Files))]
		footers, err := t.footersOf(ctx, len(files), func(i int) (*reach.Bucket, reach.Object) {
			return files[i].Bucket, reach.Object{Key: files[i].Key, Size: files[i].Size, ETag: files[i].ETag}
		})
		if err != nil {
			return err
		}
		for i, footer := range footers {
			file := &files[i]
			if places[footer.Signature] == nil {
				if places[footer.Signature], err = t.match(scan, file, footer, listing.Stored); err != nil {
					return err
				}
			}
			file.Rows, file.Bounds, rows = footer.Rows, bounds.Set{}, rows+footer.Rows
			for c, at := range places[footer.Signature] {
				if at < 0 {
					file.Bounds[scan.Fields[c]] = bounds.Range{Type: scan.Columns[c].Of, Rows: 1, Nulls: 1}
				} else if r, known := footer.Fields[at].BoundsAs(scan.Columns[c].Of); known {
					file.Bounds[scan.Fields[c]] = r
				}
			}
		}
		if done += len(files); limited && rows >= scan.Limit {
			listing.Files = listing.Files[:done]
		}
	}
	return nil
}

// match returns the place of each of a scan's columns among a file's, or -1, and adds to stored the names that the file gives them.
func (t *table) match(scan *source.Scan, file *source.File, footer *parquetfile.Footer, stored map[schema.FieldID]step.Stored) ([]int, error) {
	if !t.hasAnyColumn(footer) {
		return nil, sqlerr.New(sqlerr.UndefinedColumn, "object %q has none of the columns that are listed", file.Bucket.URL(file.Key)).
			WithDetail("Its first column is %+q.", footer.Fields[0].Name).
			WithHint("Columns are matched by name. RETURNTYPE('NOSREAD_SCHEMA') shows them. If the object does not belong, narrow the LOCATION.")
	}
	places := make([]int, len(scan.Fields))
	for i, field := range scan.Fields {
		column := scan.Table.Columns[scan.Table.IndexOfField(field)]
		if places[i] = -1; !t.isStored(column) {
			continue
		}
		if places[i] = placeOf(footer.Fields, column.Name); places[i] < 0 {
			continue
		}
		if column.Type.Uppercase {
			return nil, sqlerr.Unsupported("UPPERCASE on column %q of Parquet objects", column.Name).WithHint("Use UPPER in the query.")
		}
		found := &footer.Fields[places[i]]
		if _, constant := file.Constants[field]; t.Inferred && !constant && !holds(column.Type, typeOf(found)) {
			return nil, sqlerr.New(sqlerr.DatatypeMismatch, "object %q has column %q as %s, which %s cannot hold",
				file.Bucket.URL(file.Key), column.Name, typeOf(found), column.Type).
				WithHint("The types were discovered without that object. Discover them again, or list the columns.")
		}
		names := stored[field].Names
		if names == nil {
			names = []string{column.Name}
		}
		if !slices.Contains(names, found.Name) {
			names = append(names, found.Name)
		}
		stored[field] = step.Stored{Names: names}
	}
	return places, nil
}

// hasAnyColumn reports whether a file has one of the columns that only files supply, if there are such.
func (t *table) hasAnyColumn(footer *parquetfile.Footer) bool {
	sought := slices.DeleteFunc(slices.Clone(t.columns.Columns), func(c schema.Column) bool { return !t.isStored(c) || slices.Contains(t.PathFields, c.ID) })
	return len(sought) == 0 || len(footer.Fields) == 0 ||
		slices.ContainsFunc(t.columns.Columns, func(c schema.Column) bool { return t.isStored(c) && placeOf(footer.Fields, c.Name) >= 0 })
}

// placeOf returns the place of the field that has a column's name, or would be given it; or -1.
func placeOf(fields []parquetfile.Field, column string) int {
	if at := parquetfile.Find(fields, 0, []string{column}); at >= 0 {
		return at
	}
	return slices.IndexFunc(fields, func(f parquetfile.Field) bool { return textfile.ColumnName(f.Name) == column })
}
