// Package server is the whole system in one process: the engine and its two ports.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/tarn-db/tarn/internal/pgwire"
	"github.com/tarn-db/tarn/internal/session"
)

// Config is the engine's configuration, and where to listen.
type Config struct {
	session.Config
	Listen, HTTP string
	// AdminPassword is used at the first start. If it is empty then, one is generated into [PasswordFile].
	AdminPassword string
}

// Server is a running system.
type Server struct {
	SQLAddress, HTTPAddress net.Addr

	engine  *session.Engine
	stop    context.CancelFunc
	serving sync.WaitGroup
}

// Start opens the data folder and begins to serve.
func Start(ctx context.Context, cfg Config) (_ *Server, err error) {
	engine, err := session.Open(ctx, cfg.Config)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, engine.Close())
		}
	}()
	if err := ensureAdmin(ctx, engine, cfg); err != nil {
		return nil, err
	}
	sql, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w (--listen chooses another address)", err)
	}
	web, err := net.Listen("tcp", cfg.HTTP)
	if err != nil {
		sql.Close()
		return nil, fmt.Errorf("%w (--http chooses another address)", err)
	}

	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s := &Server{SQLAddress: sql.Addr(), HTTPAddress: web.Addr(), engine: engine, stop: stop}
	s.serving.Go(func() { pgwire.NewServer(engine, cfg.Log).Serve(life, sql) })
	s.serving.Go(func() { serveHTTP(life, web, engine, cfg.Log) })
	return s, nil
}

// Close ends every connection, rolling back its transaction, and releases the data folder.
func (s *Server) Close() error {
	s.stop()
	s.serving.Wait()
	return s.engine.Close()
}
