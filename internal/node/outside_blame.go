package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/parquetfile"
	"github.com/tarn-db/tarn/internal/textfile"
)

// inObject makes the message of a fault in a text name its object, where only its context would.
func inObject(err error, url string) error {
	fault, ok := errors.AsType[*sqlerr.Error](err)
	if !ok || !strings.HasPrefix(fault.Where, url) {
		return err
	}
	named := *fault
	named.Message, named.Hint = fmt.Sprintf("object %q, %s", url, fault.Message), textfile.Respell(fault.Hint, textfile.InRowFormat)
	return &named
}

// blame returns the error of a step that a worker failed, naming the outside file that is at fault if there is one.
// The engine seldom says which file it was reading, so the files are read again, half of the suspects at a time.
func (a *attempt) blame(ctx context.Context, s *step.Step, failure error) error {
	if ctx.Err() != nil {
		return failure
	}
	for _, source := range a.sources {
		o := source.outside
		if o == nil {
			continue
		}
		lists := [][]parquetFile{o.parquet, o.positionDeletes, o.equalityDeletes}
		for i, columns := range [][]step.Mapping{o.stored, positionDeleteColumns, o.Mappings} {
			if !mayBeFaultOf(lists[i], columns, sqlerr.From(failure).Code) {
				continue
			}
			if err := a.firstFault(ctx, s, lists[i], columns); err != nil {
				return err
			}
		}
	}
	return failure
}

func mayBeFaultOf(files []parquetFile, columns []step.Mapping, code sqlerr.Code) bool {
	switch code {
	case sqlerr.DataCorrupted, sqlerr.IOError, sqlerr.InternalError, sqlerr.InvalidParameterValue, sqlerr.OutOfMemory, sqlerr.FeatureNotSupported,
		sqlerr.CharacterNotInRepertoire:
		return len(files) > 0
	}
	return code[:2] == sqlerr.DataException[:2] && slices.ContainsFunc(files, func(f parquetFile) bool { return f.converts(columns) })
}

// firstFault reads some columns of files, and returns the failure of the first that has one.
func (a *attempt) firstFault(ctx context.Context, s *step.Step, files []parquetFile, columns []step.Mapping) error {
	values := joinSQL(columns, "", func(m step.Mapping) string { return ", " + withoutZeros(step.ColumnName(m.Field), m.Type) })
	sql := "SELECT max(hash(1" + values + ")) FROM (" + parquetSQL(files, columns) + ")"
	err := a.node.pool.Run(ctx, &pool.Task{SQL: sql, Env: s.Env, Callbacks: a.callbacks(nil), Usage: s.Usage}, func(arrow.RecordBatch) error { return nil })
	switch half := len(files) / 2; {
	case err == nil || ctx.Err() != nil:
		return nil
	case half > 0:
		if err := a.firstFault(ctx, s, files[:half], columns); err != nil {
			return err
		}
		return a.firstFault(ctx, s, files[half:], columns)
	}
	fault := *sqlerr.From(err)
	explained := fault.Code == sqlerr.OutOfMemory || fault.Code == sqlerr.CharacterNotInRepertoire
	if fault.Code == sqlerr.DataCorrupted || fault.Code == sqlerr.InternalError || !files[0].converts(columns) && !explained {
		damaged := parquetfile.Damaged(files[0].url, "its data is damaged, or is encoded in a way that is not supported")
		if fault.Code == sqlerr.DataCorrupted {
			damaged.Detail = fault.Detail
		}
		return damaged
	}
	fault.Message = fmt.Sprintf("object %q cannot be read: %s", files[0].url, fault.Message)
	return &fault
}
