package fabric

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
)

// parallelPulls bounds the peers from which one task pulls at a time.
const parallelPulls = 16

// peers is a node's handles on the nodes that it pulls from. That of one which has gone holds only its address.
type peers struct {
	credentials Credentials

	mu    sync.Mutex
	nodes map[string]*Node
}

func (p *peers) at(address string) *Node {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := p.nodes[address]
	if n == nil {
		n = &Node{address: address, credentials: p.credentials}
		p.nodes[address] = n
	}
	return n
}

func (p *peers) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, n := range p.nodes {
		n.Close()
	}
}

// wanted is a piece, and the part of a gatherer into which it goes.
type wanted struct {
	*pieceSpec
	part int
}

// gatherInputs makes a spool of each of the task's inputs. They are valid until done is called.
func (t *task) gatherInputs(ctx context.Context, request string) (spools map[*inputSpec]*spool.Spool, done func(), err error) {
	inputs := t.inputs()
	var pieces []*pieceSpec
	for _, input := range inputs {
		for i := range input.Pieces {
			pieces = append(pieces, &input.Pieces[i])
		}
	}
	arrived := t.server.spools.Gather(nil, len(pieces))
	defer func() {
		if err != nil {
			arrived.Close()
		}
	}()
	if err := t.fetch(ctx, request, pieces, arrived); err != nil {
		return nil, nil, err
	}
	spools, part := map[*inputSpec]*spool.Spool{}, 0
	for _, input := range inputs {
		parts := make([]*spool.Spool, len(input.Pieces))
		for i, piece := range input.Pieces {
			if piece.ID == 0 || piece.Address != "" {
				parts[i] = arrived.Part(part, nil)
			} else if parts[i], err = t.holding.piece(piece.ID); err != nil {
				return nil, nil, err
			}
			part++
		}
		spools[input] = t.server.spools.Concat(input.Types, parts)
	}
	return spools, arrived.Close, nil
}

// fetch fills the part of each piece that this node does not hold, with one call to each peer.
func (t *task) fetch(ctx context.Context, request string, pieces []*pieceSpec, into *spool.Gatherer) error {
	byPeer := map[string][]wanted{}
	for part, piece := range pieces {
		if piece.Address != "" {
			byPeer[piece.Address] = append(byPeer[piece.Address], wanted{piece, part})
		}
		if piece.Address != "" || piece.ID == 0 {
			t.answer.MovedBytes += piece.Bytes
		}
		for _, frame := range piece.Frames {
			if err := into.AddFrame(part, frame); err != nil {
				return err
			}
		}
	}
	pulls, ctx := errgroup.WithContext(ctx)
	pulls.SetLimit(parallelPulls)
	for address, pieces := range byPeer { // In a random order, so that tasks do not all start with the same peer.
		pulls.Go(func() error {
			err := pull(ctx, t.server.peers.at(address), request, pieces, into)
			if lost, ok := errors.AsType[*LostError](err); ok {
				return &loss{Address: address, Reason: lost.Reason}
			}
			return err
		})
	}
	return pulls.Wait()
}

// pull fetches pieces, none of them empty, from a peer. Their counts of rows say where each ends.
func pull(ctx context.Context, from *Node, request string, pieces []wanted, into *spool.Gatherer) error {
	ids := make([]uint64, len(pieces))
	for i, piece := range pieces {
		ids[i] = piece.ID
	}
	var rows int64
	_, err := from.call(ctx, &call{Request: request, Pull: ids}, func(frame []byte) error {
		if len(pieces) == 0 {
			return errBadPacket
		}
		part := pieces[0].part
		if rows += batch.FrameRows(frame); rows == pieces[0].Rows {
			pieces, rows = pieces[1:], 0
		}
		return into.AddFrame(part, frame)
	})
	if err == nil && len(pieces) > 0 {
		return errBadPacket
	}
	return err
}

func (s *Server) servePull(w *wire, c *call) error {
	h, err := s.holdings.enter(c)
	if err != nil {
		return err
	}
	defer h.leave()
	defer s.meter.charge(h)()
	for _, id := range c.Pull {
		piece, err := h.piece(id)
		if err == nil {
			err = piece.Frames(allocate, w.sendFrame)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// put keeps the frames that follow a call as a piece. It reads them all even if it fails, as the caller hears nothing until then.
func (s *Server) put(w *wire, c *call, a *answer) error {
	h, failure := s.holdings.enter(c)
	parts := s.spools.Gather(nil, 1)
	if failure == nil {
		defer h.leave()
		defer s.meter.charge(h)()
	}
	err := w.receive(&call{}, func(frame []byte) error {
		if failure == nil {
			failure = parts.AddFrame(0, frame)
		}
		return nil
	})
	if err = cmp.Or(err, failure); err != nil {
		parts.Close()
		return err
	}
	h.own(parts)
	a.Pieces = []pieceSpec{h.keep(parts.Part(0, nil))}
	return nil
}
