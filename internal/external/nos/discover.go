package nos

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/parquetfile"
	"github.com/tarn-db/tarn/internal/textfile"
)

const (
	maxColumns = 10_000
	// parallelTexts are inspected at once, and each of them in parallel.
	parallelTexts = 4
)

// discovery is what some objects show of their columns.
type discovery struct {
	format  string // "PARQUET", "CSV" or "JSON".
	columns []schema.Column
	notes   []string
	// untyped is why the keys of JSON have no types. Its records can still be read whole.
	untyped error
}

// chooseColumns gives a table the declared columns or, if there are none, those of a share of its objects.
// With keys, those of JSON records are columns too, which * leaves out.
func (t *table) chooseColumns(declared []schema.Column, share float64, keys bool) error {
	objects, err := t.data()
	if err != nil {
		return err
	}
	found := &discovery{}
	if t.Inferred = declared == nil; t.Inferred {
		found, err = t.discover(objects, share)
	} else if len(objects) > 0 && t.mayBeSpecial(declared) {
		found, err = t.discover(objects, 0)
	}
	if err != nil {
		return err
	}
	stored := schema.Relation{Columns: found.columns}
	var hidden []schema.Column
	switch {
	case !t.Inferred:
	case found.format == "JSON":
		declared = []schema.Column{{Name: locationColumn, Type: locationType}, {Name: ast.PayloadColumn, Type: types.Of(types.JSON)}}
		hidden, stored.Columns = found.columns, nil
	case stored.IndexOf(locationColumn) < 0:
		declared = append([]schema.Column{{Name: locationColumn, Type: locationType}}, found.columns...)
	default:
		declared = found.columns
	}
	for i, c := range declared {
		if err := t.add(c); err != nil {
			return err
		}
		switch id := t.columns.Columns[i].ID; {
		case c.Name == locationColumn && i == 0 && c.Type.IsString() && stored.IndexOf(c.Name) < 0:
			t.LocationField = id
		case c.Name == ast.PayloadColumn && stored.IndexOf(c.Name) < 0 && (found.format == "JSON" || found.format == ""):
			t.PayloadField = id
		}
	}
	if err := t.addPathColumns(objects); err != nil {
		return err
	}
	t.shown = len(t.columns.Columns)
	for _, c := range hidden {
		if keys && t.columns.IndexOf(c.Name) < 0 {
			t.columns.AddColumn(c)
		}
	}
	for i := 0; t.Inferred && found.format != "JSON" && i < len(found.notes); i++ {
		t.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "%s", respell(found.notes[i])))
	}
	return nil
}

// mayBeSpecial reports whether it depends on the objects what some declared column means.
func (t *table) mayBeSpecial(declared []schema.Column) bool {
	return len(declared) > 0 && declared[0].Name == locationColumn ||
		slices.ContainsFunc(declared, func(c schema.Column) bool { return c.Name == ast.PayloadColumn })
}

func (t *table) add(c schema.Column) error {
	switch {
	case t.columns.IndexOf(c.Name) >= 0:
		return sqlerr.New(sqlerr.DuplicateColumn, "column %q is named more than once", c.Name)
	case c.Type.Kind > types.JSONB, c.Type.Kind == types.JSONB && c.Type.Array:
		return sqlerr.Unsupported("a column of type %s in NOS", c.Type.Name()).WithHint("Use text or json, and cast it in the query.")
	}
	t.columns.AddColumn(c)
	return nil
}

// addPathColumns notes the columns whose values are in the objects' keys, and adds those of them that the table lacks.
func (t *table) addPathColumns(objects []object) error {
	names, values := hivePartitions(objects)
	for _, c := range t.pathColumns {
		if !slices.Contains(t.Pattern.orDefault(), "$"+c.Name) && len(objects) > 0 && values[c.Name] == nil {
			return sqlerr.New(sqlerr.UndefinedColumn, "PARTITION BY names %q, which is neither a variable of PATHPATTERN nor a Hive partition", c.Name)
		}
		if at := t.columns.IndexOf(c.Name); at >= 0 {
			t.columns.Columns[at].Type = c.Type
		} else if err := t.add(c); err != nil {
			return err
		}
		t.PathFields = append(t.PathFields, t.columns.Columns[t.columns.IndexOf(c.Name)].ID)
	}
	for _, name := range names {
		at := t.columns.IndexOf(name)
		if at < 0 && t.Inferred {
			at = len(t.columns.Columns)
			t.columns.AddColumn(schema.Column{Name: name, Type: typeOfPartition(values[name])})
		}
		if at < 0 || !t.isStored(t.columns.Columns[at]) {
			continue
		}
		column := t.columns.Columns[at]
		misfit := func(text string) bool {
			_, err := t.parsePathValue(text, column.Type)
			return err != nil
		}
		if !t.Inferred || !slices.ContainsFunc(values[name], misfit) { // Otherwise the folders only share a name with a stored column.
			t.PathFields = append(t.PathFields, column.ID)
		}
	}
	return nil
}

// hivePartitions returns the columns that folders of the form name=value stand for, and the values of each.
func hivePartitions(objects []object) (names []string, values map[string][]string) {
	values = map[string][]string{}
	seen := map[string]bool{}
	for _, o := range objects {
		for segment := range strings.SplitSeq(folderOf(o.below), "/") {
			name, value, ok := hiveSegment(segment)
			if !ok || seen[segment] {
				continue
			}
			if name, seen[segment] = textfile.ColumnName(name), true; values[name] == nil {
				names = append(names, name)
			}
			values[name] = append(values[name], value)
		}
	}
	return names, values
}

