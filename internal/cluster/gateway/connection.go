package gateway

import (
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/relay"
	"github.com/tarn-db/tarn/internal/pgsocket"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	// pipelinePause is how long a request waits for the answers to those before it, so that a client that never rests can be moved.
	pipelinePause = 200 * time.Millisecond
	// movePause is how long a connection stays after no other member would take it.
	movePause = 2 * time.Second
)

// connection is a client and its session. One goroutine carries the client's messages, one
// for each link carries the member's, and the one that runs it replaces the link.
type connection struct {
	gateway *gateway
	socket  net.Conn
	in      messageReader
	out     io.Writer
	client  *relay.Client
	roused  chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	sessionState
	link      *link
	linkKey   *relay.Key // That of the session on the link, once it has moved.
	wantsMove bool
	held      bool  // The client's messages wait, since the link may be replaced.
	left      bool  // The client has gone, or said that it is going.
	offence   error // What it sent that could not be passed on.
}

func newConnection(g *gateway, socket net.Conn, stream *pgsocket.Stream, client *relay.Client, l *link) *connection {
	c := &connection{gateway: g, socket: socket, out: stream.Writer, client: client, roused: make(chan struct{}, 1), link: l}
	c.changed.L, c.in = &c.mu, messageReader{from: stream.Reader, limit: c.messageLimit}
	c.parts, c.reported = map[string]*[]byte{}, map[string]string{}
	return c
}

func (c *connection) messageLimit() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.status == 0 {
		return pgsocket.MaxLoginMessage
	}
	return pgsocket.MaxMessage
}

func (c *connection) currentLink() *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.link
}

// cancels reports whether a key is the client's, and returns where and by what key its statement can be canceled.
func (c *connection) cancels(key relay.Key) (_ *link, current relay.Key, matches bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if current = c.key; c.linkKey != nil {
		current = *c.linkKey
	}
	return c.link, current, c.status != 0 && key.PID == c.key.PID && subtle.ConstantTimeCompare(key.Secret[:], c.key.Secret[:]) == 1
}

func (c *connection) rouse() {
	select {
	case c.roused <- struct{}{}:
	default:
	}
}

// update changes what the goroutines share.
func (c *connection) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.changed.Broadcast()
}

// run returns when the session is over, with what the client must be told, if anything. Nothing then uses the client's socket.
func (c *connection) run(ctx context.Context) error {
	defer c.gateway.enter(c)()
	var forwarding sync.WaitGroup
	forwarding.Go(c.forward)
	go c.deliver(c.link, nil)
	err := c.supervise(ctx)
	c.retire(c.link)
	c.gateway.roster.vacate(c.link.member)
	c.update(func() { c.left = true })
	_ = c.socket.SetReadDeadline(time.Now())
	forwarding.Wait()
	if c.finished && err == nil {
		return errSaid
	}
	return err
}

// retire waits until a link has given the client all that it will, and closes it. It may be called again.
func (c *connection) retire(l *link) {
	l.abort()
	<-l.ended
	l.close()
}

func (c *connection) supervise(ctx context.Context) error {
	var stayUntil time.Time
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-c.link.ended:
			if over, err := c.recover(ctx); over {
				return err
			}
			continue
		case <-c.roused:
		}
		advice, moves := c.gateway.roster.advice(c.link.member), false
		c.update(func() {
			c.wantsMove = advice == draining && !c.left && time.Now().After(stayUntil)
			moves = c.wantsMove && c.movable()
			c.held = moves
		})
		if advice == lost {
			c.link.abort()
		}
		if !moves {
			continue
		}
		if err := c.move(ctx, serving, 0); sqlerr.Is(err, sqlerr.InvalidAuthorization) {
			return err
		} else if err != nil {
			c.gateway.Log.Warn("a connection stays on a draining member", "client", c.client.Address, "error", err)
			stayUntil = time.Now().Add(movePause)
			c.update(func() { c.wantsMove, c.held = false, false })
		}
	}
}

