package trees

import (
	"context"
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/analytics/sample"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	maxBins = 256
	// MaxClasses is the most classes that a response may have.
	MaxClasses = 500
)

// edges divide a feature's values into bins: bin b has those above edge b-1 and not above edge b. Unused edges are infinite.
type edges [maxBins]float64

// edgesOf places edges halfway between values, at quantiles if there are too many. It sorts values.
func edgesOf(values []float64) (e edges) {
	slices.Sort(values)
	distinct := len(slices.Compact(slices.Clone(values)))
	n, start := 0, 0 // The edges so far, and the first value of the open bin.
	for i := 1; i < len(values) && n < maxBins-1; i++ {
		if values[i] == values[i-1] {
			continue
		}
		if distinct--; distinct < maxBins-n || (i-start)*(maxBins-n) >= len(values)-start {
			e[n], n, start = halfway(values[i-1], values[i]), n+1, i
		}
	}
	for ; n < maxBins; n++ {
		e[n] = math.Inf(1)
	}
	return e
}

func halfway(low, high float64) float64 {
	if middle := low/2 + high/2; middle < high {
		return middle
	}
	return low
}

// bin stores the bin of each value at every stride-th byte. It takes each step of the binary search for all
// values before the next, so that no step waits for another.
func (e *edges) bin(values []float64, into []uint8, stride int) {
	var buffer [sample.BlockRows]uint8
	bins := buffer[:len(values)]
	for step := uint8(maxBins / 2); step > 0; step /= 2 {
		for i, x := range values {
			bins[i] += step & -one(x > e[bins[i]+step-1])
		}
	}
	for i, b := range bins {
		into[i*stride] = b
	}
}

// one compiles to no branch.
func one(condition bool) uint8 {
	if condition {
		return 1
	}
	return 0
}

// binned is a training set with a byte for each feature of each row.
type binned struct {
	*sample.Set
	width     int // The number of features.
	edges     []edges
	bins      []uint8   // By rows.
	responses []float64 // For a classifier, positions in classes.
	span      sample.Range
	classes   []int32 // Nil for a regression.
}

// binSet bins a set whose last column is the response.
func binSet(ctx context.Context, set *sample.Set, classify bool) (_ *binned, err error) {
	const drawn = 1 << 16
	d := &binned{Set: set, width: len(set.Names) - 1}
	ranges, err := set.Ranges(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := set.Draw(ctx, drawn)
	if err != nil {
		return nil, err
	}
	slices.Sort(rows)
	d.span, d.edges = ranges[d.width], make([]edges, d.width)
	err = set.Spread(ctx, d.width, func(_, c int) {
		values := []float64{ranges[c].Min, ranges[c].Max} // With these, a flag that is rarely set still has two bins.
		for _, row := range rows {
			values = append(values, set.At(row, c))
		}
		d.edges[c] = edgesOf(values)
	})
	if err != nil {
		return nil, err
	}
	if d.bins, err = sample.Make[uint8](set.Space, set.Rows*d.width); err != nil {
		return nil, err
	}
	if d.responses, err = sample.Make[float64](set.Space, set.Rows); err != nil {
		return nil, err
	}
	err = set.Scan(ctx, func(_, first int, rows sample.Block) {
		for c := range d.width {
			d.edges[c].bin(rows[c], d.bins[first*d.width+c:], d.width)
		}
		copy(d.responses[first:], rows[d.width])
	})
	if err != nil || !classify {
		return d, err
	}
	return d, d.numberClasses()
}

func (d *binned) numberClasses() error {
	name := d.Names[d.width]
	var recent [1024]struct { // Spares most rows a search.
		class    int32
		position int16
		known    bool
	}
	for _, y := range d.responses {
		class := int32(y)
		if float64(class) != y {
			return sqlerr.New(sqlerr.InvalidParameterValue, "ResponseColumn %q holds %v, but a class must be an integer of 32 bits", name, y)
		}
		if r := &recent[class&1023]; !r.known || r.class != class {
			r.known, r.class = true, class
			if at, found := slices.BinarySearch(d.classes, class); !found {
				d.classes = slices.Insert(d.classes, at, class)
			}
			if len(d.classes) > MaxClasses {
				return sqlerr.New(sqlerr.ProgramLimitExceeded, "ResponseColumn %q has more than %d classes", name, MaxClasses)
			}
		}
	}
	if len(d.classes) == 1 {
		return sqlerr.New(sqlerr.InvalidParameterValue, "ResponseColumn %q holds only %d, but a classifier needs two classes", name, d.classes[0])
	}
	clear(recent[:])
	for i, y := range d.responses {
		r := &recent[int32(y)&1023]
		if !r.known || r.class != int32(y) {
			at, _ := slices.BinarySearch(d.classes, int32(y))
			r.known, r.class, r.position = true, int32(y), int16(at)
		}
		d.responses[i] = float64(r.position)
	}
	return nil
}
