package node

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/ingest/gds"
	"github.com/tarn-db/tarn/internal/node/cache"
	"github.com/tarn-db/tarn/internal/node/fetch"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/parquetfile"
)

// outsideScan is a scan of files that are not Tarn's own, with all that supplies it on this node.
// A file is known by its number, which is its place in Files.
type outsideScan struct {
	*step.Outside
	scan    *step.Scan
	number  int    // Among the step's scans.
	attempt uint64 // The same for all scans of one attempt.
	buckets []*reach.Bucket
	sources []fetch.Source // One for each bucket.
	// stored are the mappings of the columns that some file has no constant for.
	stored []step.Mapping

	segments []outsideShare
	rest     []int         // The files in no segment.
	parquet  []parquetFile // Those files, if they are Parquet,
	decoded  *spool.Spool  // or else their rows.
	rejects  *rejects      // Nil without a reject limit.

	deleted         *spool.Spool // The places that bitmaps name.
	positionDeletes []parquetFile
	equalityDeletes []parquetFile
}

// parquetFile is a file that a worker can read.
type parquetFile struct {
	number int // Its place in its list.
	name   string
	url    string
	first  int64 // The position of its first row, since it may be an excerpt.
	*parquetfile.Footer
}

func storedMappings(o *step.Outside) []step.Mapping {
	return slices.DeleteFunc(slices.Clone(o.Mappings), func(m step.Mapping) bool {
		return !slices.ContainsFunc(o.Files, func(f step.OutsideFile) bool { return f.Constants[m.Field] == "" })
	})
}

// planOutside finds what it can of a scan's rows in segments.
func (a *attempt) planOutside(scan *step.Scan, number int, useSegments bool) *outsideScan {
	o := &outsideScan{Outside: scan.Outside, scan: scan, number: number, stored: storedMappings(scan.Outside), rest: numbersOf(scan.Outside.Files)}
	if useSegments && o.Format != gds.Format && o.RejectLimit == 0 {
		o.segments, o.rest = a.coverOutside(o.Outside, o.stored, scan.Share)
		o.attempt = rand.Uint64()
		if first := slices.IndexFunc(a.sources, func(s *source) bool { return s.outside != nil }); first >= 0 {
			o.attempt = a.sources[first].outside.attempt
		}
		a.node.hot.scanned(o, o.attempt)
	}
	return o
}

// openOutside makes the rest of a scan's rows, and its deletes, readable. It is safe for concurrent use.
func (a *attempt) openOutside(ctx context.Context, o *outsideScan) (err error) {
	for _, pass := range o.Buckets {
		bucket, err := pass.Open(ctx)
		if err != nil {
			return err
		}
		o.buckets, o.sources = append(o.buckets, bucket), append(o.sources, fetch.Outside(bucket))
	}
	switch {
	case o.Format == "":
		o.parquet, err = a.openParquet(ctx, o, o.rest, func(i int) (step.OutsideObject, []step.Mapping, groupTest) {
			return o.Files[i].OutsideObject, o.stored, o.groupsOf(&o.Files[i])
		})
	case o.Format == gds.Format:
		err = a.withRejects(o, func() error { return a.pull(ctx, o) })
	case len(o.rest) > 0:
		err = a.withRejects(o, func() error { return a.decode(ctx, o, o.rest) })
	}
	if err != nil {
		return err
	}
	return a.openDeletes(ctx, o)
}

func (a *attempt) closeOutside() {
	for _, s := range a.sources {
		if s.outside != nil {
			for _, input := range s.outside.inputs() {
				input.Spool.Close()
			}
		}
	}
}

type groupTest = func(*metadata.FileMetaData, int) bool

