package worker

import (
	"errors"
	"regexp"
	"strconv"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// query runs a task's statements, and streams the result of its SQL to an exchange.
func (e *engine) query(spec *workproto.Task, to *exchange) error {
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	if err := e.begin(spec, spec.Result, &result); err != nil {
		return err
	}
	out := newOutput(spec.Result, to)
	defer out.discard()
	for {
		chunk := duckdb.FetchChunk(result)
		if chunk.Ptr == nil { // A failure looks like the end.
			if err := resultError(&result); err != nil {
				return err
			}
			out.finish()
			to.finish()
			return nil
		}
		err := out.add(chunk)
		duckdb.DestroyDataChunk(&chunk)
		if err != nil {
			return err
		}
	}
}

// begin runs a task's setup and starts its SQL, which must have columns of these types.
func (e *engine) begin(spec *workproto.Task, ts []types.Type, result *duckdb.Result) error {
	if err := e.exec(spec.Setup...); err != nil {
		return err
	}
	if err := e.executeTask(spec, result); err != nil {
		return err
	}
	return checkResultTypes(result, ts)
}

// The engine's search for common subexpressions takes time cubic in their depth, and
// the rest of its planning quadratic. A query past usualDepth is planned without that
// search; one past maxDepth is refused. Chains of AND and OR are flat, and of any length.
const (
	usualDepth = 250
	maxDepth   = 3000
)

const usualOptimizers = "getvariable('disabled_optimizers')"

// execute starts a statement. The caller destroys the result, even after a failure.
func (e *engine) execute(sql string, result *duckdb.Result) error {
	err := e.executeWith(sql, usualDepth, usualOptimizers, result)
	if failure, ok := errors.AsType[*engineError](err); ok && tooDeep.MatchString(failure.message) {
		duckdb.DestroyResult(result)
		return e.executeWith(sql, maxDepth, usualOptimizers+" || ',common_subexpressions'", result)
	}
	return err
}

var isQuery = regexp.MustCompile(`^\s*(\(|(?i:SELECT|FROM|WITH|VALUES)\b)`)

func (e *engine) executeWith(sql string, depth int, disabledOptimizers string, result *duckdb.Result) error {
	if err := e.limitPlanning(depth, disabledOptimizers); err != nil {
		return err
	}
	switch {
	case !isQuery.MatchString(sql): // Such as COPY, whose result is small.
		duckdb.Query(e.conn, sql, result)
	case duckdb.BindVarchar(e.launcher, 1, sql) == duckdb.StateSuccess:
		return startStreaming(e.launcher, result)
	default:
		return errNotText
	}
	return resultError(result)
}

func (e *engine) limitPlanning(depth int, disabledOptimizers string) error {
	return errors.Join(e.set("max_expression_depth", strconv.Itoa(depth)), e.set("disabled_optimizers", disabledOptimizers))
}

// prepareLauncher prepares the statement that runs every query. Only a prepared statement
// can stream, and the engine plans one twice: when it is prepared and when it is executed.
// A query that arrives as a parameter is planned once.
func (e *engine) prepareLauncher() error {
	if duckdb.Prepare(e.conn, "FROM query($1)", &e.launcher) != duckdb.StateSuccess {
		return parseEngineError(duckdb.PrepareError(e.launcher))
	}
	return nil
}
