package hudi

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/avro/ocf"

	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	maxInstants    = 200_000
	maxCommitBytes = 256 << 20
	// timeLayout spells an instant, but for the dot. Those from before Hudi 0.10 have no milliseconds.
	timeLayout = "20060102150405.000"
)

// instantName matches a start, from Hudi 1.0 an end, an action and, unless it is completed, a state. A bare "inflight" is a commit's.
var instantName = regexp.MustCompile(`^(\d+)(?:_\d+)?\.([a-z]+)(\.requested|\.inflight)?$`)

// instant is a completed action that wrote data. Its time is that of its start, and sorts as text.
type instant struct {
	time, action string
	file         reach.Object
}

func (i instant) mergesOnRead() bool { return i.action == "deltacommit" }

// timeline is the active one.
type timeline struct {
	completed []instant // In order.
	started   map[string]bool
	// start is the first instant since which none is archived. A savepoint may keep one from before it.
	start string
	// signature changes whenever an action of any kind completes.
	signature string
}

func listTimeline(ctx context.Context, folder lake.Place) (*timeline, error) {
	l, saved := &timeline{started: map[string]bool{}}, map[string]bool{}
	var versions []string
	for o, err := range folder.Bucket.ListFolder(ctx, folder.Key) {
		if err != nil {
			return nil, err
		} else if len(l.started)+len(versions) > maxInstants {
			return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the timeline %s has more than %d instants", folder.URL(), maxInstants)
		}
		match := instantName.FindStringSubmatch(path.Base(o.Key))
		if match == nil || o.IsFolder() {
			continue
		}
		at, action := match[1], match[2]
		if l.started[at] = true; action == "savepoint" {
			saved[at] = true
		}
		if match[3] != "" || action == "inflight" {
			continue
		}
		if versions = append(versions, o.Key+" "+o.ETag); action == "commit" || action == "replacecommit" || action == "deltacommit" {
			l.completed = append(l.completed, instant{at, action, o})
		}
	}
	slices.Sort(versions)
	l.signature = fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(versions, "\n"))))
	slices.SortFunc(l.completed, func(a, b instant) int { return cmp.Compare(a.time, b.time) })
	if len(l.completed) > 0 {
		l.start = l.completed[max(slices.IndexFunc(l.completed, func(i instant) bool { return !saved[i.time] }), 0)].time
	}
	return l, nil
}

// isArchived reports whether an instant was completed and has left the active timeline.
func (l *timeline) isArchived(at string) bool { return at < l.start && !l.started[at] }

// find returns how many of the completed instants a point takes in.
func (t *table) find(point *lake.Point) (int, error) {
	if point == nil {
		return len(t.completed), nil
	}
	at := cmp.Or(point.Version, strings.Replace(point.Time.UTC().Format(timeLayout), ".", "", 1))
	count, exact := slices.BinarySearchFunc(t.completed, at, func(i instant, at string) int { return cmp.Compare(i.time, at) })
	if exact {
		count++
	}
	if count == 0 || at < t.start || point.Version != "" && !exact {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "the active timeline of table %q has no commit for the instant %q", t.name, at).
			WithHint("TD_HISTORY lists those that it has.")
	}
	return count, nil
}

// commit is what an instant did. It is JSON before Hudi 1.0, and Avro since.
type commit struct {
	Writes    map[string][]write  `json:"partitionToWriteStats"`
	Replaced  map[string][]string `json:"partitionToReplaceFileIds"`
	Extra     map[string]string   `json:"extraMetadata"`
	Operation string              `json:"operationType"`
}

type write struct {
	Group    string `json:"fileId"`
	Path     string `json:"path"`
	Previous string `json:"prevCommit"`
}

// rewrites reports whether the group had a base file before.
func (w write) rewrites() bool { return w.Previous != "" && w.Previous != "null" }

func parseCommit(content []byte) (*commit, error) {
	c := &commit{}
	if len(content) == 0 { // Hudi may complete an instant that wrote nothing in this way.
		return c, nil
	} else if !bytes.HasPrefix(content, []byte("Obj\x01")) {
		return c, json.Unmarshal(content, c)
	}
	r, err := ocf.NewReader(bytes.NewReader(content), ocf.WithMaxBlockBytes(int64(len(content))), ocf.WithMaxDecompressedBlockBytes(maxCommitBytes))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var record any // The library decodes into a struct only if that has every field.
	if err := r.Decode(&record); err != nil {
		return nil, err
	}
	if content, err = json.Marshal(record); err != nil {
		return nil, err
	}
	return c, json.Unmarshal(content, c)
}

// commits returns one for each completed instant.
func (t *table) commits(ctx context.Context) ([]*commit, error) {
	commits := make([]*commit, len(t.completed))
	return commits, lake.Each(ctx, len(commits), func(ctx context.Context, i int) error {
		file := t.completed[i].file
		key := cacheKey{t.credentials, t.folder.Bucket.URL(file.Key), file.ETag}
		if commits[i], _ = t.format.commits.Get(key); commits[i] != nil {
			return nil
		}
		content, err := t.folder.Bucket.ReadAll(ctx, file.Key, maxCommitBytes)
		if err != nil {
			return err
		}
		if commits[i], err = parseCommit(content); err != nil {
			return t.damaged(fmt.Sprintf("%s: %q", path.Base(file.Key), err.Error()))
		}
		const overhead = 512
		t.format.commits.Put(key, commits[i], int64(len(content))+overhead)
		return nil
	})
}

// Inspect implements [lake.Inspector].
func (t *table) Inspect(aspect string) *lake.Report {
	if aspect != "history" && aspect != "snapshots" {
		return nil
	}
	return (&lake.Report{Rows: t.historyRows}).With("snapshotid", types.Text).With("snapshottimestamp", types.Timestamptz).
		With("action", types.Text).With("operation", types.Text)
}

func (t *table) historyRows(ctx context.Context) (rows [][]types.Value, _ error) {
	commits, err := t.commits(ctx)
	if err != nil {
		return nil, err
	}
	for i, in := range t.completed {
		began, digits := types.Null, in.time+strings.Repeat("0", len(timeLayout))
		seconds := strings.IndexByte(timeLayout, '.')
		if at, err := time.Parse(timeLayout, digits[:seconds]+"."+digits[seconds:len(timeLayout)-1]); err == nil {
			began = types.NewInt(at.UnixMicro())
		}
		rows = append(rows, []types.Value{lake.Text(in.time), began, lake.Text(in.action), lake.Text(commits[i].Operation)})
	}
	return rows, nil
}
