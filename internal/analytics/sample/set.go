package sample

import (
	"context"
	"math"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// BlockRows is how many rows each block but the last has. It is no power of two, or columns would compete for lines of the cache.
const BlockRows = 1000

// maxRows keeps a row's number within 32 bits.
const maxRows = math.MaxInt32

// Block is some rows, as a slice for each column.
type Block [][]float64

// Rows is how many rows it has.
func (b Block) Rows() int { return len(b[0]) }

// Slice returns some of its rows.
func (b Block) Slice(from, to int) Block {
	some := make(Block, len(b))
	for c, column := range b {
		some[c] = column[from:to]
	}
	return some
}

// Set is rows of finite numbers.
type Set struct {
	*Space
	Names []string // Of the columns.
	Rows  int

	blocks [][]float64 // Each holds its columns one after another.
	spare  []float64
}

// NewSet returns a set without rows.
func NewSet(space *Space, names []string) *Set { return &Set{Space: space, Names: names} }

// Append copies rows into the set.
func (s *Set) Append(rows Block) error {
	if s.Rows+rows.Rows() > maxRows {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a model can be trained on at most %d rows", maxRows)
	}
	for done := 0; done < rows.Rows(); {
		at := s.Rows % BlockRows
		if at == 0 {
			if err := s.addBlock(); err != nil {
				return err
			}
		}
		n := min(BlockRows-at, rows.Rows()-done)
		for c, column := range rows {
			copy(s.blocks[len(s.blocks)-1][c*BlockRows+at:], column[done:done+n])
		}
		done, s.Rows = done+n, s.Rows+n
	}
	return nil
}

func (s *Set) addBlock() (err error) {
	const largestSlab = 4 << 20 // In values.
	size := BlockRows * len(s.Names)
	if len(s.spare) == 0 {
		if s.spare, err = Make[float64](s.Space, size*max(1, min(len(s.blocks), largestSlab/size))); err != nil {
			return err
		}
	}
	s.blocks, s.spare = append(s.blocks, s.spare[:size]), s.spare[size:]
	return nil
}

// Scan shows each block, with the number of its first row, to one of the cores.
func (s *Set) Scan(ctx context.Context, visit func(core, first int, rows Block)) error {
	views := make([]Block, s.cores)
	return s.Spread(ctx, len(s.blocks), func(core, b int) {
		n, view := min(BlockRows, s.Rows-b*BlockRows), views[core][:0]
		for c := range s.Names {
			view = append(view, s.blocks[b][c*BlockRows:][:n])
		}
		views[core] = view
		visit(core, b*BlockRows, view)
	})
}

// At returns one value.
func (s *Set) At(row, column int) float64 {
	return s.blocks[row/BlockRows][column*BlockRows+row%BlockRows]
}

// Range is the least and the greatest of some values.
type Range struct{ Min, Max float64 }

// Magnitude is the greatest absolute value.
func (r Range) Magnitude() float64 { return max(-r.Min, r.Max) }

// largest is the greatest magnitude whose squares can still be summed.
const largest = 1e100

// Ranges returns the range of each column.
func (s *Set) Ranges(ctx context.Context) ([]Range, error) {
	parts := make([][]Range, s.cores)
	for core := range parts {
		for c := range s.Names {
			parts[core] = append(parts[core], Range{s.At(0, c), s.At(0, c)})
		}
	}
	err := s.Scan(ctx, func(core, _ int, rows Block) {
		for c, column := range rows {
			r := parts[core][c]
			for _, x := range column {
				if x < r.Min {
					r.Min = x
				} else if x > r.Max {
					r.Max = x
				}
			}
			parts[core][c] = r
		}
	})
	whole := parts[0]
	for c := range whole {
		for _, part := range parts {
			whole[c] = Range{min(whole[c].Min, part[c].Min), max(whole[c].Max, part[c].Max)}
		}
		if whole[c].Magnitude() > largest {
			return nil, sqlerr.New(sqlerr.NumericValueOutOfRange, "column %q has a value whose magnitude is above %g", s.Names[c], largest)
		}
	}
	return whole, err
}

// FixedScale returns the greatest power of two by which terms of up to some magnitude can be multiplied, and then summed as int64.
func FixedScale(magnitude float64, terms int) float64 {
	_, exponent := math.Frexp(magnitude * float64(terms))
	return math.Ldexp(1, min(62-exponent, 1000))
}
