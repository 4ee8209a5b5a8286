// Package copyin is COPY FROM: its options choose a way to read the rows, and say what becomes of bad ones.
package copyin

import (
	"context"
	"encoding/json"
	"io"
	"slices"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/ingest/reject"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/textfile"
)

// PartVersion is that of [Part].
const PartVersion = 1

// Part is the option by which tarn load says which part of which file it sends.
type Part struct {
	Version  int    `json:"version"`
	File     string `json:"file"`
	Line     int64  `json:"line"`
	Rejected int64  `json:"rejected,omitempty"` // By the parts before.
	// Layout is nil if the other options give the format. The rest are those of [textfile.Target].
	Layout   *textfile.Layout `json:"layout,omitempty"`
	Fields   []string         `json:"fields,omitempty"`
	Inferred bool             `json:"inferred,omitempty"`
	Presumed bool             `json:"presumed,omitempty"`
}

// Session is the one that runs COPY.
type Session interface {
	reject.Session
	// Receive asks the client for the data.
	Receive(binary bool, columns int) (io.Reader, error)
}

// Run adds the client's rows to a table, and counts them.
func Run(ctx context.Context, s Session, spools *spool.Store, to *reject.Loader, stated []ast.Option) (int64, error) {
	policy, stated, err := reject.Take(stated)
	if err != nil {
		return 0, err
	}
	part, stated, err := takePart(stated, to)
	if err != nil {
		return 0, err
	}
	options, err := copyio.ParseOptions(stated, true, to.Columns)
	switch {
	case err != nil:
		return 0, err
	case options.Binary() && (policy.Limit != 0 || policy.Table != nil):
		return 0, sqlerr.Unsupported("a reject limit or an error table for the binary format")
	}
	log, err := reject.Open(s, spools, policy)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	data, err := s.Receive(options.Binary(), len(to.Columns))
	if err != nil {
		return 0, err
	}
	log.Spend(0, part.Rejected)
	target := copyio.Target{Source: part.File, Columns: to.Columns, Env: s.Env(), Reject: log.For(0, part.File)}
	in := copyio.NewInput(data, part.File, part.Line)
	n, err := to.Load(func(emit copyio.Emit) error {
		if part.Layout == nil {
			return copyio.Decode(ctx, in, options, &target, emit)
		}
		return part.Layout.Convert(ctx, in, &textfile.Target{Target: target, Fields: part.Fields, Inferred: part.Inferred, Presumed: part.Presumed}, emit)
	})
	if err != nil {
		return 0, err
	}
	if warning := options.Warning(); warning != nil {
		s.Notice(warning)
	}
	return n, log.Finish(ctx)
}

func takePart(options []ast.Option, to *reject.Loader) (part Part, rest []ast.Option, _ error) {
	at := slices.IndexFunc(options, func(o ast.Option) bool { return o.Name == "part" })
	if at < 0 {
		return Part{File: "COPY " + to.Table.Name, Line: 1}, options, nil
	}
	rest = slices.Delete(slices.Clone(options), at, at+1)
	switch err := json.Unmarshal([]byte(options[at].Value), &part); {
	case err == nil && part.Version > PartVersion:
		return part, nil, sqlerr.New(sqlerr.FeatureNotSupported, "this tarn load is newer than the server").WithHint("Use the server's version.")
	case err != nil || part.Layout != nil && len(rest) > 0 || !copyio.IsValidText(part.File):
		return part, nil, sqlerr.New(sqlerr.InvalidParameterValue, "COPY option PART is for tarn load, and is not valid here").At(options[at].Position())
	}
	return part, rest, nil
}
