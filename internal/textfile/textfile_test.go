package textfile

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/cockroachdb/datadriven"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var env = &types.Env{Zone: time.UTC}

// outcome is what reading a file gave.
type outcome struct {
	columns              []schema.Column
	notes, rows, rejects []string
}

type trial struct {
	Options
	columns   []schema.Column // Inferred if nil.
	inferred  bool
	tolerant  bool
	blockSize int
}

func (o *outcome) target(tolerant, inferred bool) (*Target, copyio.Emit) {
	to := &Target{Target: copyio.Target{Source: "f", Columns: o.columns, Env: env}, Inferred: inferred}
	if tolerant {
		to.Reject = func(r copyio.Reject) error {
			o.rejects = append(o.rejects, fmt.Sprintf("rejected %q: %s", r.Raw, r.Cause.Message))
			return nil
		}
	}
	return to, func(b arrow.RecordBatch, _ func(int) int64) error {
		for row := range batch.Rows((&schema.Relation{Columns: o.columns}).Types(), b) {
			cells := make([]string, len(row))
			for i, v := range row {
				if cells[i] = "NULL"; !v.IsNull() {
					cells[i] = string(types.AppendText(nil, o.columns[i].Type, v, env))
				}
			}
			o.rows = append(o.rows, strings.ReplaceAll(strings.Join(cells, "|"), "\n", `\n`))
		}
		return nil
	}
}

func (tr trial) read(data string) (o outcome, err error) {
	o.columns = tr.columns
	for _, c := range tr.columns {
		tr.Names = append(tr.Names, c.Name)
	}
	f, err := Inspect(context.Background(), strings.NewReader(data), "f", tr.Options, tr.columns == nil)
	if err == nil && tr.columns == nil {
		o.columns, o.notes, err = Columns(f)
	}
	if err != nil {
		return o, err
	}
	o.notes = append(f.Notes, o.notes...)
	in, err := f.Records(strings.NewReader(data), "f")
	if err != nil {
		return o, err
	}
	if tr.blockSize > 0 {
		in.BlockSize, in.Tail = tr.blockSize+64, 64
	}
	to, emit := o.target(tr.tolerant, tr.inferred || tr.columns == nil)
	return o, f.Convert(context.Background(), in, to, emit)
}

func (o outcome) header() string {
	var columns []string
	for _, c := range o.columns {
		columns = append(columns, c.Name+" "+strings.TrimSuffix(c.Type.String(), " without time zone"))
	}
	return strings.Join(columns, ", ")
}

func parseColumns(t *testing.T, text []string) (columns []schema.Column) {
	for _, definition := range text {
		name, typeName, _ := strings.Cut(definition, ":")
		typ := types.Decimal(9, 2, types.Declared)
		if typeName != "money" {
			var err error
			typ, err = types.Named(strings.TrimSuffix(typeName, "[]"), nil)
			require.NoError(t, err)
		}
		if strings.HasSuffix(typeName, "[]") {
			typ = typ.ArrayOf()
		}
		columns = append(columns, schema.Column{Name: name, Type: typ})
	}
	return columns
}

// TestFiles reads each input with the options that follow the word read. With "escaped", the input is a Go string.
func TestFiles(t *testing.T) {
	datadriven.Walk(t, "testdata/files", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var tr trial
			data := d.Input + "\n"
			for _, arg := range d.CmdArgs {
				switch arg.Key {
				case "escaped":
					var err error
					data, err = strconv.Unquote(`"` + strings.NewReplacer("\n", "", `"`, `\"`).Replace(d.Input) + `"`)
					require.NoError(t, err)
				case "columns":
					tr.columns = parseColumns(t, arg.Vals)
				case "tolerant":
					tr.tolerant = true
				case "inferred":
					tr.inferred = true
				default:
					require.NoError(t, tr.Set(arg.Key, arg.Vals[0]))
				}
			}
			o, err := tr.read(data)
			if err != nil {
				e := sqlerr.From(err)
				return strings.TrimSpace(fmt.Sprintf("%s %s\n%s", e.Code, e.Message, e.Hint))
			}
			if tr.columns == nil {
				o.notes = append(o.notes, o.header())
			}
			return strings.Join(append(append(o.notes, o.rows...), o.rejects...), "\n")
		})
	})
}

