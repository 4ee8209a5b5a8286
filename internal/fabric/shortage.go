package fabric

import (
	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// nodeError words a node's failure for the client. The advice that suits the primary would name the wrong flag and machine.
func nodeError(err error) *sqlerr.Error {
	e := sqlerr.From(err)
	switch {
	case e.Code == sqlerr.OutOfMemory && (e.Hint == "" || e.Hint == workproto.ErrOutOfMemory.Hint):
		return e.WithHint("The memory is a compute node's. Raise the server's --compute-memory or a joined node's --memory, or SET SESSION COMPUTE GROUP NONE.")
	case e.Code == sqlerr.DiskFull:
		return e.WithHint("A compute node was writing. Free some of its disk or of the object store, raise a joined node's --spool-size, or use a larger INSTANCE.")
	}
	return e
}
