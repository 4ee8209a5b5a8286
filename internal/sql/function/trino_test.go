//go:build trino

package function_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/trino"
	"github.com/tarn-db/tarn/test/process"
)

// TestTrinoAgrees holds each form for Trino to its promise: it gives the Go body's value, or fails. Windows are in test/trino.
func TestTrinoAgrees(t *testing.T) {
	client := &trino.Client{HTTP: http.DefaultClient, Endpoint: process.StartTrino(t, nil).URL}
	require.NoError(t, client.Greet(t.Context()))
	var equal, left int
	check := func(t *testing.T, _ *generator, tr *trial) {
		sql := tr.forTrino()
		if sql == "" {
			return
		}
		want, got := tr.inGo, tr.inTrino(t, client, sql)
		if tr.call.Func.Kind == function.Aggregate {
			want = tr.byFold
		}
		for i, w := range want(t) {
			switch {
			case got[i] == nil && w.err == nil:
				left++
			case got[i] == nil, w.err == nil && tr.print(tr.call.Result, *got[i]) == tr.print(tr.call.Result, w.value):
				equal++
			case w.err == nil && tr.call.Func.Kind == function.Aggregate && !w.value.IsNull() && types.Compare(tr.call.Result, *got[i], w.value) == 0:
				equal++ // Either zero may be the least.
			default:
				t.Errorf("%s is %s here and %q in Trino: %s", tr.describe(tr.rows[i]), tr.show(w), tr.print(tr.call.Result, *got[i]), sql)
			}
		}
	}
	eachEntry(t, check, function.Scalar, function.Aggregate)
	eachCast(t, check)
	t.Logf("%d values agreed, and Trino left %d to Tarn", equal, left)
	require.Less(t, left*20, equal, "Trino gives up too often")

	t.Run("the case of every letter", func(t *testing.T) {
		var letters []types.Value
		for c := rune(1); c < 0x1F000; c += 16 {
			var run []rune
			for i := range rune(16) {
				run = append(run, c+i)
			}
			if text := string(run); strings.ToLower(text) != strings.ToUpper(text) {
				letters = append(letters, types.NewString(text))
			}
		}
		for _, name := range []string{"upper", "lower"} {
			call, err := function.Resolve(name, []function.Arg{{Type: types.Of(types.Text)}})
			require.NoError(t, err)
			check(t, nil, &trial{name: name, call: call, operands: make([]function.Operand, 1), rows: slices.Collect(slices.Chunk(letters, 1))})
		}
	})
}

// forTrino drops the rows that would not be sent, and returns the call's expression, or nothing.
func (tr *trial) forTrino() string {
	if tr.call.Body() == nil && tr.call.Fold() == nil {
		return ""
	}
	site := &function.Site{Call: tr.call, Env: &tr.env}
	for i, o := range tr.operands {
		o.SQL, o.Type = fmt.Sprint("c", i), tr.call.Args[i]
		if o.Constant != nil {
			o.SQL = function.TrinoLiteral(o.Type, *o.Constant)
		}
		if site.Args = append(site.Args, o); o.Constant == nil || !o.Type.Is(types.Interval) {
			tr.rows = slices.DeleteFunc(tr.rows, func(row []types.Value) bool { return function.TrinoLiteral(o.Type, row[i]) == "" })
		}
	}
	if len(tr.rows) == 0 {
		return ""
	}
	return function.EmitTrino(site)
}

// inTrino returns nil in the place of a value on which Trino fails.
func (tr *trial) inTrino(t *testing.T, client *trino.Client, expr string) (values []*types.Value) {
	table := tr.table(tr.rows, func(t types.Type, v types.Value) string {
		if t.Is(types.Interval) {
			return "0"
		}
		return function.TrinoLiteral(t, v)
	})
	// TRY catches the error with this number, and not the one that fail raises unasked.
	caught := strings.ReplaceAll(expr, "fail('", "fail(7, '")
	sql := fmt.Sprintf("SELECT r IS NULL, r[1], typeof(r[1]) FROM (SELECT n, TRY(ARRAY[%s]) AS r FROM %s) ORDER BY n", caught, table)
	if tr.call.Func.Kind == function.Aggregate {
		sql = fmt.Sprintf("SELECT false, r, typeof(r) FROM (SELECT %s AS r FROM %s)", expr, table)
	}
	ts := []types.Type{types.Of(types.Bool), tr.call.Result, types.Of(types.Text)}
	_, err := client.Run(t.Context(), sql, ts, func(b arrow.RecordBatch) error {
		for _, row := range batchtest.Rows(ts, b) {
			if values = append(values, &row[1]); row[0].Bool() {
				values[len(values)-1] = nil
			}
			if want, got := function.TrinoType(ts[1]), strings.ToUpper(row[2].Str()); got != want && (want != "VARCHAR" || !strings.HasPrefix(got, want)) {
				return fmt.Errorf("the type is %s, and not %s", got, want)
			}
		}
		return nil
	})
	if declined, ok := errors.AsType[*trino.Declined](err); ok && declined.OfData {
		return make([]*types.Value, len(tr.rows))
	}
	if err != nil {
		t.Errorf("%v: %s", err, sql)
		return make([]*types.Value, len(tr.rows))
	}
	return values
}

func (tr *trial) byFold(*testing.T) []outcome {
	var total types.Value
	var count int64
	var err error
	fold := tr.call.Fold()
	for _, row := range tr.rows {
		if row = append(row, types.NewInt(1)); err == nil && !row[0].IsNull() {
			total, err = fold.Add(total, row[0])
			count++
		}
	}
	if err == nil {
		total, err = fold.Finish(total, count)
	}
	if err != nil {
		return []outcome{{err: sqlerr.From(err)}}
	}
	return []outcome{{value: total}}
}
