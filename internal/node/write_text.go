package node

import (
	"bufio"
	"compress/gzip"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// textWriter makes files of CSV or JSON lines from rows that come in order of partition.
type textWriter struct {
	*step.Write
	dir     string
	env     *types.Env
	columns []schema.Column
	csv     *copyio.Encoder // Nil for JSON.
	files   []step.File

	// These are set while the last file is open.
	out     *bufio.Writer
	closers []io.Closer
	written int64 // Bytes, before compression.
}

// writeText is [Node.Write] for text.
func (n *Node) writeText(ctx context.Context, s *step.Step, w *step.Write) ([]step.File, error) {
	t := &textWriter{Write: w, dir: n.dirs.written, env: &s.Env}
	for _, c := range w.Columns {
		t.columns = append(t.columns, schema.Column{Name: c.Name, Type: c.Type})
	}
	if w.Format == "csv" {
		options, err := copyio.ParseOptions(w.CSV, false, t.columns)
		if err != nil {
			return nil, err
		}
		t.csv = copyio.NewEncoder(options, t.columns, t.env)
	}
	var line []byte
	err := n.Run(ctx, s, func(b arrow.RecordBatch) (err error) {
		var pace governor.Pace
		defer pace.Rest()
		for row := range batch.Rows(s.Result, b) {
			partition := 0
			if w.Partitioned {
				partition = int(row[len(t.columns)].Int())
			}
			if line, err = t.appendRow(line[:0], row[:len(t.columns)]); err == nil {
				err = errors.Join(localError(t.add(line, partition)), pace.Step(ctx))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err = errors.Join(err, localError(t.closeFile())); err != nil {
		for _, f := range t.files {
			os.Remove(f.Path)
		}
		return nil, err
	}
	return t.files, nil
}

func (t *textWriter) add(line []byte, partition int) error {
	if t.out == nil || t.files[len(t.files)-1].Partition != partition || t.TargetSize > 0 && t.written+int64(len(line)) > t.TargetSize {
		if err := t.nextFile(partition); err != nil {
			return err
		}
	}
	t.files[len(t.files)-1].Rows++
	t.written += int64(len(line))
	_, err := t.out.Write(line)
	return err
}

func (t *textWriter) nextFile(partition int) error {
	if err := t.closeFile(); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(t.dir, rand.Text()))
	if err != nil {
		return err
	}
	t.files, t.closers = append(t.files, step.File{Path: file.Name(), Partition: partition}), []io.Closer{file}
	var to io.WriteCloser = file
	switch t.Compression {
	case "gzip":
		to = gzip.NewWriter(file)
	case "snappy":
		to = snappy.NewBufferedWriter(file)
	case "zstd":
		to, _ = zstd.NewWriter(file, zstd.WithEncoderConcurrency(1)) // The option is valid.
	}
	if t.out, t.written = bufio.NewWriterSize(to, 64<<10), 0; to != file {
		t.closers = append(t.closers, to)
	}
	if t.csv != nil {
		var header int
		header, err = t.out.Write(t.csv.AppendHeader(nil))
		t.written = int64(header)
	}
	return err
}

func (t *textWriter) closeFile() error {
	if t.out == nil {
		return nil
	}
	err := t.out.Flush()
	for _, c := range slices.Backward(t.closers) {
		err = errors.Join(err, c.Close())
	}
	last := &t.files[len(t.files)-1]
	info, statErr := os.Stat(last.Path)
	if t.out = nil; statErr == nil {
		last.Size = info.Size()
	}
	return errors.Join(err, statErr)
}

func (t *textWriter) appendRow(line []byte, row []types.Value) ([]byte, error) {
	if t.csv != nil {
		if line = t.csv.AppendRow(line, row); string(line) == "\n" { // Readers pass over an empty line.
			line = append(line[:0], "\"\"\n"...)
		}
		return line, t.csv.Err()
	}
	for i, c := range t.columns {
		line = append(jsontext.AppendQuoted(append(line, "{,"[min(i, 1)]), c.Name), ':')
		line = appendJSON(line, c.Type, row[i], t.env)
	}
	return append(line, "}\n"...), nil
}

// appendJSON appends a value as JSON that has no line break.
func appendJSON(line []byte, t types.Type, v types.Value, env *types.Env) []byte {
	switch start := len(line); {
	case v.IsNull():
		return append(line, "null"...)
	case t.Array:
		line = append(line, '[')
		for i, element := range v.Elements() {
			line = appendJSON(append(line, ","[:min(i, 1)]...), t.Element(), element, env)
		}
		return append(line, ']')
	case t.Is(types.Bool):
		return strconv.AppendBool(line, v.Bool())
	case t.IsInteger(), t.Is(types.Numeric), t.IsFloat() && !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0):
		return types.AppendText(line, t, v, env)
	case t.Is(types.JSON), t.Is(types.JSONB):
		line = append(line, v.Str()...)
		for i := start; i < len(line); i++ {
			if line[i] == '\n' || line[i] == '\r' { // Valid JSON has them only between its tokens.
				line[i] = ' '
			}
		}
		return line
	}
	return jsontext.AppendQuoted(line, string(types.AppendText(nil, t, v, env)))
}
