package worker

/*
#include <stdint.h>
#include <stdlib.h>

void tarnFindInput(void *info, char *name, void *extra);
void tarnBindInput(void *info);
void tarnInitScan(void *info);
void tarnInitCursor(void *info);
void tarnScan(void *info, void *output);
void tarnCallback(void *info, void *input, void *output);
void tarnRelease(void *cell);
*/
import "C"

import (
	"runtime/cgo"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The entry points by which the engine's threads call Go.
var (
	findInputEntry  = C.tarnFindInput
	bindInputEntry  = C.tarnBindInput
	initScanEntry   = C.tarnInitScan
	initCursorEntry = C.tarnInitCursor
	scanEntry       = C.tarnScan
	callbackEntry   = C.tarnCallback
)

// lend returns C memory that stands for a Go value, and the function by which the engine releases it.
func lend(value any) (cell, release unsafe.Pointer) {
	cell = C.malloc(C.sizeof_uintptr_t)
	*(*cgo.Handle)(cell) = cgo.NewHandle(value)
	return cell, C.tarnRelease
}

func lent[T any](cell unsafe.Pointer) T { return (*cgo.Handle)(cell).Value().(T) }

//export tarnRelease
func tarnRelease(cell unsafe.Pointer) {
	(*cgo.Handle)(cell).Delete()
	C.free(cell)
}

// guard reports a failure of work to the engine. A panic must not unwind through the engine's frames.
func guard[Info any](info Info, setError func(Info, string), work func(Info) error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *sqlerr.Error:
			setError(info, wrapForEngine(cause))
		default:
			setError(info, wrapForEngine(errEngine.WithDetail("A function panicked: %v.", cause)))
		}
	}()
	if err := work(info); err != nil {
		setError(info, wrapForEngine(err))
	}
}

//export tarnFindInput
func tarnFindInput(info unsafe.Pointer, name *C.char, _ unsafe.Pointer) {
	findInput(duckdb.ReplacementScanInfo{Ptr: info}, C.GoString(name))
}

//export tarnBindInput
func tarnBindInput(info unsafe.Pointer) {
	guard(duckdb.BindInfo{Ptr: info}, duckdb.BindSetError, bindInput)
}

//export tarnInitScan
func tarnInitScan(info unsafe.Pointer) {
	guard(duckdb.InitInfo{Ptr: info}, duckdb.InitSetError, initScan)
}

//export tarnInitCursor
func tarnInitCursor(info unsafe.Pointer) {
	cell, release := lend(&cursor{})
	duckdb.InitSetInitData(duckdb.InitInfo{Ptr: info}, cell, release)
}

//export tarnScan
func tarnScan(info, output unsafe.Pointer) {
	guard(duckdb.FunctionInfo{Ptr: info}, duckdb.FunctionSetError, func(info duckdb.FunctionInfo) error {
		s := lent[*scan](duckdb.FunctionGetInitData(info))
		return s.fill(lent[*cursor](duckdb.FunctionGetLocalInitData(info)), duckdb.DataChunk{Ptr: output})
	})
}

//export tarnCallback
func tarnCallback(info, input, output unsafe.Pointer) {
	guard(duckdb.FunctionInfo{Ptr: info}, duckdb.ScalarFunctionSetError, func(info duckdb.FunctionInfo) error {
		name := lent[string](duckdb.ScalarFunctionGetExtraInfo(info))
		return current.Load().call(name, duckdb.DataChunk{Ptr: input}, duckdb.Vector{Ptr: output})
	})
}
