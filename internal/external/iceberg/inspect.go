package iceberg

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/icetype"
)

type row = []types.Value

// Inspect implements [lake.Inspector].
func (t *table) Inspect(aspect string) *lake.Report {
	switch aspect {
	case "snapshots":
		return (&lake.Report{Rows: t.snapshotRows}).With("snapshotid", types.Int8).With("snapshottimestamp", types.Timestamptz).
			With("timestampmsecs", types.Int8).With("manifestlist", types.Text).With("summary", types.JSON)
	case "history":
		return (&lake.Report{Rows: t.historyRows}).With("snapshotid", types.Int8).With("madecurrentat", types.Timestamptz).
			With("parentid", types.Int8).With("operation", types.Text).With("iscurrentancestor", types.Bool)
	case "manifests":
		return (&lake.Report{Rows: t.manifestRows}).With("snapshotid", types.Int8).With("snapshottimestamp", types.Timestamptz).
			With("manifestlist", types.Text).With("manifestfile", types.Text).With("manifestfilelength", types.Int8).With("content", types.Text).
			With("specid", types.Int4).With("datafilecount", types.Int8).With("totalrowcount", types.Int8)
	case "partitions":
		return (&lake.Report{Rows: t.partitionRows}).With("specid", types.Int4).With("partitionvalues", types.JSON).
			With("datafilecount", types.Int8).With("totalrowcount", types.Int8).With("totalbytes", types.Int8)
	}
	return nil
}

func instant(millis int64) types.Value { return types.NewInt(millis * 1000) }

func textOrNull(text string) types.Value {
	if text == "" {
		return types.Null
	}
	return types.NewString(text)
}

func jsonOf(value any) types.Value {
	text, _ := json.Marshal(value) // It holds only strings.
	return types.NewString(string(text))
}

func (t *table) snapshotRows(context.Context) (rows []row, _ error) {
	for _, s := range t.meta.Snapshots {
		rows = append(rows, row{types.NewInt(s.ID), instant(s.Time), types.NewInt(s.Time), textOrNull(s.ManifestList), jsonOf(s.Summary)})
	}
	return rows, nil
}

func (t *table) historyRows(context.Context) (rows []row, _ error) {
	ancestors := map[int64]bool{}
	for _, s := range t.meta.Ancestry() {
		ancestors[s.ID] = true
	}
	for _, m := range t.meta.History() {
		var parent, operation types.Value
		if s := t.meta.Snapshot(m.ID); s != nil {
			if operation = textOrNull(s.Summary["operation"]); s.Parent != nil {
				parent = types.NewInt(*s.Parent)
			}
		}
		rows = append(rows, row{types.NewInt(m.ID), instant(m.Time), parent, operation, types.NewBool(ancestors[m.ID])})
	}
	return rows, nil
}

func (t *table) manifestRows(ctx context.Context) (rows []row, _ error) {
	s := t.meta.Current()
	manifests, err := t.manifests(ctx, s)
	for _, m := range manifests {
		var files, count types.Value
		if liveFiles(m) >= 0 {
			files, count = types.NewInt(int64(liveFiles(m))), types.NewInt(m.AddedRows()+m.ExistingRows())
		}
		rows = append(rows, row{
			types.NewInt(s.ID), instant(s.Time), textOrNull(s.ManifestList), types.NewString(m.FilePath()), types.NewInt(m.Length()),
			types.NewString(m.ManifestContent().String()), types.NewInt(int64(m.PartitionSpecID())), files, count,
		})
	}
	return rows, err
}

func (t *table) partitionRows(ctx context.Context) (rows []row, _ error) {
	manifests, err := t.manifests(ctx, t.meta.Current())
	if err != nil {
		return nil, err
	}
	all, err := t.selectFiles(ctx, manifests, nil)
	if err != nil {
		return nil, err
	}
	byGroup := map[string]row{}
	for _, f := range all.data {
		r := byGroup[f.group]
		if r == nil {
			spec, err := t.spec(f.spec)
			if err != nil {
				return nil, err
			}
			r = row{types.NewInt(int64(f.spec)), jsonOf(spec.describe(f.partition)), {}, {}, {}}
			byGroup[f.group], rows = r, append(rows, r)
		}
		r[2], r[3], r[4] = types.NewInt(r[2].Int()+1), types.NewInt(r[3].Int()+f.rows), types.NewInt(r[4].Int()+f.size)
	}
	return rows, nil
}

// describe spells a partition for people: a month as 2025-03, and not as its number.
func (s *spec) describe(partition []types.Value) map[string]*string {
	described := map[string]*string{}
	for i, f := range s.fields {
		v, text := partition[i], ""
		switch _, byTime := f.Transform.(iceberg.TimeTransform); {
		case f.isVoid():
			continue
		case v.IsNull():
			described[f.Name] = nil
			continue
		case byTime:
			text = f.Transform.ToHumanStrType(f.stored, int32(v.Int()))
		case f.stored == nil:
			text = fmt.Sprint(v.Str(), v.Int())
		default:
			text = string(types.AppendText(nil, icetype.SQL(f.stored), v, &types.Env{Zone: time.UTC}))
		}
		described[f.Name] = &text
	}
	return described
}
