package worker

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"sync/atomic"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// inputFunction is the table function behind every input. The engine asks [findInput]
// about each table name that it does not know, so a task changes nothing in its catalog.
const inputFunction = "tarn_input"

// chunkRows is the most rows that the engine takes at a time.
var chunkRows = int(duckdb.VectorSize())

// input is a spool that a query may scan any number of times.
type input struct {
	spool.Export
	name    string
	files   []*os.File
	decoder *batch.Decoder
}

func (t *task) openInputs(specs []workproto.Input) error {
	for _, spec := range specs {
		in := &input{Export: spec.Spool, name: spec.Name, decoder: batch.NewDecoder(spec.Spool.Types)}
		t.inputs = append(t.inputs, in)
		for _, path := range in.Files {
			file, err := os.Open(path)
			if err != nil {
				return spool.DiskError(err)
			}
			in.files = append(in.files, file)
		}
	}
	return nil
}

func (t *task) closeInputs() {
	for _, in := range t.inputs {
		for _, file := range in.files {
			file.Close()
		}
	}
}

func (e *engine) registerInputs() error {
	f := duckdb.CreateTableFunction()
	defer duckdb.DestroyTableFunction(&f)
	duckdb.TableFunctionSetName(f, inputFunction)
	withLogicalType(types.Of(types.Int8), func(t duckdb.LogicalType) { duckdb.TableFunctionAddParameter(f, t) })
	duckdb.TableFunctionSupportsProjectionPushdown(f, true)
	duckdb.TableFunctionSetBind(f, bindInputEntry)
	duckdb.TableFunctionSetInit(f, initScanEntry)
	duckdb.TableFunctionSetLocalInit(f, initCursorEntry)
	duckdb.TableFunctionSetFunction(f, scanEntry)
	if duckdb.RegisterTableFunction(e.conn, f) != duckdb.StateSuccess {
		return errors.New("the engine refuses the input function")
	}
	duckdb.AddReplacementScan(e.db, findInputEntry, nil, nil)
	return nil
}

// position returns that of an input, or -1.
func (t *task) position(name string) int {
	return slices.IndexFunc(t.inputs, func(in *input) bool { return in.name == name })
}

func findInput(info duckdb.ReplacementScanInfo, name string) {
	position := current.Load().position(name)
	if position < 0 {
		return
	}
	argument := duckdb.CreateInt64(int64(position))
	defer duckdb.DestroyValue(&argument)
	duckdb.ReplacementScanSetFunctionName(info, inputFunction)
	duckdb.ReplacementScanAddParameter(info, argument)
}

func bindInput(info duckdb.BindInfo) error {
	argument := duckdb.BindGetParameter(info, 0)
	defer duckdb.DestroyValue(&argument)
	in := current.Load().inputs[duckdb.GetInt64(argument)]
	columns := in.Types
	if len(columns) == 0 { // The engine has no table without columns. This one reads as NULL.
		columns = []types.Type{types.Of(types.Bool)}
	}
	for i, t := range columns {
		withLogicalType(t, func(t duckdb.LogicalType) { duckdb.BindAddResultColumn(info, "c"+strconv.Itoa(i), t) })
	}
	duckdb.BindSetCardinality(info, duckdb.IdxT(in.Rows), true)
	cell, release := lend(in)
	duckdb.BindSetBindData(info, cell, release)
	return nil
}

// scan is one pass over an input. Its threads claim frames in order.
type scan struct {
	*input
	columns []duckdb.IdxT // Those that the query reads.
	claimed atomic.Int64
}

// cursor is a thread's place in the one frame that it holds.
type cursor struct {
	buffer, unpacked *[]byte // From frameBuffers, to which they return at the end.
	vectors          []batch.Vector
	next, rows       int
}

func initScan(info duckdb.InitInfo) error {
	s := &scan{input: lent[*input](duckdb.InitGetBindData(info))}
	for i := range duckdb.InitGetColumnCount(info) {
		s.columns = append(s.columns, duckdb.InitGetColumnIndex(info, i))
	}
	// A thread costs more than it saves unless it has a few chunks to read.
	duckdb.InitSetMaxThreads(info, duckdb.IdxT(max(1, min(len(s.Frames), int(s.Rows)/(4*chunkRows)))))
	cell, release := lend(s)
	duckdb.InitSetInitData(info, cell, release)
	return nil
}

// fill puts the next rows in chunk, or none at the end.
func (s *scan) fill(c *cursor, chunk duckdb.DataChunk) error {
	for c.next == c.rows {
		position := int(s.claimed.Add(1) - 1)
		if position >= len(s.Frames) {
			c.release()
			duckdb.DataChunkSetSize(chunk, 0)
			return nil
		}
		if err := s.load(c, s.Frames[position]); err != nil {
			return spool.DiskError(err)
		}
	}
	rows := min(c.rows-c.next, chunkRows)
	for i, column := range s.columns {
		vector := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i))
		if column < duckdb.IdxT(len(s.Types)) {
			writeVector(vector, s.Types[column], &c.vectors[column], c.next, rows)
		} else {
			clear(writableValidity(vector, rows))
		}
	}
	c.next += rows
	duckdb.DataChunkSetSize(chunk, duckdb.IdxT(rows))
	return nil
}

func (in *input) load(c *cursor, frame spool.Frame) (err error) {
	if c.buffer == nil {
		c.buffer, c.unpacked = frameBuffers.Get().(*[]byte), frameBuffers.Get().(*[]byte)
	}
	data := frame.Inline
	if len(data) == 0 {
		if *c.buffer, err = spool.ReadExtents(in.files[frame.File], frame.Extents, *c.buffer); err != nil {
			return err
		}
		data = *c.buffer
	}
	c.next = 0
	c.rows, c.vectors, err = in.decoder.Borrow(data, c.unpacked)
	return err
}

func (c *cursor) release() {
	if c.buffer != nil {
		frameBuffers.Put(c.buffer)
		frameBuffers.Put(c.unpacked)
		*c = cursor{}
	}
}
