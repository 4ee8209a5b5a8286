package fetch

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	// maxGap between two wanted ranges is fetched, and thrown away, to save a request.
	maxGap = 16 << 10
	// maxRange bounds a request, so that a large chunk comes over several connections.
	maxRange = 4 << 20
	// parallelRanges of one file leave room for other files.
	parallelRanges = 64
)

// extent is bytes of an object, and their place in a local file.
type extent struct{ from, to, length int64 }

func (e extent) end() int64 { return e.from + e.length }

// part returns what lies between two offsets of the object.
func (e extent) part(from, end int64) extent {
	return extent{from: from, to: e.to + from - e.from, length: end - from}
}

func lengthOf(extents []extent) (sum int64) {
	for _, e := range extents {
		sum += e.length
	}
	return sum
}

func sorted(extents []extent) []extent {
	return slices.SortedFunc(slices.Values(extents), func(a, b extent) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.length, b.length)) })
}

// within reports whether extents lie inside an object and apart, as those of a sound file do.
func within(extents []extent, size int64) bool {
	var end int64
	for _, e := range sorted(extents) {
		if e.from < end || e.length < 0 || e.length > size-e.from {
			return false
		}
		end = e.end()
	}
	return true
}

// fill writes every extent to a file, from the excerpts of p, which may be nil, or else from the source.
func (f *Fetcher) fill(ctx context.Context, r *Request, p *parquetObject, out *os.File, extents []extent) (err error) {
	extents = sorted(extents)
	type donor struct {
		file   *os.File
		copies []extent
	}
	var donors []donor
	for _, e := range p.list() {
		held := f.cache.Find(e.key)
		if held == nil {
			continue
		}
		defer held.Release()
		file, err := os.Open(held.Path)
		if err != nil {
			return err
		}
		defer file.Close()
		d := donor{file: file}
		d.copies, extents = subtract(extents, sorted(e.extents))
		donors = append(donors, d)
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRanges)
	group.Go(func() error {
		for _, d := range donors {
			for _, e := range d.copies {
				if err := copyExtent(out, d.file, e); err != nil {
					return err
				}
			}
		}
		return nil
	})
	for _, run := range coalesce(extents) {
		group.Go(func() error {
			from := run[0].from
			return f.request(ctx, r, &scatter{out, from, run}, from, run[len(run)-1].end()-from)
		})
	}
	return group.Wait()
}

// copyExtent moves the offsets of both files, which lets the kernel do the copying.
func copyExtent(out, in *os.File, e extent) error {
	if _, err := in.Seek(e.from, io.SeekStart); err != nil {
		return err
	}
	if _, err := out.Seek(e.to, io.SeekStart); err != nil {
		return err
	}
	_, err := io.CopyN(out, in, e.length)
	return err
}

func (f *Fetcher) request(ctx context.Context, r *Request, w io.Writer, offset, length int64) error {
	if f.requests.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer f.requests.Release(1)
	return r.Source.copyRange(ctx, w, r.Object, offset, length)
}

// subtract divides wanted extents into what another file has, as copies from that file, and the rest. Both lists are sorted.
func subtract(wanted, had []extent) (copies, rest []extent) {
	for _, w := range wanted {
		for w.length > 0 {
			for len(had) > 0 && had[0].end() <= w.from {
				had = had[1:]
			}
			end := w.end()
			if len(had) > 0 && had[0].from <= w.from {
				end = min(end, had[0].end())
				copies = append(copies, extent{from: had[0].part(w.from, end).to, to: w.to, length: end - w.from})
			} else {
				if len(had) > 0 {
					end = min(end, had[0].from)
				}
				rest = append(rest, w.part(w.from, end))
			}
			w = w.part(end, w.end())
		}
	}
	return copies, rest
}

// coalesce groups sorted extents into the runs that one request each will fetch.
func coalesce(extents []extent) (runs [][]extent) {
	for _, whole := range extents {
		for from := whole.from; from < whole.end(); from += maxRange {
			e := whole.part(from, min(from+maxRange, whole.end()))
			if last := len(runs) - 1; last >= 0 && e.from-runs[last][len(runs[last])-1].end() <= maxGap && e.end()-runs[last][0].from <= maxRange {
				runs[last] = append(runs[last], e)
			} else {
				runs = append(runs, []extent{e})
			}
		}
	}
	return runs
}

// scatter puts the bytes of a run where its extents say, and drops those between them.
type scatter struct {
	out    io.WriterAt
	offset int64 // In the object, of the next byte.
	run    []extent
}

func (s *scatter) Write(p []byte) (int, error) {
	start := s.offset
	s.offset += int64(len(p))
	for len(s.run) > 0 && s.run[0].from < s.offset {
		e := s.run[0].part(max(s.run[0].from, start), min(s.run[0].end(), s.offset))
		if _, err := s.out.WriteAt(p[e.from-start:e.end()-start], e.to); err != nil {
			return 0, err
		}
		if s.run[0].end() > s.offset {
			break
		}
		s.run = s.run[1:]
	}
	return len(p), nil
}
