package fabric

import (
	"time"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/divide"
	"github.com/tarn-db/tarn/internal/workload/tier"
)

// protocolVersion changes with the messages below, with frames, and with what generated SQL expects of a worker.
const protocolVersion = 3

const (
	// A node at work on a call says so at each heartbeat, and one that says nothing for silence is lost.
	heartbeat = 2 * time.Second
	silence   = 8 * time.Second
	// A piece of up to inlinePiece bytes costs less to carry in messages than to pull. One output carries up to inlineOutput.
	inlinePiece  = 16 << 10
	inlineOutput = 256 << 10
)

// tokenHeader carries [Credentials.token].
const tokenHeader = "authorization"

// hello and welcome are the JSON payloads of a handshake. Each later payload from the caller is the id of a request that has closed.
type (
	hello struct {
		Challenge string
		Mark      []byte // Of the caller's object store, if it cares.
	}
	welcome struct {
		Proof   []byte
		Session string
		Refusal *sqlerr.Error
	}
)

// call asks a node for one thing.
type call struct {
	Session, Request string

	Task   *taskSpec
	Class  *standing // The request's on this node, with a task or alone.
	Put    bool      // The frames that follow, up to an empty call, are to be kept as a piece.
	Pull   []uint64  // The frames of these pieces are wanted, in this order.
	Store  *storage
	Status bool
	Retain *retention
	Forget []schema.ID

	onUse func(used tier.Use, interim bool) // It stays with the caller, and hears each answer's Used.
}

type retention struct {
	Table  schema.ID
	Live   []step.Object
	Stored []step.Column
}

// answer ends a call, unless it is interim.
type answer struct {
	Interim bool     // The task goes on, and only Used is set.
	Used    tier.Use // By the request on this node, since any answer last said.

	Err  *sqlerr.Error
	Lost *loss

	Pieces     []pieceSpec
	Bounds     []workproto.Bounds
	Files      []fileSpec
	Usage      step.Usage
	MovedBytes int64
	Status     Status
}

// loss says that a node cannot be reached, or no longer has what it was given.
type loss struct {
	Address string // Empty for the node that answers.
	Reason  string
}

func (l *loss) Error() string { return l.Reason }

// pieceSpec says where a piece is, or holds it.
type pieceSpec struct {
	Address     string // Empty for the node that sends or receives this.
	ID          uint64 // 0 if Frames is all of it.
	Rows, Bytes int64
	Frames      [][]byte
}

// inputSpec is a spool as its pieces.
type inputSpec struct {
	Name   string
	Types  []types.Type
	Pieces []pieceSpec
}

// taskSpec is a [Task] as plain data.
type taskSpec struct {
	SQL        string
	Scans      []scanSpec
	Inputs     []inputSpec
	Result     []types.Type
	Ordered    bool
	Zone       string
	Now        time.Time
	Callbacks  []function.Callback
	Operator   *step.Operator
	Background bool

	Exchange workproto.Exchange
	Stream   bool        // The frames go to the caller,
	Write    *step.Write // or the rows into files.

	// In place of SQL, a task may divide its one input or store a delete file.
	Divide  *divide.Plan
	Deletes *deleteFile
}

type scanSpec struct {
	Name              string
	Table             schema.ID
	Columns, Stored   []step.Column
	Coded             []step.Column
	Arrangement       step.Arrangement
	Objects           []step.Object
	Outside           *step.Outside
	Share             step.Share
	Deletes           []step.DeleteFile
	Superseded, Delta *inputSpec
	Filter            string
	Where             []step.Condition
	Barrier           bool
}

// inputs lists all the spools that a task reads.
func (t *taskSpec) inputs() (all []*inputSpec) {
	for i := range t.Inputs {
		all = append(all, &t.Inputs[i])
	}
	for _, scan := range t.Scans {
		for _, input := range []*inputSpec{scan.Superseded, scan.Delta} {
			if input != nil {
				all = append(all, input)
			}
		}
	}
	return all
}
