package hudi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	partitionMarker = ".hoodie_partition_metadata"
	maxFiles        = 5_000_000
	fileBytes       = 400 // About what a listed file takes in memory.
)

// baseName matches a base file: its group, the task that wrote it, and its instant.
var baseName = regexp.MustCompile(`^([^._][^_]*)_[^_]+_(\d+)\.parquet$`)

type group struct{ partition, id string }

type baseFile struct {
	reach.Object
	group
	time string
}

// listing is the base files in a table's folder, committed or not.
type listing struct {
	mu         sync.Mutex
	files      map[string]*baseFile // By path within the table.
	partitions map[string]bool
}

func (l *listing) add(within string, o reach.Object) error {
	partition, name := path.Split(within)
	partition = strings.TrimSuffix(partition, "/")
	match := baseName.FindStringSubmatch(name)
	l.mu.Lock()
	defer l.mu.Unlock()
	if strings.HasPrefix(name, partitionMarker) {
		l.partitions[partition] = true
	} else if match != nil && !strings.Contains(within, "/"+metaFolder) {
		l.files[within] = &baseFile{o, group{partition, match[1]}, match[2]}
	}
	if len(l.files)+len(l.partitions) > maxFiles {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the Hudi table has more than %d files", maxFiles)
	}
	return nil
}

// list walks the table's folder, unless no action has completed since that was last done.
func (t *table) list(ctx context.Context) (*listing, error) {
	key := cacheKey{t.credentials, t.folder.URL(), t.signature}
	if l, known := t.format.listings.Get(key); known {
		return l, nil
	}
	l := &listing{files: map[string]*baseFile{}, partitions: map[string]bool{}}
	add := func(o reach.Object) error { return l.add(strings.TrimPrefix(o.Key, t.folder.Key), o) }
	var folders []string
	for o, err := range t.folder.Bucket.ListFolder(ctx, t.folder.Key) {
		if err == nil && !o.IsFolder() {
			err = add(o)
		} else if o.Key != t.folder.Key+metaFolder && o.Key != t.folder.Key {
			folders = append(folders, o.Key)
		}
		if err != nil {
			return nil, err
		}
	}
	err := lake.Each(ctx, len(folders), func(ctx context.Context, i int) error {
		for o, err := range t.folder.Bucket.List(ctx, folders[i]) {
			if err != nil {
				return err
			} else if err := add(o); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		t.format.listings.Put(key, l, int64(len(l.files)+1)*fileBytes)
	}
	return l, err
}

// choose returns the base files of the state after the first count of the timeline's commits.
func (t *table) choose(l *listing, commits []*commit, count int) ([]*baseFile, error) {
	newest := map[group]*baseFile{}
	offer := func(f *baseFile) {
		if old := newest[f.group]; old == nil || cmp.Or(cmp.Compare(f.time, old.time), cmp.Compare(f.Key, old.Key)) > 0 {
			newest[f.group] = f
		}
	}
	for _, f := range l.files {
		if t.isArchived(f.time) && l.partitions[f.partition] {
			offer(f)
		}
	}
	for i, c := range commits[:count] {
		for partition, writes := range c.Writes {
			for _, w := range writes {
				if f := l.files[w.Path]; f != nil {
					offer(f)
				} else if w.Path != "" {
					offer(&baseFile{group: group{partition, w.Group}, time: t.completed[i].time})
				}
			}
		}
	}
	for _, c := range commits[:count] {
		for partition, ids := range c.Replaced {
			for _, id := range ids {
				delete(newest, group{partition, id})
			}
		}
	}
	if count > 0 {
		if g, lost := firstCleaned(newest, commits[count:], t.completed[count-1].time); lost {
			newest[g] = &baseFile{group: g}
		}
	}
	files := slices.SortedFunc(maps.Values(newest), func(a, b *baseFile) int { return cmp.Compare(a.Key, b.Key) })
	if len(files) == 0 || files[0].Key != "" {
		return files, nil
	}
	missing := fmt.Sprintf("the base file of group %q in partition %q is missing", files[0].id, files[0].partition)
	if count < len(commits) {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "table %q has been cleaned of its state at the instant %s", t.name, t.completed[count-1].time).
			WithDetail("The cause: %s.", missing)
	}
	return nil, t.damaged(missing)
}

// firstCleaned finds a group that later commits show to have had, at an instant, a file that is not among those chosen.
func firstCleaned(chosen map[group]*baseFile, later []*commit, at string) (_ group, found bool) {
	born := map[group]bool{}
	for _, c := range later {
		for partition, writes := range c.Writes {
			for _, w := range writes {
				g := group{partition, w.Group}
				if f := chosen[g]; w.rewrites() && w.Previous <= at && (f == nil || f.time < w.Previous) {
					return g, true
				}
				born[g] = true
			}
		}
		for partition, ids := range c.Replaced {
			for _, id := range ids {
				if g := (group{partition, id}); chosen[g] == nil && !born[g] {
					return g, true
				}
			}
		}
	}
	return group{}, false
}
