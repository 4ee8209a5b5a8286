// Package script is the body of APPLY: it runs a command for each partition, confined, with CSV on both sides.
package script

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/analytics"
	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/operator/apply"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func init() {
	analytics.Register(apply.Body, func(ctx context.Context, r *analytics.Run, spec *apply.Spec) error { return r.Named(run(ctx, r, spec)) })
}

const bufferBytes = 256 << 10

func run(ctx context.Context, r *analytics.Run, spec *apply.Spec) error {
	if err := checkConfinement(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(spec.Seconds*float64(time.Second)),
		sqlerr.New(sqlerr.QueryCanceled, "the script was stopped at its TimeLimit of %v seconds", spec.Seconds))
	defer cancel()
	j, err := prepare(r, spec)
	if err != nil {
		return err
	}
	sent, columns, err := csvOf(spec, r.Input, make([]string, len(r.Input)), false)
	if err != nil {
		return err
	}
	encoder := copyio.NewEncoder(sent, columns, r.Env)

	var p *process
	var text []byte
	row := make([]types.Value, len(r.Input))
	err = r.EachSpan(func(s analytics.Span, begins bool) (err error) {
		if begins {
			if err := p.finish(); err != nil {
				return err
			}
			if p, err = j.start(ctx); err != nil {
				return err
			}
		}
		readers := make([]func(int) types.Value, len(row))
		for c := range readers {
			readers[c] = s.Columns[c].Reader()
		}
		for i := s.From; i < s.To; i++ {
			for c, read := range readers {
				row[c] = read(i)
			}
			if text = encoder.AppendRow(text, row); len(text) >= bufferBytes || i == s.To-1 {
				if err := p.write(text); err != nil {
					return err
				}
				text = text[:0]
			}
		}
		return encoder.Err()
	})
	if err != nil {
		p.abandon(err)
		return err
	}
	return p.finish()
}

// csvOf returns the format, for reading or for writing, of rows of some types.
func csvOf(spec *apply.Spec, ts []types.Type, names []string, reading bool) (*copyio.Options, []schema.Column, error) {
	columns := make([]schema.Column, len(ts))
	for i, t := range ts {
		columns[i] = schema.Column{Name: names[i], Type: t}
	}
	options, err := copyio.ParseOptions([]ast.Option{{Name: "format", Value: "csv"}, {Name: "delimiter", Value: spec.Delimiter}, {Name: "quote", Value: spec.Quote}}, reading, columns)
	return options, columns, err
}

// prepare writes the environment's files, and returns what each partition's process is to do.
func prepare(r *analytics.Run, spec *apply.Spec) (*job, error) {
	scratch, err := filepath.Abs(r.Scratch)
	if err != nil {
		return nil, err
	}
	j := &job{command: spec.Command, files: filepath.Join(scratch, "files"), temporary: filepath.Join(scratch, "tmp"), memory: r.Memory, cores: r.Cores}
	if spec.MemoryMiB > 0 {
		j.memory = min(j.memory, spec.MemoryMiB<<20)
	}
	j.read = func(ctx context.Context, output io.Reader) error { return readRows(ctx, r, spec, output) }
	if err := os.Mkdir(j.files, 0o700); err != nil {
		return nil, err
	}
	for _, d := range r.Dimensions {
		for file := range d.Values() {
			if err := install(j.files, file[0].Str(), file[1].Str()); err != nil {
				return nil, err
			}
		}
	}
	return j, nil
}

func install(folder, name, content string) error {
	if !filepath.IsLocal(name) {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the ENVIRONMENT has a file named %q, but a name must be a relative path that stays in its folder", name)
	}
	path := filepath.Join(folder, name)
	if _, err := os.Stat(path); err == nil {
		return sqlerr.New(sqlerr.DuplicateObject, "the ENVIRONMENT has more than one file named %q", name)
	}
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = os.WriteFile(path, []byte(content), 0o500)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return sqlerr.New(sqlerr.IOError, "the ENVIRONMENT's file %q cannot be written: %v", name, failure.Err)
	}
	return err
}

// readRows emits the rows that a script prints.
func readRows(ctx context.Context, r *analytics.Run, spec *apply.Spec, output io.Reader) error {
	const source = "the script's output"
	options, columns, err := csvOf(spec, r.Result, spec.Columns, true)
	if err != nil {
		return err
	}
	target := &copyio.Target{Source: source, Columns: columns, Env: r.Env, Reject: func(bad copyio.Reject) error {
		return sqlerr.New(bad.Cause.Code, "the script's output does not fit RETURNS: %s", bad.Cause.Message).WithDetail("It printed: %s", printable(bad.Raw[:min(len(bad.Raw), 200)]))
	}}
	in := copyio.NewInput(output, source, 1)
	in.BlockSize = bufferBytes
	return copyio.Decode(ctx, in, options, target, func(rows arrow.RecordBatch, _ func(int) int64) error {
		return r.Emit(&analytics.Batch{Rows: int(rows.NumRows()), Columns: batch.Vectors(r.Result, rows)})
	})
}

func printable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}
