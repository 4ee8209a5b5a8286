// Package server is the whole system in one process: the engine and its two ports.
package server

import (
	"context"
	"crypto/tls"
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
	Listen, HTTP     string
	Certificate, Key string // PEM files for TLS.
	RequireTLS       bool   // Even on loopback. A port that listens beyond it always does.
	// AdminPassword is used at the first start. If it is empty then, one is generated into [PasswordFile].
	AdminPassword string
	// AuthorizationKey is the file whose secret encrypts authorizations; empty for one in the data folder.
	AuthorizationKey string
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
	if cfg.Compute.Credentials.Secret, err = clusterSecret(cfg); err != nil {
		return nil, err
	}
	if cfg.Outside, err = outside(cfg); err != nil {
		return nil, err
	}
	cfg.Compute.Credentials.RequireTLS = cfg.RequireTLS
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
	needsTLS := func(l net.Listener) bool { return cfg.RequireTLS || !l.Addr().(*net.TCPAddr).IP.IsLoopback() }
	certificate, err := certificates(cfg, needsTLS(sql) || needsTLS(web), sql, web)
	if err != nil {
		return nil, errors.Join(err, sql.Close(), web.Close())
	}
	if needsTLS(web) {
		web = tls.NewListener(web, &tls.Config{
			MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate() },
		})
	}

	if err := engine.Announce(ctx, sql.Addr().String(), web.Addr().String()); err != nil {
		return nil, errors.Join(err, sql.Close(), web.Close())
	}

	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s := &Server{SQLAddress: sql.Addr(), HTTPAddress: web.Addr(), engine: engine, stop: stop}
	wire := pgwire.NewServer(engine, pgwire.TLS{Certificate: certificate, Required: needsTLS(sql)}, cfg.Log)
	s.serving.Go(func() { wire.Serve(life, sql) })
	s.serving.Go(func() { serveHTTP(life, web, routes(engine, cfg.Compute.Credentials.Secret), cfg.Log) })
	return s, nil
}

// Life ends if the server is a member of a cluster and cannot go on. The cause says why.
func (s *Server) Life() context.Context { return s.engine.Life() }

// Close ends every connection, rolling back its transaction, and releases the data folder.
func (s *Server) Close() error {
	s.stop()
	s.serving.Wait()
	return s.engine.Close()
}
