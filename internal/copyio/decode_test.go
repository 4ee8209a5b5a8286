package copyio

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var env = &types.Env{Zone: time.UTC}

// columnsOf reads column definitions as CREATE TABLE has them.
func columnsOf(t testing.TB, definitions string) (columns []schema.Column) {
	statements, err := parser.Parse("create table t (" + definitions + ")")
	require.NoError(t, err)
	for _, c := range statements[0].(*ast.CreateTable).Columns {
		typ, err := types.Named(c.Type.Name, c.Type.Modifiers)
		require.NoError(t, err)
		columns = append(columns, schema.Column{Name: c.Name.Name, Type: typ, NotNull: c.NotNull})
	}
	return columns
}

func optionsOf(t testing.TB, text string, in bool, columns []schema.Column) (*Options, error) {
	statements, err := parser.Parse("copy t from stdin " + text)
	require.NoError(t, err)
	return ParseOptions(statements[0].(*ast.Copy).Options, in, columns)
}

func mustOptions(t testing.TB, text string, in bool, columns []schema.Column) *Options {
	o, err := optionsOf(t, text, in, columns)
	require.NoError(t, err)
	return o
}

func showRow(columns []schema.Column, row []types.Value) string {
	shown := make([]string, len(row))
	for i, v := range row {
		if shown[i] = "NULL"; !v.IsNull() {
			shown[i] = strconv.Quote(string(types.AppendText(nil, columns[i].Type, v, env)))
		}
	}
	return strings.Join(shown, " ")
}

// load returns each row as "line: values".
func load(r io.Reader, o *Options, columns []schema.Column, blockSize int) (rows []string, err error) {
	var ts []types.Type
	for _, c := range columns {
		ts = append(ts, c.Type)
	}
	in := NewInput(r, "COPY t", 1)
	in.BlockSize = blockSize
	err = Decode(context.Background(), in, o, &Target{Source: "COPY t", Columns: columns, Env: env}, func(b arrow.RecordBatch, line func(int) int64) error {
		i := 0
		for row := range batch.Rows(ts, b) {
			rows = append(rows, fmt.Sprintf("%d: %s", line(i), showRow(columns, row)))
			i++
		}
		return nil
	})
	return rows, err
}

func outcome(rows []string, err error) string {
	if err == nil {
		return strings.Join(rows, " | ")
	}
	e := sqlerr.From(err)
	return strings.Join(strings.Fields(fmt.Sprintf("%s %s. %s %s", e.Code, e.Message, e.Detail, e.Hint)), " ")
}

// TestDecode runs testdata. A case gives columns, options, and then inputs as Go strings.
// Each input must read the same however it is cut into blocks.
func TestDecode(t *testing.T) {
	for _, path := range []string{"testdata/formats.txt", "testdata/saved.txt", "testdata/errors.txt"} {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			lines := strings.Split(d.Input, "\n")
			columns := columnsOf(t, strings.Trim(lines[0], "[]"))
			o := mustOptions(t, lines[1], true, columns)
			var out strings.Builder
			for _, quoted := range lines[2:] {
				input, err := strconv.Unquote(quoted)
				require.NoError(t, err, quoted)
				want := outcome(load(strings.NewReader(input), o, columns, BlockBytes))
				for _, size := range []int{1, 5, 7} {
					require.Equal(t, want, outcome(load(iotest.OneByteReader(strings.NewReader(input)), o, columns, size)), quoted)
				}
				fmt.Fprintf(&out, "> %s\n", want)
			}
			return strings.ReplaceAll(out.String(), " \n", "\n")
		})
	}
}

func TestBadOptions(t *testing.T) {
	columns := columnsOf(t, "a int")
	for text, code := range map[string]sqlerr.Code{
		"(bogus 1)":                        sqlerr.SyntaxError,
		"(header, header)":                 sqlerr.SyntaxError,
		"(header maybe)":                   sqlerr.SyntaxError,
		"(delimiter)":                      sqlerr.SyntaxError,
		"(null '', format binary)":         sqlerr.SyntaxError,
		"(format csv, force_null a)":       sqlerr.SyntaxError,
		"(format json)":                    sqlerr.InvalidParameterValue,
		"(delimiter 'a')":                  sqlerr.InvalidParameterValue,
		`(delimiter e'\n')`:                sqlerr.InvalidParameterValue,
		"(format csv, quote ',')":          sqlerr.InvalidParameterValue,
		"(format csv, null 'a,b')":         sqlerr.InvalidParameterValue,
		"(encoding 'klingon')":             sqlerr.InvalidParameterValue,
		"(format csv, force_not_null (b))": sqlerr.InvalidColumnReference,
		`(delimiter '\t')`:                 sqlerr.FeatureNotSupported,
		"(quote '''')":                     sqlerr.FeatureNotSupported,
		"(format binary, header)":          sqlerr.FeatureNotSupported,
		"(format csv, force_quote *)":      sqlerr.FeatureNotSupported,
		"(log_verbosity verbose)":          sqlerr.FeatureNotSupported,
		"(default 'x')":                    sqlerr.FeatureNotSupported,
	} {
		_, err := optionsOf(t, text, true, columns)
		require.True(t, sqlerr.Is(err, code), "%s: %v", text, err)
	}
}

