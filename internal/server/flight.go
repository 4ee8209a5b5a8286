package server

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/tarn-db/tarn/internal/flightsql"
)

// ServeFlight opens the Arrow Flight SQL port until the server closes. Like the HTTP port, it speaks TLS only where that is required.
func (s *Server) ServeFlight(cfg Config, address string) (net.Addr, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w (--flight chooses another address)", err)
	}
	var certificate certificateSource
	if cfg.RequireTLS || !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		if certificate, err = certificates(cfg, true, listener); err != nil {
			return nil, errors.Join(err, listener.Close())
		}
	}
	life, stop := context.WithCancel(context.Background())
	stopOthers := s.stop
	s.stop = func() {
		stop()
		stopOthers()
	}
	s.serving.Go(func() { flightsql.Serve(life, listener, s.engine, certificate, cfg.Log) })
	return listener.Addr(), nil
}
