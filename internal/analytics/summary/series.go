package summary

import (
	"math"
	"os"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/spool"
)

// series is numbers in order, of which the earlier ones are in a file if they are too many to hold.
type series struct {
	folder  string
	most    int // Of those held.
	held    []float64
	file    *os.File
	spilled int
	err     error // The first failure of the file.
}

func (s *series) len() int { return s.spilled + len(s.held) }

func (s *series) reset() { s.held, s.spilled = s.held[:0], 0 }

func (s *series) close() {
	if s.file != nil {
		s.file.Close()
	}
}

func (s *series) note(err error) {
	if err != nil && s.err == nil {
		s.err = spool.DiskError(err)
	}
}

func (s *series) add(x float64) {
	if s.held = append(s.held, x); len(s.held) < s.most {
		return
	}
	var err error
	if s.file == nil {
		s.file, err = os.CreateTemp(s.folder, "series")
		s.note(err)
	}
	_, err = s.file.WriteAt(arrow.GetBytes(s.held), int64(s.spilled*arrow.Float64SizeBytes))
	s.note(err)
	s.held, s.spilled = s.held[:0], s.len()
}

func (s *series) read(first int, into []float64) []float64 {
	_, err := s.file.ReadAt(arrow.GetBytes(into), int64(first*arrow.Float64SizeBytes))
	s.note(err)
	return into
}

func (s *series) each(visit func(float64)) {
	const block = 64 << 10
	buffer := make([]float64, min(block, s.spilled))
	for first := 0; first < s.spilled; first += block {
		for _, x := range s.read(first, buffer[:min(block, s.spilled-first)]) {
			visit(x)
		}
	}
	for _, x := range s.held {
		visit(x)
	}
}

func (s *series) at(place int) float64 {
	if place >= s.spilled {
		return s.held[place-s.spilled]
	}
	return s.read(place, make([]float64, 1))[0]
}

// percentile interpolates between neighbours, as percentile_cont does.
func (s *series) percentile(p float64) float64 {
	if s.len() == 0 {
		return math.NaN()
	}
	place, part := math.Modf(p / 100 * float64(s.len()-1))
	low := s.at(int(place))
	if part == 0 {
		return low
	}
	return low + part*(s.at(int(place)+1)-low)
}
