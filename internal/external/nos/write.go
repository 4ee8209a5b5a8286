package nos

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/external/source"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	objectPrefix = "object_"
	// MAXOBJECTSIZE, in MB.
	leastObjectSize, defaultObjectSize, mostObjectSize = 4, 16, 1024
	maxNamingColumns                                   = 10
)

var writtenColumns = []schema.Column{
	column("nodeid", types.Int4), column("ampid", types.Int4), column("sequence", types.Int8),
	column("objectname", types.Text), column("objectsize", types.Int8), column("recordcount", types.Int8),
}

// export is one WRITE_NOS. A place is that of a column of its input.
type export struct {
	*external.Request
	bucket *reach.Bucket
	folder string
	format step.Write
	suffix string

	naming string
	named  []int // The places whose values go into keys.
	parted []int // An object holds one value of each of these places.
	stored []int
	order  []plan.SortKey

	manifest     *reach.Bucket // Its location is the manifest's; may be nil.
	manifestOnly bool
	overwrite    bool

	ran     bool
	objects []written
}

// written is an object that an export has made.
type written struct {
	node, amp, sequence int
	key, url            string
	size, rows          int64
}

// write opens WRITE_NOS. Nothing is written until its rows are read.
func write(r *external.Request) (*external.Table, error) {
	switch {
	case r.InStoredText:
		return nil, sqlerr.Unsupported("WRITE_NOS in a view, a function or a policy")
	case r.Input == nil:
		return nil, sqlerr.New(sqlerr.SyntaxError, "WRITE_NOS needs ON and a table or a query")
	}
	e, o := &export{Request: r}, &options{statement: "WRITE_NOS", given: r.Operator.Options}
	credentials, _, err := credentialsOf(r, o)
	if err != nil {
		return nil, err
	}
	location, manifest := o.location(), o.text("manifestfile")
	e.manifestOnly, e.overwrite = o.flag("manifestonly", false), o.flag("overwrite", false)
	for _, name := range []string{"manifestonly", "overwrite"} {
		if o.flag(name, false) && manifest == "" {
			o.invalid(name, "concerns only the manifest, and so needs MANIFESTFILE")
		}
	}
	e.arrange(o)
	e.chooseFormat(o)
	if err := o.finish(); err != nil {
		return nil, err
	}
	if e.bucket, err = e.open(location, credentials); err == nil && manifest != "" {
		e.manifest, err = e.open(manifest, credentials)
	}
	if err != nil {
		return nil, err
	}
	if e.folder = e.bucket.Location().Key; e.folder != "" && !strings.HasSuffix(e.folder, "/") {
		e.folder += "/"
	}
	rows := &report{columns: writtenColumns, notes: []string{"after running its input, and writing the rows there as " + e.suffix[1:]}, rows: e.rows}
	return rows.opened(location), nil
}

func (e *export) open(location string, credentials *reach.Credentials) (*reach.Bucket, error) {
	parsed, err := reach.Parse(location)
	if err != nil {
		return nil, err
	} else if strings.Contains(parsed.Key, "*") {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "WRITE_NOS takes no wildcard in a location")
	}
	return e.Gate.Open(e.Ctx, parsed, credentials)
}

