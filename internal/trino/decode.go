package trino

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

const (
	batchRows     = 2048
	secondsPerDay = 24 * 60 * 60
)

// decode turns the rows of a page into batches, in the request's turns.
func decode(ctx context.Context, rows [][]any, ts []types.Type, emit func(arrow.RecordBatch) error) error {
	var pace governor.Pace
	defer pace.Rest()
	out := batch.NewBuilder(ts)
	for chunk := range slices.Chunk(rows, batchRows) {
		for _, row := range chunk {
			if len(row) != len(ts) {
				return &Declined{Reason: "a row came back with other columns than were asked for"}
			}
			for i, cell := range row {
				v, ok := valueOf(ts[i], cell)
				if !ok {
					return &Declined{Reason: "a value came back that is not one of type " + ts[i].Name()}
				}
				out.Column(i).Append(v)
			}
		}
		if err := emit(out.Finish()); err != nil {
			return err
		}
		if err := pace.Step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func valueOf(t types.Type, cell any) (_ types.Value, ok bool) {
	var text string
	switch cell := cell.(type) {
	case nil:
		return types.Null, true
	case bool:
		return types.NewBool(cell), t.Is(types.Bool)
	case json.Number:
		text = string(cell)
	case string:
		text = cell
	default:
		return types.Null, false
	}
	switch t.Kind {
	case types.Bool:
		return types.Null, false
	case types.Int2, types.Int4, types.Int8:
		n, err := strconv.ParseInt(text, 10, 8*int(t.Size()))
		return types.NewInt(n), err == nil
	case types.Float4, types.Float8:
		f, err := strconv.ParseFloat(text, 8*int(t.Size()))
		return types.NewFloat(f), err == nil
	case types.Numeric:
		v, err := types.ParseText(t, text, nil)
		return v, err == nil
	case types.Bytea:
		data, err := base64.StdEncoding.DecodeString(text)
		return types.NewString(string(data)), err == nil
	case types.Date, types.Time, types.Timestamp, types.Timestamptz:
		at, err := time.Parse(function.TrinoLayouts[t.Kind], text)
		v := types.NewInt(at.UnixMicro())
		if t.Is(types.Date) {
			v = types.NewInt(at.Unix() / secondsPerDay)
		} else if t.Is(types.Time) {
			v = types.NewInt(at.Sub(time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC)).Microseconds())
		}
		return v, err == nil && function.TrinoHolds(t, v)
	}
	return types.NewString(text), types.CheckEncoding(text) == nil
}
