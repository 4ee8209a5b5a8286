package cli

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/internal/cluster/gateway"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/cluster/relay"
	"github.com/tarn-db/tarn/internal/fabric"
	"github.com/tarn-db/tarn/internal/server"
)

func gatewayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gateway --members HOST:PORT,...",
		Short: "Run a Session Manager, which shares connections among a cluster's members and moves them",
		Args:  cobra.NoArgs,
	}
	var front server.Config
	var cfg gateway.Config
	flags, given := cmd.Flags(), clusterSecretFlag(cmd)
	logFormatFlag(cmd)
	flags.StringVar(&front.Listen, "listen", defaultListen, "the address of the PostgreSQL port")
	flags.StringSliceVar(&cfg.Members, "members", nil, "the SQL `addresses` of some members; the gateway learns the others")
	flags.DurationVar(&cfg.Wait, "wait", 15*time.Second, "how long a connection waits for a member that can take it")
	flags.StringVar(&front.DataDir, "data", defaultData, "the folder for a self-signed certificate")
	tlsFlags(cmd, &front)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		secret, err := neededClusterSecret(given, "a gateway")
		if err != nil {
			return err
		}
		if err := (fabric.Credentials{Secret: secret}).Validate(); err != nil {
			return fmt.Errorf("%w (%s, as for the members)", err, given.Sources())
		}
		if len(cfg.Members) == 0 {
			return errors.New("--members must name at least one member's SQL address")
		}
		for _, address := range cfg.Members {
			if _, _, err := net.SplitHostPort(address); err != nil {
				return fmt.Errorf("--members: %w", err)
			}
		}
		listener, err := net.Listen("tcp", front.Listen)
		if err != nil {
			return fmt.Errorf("%w (--listen chooses another address)", err)
		}
		defer listener.Close()
		ctx, log := untilSignal(cmd.Context()), loggerOf(cmd)
		front.Log, cfg.Log, cfg.End = log, log, relay.NewEnd(secret, member.Release(), front.RequireTLS)
		if cfg.TLS, err = server.ClientTLS(front, listener); err != nil {
			return err
		}
		log.Info("ready", "listen", listener.Addr().String())
		gateway.Serve(ctx, listener, cfg)
		return nil
	}
	return cmd
}