// recover follows the end of the link.
func (c *connection) recover(ctx context.Context) (over bool, err error) {
	var pin string
	var unanswered bool
	c.update(func() {
		c.held, over, err, pin, unanswered = true, c.finished || c.left, c.offence, string(c.pin()), !c.empty()
		if !over && c.status == 0 {
			over, err = true, sqlerr.New(sqlerr.CannotConnectNow, "the member was lost during the login").WithHint("Connect again.")
		}
	})
	if over {
		return true, err
	}
	c.retire(c.link)
	reason := "its " + pin + " cannot move to another"
	if pin == "" {
		if err = c.move(ctx, draining, c.gateway.Wait); err == nil {
			return false, nil
		}
		reason = err.Error()
	}
	c.gateway.Log.Warn("a connection ended with its member", "client", c.client.Address, "reason", reason)
	ending := sqlerr.New(sqlerr.ConnectionFailure, "the session's member was lost, and %s", reason)
	if unanswered {
		ending.Code, ending.Detail = sqlerr.TransactionResolutionUnknown, "The last request may or may not have been committed."
	}
	return true, ending
}

// move resumes the session on another link while the client is held, and then lets it go on.
func (c *connection) move(ctx context.Context, least health, wait time.Duration) error {
	old := c.link
	var resume *relay.Resume
	c.update(func() { resume = c.resume() })
	var w welcome
	l, err := c.gateway.place(ctx, placement{
		cluster: old.member.cluster, least: least, wait: wait, purpose: relay.Purpose{Client: c.client, Resume: resume},
		begin: w.read, tried: map[identity]int{old.member: 1},
	})
	if err != nil {
		return err
	}
	if c.retire(old); c.finished { // The old member has just ended the session.
		l.close()
		c.gateway.roster.vacate(l.member)
		return nil
	}
	c.gateway.roster.vacate(old.member)
	var news []byte
	c.update(func() {
		news = c.resumed(&w)
		if c.link, c.linkKey, c.wantsMove, c.held = l, &w.Key, false, false; c.left {
			l.abort()
		}
	})
	go c.deliver(l, news)
	return nil
}

// deliver gives the client some messages and then a link's, until either fails.
func (c *connection) deliver(l *link, messages []byte) {
	defer close(l.ended)
	for {
		if len(messages) > 0 {
			if _, err := c.out.Write(messages); err != nil {
				c.update(func() { c.left = true })
				return
			}
		}
		var err error
		if messages, err = l.in.next(); err != nil {
			return
		}
		c.mu.Lock()
		if messages = c.hear(messages); c.wantsMove {
			// It is held before the client learns that it may send again.
			if c.movable() {
				c.held = true
				c.rouse()
			}
			c.changed.Broadcast()
		}
		c.mu.Unlock()
	}
}

// forward gives the client's messages to whichever link is current, until the client leaves.
func (c *connection) forward() {
	for {
		messages, err := c.in.next()
		if err != nil {
			c.update(func() { c.hangUp(err) })
			return
		}
		for len(messages) > 0 {
			l, n := c.admit(messages)
			if l == nil {
				return
			}
			// After a failure the member may still have a reason to give, and its link then ends.
			if _, err := l.out.Write(messages[:n]); err != nil {
				_ = l.socket.SetReadDeadline(time.Now().Add(time.Second))
			}
			messages = messages[n:]
		}
	}
}

// hangUp lets the member see that the client has gone, and finish its answers.
func (c *connection) hangUp(cause error) {
	if offence, ok := errors.AsType[*sqlerr.Error](cause); ok {
		c.offence = offence
	}
	c.left = true
	_ = c.link.socket.(*net.TCPConn).CloseWrite() // It may have ended.
}

// admit waits until messages may be sent, and journals the first n bytes of them. The link is nil if the session is over.
func (c *connection) admit(messages []byte) (_ *link, n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if kind := messages[0]; c.wantsMove && kind != 'd' && kind != 'c' && kind != 'f' {
		c.awaitAnswers()
	}
	for c.held && !c.left {
		c.changed.Wait()
	}
	if c.left {
		return nil, 0
	}
	for n < len(messages) {
		message, _ := firstMessage(messages[n:])
		c.add(message)
		n, c.left = n+len(message), message[0] == 'X'
		if c.left || c.wantsMove && relay.EndsRequest(message[0]) {
			break
		}
	}
	return c.link, n
}

// awaitAnswers waits a little, between two requests, for the earlier ones to be settled.
func (c *connection) awaitAnswers() {
	if c.empty() || !relay.EndsRequest(c.last) || c.pin() != nil {
		return
	}
	patient := true
	defer time.AfterFunc(pipelinePause, func() { c.update(func() { patient = false }) }).Stop()
	for patient && c.wantsMove && !c.empty() {
		c.changed.Wait()
	}
}