func TestLateRowsWiden(t *testing.T) {
	const early = "12,1.5,2024-01-31,7,01/02/2024,true,1\n"
	data := "a,b,c,d,e,f,g\n" + strings.Repeat(early, 5*headBytes/len(early)) + "12345678901234567890123,0.00001,2024-02-01 10:00:00,007,25/02/2024,maybe,2.5\n"
	o, err := trial{}.read(data)
	require.NoError(t, err)
	require.Equal(t, "a numeric(38,0), b numeric(18,5), c timestamp, d text, e date, f text, g numeric(18,1)", o.header())
	require.Equal(t, "12|1.50000|2024-01-31 00:00:00|7|2024-02-01|true|1.0", o.rows[0])
	require.Equal(t, "12345678901234567890123|0.00001|2024-02-01 10:00:00|007|2024-02-25|maybe|2.5", o.rows[len(o.rows)-1])

	// With known types only the start is looked at, unless a date there is in doubt.
	o, err = trial{columns: parseColumns(t, []string{"e:date"})}.read(data)
	require.NoError(t, err)
	require.Equal(t, "2024-02-01", o.rows[0])
}

func TestSeveralFiles(t *testing.T) {
	var files []*File
	for _, data := range []string{"ID;Net Price;Day\n1;2,5;31.01.2024\n", "day,id,net_price,note\n2/13/2024,2,10.125,\n", `{"id": 3, "Note": "x"}`} {
		f, err := Inspect(t.Context(), strings.NewReader(data), "f", Options{}, Whole)
		require.NoError(t, err)
		files = append(files, f)
	}
	columns, _, err := Columns(files...)
	require.NoError(t, err)
	require.Equal(t, "id bigint, net_price numeric(18,3), day date, note text", outcome{columns: columns}.header())
}

func compress(t *testing.T, data io.Reader, open func(io.Writer) io.WriteCloser) string {
	var packed bytes.Buffer
	w := open(&packed)
	_, err := io.Copy(w, data)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

func openZstd(w io.Writer) io.WriteCloser {
	z, _ := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest))
	return z
}

func TestCompression(t *testing.T) {
	for name, open := range map[string]func(io.Writer) io.WriteCloser{
		"gzip": func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }, "zstd": openZstd,
		"lz4":    func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) },
		"snappy": func(w io.Writer) io.WriteCloser { return s2.NewWriter(w, s2.WriterSnappyCompat()) },
	} {
		packed := compress(t, strings.NewReader("a,b\n1,x\n2,y\n"), open)
		o, err := trial{}.read(packed)
		require.NoError(t, err, name)
		require.Equal(t, []string{"1|x", "2|y"}, o.rows, name)
		for cut := 11; cut < len(packed); cut++ {
			o, err = trial{}.read(packed[:cut])
			require.True(t, sqlerr.Is(err, sqlerr.DataCorrupted) || err == nil && len(o.rows) == 2, "%s cut at %d: %v, %v", name, cut, o.rows, err)
		}
	}
}

type repeated byte

func (r repeated) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(r)
	}
	return len(p), nil
}

