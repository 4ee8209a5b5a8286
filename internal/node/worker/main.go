// Package worker is a process that runs one task at a time on one DuckDB.
//
// It is the only package that links the engine. A pool starts it and talks to it
// as package workproto describes; it exits, removing its spill folder, when the pool's
// end of the socket closes, however that comes about. The engine's configuration is
// locked: it loads no extension, has no network, and sees only the folders it was given.
//
// Rows cross as raw vectors in both directions. Errors leave as *sqlerr.Error whose
// messages hold no generated SQL, engine type name or path. After an error that may
// have damaged the engine, the worker asks to be retired.
package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"

	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// ballast is never touched, and spaces out collections. On a heap as small as a worker's, they would take a fifth of a callback's time.
const ballast = 12 << 20

type conn = workproto.Conn[workproto.Reply, workproto.Request]

// Main serves the pool that started this process, and returns the exit status.
func Main() int {
	if err := serve(); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		fmt.Fprintln(os.Stderr, "tarn worker:", err)
		return 1
	}
	return 0
}

func serve() error {
	var socket syscall.Stat_t
	if err := syscall.Fstat(workproto.Socket, &socket); err != nil || socket.Mode&syscall.S_IFMT != syscall.S_IFSOCK {
		return errors.New("only a server can start a worker")
	}
	pool := workproto.NewConn[workproto.Reply, workproto.Request](os.NewFile(workproto.Socket, "pool"))
	governor.CalmRuntime()
	unused := make([]byte, ballast)
	defer runtime.KeepAlive(unused)
	first, err := pool.Receive()
	if err != nil {
		return err
	}
	defer os.RemoveAll(first.Start.Spill)
	engine, err := openEngine(first.Start)
	if err != nil {
		return err
	}

	// Tasks run apart, so that this goroutine always hears a cancel or the pool's death.
	cancel, answers := func() {}, make(chan []byte)
	defer func() { cancel() }()
	for latest := int64(0); ; {
		request, err := pool.Receive()
		if err != nil {
			return err
		}
		if request.AnswerSize > 0 {
			frame, err := pool.ReceiveFrame(request.AnswerSize, nil)
			if err != nil {
				return err
			}
			select {
			case answers <- frame:
			default: // Its caller was canceled, and so was the last.
			}
			continue
		}
		if trim := request.Trim; trim != nil {
			if trim.Task == latest {
				engine.trim(trim.MemoryLimit)
			}
			continue
		}
		cancel()
		if request.Task != nil {
			answers, latest = make(chan []byte, 1), request.Task.Number
			cancel = engine.start(request.Task, pool, answers)
		}
	}
}

// start runs a task in the background. A failure to send is not reported: it means
// that the pool is gone, which ends the process.
func (e *engine) start(spec *workproto.Task, pool *conn, answers chan []byte) context.CancelFunc {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_ = pool.Send(workproto.Reply{Accepted: true}, nil)
		t := &task{coordinator: coordinator{pool: pool, canceled: ctx.Done(), answers: answers}}
		done := e.run(ctx, t, spec, func(slot int, frame []byte) { _ = pool.Send(workproto.Reply{FrameSize: len(frame), Slot: slot}, frame) })
		done.CPU = governor.OwnCPU()
		_ = pool.Send(workproto.Reply{Done: done}, nil)
	}()
	return cancel
}