// groupsOf returns what tells whether a row group of a file may hold wanted rows, or nil.
func (o *outsideScan) groupsOf(f *step.OutsideFile) groupTest {
	if len(o.scan.Where) == 0 {
		return nil
	}
	return func(footer *metadata.FileMetaData, group int) bool {
		return !slices.ContainsFunc(o.scan.Where, func(c step.Condition) bool {
			at := slices.IndexFunc(o.stored, func(m step.Mapping) bool { return m.Field == c.Field })
			p, err := c.Predicate()
			if at < 0 || err != nil || f.Constants[c.Field] != "" {
				return false
			}
			r, known := parquetfile.GroupBounds(footer, group, o.stored[at].ID, o.stored[at].Names, c.Type)
			return known && !r.Admits(p.Comparison, p.Values)
		})
	}
}

func numbersOf[T any](items []T) []int {
	numbers := make([]int, len(items))
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// The columns of an Iceberg position delete file.
var positionDeleteColumns = []step.Mapping{
	{Column: step.Column{Field: 1, Type: types.Of(types.Text)}, Stored: step.Stored{ID: 2147483546, Names: []string{"file_path"}}},
	{Column: step.Column{Field: 2, Type: types.Of(types.Int8)}, Stored: step.Stored{ID: 2147483545, Names: []string{"pos"}}},
}

func (a *attempt) openDeletes(ctx context.Context, o *outsideScan) (err error) {
	o.positionDeletes, err = a.openParquet(ctx, o, numbersOf(o.PositionDeletes), func(i int) (step.OutsideObject, []step.Mapping, groupTest) {
		return o.PositionDeletes[i], positionDeleteColumns, nil
	})
	if err != nil {
		return err
	}
	o.equalityDeletes, err = a.openParquet(ctx, o, numbersOf(o.EqualityDeletes), func(i int) (step.OutsideObject, []step.Mapping, groupTest) {
		return o.EqualityDeletes[i].OutsideObject, o.mappingsOf(o.EqualityDeletes[i].Fields), nil
	})
	if err != nil {
		return err
	}
	for _, f := range o.positionDeletes {
		if err := f.mustHold(positionDeleteColumns); err != nil {
			return err
		}
	}
	for _, f := range o.equalityDeletes {
		if err := f.mustHold(o.mappingsOf(o.EqualityDeletes[f.number].Fields)); err != nil {
			return err
		}
	}
	return a.expandBitmaps(o)
}

// mustHold fails if a delete file lacks a column, since it would then delete other rows than were meant.
func (f *parquetFile) mustHold(columns []step.Mapping) error {
	for _, m := range columns {
		if parquetfile.Find(f.Fields, m.ID, m.Names) < 0 {
			return parquetfile.Damaged(f.url, "it lacks a column by which it is said to delete rows")
		}
	}
	return nil
}

func (o *outsideScan) mappingsOf(fields []schema.FieldID) []step.Mapping {
	return slices.DeleteFunc(slices.Clone(o.Mappings), func(m step.Mapping) bool { return !slices.Contains(fields, m.Field) })
}

func (o *outsideScan) request(object step.OutsideObject, need fetch.Need) fetch.Request {
	return fetch.Request{Source: o.sources[object.Bucket], Object: reach.Object{Key: object.Key, Size: object.Size, ETag: object.ETag}, Need: need}
}

func (o *outsideScan) url(object step.OutsideObject) string {
	return o.buckets[object.Bucket].URL(object.Key)
}

// versionOf names one version of an object, as the holders of some credentials see it.
func versionOf(identities []string, object step.OutsideObject) string {
	return fmt.Sprintf("%s %q %q %d", identities[object.Bucket], object.Key, object.ETag, object.Size)
}

func identitiesOf(o *step.Outside) []string {
	identities := make([]string, len(o.Buckets))
	for i, pass := range o.Buckets {
		identities[i] = pass.Identity()
	}
	return identities
}

// openParquet makes some columns of some files readable, and describes the files.
func (a *attempt) openParquet(ctx context.Context, o *outsideScan, numbers []int, wanted func(int) (step.OutsideObject, []step.Mapping, groupTest)) ([]parquetFile, error) {
	if len(numbers) == 0 {
		return nil, nil
	}
	requests := make([]fetch.Request, len(numbers))
	for i, number := range numbers {
		object, columns, groups := wanted(number)
		need := fetch.Need{Some: true, Groups: groups}
		for _, m := range columns {
			if need.Names = append(need.Names, m.Names...); m.ID != 0 {
				need.Fields = append(need.Fields, m.ID)
			}
		}
		requests[i] = o.request(object, need)
	}
	fetched, err := a.fetchAll(ctx, requests)
	if err != nil {
		return nil, err
	}
	files, identities := make([]parquetFile, len(numbers)), identitiesOf(o.Outside)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, number := range numbers {
		object, _, _ := wanted(number)
		path := fetched[i].Path
		files[i] = parquetFile{number: number, name: a.node.engineName(path), url: o.url(object), first: fetched[i].FirstRow}
		version := path // An excerpt has a footer of its own, but a file that is read in place is the object.
		if o.buckets[object.Bucket].IsLocal() && object.ETag != "" && !strings.HasPrefix(path, a.node.dirs.cache) {
			version = versionOf(identities, object)
		}
		group.Go(func() (err error) {
			files[i].Footer, err = a.node.footer(version, func() (*parquetfile.Footer, error) { return readOutsideFooter(path, files[i].url) })
			return err
		})
	}
	return files, group.Wait()
}

func readOutsideFooter(path, url string) (*parquetfile.Footer, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, localError(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, localError(err)
	}
	return parquetfile.Read(file, info.Size(), url)
}

func (n *Node) footer(version string, read func() (*parquetfile.Footer, error)) (*parquetfile.Footer, error) {
	if footer, known := n.hot.footers.Get(version); known {
		return footer, nil
	}
	footer, err := read()
	if err == nil {
		n.hot.footers.Put(version, footer, footer.Size())
	}
	return footer, err
}

// Footer describes a Parquet object, from memory if the node has seen that version under the same credentials.
func (n *Node) Footer(ctx context.Context, bucket *reach.Bucket, object reach.Object) (*parquetfile.Footer, error) {
	version := versionOf([]string{bucket.Pass().Identity()}, step.OutsideObject{Key: object.Key, Size: object.Size, ETag: object.ETag})
	return n.footer(version, func() (*parquetfile.Footer, error) {
		r, err := bucket.Open(ctx, object)
		if err != nil {
			return nil, err
		}
		defer r.Close()
		return parquetfile.Read(r, object.Size, bucket.URL(object.Key))
	})
}

// expandBitmaps lists the deleted positions of all files.
func (a *attempt) expandBitmaps(o *outsideScan) error {
	const batchRows = 1 << 16
	ts := []types.Type{types.Of(types.Int8)}
	rows := batch.NewBuilder(ts)
	for number, f := range o.Files {
		if f.Deleted == nil {
			continue
		}
		if o.deleted == nil {
			o.deleted = a.node.spools.New(ts)
			defer o.deleted.Finish(nil)
		}
		positions := roaring64.New()
		if err := positions.UnmarshalBinary(f.Deleted); err != nil {
			return sqlerr.New(sqlerr.DataCorrupted, "the deleted rows of object %q cannot be read: %v", o.url(f.OutsideObject), err)
		}
		for each := positions.Iterator(); each.HasNext() && each.PeekNext() < maxFileRows; {
			if rows.Column(0).Append(types.NewInt(int64(number)*maxFileRows + int64(each.Next()))); rows.Len() < batchRows {
				continue
			}
			if err := o.deleted.Append(rows.Finish()); err != nil {
				return err
			}
		}
	}
	if rows.Len() == 0 {
		return nil
	}
	return o.deleted.Append(rows.Finish())
}

// outsideShare is the files that one segment supplies.
type outsideShare struct {
	segment *cache.Segment
	fields  map[schema.FieldID]schema.FieldID // The segment's, for each of the scan's.
	numbers []int                             // For each of the segment's files; -1 if the scan does not read it.
}
