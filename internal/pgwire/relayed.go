package pgwire

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/cluster/relay"
	"github.com/tarn-db/tarn/internal/session"
)

// gatewayKeepAlive ends, within seconds, a session that its gateway can no longer reach and may have resumed elsewhere.
var gatewayKeepAlive = net.KeepAliveConfig{Enable: true, Idle: 3 * time.Second, Interval: time.Second, Count: 5}

// relayed is what a connection has if it comes from a gateway.
type relayed struct {
	carrier  session.Carrier
	sendPart func(name string, value []byte)
	requests uint32 // Those that have ended since the last ReadyForQuery.
	skips    bool   // The session resumes in the middle of a request that has failed.
}

// acceptGateway learns what a gateway wants, and reports whether a startup message follows.
func (c *connection) acceptGateway(loggedIn func() bool) (starts bool, _ error) {
	purpose, err := c.server.end.Accept(c.socket, &c.stream)
	switch c.writer = c.stream.Writer; {
	case err != nil:
		return false, err
	case purpose.Cancel != nil:
		c.server.engine.Sessions().Cancel(purpose.Cancel.PID, purpose.Cancel.Secret[:])
		return false, nil
	case purpose.Client == nil:
		loggedIn()
		return false, c.reportToGateway()
	}
	if tcp, ok := c.socket.(*net.TCPConn); ok {
		_ = tcp.SetKeepAliveConfig(gatewayKeepAlive) // Without it the system's defaults serve.
	}
	context.AfterFunc(c.life, c.server.engine.NoteRelayed())
	c.relay = &relayed{sendPart: c.sendPart}
	client := purpose.Client
	unmapped := func(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }
	c.origin = activity.Origin{Client: unmapped(client.Address), Server: unmapped(client.Gateway), Version: client.Version, Cipher: client.Cipher}
	if client.Certificate != nil {
		if c.stream.Certificate, err = x509.ParseCertificate(client.Certificate); err != nil {
			return false, err
		}
	}
	if purpose.Resume == nil {
		return true, nil
	}
	return false, c.resume(purpose.Resume)
}

func (c *connection) reportToGateway() error {
	cluster := c.server.engine.Members()
	for {
		if err := relay.WriteNote(c.writer, relay.Report{Self: cluster.Self(), Tenure: cluster.Tenure(), Status: cluster.Status()}); err != nil {
			return err
		}
		select {
		case <-time.After(relay.ReportPace):
		case <-c.life.Done():
			return nil
		}
	}
}

// resume sets c.session to one that another member has served, and settles the requests that that one left unanswered.
func (c *connection) resume(r *relay.Resume) (err error) {
	parts := map[string][]byte{}
	for _, body := range r.Parts {
		name, value := relay.SplitPart(body)
		parts[string(name)] = value
	}
	requests, unfinished, err := lostRequests(r)
	if err != nil {
		return err
	}
	if c.session, err = c.server.engine.Resume(c.life, parts, c.origin, c, &c.relay.carrier); err != nil {
		return err
	}
	c.backend = c.session.Backend()
	outcomes := c.session.Recover(c.life, r.Status, requests, r.Repeatable)
	resumed := relay.Resumed{Key: relay.Key{PID: c.backend.PID, Secret: c.backend.Secret}, Repeats: len(requests) > 0 && outcomes == nil}
	if resumed.Repeats {
		c.stream.Reader = io.MultiReader(bytes.NewReader(r.Unanswered), c.stream.Reader)
	}
	resumed.MidRequest = unfinished && !resumed.Repeats
	resumed.Answers = lostAnswers(outcomes, resumed.MidRequest)
	c.relay.skips, c.buffer = resumed.MidRequest, relay.AppendNote(c.buffer, resumed)
	c.startReading()
	return nil
}

func (r *relayed) count(message pgproto3.FrontendMessage) {
	switch message.(type) {
	case *pgproto3.Query, *pgproto3.Sync, *pgproto3.FunctionCall:
		r.requests++
	}
}

func (c *connection) sendPart(name string, value []byte) {
	start := c.begin(relay.PartMessage)
	c.buffer = append(append(append(c.buffer, name...), 0), value...)
	c.end(start)
}

// tellGateway precedes each ReadyForQuery.
func (c *connection) tellGateway() {
	r := c.relay
	c.session.Carry(&r.carrier, r.sendPart)
	if r.requests != 1 { // COPY or an error has passed over the ends of some.
		c.buffer = relay.Append(c.buffer, relay.CountMessage, binary.BigEndian.AppendUint32(nil, r.requests))
	}
	r.requests, r.skips, c.skipping = 0, false, r.skips
}