func TestLimits(t *testing.T) {
	piece := compress(t, io.LimitReader(repeated('\n'), 32<<20), openZstd)
	plain, err := Decompress(strings.NewReader(strings.Repeat(piece, 64)))
	require.NoError(t, err)
	_, err = io.Copy(io.Discard, plain)
	require.ErrorContains(t, err, "expands to more than")

	_, err = Inspect(t.Context(), io.MultiReader(strings.NewReader("a,b\n1,2\n3,4\n5,6\n7,\""), repeated('x')), "f", Options{}, Whole)
	require.ErrorContains(t, err, "line 5: the row is longer than 64 MiB")

	_, err = trial{}.read(strings.Repeat("a,", MaxFields) + "a\n")
	require.ErrorContains(t, err, "more than 10000 fields")

	_, err = trial{}.read("{\"a\": 1}\n{\"a\": " + strings.Repeat("[", 2000) + strings.Repeat("]", 2000) + "}\n")
	require.ErrorContains(t, err, "line 2: the JSON value is nested more than 1000 levels")

	_, err = Inspect(t.Context(), io.MultiReader(strings.NewReader("a,b\n1,2\n"), iotest.ErrReader(io.ErrUnexpectedEOF)), "f", Options{}, Whole)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestMessages(t *testing.T) {
	for format, messages := range map[string][]string{
		"json": {`{"ID": 1, "day": "31/01/2024"}`, `{"id": 2, "day": "x"}`, `{"id": 3} {}`, `{"id": 4, "other": 0}`},
		"csv":  {"1,31/01/2024\n", "2,x", "3,\n3,", "4,"},
	} {
		o := outcome{columns: parseColumns(t, []string{"id:int4", "day:date"})}
		to, emit := o.target(true, false)
		m, err := NewMessages(Options{Format: format}, to, emit)
		require.NoError(t, err)
		for i, text := range messages {
			require.NoError(t, m.Add(text, int64(i)))
		}
		require.NoError(t, m.Flush())
		require.Equal(t, []string{"1|2024-01-31", "4|NULL"}, o.rows)
		require.Len(t, o.rejects, 2)
	}
}

// FuzzRead holds that where blocks are cut changes nothing, and that an inferred type holds each value that was seen.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,\"x\"\"y\"\n2.5,\"l\nm\"\n", "T\n\na;b;\r\n1.234,5;31.01.2024 1:00 pm;\r\n;;\r\n(7);1 Feb 2024;\r\n", "sep=|\nx|y\n5\" d|1e-3\n\"a\"b|NaN\n",
		`[{"a":1e2,"b":[1]},{"a":"n/a","c":"2024-01-31T10:00:00Z"}]`, "{\"a\":\"10:00:00\"}\n{\"A\":true}\n", "a\tb\n2024-01-31\t-0.50\n2024/2/1\t1 234.5\n",
	} {
		f.Add(seed, uint8(1))
		f.Add(strings.Repeat(seed, 12), uint8(9))
	}
	f.Fuzz(func(t *testing.T, data string, blockSize uint8) {
		tr := trial{tolerant: true}
		tr.Footer = new(0)
		whole, err := tr.read(data)
		if err != nil {
			require.NotEqual(t, sqlerr.InternalError, sqlerr.From(err).Code, "%v", err)
			return
		}
		for _, r := range whole.rejects {
			for _, misfit := range []string{"would not stay", "is not a valid", "out of range", "is not a number", "no date", "decimal mark", "not a date"} {
				require.False(t, strings.Contains(r, misfit) && !strings.Contains(data, misfit), r)
			}
		}
		if tr.blockSize = int(blockSize) + 1; strings.TrimRight(data, " \t\r\n,") == strings.TrimSuffix(data, "\n") {
			cut, err := tr.read(data)
			require.NoError(t, err)
			require.Equal(t, whole, cut)
		}
	})
}

func benchmarkFile() string {
	var b strings.Builder
	for i := 0; b.Len() < 32<<20; i++ {
		fmt.Fprintf(&b, "%d,%d,%d,%d.00,%d.%02d,0.0%d,N,O,1996-03-%02d,1996-02-%02d,DELIVER IN PERSON,TRUCK,\"regular, final courts above the\"\n",
			i, i*7919%200000, i%7, i%50, i*31%90000, i%100, i%10, i%28+1, i%27+1)
	}
	return b.String()
}

func BenchmarkInspect(b *testing.B) {
	data := benchmarkFile()
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		_, err := Inspect(b.Context(), strings.NewReader(data), "f", Options{}, Whole)
		require.NoError(b, err)
	}
}

func BenchmarkRead(b *testing.B) {
	data := benchmarkFile()
	f, err := Inspect(b.Context(), strings.NewReader(data), "f", Options{}, Whole)
	require.NoError(b, err)
	columns, _, err := Columns(f)
	require.NoError(b, err)
	to := &Target{Target: copyio.Target{Columns: columns, Env: env}, Inferred: true}
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		require.NoError(b, f.Read(b.Context(), strings.NewReader(data), to, func(arrow.RecordBatch, func(int) int64) error { return nil }))
	}
}
