package session

import (
	"io"
	"slices"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/ingest/checkpoint"
	"github.com/tarn-db/tarn/internal/ingest/copyin"
	"github.com/tarn-db/tarn/internal/ingest/reject"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/workload/demand"
)

func (r *run) copyIn(st *ast.Copy) (*Result, error) {
	to, err := r.loader(st.Table, st.Columns)
	if err != nil {
		return nil, err
	}
	n, err := copyin.Run(r.ctx, outside{definer{r}}, r.engine.spools, to, st.Options)
	return done(counted("COPY", n)), err
}

func (r *run) loader(table *ast.TableRef, columns []ast.Ident) (*reject.Loader, error) {
	load, err := r.binder().Load(table, columns)
	if err != nil {
		return nil, err
	}
	if load.Target.Table.Foreign != nil {
		return nil, sqlerr.Unsupported("loading a foreign table").WithHint("Use INSERT.")
	}
	return &reject.Loader{Table: load.Target.Table, Columns: load.Columns(), Load: func(supply func(copyio.Emit) error) (int64, error) {
		crew := r.crew(load.Target.Table)
		n, err := r.engine.dml.Load(r.row(), load, crew, supply)
		crew.Close(err)
		return n, err
	}}, nil
}

// Loader implements [reject.Session].
func (o outside) Loader(table, columns []string) (*reject.Loader, error) {
	var named []ast.Ident
	for _, name := range columns {
		named = append(named, ast.Ident{Name: name})
	}
	return o.loader(&ast.TableRef{Name: ast.Name{Parts: slices.Clone(table)}}, named)
}

// CreateTable implements [reject.Session].
func (o outside) CreateTable(st *ast.CreateTable) error {
	_, err := o.define(st)
	return err
}

// Receive implements [copyin.Session].
func (o outside) Receive(binary bool, columns int) (io.Reader, error) {
	if err := o.admit(demand.Bulk); err != nil {
		return nil, err
	}
	o.once = true
	return o.client.CopyIn(o.ctx, binary, columns)
}

var checkpointColumns = []Column{textColumn("position")}

func (r *run) checkpointLoad(st *ast.CheckpointLoad) (*Result, error) {
	to, err := r.loader(st.Table, []ast.Ident{})
	if err != nil {
		return nil, err
	}
	position, err := checkpoint.Run(r.ctx, r.scopeIn(r.tx), to.Table, st)
	if err != nil {
		return nil, err
	}
	return r.table("CHECKPOINT", checkpointColumns, [][]types.Value{{position}}), nil
}
