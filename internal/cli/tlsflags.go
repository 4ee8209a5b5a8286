package cli

import (
	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/internal/server"
)

// tlsFlags adds the flags of a command that has a port for clients.
func tlsFlags(cmd *cobra.Command, cfg *server.Config) {
	flags := cmd.Flags()
	flags.StringVar(&cfg.Certificate, "tls-cert", "", "a PEM `file` with the TLS certificate and its chain (default: a self-signed one, if TLS is required)")
	flags.StringVar(&cfg.Key, "tls-key", "", "a PEM `file` with the certificate's key")
	flags.BoolVar(&cfg.RequireTLS, "require-tls", false, "require TLS on loopback too; a port that listens beyond it always does")
}
