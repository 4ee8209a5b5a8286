package delta

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"sort"
	"strconv"

	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// commitInfo is the part of a commit's provenance that is understood. A writer may put anything there.
type commitInfo struct {
	OwnTime    int64             `json:"inCommitTimestamp,omitempty"`
	Time       int64             `json:"timestamp"`
	Operation  string            `json:"operation"`
	Parameters map[string]string `json:"operationParameters"`
	Engine     string            `json:"engineInfo"`
	IsAppend   bool              `json:"isBlindAppend"`
	ID         string            `json:"txnId"`
}

func (t *table) commitInfo(ctx context.Context, version int64) (info commitInfo, raw json.RawMessage, err error) {
	err = readJSON(ctx, t.folder.Bucket, t.log.commits[version], func(a *action) error {
		if raw = a.CommitInfo; raw != nil {
			return errEnough
		}
		return nil
	})
	_ = json.Unmarshal(raw, &info) // A member of another type is left out.
	return info, raw, err
}

// clock gives the times of commits, in milliseconds.
type clock struct {
	*table
	versions []int64
	files    []int64 // The times of the commits' files, made to increase.
	ownFrom  int64   // The first version that states its own.
}

func (t *table) clock(ctx context.Context) (*clock, error) {
	if err := t.listWhole(ctx); err != nil {
		return nil, err
	}
	s, err := t.stateAt(ctx, t.log.latest)
	if err != nil {
		return nil, err
	}
	c := &clock{table: t, versions: slices.Sorted(maps.Keys(t.log.commits)), ownFrom: math.MaxInt64}
	if s.hasOwnTimes() { // Without the property they have been on from the start.
		c.ownFrom, _ = strconv.ParseInt(s.metadata.Configuration["delta.inCommitTimestampEnablementVersion"], 10, 64)
	}
	last := int64(math.MinInt64)
	for _, version := range c.versions {
		last = max(last+1, t.log.commits[version].Modified.UnixMilli())
		c.files = append(c.files, last)
	}
	return c, nil
}

func (t *table) ownTime(ctx context.Context, version int64) (int64, error) {
	info, _, err := t.commitInfo(ctx, version)
	if err == nil && info.OwnTime == 0 {
		err = t.damaged("the commit of version %d does not state its time", version)
	}
	return info.OwnTime, err
}

// versionAt returns the newest version that is not later than a time, or -1.
func (t *table) versionAt(ctx context.Context, millis int64) (int64, error) {
	c, err := t.clock(ctx)
	if err != nil {
		return 0, err
	}
	split, _ := slices.BinarySearch(c.versions, c.ownFrom)
	count := split + sort.Search(len(c.versions)-split, func(i int) bool {
		var own int64
		if err == nil {
			own, err = t.ownTime(ctx, c.versions[split+i])
		}
		return own > millis
	})
	if count == split { // The files of a copied table may be younger than the times that later commits state.
		count = sort.Search(split, func(i int) bool { return c.files[i] > millis })
	}
	if count == 0 || err != nil {
		return -1, err
	}
	if version := c.versions[count-1]; version < t.log.latest && t.log.firstGap(version, version+1) >= 0 {
		return 0, t.damaged("the commit of version %d is missing", version+1)
	}
	return c.versions[count-1], nil
}

// Inspect implements [lake.Inspector].
func (t *table) Inspect(aspect string) *lake.Report {
	if aspect != "history" && aspect != "snapshots" {
		return nil
	}
	return (&lake.Report{Rows: t.historyRows}).With("snapshotid", types.Int8).With("snapshottimestamp", types.Timestamptz).
		With("operation", types.Text).With("summary", types.JSON)
}

func (t *table) historyRows(ctx context.Context) ([][]types.Value, error) {
	c, err := t.clock(ctx)
	if err != nil {
		return nil, err
	}
	rows := make([][]types.Value, len(c.versions))
	return rows, lake.Each(ctx, len(rows), func(ctx context.Context, i int) error {
		info, raw, err := t.commitInfo(ctx, c.versions[i])
		millis := c.files[i]
		if c.versions[i] >= c.ownFrom {
			millis = info.OwnTime
		}
		rows[i] = []types.Value{types.NewInt(c.versions[i]), types.NewInt(millis * 1000), lake.Text(info.Operation), lake.Text(string(raw))}
		return err
	})
}
