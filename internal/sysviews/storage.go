package sysviews

import (
	"context"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func storageRows(ctx context.Context, s Source, t *schema.Relation) ([][]types.Value, error) {
	d, err := s.Tables.Describe(ctx, s.Scope.Txn, t)
	if err != nil {
		return nil, err
	}
	location, err := s.Tables.MetadataLocation(ctx, s.Scope.Txn, t)
	const day = 24 * time.Hour
	return [][]types.Value{{
		types.NewInt(d.Version), types.NewInt(int64(d.Objects)), types.NewInt(int64(d.DeleteFiles)),
		types.NewInt(d.Bytes), types.NewInt(d.DeltaRows),
		types.NewInterval(types.Span{Days: int32(t.Retention / day), Micros: (t.Retention % day).Microseconds()}),
		types.NewString(location),
	}}, err
}

func versionRows(_ context.Context, s Source, t *schema.Relation) ([][]types.Value, error) {
	versions, err := s.Tables.Versions(s.Scope.Txn, t)
	rows := make([][]types.Value, len(versions))
	for i, v := range versions {
		rows[i] = []types.Value{types.NewInt(v.Number), types.NewInt(v.Time.UnixMicro())}
	}
	return rows, err
}
