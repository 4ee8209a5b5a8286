//go:build interop

package faults

import (
	"bufio"
	"context"
	"io"
	"net"
	"strings"
	"sync"
)

// network carries all that members say to each other, through a proxy before each one's peer port.
type network struct {
	life    context.Context
	running sync.WaitGroup

	mu        sync.Mutex
	changed   sync.Cond
	members   map[string]int // By their proxies' addresses.
	cut       func(a, b int) bool
	blackHole bool // A cut holds packets back, where otherwise it resets connections.
	links     map[*link]bool
}

// link is one member's connection to another.
type link struct {
	from, to int
	life     context.Context
	reset    context.CancelFunc
}

func newNetwork(life context.Context) *network {
	n := &network{life: life, members: map[string]int{}, links: map[*link]bool{}}
	n.changed.L = &n.mu
	context.AfterFunc(life, func() { n.heal(false) })
	return n
}

// attach starts a proxy for the next member, and returns its address.
func (n *network) attach(target string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(n.life, func() { listener.Close() })
	n.mu.Lock()
	defer n.mu.Unlock()
	member := len(n.members)
	n.members[listener.Addr().String()] = member
	n.running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			n.running.Go(func() { n.carry(conn, member, target) })
		}
	})
	return listener.Addr().String(), nil
}

func (n *network) carry(caller net.Conn, to int, target string) {
	ctx, reset := context.WithCancel(n.life)
	defer reset()
	context.AfterFunc(ctx, func() { caller.Close() })
	request := bufio.NewReader(caller)
	greeting, err := request.ReadString('\n') // "tarn-peer VERSION ADDRESS"
	words := strings.Fields(greeting)
	if err != nil || len(words) < 3 {
		return
	}
	n.mu.Lock()
	l := &link{from: n.members[words[2]], to: to, life: ctx, reset: reset}
	n.links[l] = true
	n.mu.Unlock()
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.links, l)
	}()
	if !n.passes(l) {
		return
	}
	called, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { called.Close() })
	n.running.Go(func() { n.pump(l, caller, called) })
	n.pump(l, called, io.MultiReader(strings.NewReader(greeting), request))
}

func (n *network) pump(l *link, to io.Writer, from io.Reader) {
	defer l.reset()
	for buffer := make([]byte, 32<<10); ; {
		size, readErr := from.Read(buffer)
		if !n.passes(l) { // A black hole hides the end of a connection too.
			return
		}
		if _, err := to.Write(buffer[:size]); err != nil || readErr != nil {
			return
		}
	}
}

// passes waits while a link is in a black hole, and reports whether it is whole.
func (n *network) passes(l *link) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.isCut(l) && n.blackHole {
		n.changed.Wait()
	}
	return !n.isCut(l) && l.life.Err() == nil
}

func (n *network) isCut(l *link) bool {
	return n.cut != nil && (n.cut(l.from, l.to) || n.cut(l.to, l.from))
}

// partition parts the pairs of members for which cut holds, in either order.
func (n *network) partition(blackHole bool, cut func(a, b int) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.cut, n.blackHole = cut, blackHole; !blackHole {
		n.resetCutLinks()
	}
}

// heal ends the partition. What a black hole held back either arrives late, or is lost with its connection.
func (n *network) heal(deliver bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !deliver {
		n.resetCutLinks()
	}
	n.cut = nil
	n.changed.Broadcast()
}

func (n *network) resetCutLinks() {
	for l := range n.links {
		if n.isCut(l) {
			l.reset()
		}
	}
}
