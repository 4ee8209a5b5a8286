package replica

import (
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/cluster/peer"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// The kinds of message. Those of a link start with its id.
const (
	raftMessage = peer.FirstKind + iota
	namedCall
	cancelCall
	versionRead
	rowsRead
	linkSnapshot
	linkLock
	linkLower
	linkPropose
	linkPulse
)

// receive is given every message.
func (r *Replica) receive(m peer.Message) {
	from := m.Conn.Remote
	known := r.serving.Load() && from.ID != 0 && from.Cluster == r.identity.Load().Cluster
	switch {
	case m.Kind == namedCall:
		r.serveCall(m, known)
	case m.Kind == cancelCall:
		r.cancelCall(m)
	case !known:
		m.Reply(nil, errNotReady)
	case m.Kind == raftMessage:
		r.hear(from)
		r.node.Receive(m.Payload)
	case m.Kind == versionRead || m.Kind == rowsRead:
		r.running.Go(func() { m.Reply(r.serveRead(m)) })
	case m.Kind == linkPulse:
		r.serveLink(m)
	case m.Kind == linkSnapshot:
		r.attend(from.ID)
		r.serveSnapshot(m)
	default:
		r.attend(from.ID)
		r.serveLink(m)
	}
}

// attend has the log sent to a member without delay for a while.
func (r *Replica) attend(id member.ID) {
	if id != r.Self() && r.node.Attend(id) {
		if conn := r.pool.Ready(id); conn != nil {
			conn.Flush()
		}
	}
}

// The leader's own commands. Lesser kinds are those of a [txn.Change].
const (
	amendCommand txn.ChangeKind = 64 + iota // The body is a layout.
	tickCommand                             // The body is: began reads trim.
)

// command is one step of the log. An entry is a wall time and then commands, each:
//
//	kind member link number txn party at len(body) body
//
// The body of a change is its mutations.
type command struct {
	kind   txn.ChangeKind
	from   member.ID
	link   uint64
	number uint64 // By which its member knows it.
	owner  txn.Owner
	at     bfs.Timestamp
	body   []byte
}

func (c *command) append(dst []byte) []byte {
	dst = peer.Numbers(dst, uint64(c.kind), uint64(c.from), c.link, c.number)
	return peer.Bytes(peer.Numbers(appendOwner(dst, c.owner), uint64(c.at)), c.body)
}

func readCommand(f *peer.Fields) command {
	return command{txn.ChangeKind(f.Number()), member.ID(f.Number()), f.Number(), f.Number(), readOwner(f), bfs.Timestamp(f.Number()), f.Bytes()}
}

func appendOwner(dst []byte, o txn.Owner) []byte { return peer.Numbers(dst, o.Txn, uint64(o.Party)) }

func readOwner(f *peer.Fields) txn.Owner {
	return txn.Owner{Txn: f.Number(), Party: uint32(f.Number())}
}

func appendHoldings(dst []byte, holdings ...txn.Holding) []byte {
	for _, h := range holdings {
		dst = peer.Bytes(peer.Numbers(appendOwner(dst, h.Owner), uint64(h.Modes)), h.Key)
	}
	return dst
}

func readHolding(f *peer.Fields) txn.Holding {
	return txn.Holding{Owner: readOwner(f), Modes: uint8(f.Number()), Key: f.Bytes()}
}

func readHoldings(f *peer.Fields) (holdings []txn.Holding) {
	for len(f.Rest) > 0 {
		holdings = append(holdings, readHolding(f))
	}
	return holdings
}

func appendRequest(dst []byte, r txn.LockRequest) []byte {
	dst = appendHoldings(peer.Numbers(dst, bit(r.Wait)), r.Holding)
	for _, key := range r.Shared {
		dst = peer.Bytes(dst, key)
	}
	return dst
}

func readRequest(f *peer.Fields) txn.LockRequest {
	r := txn.LockRequest{Wait: f.Number() != 0, Holding: readHolding(f)}
	for len(f.Rest) > 0 {
		r.Shared = append(r.Shared, f.Bytes())
	}
	return r
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