// typeOfPartition returns bigint or date if each value is one as it would be printed, and otherwise text.
func typeOfPartition(values []string) types.Type {
	values = slices.DeleteFunc(slices.Clone(values), func(v string) bool { return v == hiveNull || v == "NULL" })
	numbers, dates := len(values) > 0, len(values) > 0
	for _, v := range values {
		n, _ := strconv.ParseInt(v, 10, 64)
		_, err := time.Parse(time.DateOnly, v)
		numbers, dates = numbers && strconv.FormatInt(n, 10) == v, dates && err == nil
	}
	switch {
	case numbers:
		return types.Of(types.Int8)
	case dates:
		return types.Of(types.Date)
	}
	return textType
}

// discover looks at a share of some objects, spread evenly, and at no fewer than one.
func (t *table) discover(objects []object, share float64) (*discovery, error) {
	if len(objects) == 0 {
		return nil, sqlerr.New(sqlerr.UndefinedFile, "there are no objects with rows at %s", t.where()).
			WithHint("Check the LOCATION. A foreign table that lists its columns may be empty.")
	}
	format, err := t.formatOf(objects)
	if err != nil {
		return nil, err
	}
	sample := make([]object, max(int(math.Ceil(share*float64(len(objects)))), 1))
	for i := range sample {
		sample[i] = objects[i*len(objects)/len(sample)]
	}
	if format == textFormat {
		return t.discoverText(sample)
	}
	footers, err := t.footersOf(t.Ctx, len(sample), func(i int) (*reach.Bucket, reach.Object) { return sample[i].bucket, sample[i].Object })
	if err != nil {
		return nil, err
	}
	columns, err := mergeFooters(sample, footers)
	return &discovery{format: "PARQUET", columns: columns}, err
}

// mergeFooters returns each column that some object has, in a type that holds the values of all.
func mergeFooters(objects []object, footers []*parquetfile.Footer) (columns []schema.Column, err error) {
	places, seen := map[string]int{}, map[string]bool{}
	var typedBy []int // For each column, the object that last widened it.
	for i, footer := range footers {
		if seen[footer.Signature] {
			continue
		}
		seen[footer.Signature] = true
		own := map[string]string{}
		for _, f := range footer.Fields {
			name := textfile.ColumnName(f.Name)
			if other, taken := own[name]; taken {
				return nil, sqlerr.New(sqlerr.DuplicateColumn, "object %q has the columns %q and %q, which would both be named %s", objects[i].url(), other, f.Name, name).
					WithHint("List the columns, with their names in double quotes.")
			}
			at, known := places[name]
			if own[name] = f.Name; !known {
				at, places[name], columns, typedBy = len(columns), len(columns), append(columns, schema.Column{Name: name}), append(typedBy, i)
			}
			wider, ok := widen(columns[at].Type, typeOf(&f))
			if !ok {
				return nil, sqlerr.New(sqlerr.DatatypeMismatch, "column %q is %s in object %q, but %s in %q",
					name, columns[at].Type, objects[typedBy[at]].url(), typeOf(&f), objects[i].url()).
					WithHint("List the columns, and give that one a type for both, such as text.")
			} else if wider != columns[at].Type {
				columns[at].Type, typedBy[at] = wider, i
			}
		}
		if len(columns) > maxColumns {
			return nil, sqlerr.New(sqlerr.TooManyColumns, "with %q, the objects have more than %d columns", objects[i].url(), maxColumns)
		}
	}
	for i, c := range columns {
		if c.Type.Kind == types.Unknown {
			columns[i].Type = textType
		}
	}
	return columns, nil
}

func (t *table) discoverText(objects []object) (*discovery, error) {
	files := make([]*textfile.File, len(objects))
	var group errgroup.Group
	group.SetLimit(parallelTexts)
	for i, o := range objects {
		group.Go(func() (err error) {
			files[i], err = t.inspect(o)
			return respelled(err)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	formatOf := func(f *textfile.File) string {
		if f.Form == textfile.CSV {
			return "CSV"
		}
		return "JSON"
	}
	found := &discovery{format: formatOf(files[0])}
	for _, f := range files {
		if formatOf(f) != found.format {
			return nil, sqlerr.New(sqlerr.BadCopyFileFormat, "object %q is %s, but %q is %s", files[0].Name, found.format, f.Name, formatOf(f)).
				WithHint("Narrow the LOCATION; it may end in a wildcard, such as *.csv.")
		}
	}
	columns, notes, err := textfile.Columns(files...)
	if found.columns, found.notes = columns, append(slices.Clip(files[0].Notes), notes...); found.format == "JSON" {
		found.untyped, err = respelled(err), nil
	}
	return found, respelled(err)
}

// inspect reads the whole of a text object, unless that version has been read in that way.
func (t *table) inspect(o object) (*textfile.File, error) {
	options, err := json.Marshal(t.Text)
	if err != nil {
		return nil, err
	}
	key := fmt.Sprintf("%s %q %q %d %s", o.bucket.Pass().Identity(), o.Key, o.ETag, o.Size, options)
	if file, known := t.store.inspected.Get(key); known {
		return file, nil
	}
	content, err := o.bucket.Open(t.Ctx, o.Object)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	file, err := textfile.Inspect(t.Ctx, content, o.url(), t.Text, textfile.Whole)
	if err == nil {
		const fieldMemory = 512
		t.store.inspected.Put(key, file, int64(len(key)+fieldMemory*(1+len(file.Fields))))
	}
	return file, err
}
