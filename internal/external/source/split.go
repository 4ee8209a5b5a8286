package source

import (
	"cmp"
	"hash/fnv"
	"math/rand/v2"
	"slices"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Split returns a scan of some of t's fields for each slot, over the files that further predicates leave. The scans have no names.
func (l *Listing) Split(t *schema.Relation, fields []schema.FieldID, where []schema.Predicate, slots int) (scans []step.Scan, err error) {
	kept := admitted(l.Files, t, where)
	for slot, files := range deal(kept, slots) {
		scan, err := l.Scan(t, fields, files)
		if err != nil {
			return nil, err
		}
		scan.Where, scan.Outside.Whole = step.Conditions(where, scan.Columns), len(kept) == l.Objects
		if slots > 1 {
			scan.Share = step.Share{Slot: slot, Slots: slots}
		}
		scans = append(scans, scan)
	}
	return scans, nil
}

// overload is how many times its even part of the bytes a slot may be dealt.
const overload = 1.1

// deal gives each file to the slot that its key ranks first among those with room, so that most find the same cache each time.
func deal(files []File, slots int) [][]File {
	if slots == 1 {
		return [][]File{files}
	}
	var total float64
	order := make([]int, len(files))
	for i, f := range files {
		order[i], total = i, total+float64(f.Size)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(files[b].Size, files[a].Size) })
	loads, slotOf := make([]float64, slots), make([]int, len(files))
	for _, i := range order {
		hash := fnv.New64a()
		hash.Write([]byte(files[i].Key))
		ranks, size := rand.NewPCG(hash.Sum64(), 0), float64(files[i].Size)
		best, bestRank := slices.Index(loads, slices.Min(loads)), uint64(0)
		for slot, load := range loads {
			if rank := ranks.Uint64(); rank > bestRank && load+size <= overload*total/float64(slots) {
				best, bestRank = slot, rank
			}
		}
		slotOf[i], loads[best] = best, loads[best]+size
	}
	shares := make([][]File, slots)
	for i, f := range files {
		shares[slotOf[i]] = append(shares[slotOf[i]], f)
	}
	return shares
}

// Scan returns a scan, as yet without a name, of the live rows of some of the listed files.
// Besides t's own, the fields may be [schema.RowIDField] and [step.PositionField].
func (l *Listing) Scan(t *schema.Relation, fields []schema.FieldID, files []File) (scan step.Scan, err error) {
	d := &describer{
		Listing: l, out: &step.Outside{Identity: l.Identity, Format: l.Format, Layout: l.Layout},
		columns: slices.Concat(t.Columns, l.Dropped), buckets: map[*reach.Bucket]int{}, partitions: map[string]int{"": 0},
	}
	for _, field := range fields {
		scan.Columns = append(scan.Columns, d.column(field))
	}
	d.addEqualityDeletes(files)
	seen := map[Object]bool{}
	for _, f := range files {
		if err := d.addFile(f); err != nil {
			return scan, err
		}
		for _, deletes := range f.PositionDeletes {
			if !seen[deletes] {
				seen[deletes], d.out.PositionDeletes = true, append(d.out.PositionDeletes, d.object(deletes))
			}
		}
	}
	scan.Outside = d.out
	return scan, nil
}

// describer turns part of a listing into plain data.
type describer struct {
	*Listing
	out        *step.Outside
	columns    []schema.Column
	buckets    map[*reach.Bucket]int
	partitions map[string]int
}

// column gives a field its mapping, if it needs one.
func (d *describer) column(field schema.FieldID) step.Column {
	at := slices.IndexFunc(d.columns, func(c schema.Column) bool { return c.ID == field })
	if at < 0 {
		return step.Column{Field: field, Type: types.Of(types.Int8)}
	}
	m := step.Mapping{Column: step.Column{Field: field, Type: d.columns[at].Type}}
	if slices.ContainsFunc(d.out.Mappings, func(other step.Mapping) bool { return other.Field == field }) {
		return m.Column
	}
	var stated bool
	if m.Stored, stated = d.Stored[field]; !stated {
		m.Names = []string{d.columns[at].Name}
	}
	if value := d.Defaults[field]; !value.IsNull() {
		m.Default = types.Literal(m.Type, value)
	}
	d.out.Mappings = append(d.out.Mappings, m)
	return m.Column
}

func (d *describer) object(o Object) step.OutsideObject {
	at, known := d.buckets[o.Bucket]
	if !known && o.Bucket != nil { // One without a bucket is pulled from tarn gds.
		at = len(d.out.Buckets)
		d.buckets[o.Bucket], d.out.Buckets = at, append(d.out.Buckets, o.Bucket.Pass())
	}
	return step.OutsideObject{Bucket: at, Key: o.Key, Size: o.Size, ETag: o.ETag}
}

func (d *describer) partition(name string) int {
	if _, known := d.partitions[name]; !known {
		d.partitions[name] = len(d.partitions)
	}
	return d.partitions[name]
}

func (d *describer) addEqualityDeletes(files []File) {
	if len(d.EqualityDeletes) == 0 {
		return
	}
	oldest := map[string]int64{}
	for _, f := range files {
		for _, partition := range []string{"", f.Partition} {
			if sequence, known := oldest[partition]; !known || f.Sequence < sequence {
				oldest[partition] = f.Sequence
			}
		}
	}
	for _, e := range d.EqualityDeletes {
		if sequence, known := oldest[e.Partition]; !known || sequence >= e.Sequence {
			continue
		}
		for _, field := range e.Fields {
			d.column(field)
		}
		d.out.EqualityDeletes = append(d.out.EqualityDeletes, step.EqualityDelete{
			OutsideObject: d.object(e.Object), Fields: e.Fields, Sequence: e.Sequence, Partition: d.partition(e.Partition),
		})
	}
}

func (d *describer) addFile(f File) (err error) {
	file := step.OutsideFile{OutsideObject: d.object(f.Object), Rows: f.Rows, FirstRow: f.FirstRow, Sequence: f.Sequence, Partition: d.partition(f.Partition)}
	if len(f.PositionDeletes) > 0 {
		file.Path = f.Path
	}
	for _, m := range d.out.Mappings {
		if value, constant := f.Constants[m.Field]; constant {
			if file.Constants == nil {
				file.Constants = map[schema.FieldID]string{}
			}
			file.Constants[m.Field] = types.Literal(m.Type, value)
		}
	}
	if f.Deleted != nil && !f.Deleted.IsEmpty() {
		file.Deleted, err = f.Deleted.ToBytes()
	}
	d.out.Files = append(d.out.Files, file)
	return err
}
