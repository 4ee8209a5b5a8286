package fabric

import (
	"context"
	"time"

	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/workload/tier"
)

// task is a [taskSpec] as a node runs it.
type task struct {
	*taskSpec
	server  *Server
	holding *holding
	answer  *answer
}

func (s *Server) runTask(ctx context.Context, w *wire, c *call, a *answer) error {
	h, err := s.holdings.enter(c)
	if err != nil {
		return err
	}
	defer h.leave()
	h.account.learn(c.Class)
	ctx = context.WithValue(ctx, tier.Key{}, &h.account)
	stopReports := h.account.report(w)
	defer func() {
		stopReports()
		own := time.Duration(h.cpu.Swap(0))
		h.account.Charge(tier.Primary, tier.Use{CPU: own})
		a.Usage.CPU, a.Used = a.Usage.CPU+own, h.account.take()
	}()
	defer s.meter.charge(h)()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(h.ctx, func() { cancel(errNotHeld) })()

	t := &task{taskSpec: c.Task, server: s, holding: h, answer: a}
	inputs, done, err := t.gatherInputs(ctx, c.Request)
	if err != nil {
		return err
	}
	defer done()
	st, err := t.step(inputs)
	switch {
	case err != nil:
		return err
	case t.Divide != nil && len(st.Inputs) == 1:
		return t.divide(ctx, st.Inputs[0].Spool)
	case t.Deletes != nil:
		return t.storeDeletes(ctx)
	case t.Write != nil:
		return t.write(ctx, st)
	case t.Stream:
		return t.run(ctx, st, func(_ int, frame []byte) error {
			a.MovedBytes += int64(len(frame))
			return w.sendFrame(pooledCopy(frame))
		})
	}
	slots := 1
	if route := t.Exchange.Route; route != nil {
		slots = route.Slots
	}
	return t.makePieces(slots, func(parts *spool.Gatherer) error { return t.run(ctx, st, parts.AddFrame) })
}

func (t *task) step(inputs map[*inputSpec]*spool.Spool) (*step.Step, error) {
	zone, err := types.LoadZone(t.Zone)
	if err != nil {
		return nil, err
	}
	st := &step.Step{
		SQL: t.SQL, Result: t.Result, Ordered: t.Ordered, Env: types.Env{Zone: zone, Now: t.Now},
		Callbacks: t.Callbacks, Operator: t.Operator, Background: t.Background, Usage: &t.answer.Usage,
	}
	for _, scan := range t.Scans {
		st.Scans = append(st.Scans, step.Scan{
			Name: scan.Name, Table: scan.Table, Columns: scan.Columns, Stored: scan.Stored, Objects: scan.Objects, Outside: scan.Outside, Share: scan.Share,
			Coded: scan.Coded, Arrangement: scan.Arrangement,
			Deletes: scan.Deletes, Superseded: inputs[scan.Superseded], Delta: inputs[scan.Delta], Filter: scan.Filter, Where: scan.Where, Barrier: scan.Barrier,
		})
	}
	for i := range t.Inputs {
		st.Inputs = append(st.Inputs, step.Input{Name: t.Inputs[i].Name, Spool: inputs[&t.Inputs[i]]})
	}
	return st, nil
}

func (t *task) run(ctx context.Context, st *step.Step, emit func(slot int, frame []byte) error) error {
	out := &pool.Frames{Exchange: t.Exchange, Emit: emit}
	err := t.server.node.RunFrames(ctx, st, out)
	t.answer.Bounds = out.Bounds
	return err
}

// makePieces fills a piece for each slot, and keeps those that are too large to go with the answer.
func (t *task) makePieces(slots int, fill func(*spool.Gatherer) error) error {
	parts, kept := t.server.spools.Gather(nil, slots), false
	defer func() {
		if kept {
			t.holding.own(parts)
		} else {
			parts.Close()
		}
	}()
	if err := fill(parts); err != nil {
		return err
	}
	for slot := range slots {
		rows := parts.Part(slot, nil)
		if rows.Size() > min(inlinePiece, inlineOutput/int64(slots)) {
			t.answer.Pieces, kept = append(t.answer.Pieces, t.holding.keep(rows)), true
			continue
		}
		piece, err := inline(rows)
		if err != nil {
			return err
		}
		t.answer.Pieces = append(t.answer.Pieces, piece)
	}
	return nil
}
