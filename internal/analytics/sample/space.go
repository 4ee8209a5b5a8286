// Package sample holds the rows on which a model is trained, and gives trainers their memory and cores.
//
// Nothing here depends on the order in which rows arrive: rows are drawn by the hash of their values,
// and sums that steer a decision are taken in fixed point, where addition is associative.
package sample

import (
	"context"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Space is the memory and the cores that one training may use. Arrays live outside Go's heap, so that the
// collector does not double them. Those past the budget are mapped from a file, which the system pages.
// Only one goroutine may allocate.
type Space struct {
	cores   int
	budget  int64
	scratch string

	used     int64 // Of the budget.
	mappings [][]byte
	file     *os.File
	filed    int64
}

// NewSpace returns a space with a budget in bytes, which overflows to the folder scratch.
func NewSpace(budget int64, cores int, scratch string) *Space {
	return &Space{cores: max(cores, 1), budget: budget, scratch: scratch}
}

// Cores is how many goroutines [Space.Spread] uses at most.
func (s *Space) Cores() int { return s.cores }

// Close frees every array of the space.
func (s *Space) Close() {
	for _, mapping := range s.mappings {
		_ = syscall.Munmap(mapping) // It fails only for what was never mapped.
	}
	if s.file != nil {
		s.file.Close()
	}
	s.mappings, s.file = nil, nil
}

// heapShare is the divisor of the budget that gives the part kept for a trainer's state on Go's heap.
const heapShare = 4

// Afford fails unless a trainer may keep that many bytes on Go's heap.
func (s *Space) Afford(bytes int64, what string) error {
	if bytes > s.budget/heapShare {
		return sqlerr.New(sqlerr.OutOfMemory, "there is not enough memory for %s", what).
			WithDetail("That takes %d MiB, and the statement may use %d MiB for it.", bytes>>20+1, s.budget/heapShare>>20)
	}
	return nil
}

// Make returns n zeros that last until the space is closed. T must hold no pointer.
func Make[T any](s *Space, n int) ([]T, error) {
	var zero T
	page := int64(os.Getpagesize())
	size := (int64(n)*int64(unsafe.Sizeof(zero))/page + 1) * page
	allocate := s.mapFile
	if s.used+size <= s.budget-s.budget/heapShare {
		allocate = s.mapMemory
	}
	mapping, err := allocate(size)
	if err != nil {
		return nil, sqlerr.New(sqlerr.InsufficientResources, "there is no room for the training rows: %v", err)
	}
	s.mappings = append(s.mappings, mapping)
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(mapping))), n), nil
}

func (s *Space) mapMemory(size int64) ([]byte, error) {
	s.used += size
	mapping, err := syscall.Mmap(-1, 0, int(size), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	preferLargePages(mapping)
	return mapping, err
}

func (s *Space) mapFile(size int64) (_ []byte, err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.scratch, "sample"); err != nil {
			return nil, err
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return nil, err
		}
	}
	// The blocks are claimed now: a full disk under a mapping would be a fault, not an error.
	if err := claim(s.file, s.filed, size); err != nil {
		return nil, err
	}
	s.filed += size
	return syscall.Mmap(int(s.file.Fd()), s.filed-size, int(size), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
}

func writeZeros(file *os.File, offset, size int64) error {
	zeros := make([]byte, min(size, 1<<20))
	for end := offset + size; offset < end; offset += int64(len(zeros)) {
		if _, err := file.WriteAt(zeros[:min(int64(len(zeros)), end-offset)], offset); err != nil {
			return err
		}
	}
	return nil
}

// Spread calls work for each of n items, which are dealt to the cores in runs. It stops early if ctx ends.
func (s *Space) Spread(ctx context.Context, n int, work func(core, item int)) error {
	cores := max(min(s.cores, n), 1)
	run := func(core int) {
		for item := core * n / cores; item < (core+1)*n/cores && ctx.Err() == nil; item++ {
			work(core, item)
		}
	}
	var others sync.WaitGroup
	for core := 1; core < cores; core++ {
		others.Go(func() { run(core) })
	}
	run(0)
	others.Wait()
	return ctx.Err()
}
