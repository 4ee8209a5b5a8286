package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"

	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	logFolder    = "_delta_log/"
	hintName     = "_last_checkpoint"
	maxHintBytes = 16 << 20
	maxLogFiles  = 2_000_000
	// blockVersions is how many versions have names that differ only in their last three digits.
	blockVersions = 1000
)

// logName matches a commit, and a checkpoint that is classic, in parts, or named by a UUID. A compacted run of commits only repeats them.
var logName = regexp.MustCompile(`^(\d{20})\.(?:(json)|checkpoint\.(?:parquet|(\d{10})\.(\d{10})\.parquet|[0-9a-fA-F-]{36}\.(?:json|parquet)))$`)

func commitName(version int64) string { return fmt.Sprintf("%020d.json", version) }

// logFiles is a listing of a log.
type logFiles struct {
	folder      lake.Place
	commits     map[int64]reach.Object
	checkpoints map[int64][]reach.Object // The files of one that is complete.
	parts       map[[2]int64]map[int64]reach.Object
	latest      int64 // -1 if there is no version.
	whole       bool  // Otherwise it starts at about the last checkpoint.
}

func newLogFiles(folder lake.Place) *logFiles {
	return &logFiles{
		folder: folder, latest: -1,
		commits: map[int64]reach.Object{}, checkpoints: map[int64][]reach.Object{}, parts: map[[2]int64]map[int64]reach.Object{},
	}
}

func listAll(ctx context.Context, folder lake.Place) (*logFiles, error) {
	l := newLogFiles(folder)
	l.whole = true
	return l, l.addAll(folder.Bucket.ListFolder(ctx, folder.Key))
}

// listRecent skips the part of a long log that is before the checkpoint which _last_checkpoint names. That may be stale, torn or absent.
func listRecent(ctx context.Context, folder lake.Place) (*logFiles, error) {
	content, err := folder.In(hintName).Read(ctx, maxHintBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var hint struct{ Version int64 }
	if json.Unmarshal(content, &hint) != nil || hint.Version < blockVersions {
		return listAll(ctx, folder)
	}
	l := newLogFiles(folder)
	if err := l.addAll(folder.Bucket.ListFolderAfter(ctx, folder.Key, fmt.Sprintf("%s%017d", folder.Key, hint.Version/blockVersions))); err != nil {
		return nil, err
	}
	if l.checkpoints[hint.Version] == nil {
		return listAll(ctx, folder)
	}
	return l, nil
}

func (l *logFiles) addAll(listing iter.Seq2[reach.Object, error]) error {
	for o, err := range listing {
		if err != nil {
			return err
		}
		if len(l.commits)+len(l.checkpoints)+len(l.parts) >= maxLogFiles {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "the log %s has more than %d files", l.folder.URL(), maxLogFiles)
		}
		l.add(o)
	}
	return nil
}

func (l *logFiles) add(o reach.Object) {
	match := logName.FindStringSubmatch(path.Base(o.Key))
	if match == nil || o.IsFolder() {
		return
	}
	version, err := strconv.ParseInt(match[1], 10, 63)
	switch {
	case err != nil:
		return
	case match[2] != "":
		l.commits[version] = o
	case o.Size == 0: // Its writer failed, or is still at work.
	case match[3] == "":
		l.checkpoints[version] = []reach.Object{o}
	default:
		part, _ := strconv.ParseInt(match[3], 10, 64) // Each has ten digits.
		count, _ := strconv.ParseInt(match[4], 10, 64)
		set := [2]int64{version, count}
		if part < 1 || part > count {
			return
		} else if l.parts[set] == nil {
			l.parts[set] = map[int64]reach.Object{}
		}
		if l.parts[set][part] = o; int64(len(l.parts[set])) == count {
			l.checkpoints[version] = slices.Collect(maps.Values(l.parts[set]))
		}
	}
	l.latest = max(l.latest, version) // Even a part of a checkpoint proves that its version was committed.
}

// checkpointFor returns the version of the newest checkpoint that is not after one, or -1.
func (l *logFiles) checkpointFor(version int64) int64 {
	best := int64(-1)
	for v := range l.checkpoints {
		if v <= version {
			best = max(best, v)
		}
	}
	return best
}

// earliest returns the first version that can be rebuilt.
func (l *logFiles) earliest() int64 {
	if _, kept := l.commits[0]; kept || len(l.checkpoints) == 0 {
		return 0
	}
	return slices.Min(slices.Collect(maps.Keys(l.checkpoints)))
}

// firstGap returns the first version after one, and up to another, that has no commit, or -1.
func (l *logFiles) firstGap(after, last int64) int64 {
	for v := after + 1; v <= last; v++ {
		if _, listed := l.commits[v]; !listed {
			return v
		}
	}
	return -1
}

// mark tells a version from the same one of a table that was made in its place. It is empty if the store cannot tell.
func (l *logFiles) mark(version int64) string {
	o, listed := l.commits[version]
	if files := l.checkpoints[version]; !listed && len(files) == 1 {
		o = files[0]
	}
	return o.ETag
}