// arrange decides the order of the rows, where objects end, and which columns go into their keys and into them.
func (e *export) arrange(o *options) {
	op, q := e.Operator, e.Input
	sortBy := func(name ast.Ident, descending bool) int {
		at := slices.Index(q.Names, name.Name)
		if at < 0 {
			o.fail("", sqlerr.New(sqlerr.UndefinedColumn, "the input of WRITE_NOS has no column named %q", name.Name).At(name.Position()))
		} else if t := q.Columns[at].Of; t.Array || t.Is(types.JSON) {
			o.fail("", sqlerr.New(sqlerr.DatatypeMismatch, "objects cannot be arranged by %q, which is of type %s", name.Name, t.Name()).At(name.Position()))
		} else {
			e.order = append(e.order, plan.SortKey{Expr: q.Columns[at], Descending: descending, NullsFirst: descending})
		}
		return at
	}
	var hashed []int
	for _, name := range op.PartitionBy {
		e.parted = append(e.parted, sortBy(name, false))
	}
	for _, by := range op.OrderBy {
		e.named = append(e.named, sortBy(by.Ident, by.Descending))
	}
	for _, name := range op.HashBy {
		hashed = append(hashed, sortBy(name, false))
	}
	if e.named == nil {
		e.named = e.parted
	}
	switch e.naming = o.choice("naming", "DISCRETE", "RANGE", "HIVE"); {
	case e.naming != "" && e.named == nil:
		o.invalid("naming", "needs PARTITION BY or ORDER BY")
	case len(e.named) > maxNamingColumns:
		o.fail("", sqlerr.New(sqlerr.ProgramLimitExceeded, "the keys of objects can hold at most %d columns", maxNamingColumns))
	case e.naming == "DISCRETE" || e.naming == "HIVE":
		e.parted = slices.Concat(e.parted, e.named)
	}
	withNamed, withHashed := o.flag("include_ordering", true), o.flag("include_hashby", true)
	for at := range q.Columns {
		if isNamed := slices.Contains(e.named, at); isNamed && withNamed || !isNamed && (withHashed || !slices.Contains(hashed, at)) {
			e.stored = append(e.stored, at)
		}
	}
	if e.stored == nil {
		o.fail("", sqlerr.New(sqlerr.InvalidParameterValue, "WRITE_NOS has no column left to store"))
	}
}

var compressedSuffixes = map[string]string{"gzip": ".gz", "zstd": ".zst", "snappy": ".sz"}

func (e *export) chooseFormat(o *options) {
	w := &e.format
	var columns []schema.Column
	for i, at := range e.stored {
		c := schema.Column{Name: e.Input.Names[at], Type: e.Input.Columns[at].Of}
		if slices.ContainsFunc(columns, func(other schema.Column) bool { return strings.EqualFold(other.Name, c.Name) }) {
			o.fail("", sqlerr.New(sqlerr.DuplicateColumn, "the input of WRITE_NOS has two columns named %q", c.Name).WithHint("Give one an alias."))
		} else if !c.Type.Storable() {
			o.fail("", sqlerr.Unsupported("writing a column of type %s", c.Type.Name()).WithHint("Cast it to text."))
		}
		field := schema.FieldID(i)*(schema.MicrosOffset+1) + 1
		columns, w.Columns = append(columns, c), append(w.Columns, step.WriteColumn{Column: step.Column{Field: field, Type: c.Type}, Name: c.Name})
	}
	megabytes, err := strconv.Atoi(strings.TrimSpace(strings.TrimSuffix(strings.ToUpper(cmp.Or(o.text("maxobjectsize"), strconv.Itoa(defaultObjectSize))), "MB")))
	if err != nil || megabytes < leastObjectSize || megabytes > mostObjectSize {
		o.invalid("maxobjectsize", "takes from %dMB to %dMB", leastObjectSize, mostObjectSize)
	}
	w.Partitioned, w.TargetSize = true, int64(megabytes)*1_000_000
	w.Compression = strings.ToLower(o.choice("compression", "GZIP", "SNAPPY", "ZSTD", "NONE"))
	stated := strings.ToLower(cmp.Or(o.choice("storedas", "PARQUET", "CSV", "JSON"), "PARQUET"))
	if e.suffix = "." + stated; stated != parquetFormat {
		w.Format, e.suffix = stated, e.suffix+compressedSuffixes[w.Compression]
	}
	if stated == "csv" {
		w.CSV = csvOptions(o)
		_, err := copyio.ParseOptions(w.CSV, false, columns)
		o.fail("rowformat", err)
	}
	for _, name := range []string{"header", "rowformat"} {
		if o.take(name) != nil && stated != "csv" {
			o.invalid(name, "is only for STOREDAS('CSV')")
		}
	}
}

