package pgwire

import (
	"context"
	"net"

	"github.com/tarn-db/tarn/internal/session"
)

// Dial returns a connection within the process, for a user whose password has been proved elsewhere.
// It asks for none, and ignores the user that its startup message names. Closing it stops its statement.
func (s *Server) Dial(proved *session.Login) net.Conn {
	client, socket := net.Pipe()
	life, end := context.WithCancelCause(context.Background())
	p := &pipe{Conn: client, end: end, ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		s.ServeConn(life, provedSocket{socket, proved})
	}()
	return p
}

type provedSocket struct {
	net.Conn
	login *session.Login
}

type pipe struct {
	net.Conn
	end   context.CancelCauseFunc
	ended chan struct{}
}

// Close returns once the session has ended.
func (p *pipe) Close() error {
	err := p.Conn.Close()
	p.end(errClientGone)
	<-p.ended
	return err
}
