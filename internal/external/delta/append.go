package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const targetFileBytes = 128 << 20

// Writes implements [lake.Writable].
func (*snapshot) Writes() schema.Privileges { return schema.Insert }

// Apply implements [lake.Writable].
func (s *snapshot) Apply(ctx context.Context, change *external.Change) (err error) {
	if reason := s.unwritable(); reason != "" {
		return sqlerr.Unsupported("writing table %q, which has %s,", s.name.String(), reason)
	}
	if err := s.checkValues(ctx, change); err != nil {
		return err
	}
	w := &lake.Writer{Lake: s.lake, Table: change.Table, Layout: s.layout()}
	if w.Layout.Columns == nil {
		return sqlerr.Unsupported("writing table %q, whose columns are all nested or partition it,", s.name.String())
	}
	defer func() { w.Close(ctx, err) }()
	written, err := w.Write(ctx, change)
	if err != nil {
		return err
	}
	adds := make([]action, len(written))
	for i, f := range written {
		adds[i].Add = s.added(f)
	}
	return lake.Retry(ctx, s.name, func() error { return s.commit(ctx, adds) })
}

func (s *snapshot) layout() lake.Layout {
	l := lake.Layout{Keys: s.Definition().PartitionBy, TargetBytes: targetFileBytes}
	materialized := slices.Contains(s.protocol.WriterFeatures, "materializePartitionColumns")
	for _, c := range s.shape.columns {
		if !c.Type.Is(types.JSON) && (materialized || !c.isPartition) {
			l.Columns = append(l.Columns, step.WriteColumn{Column: step.Column{Field: c.ID, Type: c.Type}, Name: c.physical()})
		}
	}
	id, count := uuid.New(), new(atomic.Int64)
	l.Name = func(partition []types.Value) lake.Place {
		return s.folder.In(fmt.Sprintf("%spart-%05d-%s.parquet", s.shape.partitionFolder(partition), count.Add(1), id))
	}
	return l
}

func (s *snapshot) added(f lake.Written) *fileAction {
	a := &fileAction{
		Path: strings.ReplaceAll(strings.TrimPrefix(f.Key, s.folder.Key), "%", "%25"), Partition: map[string]*string{},
		Size: f.Size, Modified: time.Now().UnixMilli(), DataChange: true, Stats: s.shape.statsOf(f),
	}
	for i, c := range s.shape.partitions {
		if a.Partition[c.physical()] = nil; !f.Partition[i].IsNull() {
			a.Partition[c.physical()] = new(partitionText(c.Type, f.Partition[i]))
		}
	}
	return a
}

// commit makes the version after the one that is latest now.
func (s *snapshot) commit(ctx context.Context, adds []action) (err error) {
	now := *s.table
	if now.log, err = listRecent(ctx, s.log.folder); err != nil {
		return err
	} else if now.log.latest < s.version {
		return lake.Conflict(s.name, "It has been dropped.")
	}
	latest, err := now.stateAt(ctx, now.log.latest)
	if err != nil {
		return err
	} else if !latest.hasDefinitionOf(s.state) {
		return lake.Conflict(s.name, "Its columns, properties or protocol have changed.")
	}
	info := newCommitInfo("WRITE")
	if info.Parameters["mode"] = "Append"; latest.hasOwnTimes() {
		previous, err := now.ownTime(ctx, latest.version)
		if err != nil {
			return err
		}
		info.OwnTime = max(info.Time, previous+1)
	}
	return publish(ctx, s.name, now.log.folder.In(commitName(latest.version+1)), info, adds)
}

// hasDefinitionOf compares what the two have said, since one may have been read from a checkpoint and the other from a commit.
func (s *state) hasDefinitionOf(other *state) bool {
	a, b := s.metadata, other.metadata
	return s.protocol.Writer == other.protocol.Writer && slices.Equal(s.protocol.WriterFeatures, other.protocol.WriterFeatures) &&
		a.ID == b.ID && a.Schema == b.Schema && slices.Equal(a.PartitionColumns, b.PartitionColumns) && maps.Equal(a.Configuration, b.Configuration)
}

func newCommitInfo(operation string) commitInfo {
	return commitInfo{Time: time.Now().UnixMilli(), Operation: operation, Parameters: map[string]string{}, Engine: "Tarn", IsAppend: true, ID: uuid.NewString()}
}

// publish stores a commit, or fails with [lake.ErrConflict] if another has its place.
func publish(ctx context.Context, name lake.Name, place lake.Place, info commitInfo, actions []action) error {
	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	err := encoder.Encode(map[string]commitInfo{"commitInfo": info})
	for i := 0; err == nil && i < len(actions); i++ {
		err = encoder.Encode(actions[i])
	}
	if err != nil {
		return err
	}
	ctx, cancel := lake.Settling(ctx)
	defer cancel()
	failure := place.Create(ctx, content.Bytes())
	if failure == nil {
		return nil
	}
	// A request that was repeated may have met its own first attempt. The id in the commit tells.
	switch there, err := place.Read(ctx, maxCommitBytes); {
	case err == nil && bytes.Equal(there, content.Bytes()):
		return nil
	case err == nil:
		return lake.ErrConflict
	case errors.Is(err, fs.ErrNotExist) && sqlerr.Is(failure, sqlerr.InsufficientPrivilege):
		return failure
	}
	return lake.Unknown(name, failure)
}