// csvOptions returns those of COPY for the layout that is asked for.
func csvOptions(o *options) []ast.Option {
	list := []ast.Option{{Name: "format", Value: "csv"}, {Name: "header", Value: strconv.FormatBool(o.flag("header", true))}}
	layout := o.rowFormat()
	for _, name := range slices.Sorted(maps.Keys(layout)) {
		switch {
		case name == lineEnd && layout[name] == "\n":
		case slices.Contains([]string{"delimiter", "quote", "escape", "null", "encoding"}, name):
			list = append(list, ast.Option{Name: name, Value: layout[name]})
		default:
			o.fail("rowformat", sqlerr.Unsupported("that %s in the ROWFORMAT of WRITE_NOS", name))
		}
	}
	return list
}

// rows writes the objects, unless an earlier scan has, and lists them.
func (e *export) rows(ctx context.Context, _ *source.Scan, add func(...types.Value) error) (err error) {
	if !e.ran {
		e.ran, err = true, e.run(ctx)
	}
	for i := 0; err == nil && i < len(e.objects); i++ {
		o := &e.objects[i]
		rows := types.NewInt(o.rows)
		if e.manifestOnly {
			rows = types.Null
		}
		err = add(types.NewInt(int64(o.node)), types.NewInt(int64(o.amp)), types.NewInt(int64(o.sequence)), text(o.url), types.NewInt(o.size), rows)
	}
	return err
}

// run makes the objects and then the manifest. If it fails, it removes the objects that it knows it has made.
func (e *export) run(ctx context.Context) (err error) {
	if err := e.BeginEffects(); err != nil {
		return err
	}
	if e.manifest != nil && !e.overwrite {
		if _, err := e.manifest.Stat(ctx, e.manifest.Location().Key); err == nil {
			return e.manifestExists()
		}
	}
	if e.manifestOnly {
		err = e.takeListed(ctx)
	} else {
		err = e.writeObjects(ctx)
	}
	if err == nil && e.manifest != nil {
		err = e.writeManifest(ctx)
	}
	if err != nil && !e.manifestOnly {
		e.remove(ctx)
	}
	return err
}

func (e *export) manifestExists() error {
	return sqlerr.New(sqlerr.DuplicateObject, "the manifest %s already exists", e.manifest.Location().URL()).WithHint("Give OVERWRITE('TRUE') to replace it.")
}

// takeListed reads the objects that the input names, as an earlier WRITE_NOS gave them.
func (e *export) takeListed(ctx context.Context) error {
	ts, name, size := e.Input.Types(), slices.Index(e.Input.Names, "objectname"), slices.Index(e.Input.Names, "objectsize")
	if name < 0 || size < 0 || !ts[name].IsString() || !ts[size].IsInteger() {
		return sqlerr.New(sqlerr.UndefinedColumn, "MANIFESTONLY needs an input with the columns ObjectName, which is text, and ObjectSize, an integer")
	}
	rows, err := e.Start(e.Input, nil)
	if err != nil {
		return err
	}
	return rows.Each(ctx, func(b arrow.RecordBatch) error {
		for row := range batch.Rows(ts, b) {
			if row[name].IsNull() {
				return sqlerr.New(sqlerr.NullValueNotAllowed, "an ObjectName is null")
			} else if len(e.objects) == maxWritten {
				return errTooManyWritten
			}
			e.objects = append(e.objects, written{sequence: len(e.objects) + 1, url: strings.Clone(row[name].Str()), size: row[size].Int()})
		}
		return nil
	})
}

func (e *export) writeManifest(ctx context.Context) error {
	m := manifest{Entries: make([]manifestEntry, len(e.objects))}
	for i, o := range e.objects {
		m.Entries[i].URL, m.Entries[i].Meta.Length = o.url, o.size
	}
	content, err := json.Marshal(m)
	if err != nil {
		return err
	}
	key := e.manifest.Location().Key
	if !e.overwrite {
		if err = e.manifest.Create(ctx, key, bytes.NewReader(content)); errors.Is(err, fs.ErrExist) {
			return e.manifestExists()
		}
		return err
	}
	// OVERWRITE is no way to replace data.
	if old, err := e.manifest.ReadAll(ctx, key, maxManifestBytes); err == nil && parseManifest(old) == nil {
		return sqlerr.New(sqlerr.DuplicateObject, "%s already exists, and is not a manifest", e.manifest.Location().URL())
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return e.manifest.Put(ctx, key, bytes.NewReader(content))
}