func TestManyBlocksKeepOrderAndReportTheFirstBadRow(t *testing.T) {
	columns := columnsOf(t, "n int, s text")
	o := mustOptions(t, "csv", true, columns)
	const rows = 400_000
	var input []byte
	for i := range rows {
		input = fmt.Appendf(input, "%d,\"two lines\nof some text\"\n", i)
	}
	next := 0
	err := Decode(t.Context(), NewInput(bytes.NewReader(input), "COPY t", 1), o, &Target{Source: "COPY t", Columns: columns, Env: env}, func(b arrow.RecordBatch, line func(int) int64) error {
		n := batch.Reader(columns[0].Type, b.Column(0))
		for i := range int(b.NumRows()) {
			if n(i).Int() != int64(next) || line(i) != int64(2*next+1) {
				return fmt.Errorf("row %d came as row %d, on line %d", n(i).Int(), next, line(i))
			}
			next++
		}
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, rows, next)

	input = bytes.Replace(input, []byte("\n260000,"), []byte("\nlater,"), 1)
	input = bytes.Replace(input, []byte("\n250000,"), []byte("\nfirst,"), 1)
	err = Decode(t.Context(), NewInput(bytes.NewReader(input), "COPY t", 1), o, &Target{Source: "COPY t", Columns: columns, Env: env}, discard)
	require.Equal(t, "COPY t, line 500001, column n", sqlerr.From(err).Where)
}

func discard(arrow.RecordBatch, func(int) int64) error { return nil }

// endless repeats a text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	if len(p) < len(e) {
		return copy(p, strings.Repeat("\n", len(p))), nil
	}
	return copy(p, strings.Repeat(string(e), len(p)/len(e))), nil
}

func TestDecodeStops(t *testing.T) {
	columns := columnsOf(t, "s text")
	csv, text := mustOptions(t, "csv", true, columns), mustOptions(t, "", true, columns)
	fault := errors.New("fault")

	err := Decode(t.Context(), NewInput(endless("row\n"), "COPY t", 1), csv, &Target{Source: "COPY t", Columns: columns, Env: env}, func(arrow.RecordBatch, func(int) int64) error { return fault })
	require.ErrorIs(t, err, fault)

	ctx, cancel := context.WithCancelCause(t.Context())
	err = Decode(ctx, NewInput(endless("row\n"), "COPY t", 1), csv, &Target{Source: "COPY t", Columns: columns, Env: env}, func(arrow.RecordBatch, func(int) int64) error {
		cancel(fault)
		return nil
	})
	require.ErrorIs(t, err, fault)

	afterMarker := io.MultiReader(strings.NewReader("\\.\n"), io.LimitReader(endless("row\n"), 5*BlockBytes), iotest.ErrReader(fault))
	require.ErrorIs(t, Decode(t.Context(), NewInput(afterMarker, "COPY t", 1), text, &Target{Source: "COPY t", Columns: columns, Env: env}, discard), fault)

	err = Decode(t.Context(), NewInput(io.MultiReader(strings.NewReader("a\n\""), endless("x")), "COPY t", 1), csv, &Target{Source: "COPY t", Columns: columns, Env: env}, discard)
	require.True(t, sqlerr.Is(err, sqlerr.ProgramLimitExceeded), err)
	require.Equal(t, "COPY t, line 2", sqlerr.From(err).Where)
}

func BenchmarkDecode(b *testing.B) {
	columns := columnsOf(b, `orderkey bigint, partkey int, suppkey int, line int, quantity numeric(15,2), price numeric(15,2),
		discount numeric(15,2), tax numeric(15,2), flag char(1), status char(1), shipped date, committed date, received date,
		instructions char(25), mode char(10), comment varchar(44)`)
	const words = "carefully final deposits, slyly regular requests among the ironic accounts wake blithely"
	var input []byte
	for i := 0; len(input) < 16*BlockBytes; i++ {
		r := uint32(i*i) * 2654435761 >> 3
		comment := words[r%41:][:10+r%34]
		if strings.Contains(comment, ",") {
			comment = `"` + comment + `"`
		}
		day := func(n uint32) string { return time.Unix(int64(8035+n%2500)*86400, 0).UTC().Format(time.DateOnly) }
		input = fmt.Appendf(input, "%d,%d,%d,%d,%d.00,%d.%02d,0.0%d,0.0%d,%c,%c,%s,%s,%s,%s,%s,%s\n",
			1_000_000+i, r%200_000, r%10_007, 1+r%7, 1+r%50, 900+r%104_000, r%97, r%10, r%9, "ANR"[r%3], "FO"[r%2], day(r), day(r+30), day(r+9),
			[]string{"DELIVER IN PERSON", "NONE", "TAKE BACK RETURN", "COLLECT COD"}[r>>5%4], []string{"AIR", "MAIL", "TRUCK", "REG AIR"}[r>>9%4], comment)
	}
	o := mustOptions(b, "csv", true, columns)
	b.SetBytes(int64(len(input)))
	b.ReportAllocs()
	for b.Loop() {
		require.NoError(b, Decode(b.Context(), NewInput(bytes.NewReader(input), "COPY t", 1), o, &Target{Source: "COPY t", Columns: columns, Env: env}, discard))
	}
}
