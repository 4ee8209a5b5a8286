package delta

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	// replayBatch bounds the commits that are held at once.
	replayBatch = 256
	// maxAdvance is how many commits are sooner applied to a cached state than a checkpoint is read.
	maxAdvance    = 100
	maxStateBytes = 4 << 30
	fileOverhead  = 600 // About the bytes that a file takes besides its texts, once it is described.
)

// state is a version of a table. Many statements share it, and none changes it.
type state struct {
	version  int64
	mark     string
	protocol *protocol
	metadata *metadata
	shape    *shape
	files    []*file
}

// file is a live data file, with its deletion vector.
type file struct {
	*fileAction
	id        fileKey
	described atomic.Pointer[description]
}

func (f *file) memory() int64 {
	return int64(fileOverhead + len(f.Path) + len(f.Stats) + len(f.id.vector) + 100*len(f.Partition))
}

// edit is what one file of the log holds.
type edit struct {
	protocol *protocol
	metadata *metadata
	added    []*file
	removed  []fileKey
	sidecars []*sidecar
	bytes    int64
}

var errTooLarge = sqlerr.New(sqlerr.ProgramLimitExceeded, "the list of a Delta table's files takes more than %d GiB", maxStateBytes>>30)

func (e *edit) take(a *action) error {
	if a.Protocol != nil {
		e.protocol = a.Protocol
	}
	if a.Metadata != nil {
		e.metadata = a.Metadata
	}
	if a.Remove != nil {
		e.removed = append(e.removed, a.Remove.key())
	}
	if a.Sidecar != nil {
		e.sidecars, e.bytes = append(e.sidecars, a.Sidecar), e.bytes+fileOverhead
	}
	if a.Add != nil {
		f := &file{fileAction: a.Add, id: a.Add.key()}
		e.added, e.bytes = append(e.added, f), e.bytes+f.memory()
	}
	if e.bytes > maxStateBytes {
		return errTooLarge
	}
	return nil
}

// stateAt rebuilds a version from a cached state or a checkpoint, whichever is less work.
func (t *table) stateAt(ctx context.Context, version int64) (*state, error) {
	key := cacheKey{t.folder.Bucket.Pass().Identity(), t.folder.URL(), version != t.log.latest}
	checkpoint := t.log.checkpointFor(version)
	base, _ := t.format.states.Get(key)
	if base == nil || base.version > version || base.version < checkpoint-maxAdvance ||
		base.mark == "" || base.mark != t.log.mark(base.version) || t.log.firstGap(base.version, version) >= 0 {
		base = &state{version: -1}
	} else if checkpoint = -1; base.version == version {
		return base, nil
	}
	s := &state{version: max(base.version, checkpoint), protocol: base.protocol, metadata: base.metadata, files: slices.Clone(base.files)}
	if checkpoint >= 0 {
		edits, err := t.readCheckpoint(ctx, t.log.checkpoints[checkpoint])
		if err != nil {
			return nil, err
		}
		for _, e := range edits {
			s.define(e)
			s.files = append(s.files, e.added...)
		}
	}
	if err := t.replay(ctx, s, version); err != nil {
		return nil, err
	}
	if err := t.settle(s, base); err != nil {
		return nil, err
	}
	size := int64(len(s.metadata.Schema)) * 4
	for _, f := range s.files {
		size += f.memory()
	}
	if size > maxStateBytes {
		return nil, errTooLarge
	}
	t.format.states.Put(key, s, min(size, cacheBytes)) // The table that is too large for the cache is the one that needs it most.
	return s, nil
}

func (s *state) define(e *edit) {
	if e.protocol != nil {
		s.protocol = e.protocol
	}
	if e.metadata != nil {
		s.metadata = e.metadata
	}
}

// replay applies the commits up to a version.
func (t *table) replay(ctx context.Context, s *state, version int64) error {
	// A listing may pass over a file that is made while it runs, and yet show a later one.
	for gap := t.log.firstGap(s.version, version); gap >= 0; gap = t.log.firstGap(gap, version) {
		o, err := t.folder.Bucket.Stat(ctx, t.log.folder.Key+commitName(gap))
		if errors.Is(err, fs.ErrNotExist) {
			return t.damaged("the commit of version %d is missing", gap)
		} else if err != nil {
			return err
		}
		t.log.add(o)
	}
	var added []*file
	newest := map[fileKey]*file{} // Nil for one that is removed.
	for s.version < version {
		edits := make([]edit, min(version-s.version, replayBatch))
		if err := lake.Each(ctx, len(edits), func(ctx context.Context, i int) error {
			return readJSON(ctx, t.folder.Bucket, t.log.commits[s.version+1+int64(i)], edits[i].take)
		}); err != nil {
			return err
		}
		for _, e := range edits {
			s.define(&e)
			for _, id := range e.removed {
				newest[id] = nil
			}
			for _, f := range e.added {
				newest[f.id] = f
			}
			added = append(added, e.added...)
		}
		s.version += int64(len(edits))
	}
	s.files = slices.DeleteFunc(append(s.files, added...), func(f *file) bool {
		last, touched := newest[f.id]
		return touched && last != f
	})
	return nil
}

// settle checks that a state can be read, and gives it its shape.
func (t *table) settle(s, base *state) (err error) {
	if s.protocol == nil || s.metadata == nil {
		return t.damaged("version %d has no protocol or no metadata", s.version)
	}
	if s.mark, s.shape = t.log.mark(s.version), base.shape; s.protocol == base.protocol && s.metadata == base.metadata {
		return nil
	}
	s.shape, err = newShape(s.protocol, s.metadata)
	if lacking, ok := errors.AsType[unsupported](err); ok {
		return sqlerr.Unsupported("%s, which table %q has,", string(lacking), t.name.String())
	} else if err != nil {
		return t.damaged("%.300q", err.Error())
	}
	return nil
}
