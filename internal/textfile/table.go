package textfile

import (
	"context"
	"io"
	"slices"

	"github.com/tarn-db/tarn/internal/copyio"
)

// Read finds the layout of one of the table's files, and converts its records. The target's columns are some of the table's.
func (r *Reading) Read(ctx context.Context, content *io.SectionReader, to copyio.Target, emit copyio.Emit) error {
	file, err := Inspect(ctx, io.NewSectionReader(content, 0, content.Size()), to.Source, r.Options, Enough)
	if err != nil {
		return err
	}
	names := slices.Concat(r.Columns, r.Optional)
	fields := file.Match(names)
	if len(r.Columns) > 0 {
		if err := file.checkHeader(fields); err != nil {
			return err
		}
	}
	if !file.Named() {
		fields = append(file.Match(r.Columns), make([]string, len(r.Optional))...)
	}
	target := &Target{Target: to, Inferred: r.Inferred, Fields: []string{}}
	for _, c := range to.Columns {
		field := WholeRecord
		if at := slices.Index(names, c.Name); at >= 0 {
			field = fields[at]
		}
		target.Fields = append(target.Fields, field)
	}
	return file.Read(ctx, content, target, emit)
}
