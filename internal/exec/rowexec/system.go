package rowexec

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/tree"
)

// systemScan reads a system table from the statement's dictionary.
func (f *Frame) systemScan(n *plan.Scan, next step) step {
	request := &types.SystemRead{Table: uint64(n.Table.ID), Key: -1, Into: f.slotsOf(n.Columns), Next: func() error {
		if err := f.examine(); err != nil {
			return err
		}
		return next()
	}}
	f.kept = append(f.kept, systemRead{request})
	for _, field := range n.Fields {
		request.Columns = append(request.Columns, n.Table.IndexOfField(field))
	}
	read := func() error {
		if f.run.Env.Catalog == nil {
			return sqlerr.Unsupported("reading %s here", n.Table.Name)
		}
		return f.run.Env.Catalog.Dictionary().Read(request)
	}
	if n.Access == nil {
		return read
	}
	request.Key = n.Table.IndexOfField(n.Access.Index.Keys[0].Column)
	if m := n.Access.Matches[0]; m.Pattern != "" {
		evaluate := f.eval(m.Value)
		return func() error {
			pattern, err := evaluate()
			if err != nil || pattern.IsNull() {
				return err
			}
			start, whole := plan.LiteralStart(m.Pattern, pattern.Str())
			if !whole && m.Pattern == "~~" && !strings.Contains(pattern.Str(), `\`) {
				start, _, _ = strings.Cut(pattern.Str(), "%") // JDBC's callers seldom escape the underscores in a name.
			}
			request.Value, request.Prefix = types.NewString(start), !whole
			return read()
		}
	}
	values := f.seeker(n.Access, nil, func(s tree.Span) error {
		request.Value = s.Prefix[0]
		return read()
	})
	return func() error { return values.seek(nil) }
}

type systemRead struct{ *types.SystemRead }

func (r systemRead) release() { r.Kept, r.Value = nil, types.Null }
