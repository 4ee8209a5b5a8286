package querygrid

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/external/source"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// textColumns have no form, and so are not compared with what the server sends.
func textColumns(names ...string) *description {
	d := &description{}
	for _, name := range names {
		d.columns = append(d.columns, &column{Column: schema.Column{Name: name, Type: types.Of(types.Text)}})
	}
	return d
}

func helpServer(r *external.Request) (*external.Table, error) {
	s, _, err := operatorServer(r, schema.ServerPrivileges)
	if err != nil {
		return nil, err
	}
	schemas, _ := s.product.listings()
	return s.admitted(&relation{server: s, description: textColumns("Database Name"), fixed: &statement{sql: schemas}}), nil
}

func helpDatabase(r *external.Request) (*external.Table, error) {
	s, args, err := operatorServer(r, schema.ServerPrivileges)
	if err != nil {
		return nil, err
	}
	_, tables := s.product.listings()
	return s.admitted(&relation{server: s, description: textColumns("Table Name", "Kind"), fixed: &statement{tables, []any{args[0]}}}), nil
}

func helpTable(r *external.Request) (*external.Table, error) {
	s, name, err := operatorServer(r, schema.ServerPrivileges)
	if err != nil {
		return nil, err
	}
	d, err := s.describeTable(name)
	if err != nil {
		return nil, err
	}
	t := s.admitted(&relation{server: s, description: textColumns("Column Name", "Type", "Remote Type")})
	t.Rows = columnList(d.columns)
	return t, nil
}

// columnList is the rows of HELP FOREIGN TABLE.
type columnList []*column

func (l columnList) Estimate(context.Context, *source.Scan) (int64, []string, error) {
	return int64(len(l)), nil, nil
}

func (l columnList) Read(_ context.Context, scan *source.Scan, emit func(arrow.RecordBatch) error) error {
	rows := batch.NewBuilder(scan.Table.Types())
	for _, c := range l {
		here := types.NewString(c.Type.String())
		if c.refused {
			here = types.Null
		}
		rows.AppendRow([]types.Value{types.NewString(c.Name), here, types.NewString(c.remoteType)})
	}
	return emit(batch.Select(rows.Finish(), scan.Table.PlacesOf(scan.Fields)))
}
