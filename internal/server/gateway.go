package server

import (
	"net"
	"os"

	"github.com/tarn-db/tarn/internal/pgsocket"
)

// ClientTLS returns what a server with this configuration would offer to clients at a listener.
func ClientTLS(cfg Config, listener net.Listener) (offer pgsocket.TLS, err error) {
	if offer.Required = cfg.RequireTLS || !pgsocket.IsLoopback(listener.Addr()); offer.Required && cfg.Certificate == "" {
		if err := os.MkdirAll(cfg.DataDir, 0o700); err != nil {
			return offer, err
		}
	}
	offer.Certificate, err = certificates(cfg, offer.Required, listener)
	return offer, err
}
