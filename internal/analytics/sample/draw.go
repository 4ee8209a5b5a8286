package sample

import (
	"context"
	"maps"
	"math"
	"math/bits"
	"slices"
)

// Mix scrambles two numbers into one.
func Mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a^b^0x9e3779b97f4a7c15, 0xd6e8feb86659fd93)
	return high ^ low
}

func hashRows(rows Block, hashes []uint64) {
	clear(hashes)
	for _, column := range rows {
		for i, x := range column[:len(hashes)] {
			hashes[i] = Mix(hashes[i], math.Float64bits(x+0)) // Adding zero makes -0 into 0.
		}
	}
}

// Draw returns the numbers of distinct rows: all of them, or if there are more than limit, about half that many or more.
// Which rows, and in what order, depends on their values alone.
func (s *Set) Draw(ctx context.Context, limit int) ([]int, error) {
	parts := make([]lottery, s.cores)
	for core := range parts {
		parts[core] = lottery{limit: limit, ceiling: math.MaxUint64, rows: map[uint64]int{}}
	}
	err := s.Scan(ctx, func(core, first int, rows Block) {
		var hashes [BlockRows]uint64
		hashRows(rows, hashes[:rows.Rows()])
		part := &parts[core]
		for i, hash := range hashes[:rows.Rows()] {
			if hash <= part.ceiling {
				part.enter(hash, first+i)
			}
		}
	})
	whole := &parts[0]
	for _, part := range parts[1:] {
		whole.lower(min(whole.ceiling, part.ceiling))
		for hash, row := range part.rows {
			if hash <= whole.ceiling {
				whole.enter(hash, row)
			}
		}
	}
	var drawn []int
	for _, hash := range slices.Sorted(maps.Keys(whole.rows)) {
		drawn = append(drawn, whole.rows[hash])
	}
	return drawn, err
}

// lottery keeps a row for each hash up to a ceiling, which halves whenever there are too many.
type lottery struct {
	limit   int
	ceiling uint64
	rows    map[uint64]int
}

func (l *lottery) enter(hash uint64, row int) {
	for l.rows[hash] = row; len(l.rows) > l.limit; {
		l.lower(l.ceiling / 2)
	}
}

func (l *lottery) lower(ceiling uint64) {
	l.ceiling = ceiling
	maps.DeleteFunc(l.rows, func(hash uint64, _ int) bool { return hash > ceiling })
}

// Subset copies some rows into a set of their own.
func (s *Set) Subset(rows []int) (*Set, error) {
	subset, block := NewSet(s.Space, s.Names), make(Block, len(s.Names))
	for some := range slices.Chunk(rows, BlockRows) {
		for c := range block {
			block[c] = block[c][:0]
			for _, row := range some {
				block[c] = append(block[c], s.At(row, c))
			}
		}
		if err := subset.Append(block); err != nil {
			return nil, err
		}
	}
	return subset, nil
}

// Identities returns a random number for each row, which comes of its values and of how many equal rows precede it.
// Equal rows are interchangeable, so the order of rows still does not matter.
func (s *Set) Identities(ctx context.Context) ([]uint64, error) {
	type tally struct{ hash, count uint64 }
	ids, err := Make[uint64](s.Space, s.Rows)
	if err != nil {
		return nil, err
	}
	seen, err := Make[tally](s.Space, s.Rows+s.Rows/2+1)
	if err != nil {
		return nil, err
	}
	if err := s.Scan(ctx, func(_, first int, rows Block) { hashRows(rows, ids[first:][:rows.Rows()]) }); err != nil {
		return nil, err
	}
	for i, hash := range ids {
		if i%BlockRows == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		slot := hash % uint64(len(seen))
		for seen[slot].count > 0 && seen[slot].hash != hash {
			slot = (slot + 1) % uint64(len(seen))
		}
		seen[slot] = tally{hash, seen[slot].count + 1}
		ids[i] = Mix(hash, seen[slot].count)
	}
	return ids, nil
}
