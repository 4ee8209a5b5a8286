package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/internal/ingest/gds"
	"github.com/tarn-db/tarn/internal/settings"
)

type gdsOptions struct {
	dir, listen string
	secret      *settings.Secret
	allowed     []string
	daemon      bool
}

func gdsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "gds -d DIR", Short: "Serve a folder to gsfs:// foreign tables, for loads and exports", Args: cobra.NoArgs,
		Long: "Serve a folder to gsfs:// foreign tables, for loads and exports. Every connection is TLS, and needs the secret. It prints its address when it is ready.",
	}
	o, flags := &gdsOptions{}, cmd.Flags()
	flags.StringVarP(&o.dir, "dir", "d", "", "the folder to serve")
	flags.StringVarP(&o.listen, "listen", "p", "127.0.0.1:5000", "the `HOST:PORT` to listen on; a port alone is on loopback")
	flags.StringSliceVarP(&o.allowed, "allow", "H", nil, "the `addresses` of the server and its nodes, such as 10.1.0.0/16 (default: loopback)")
	o.secret = settings.SecretFlag(flags, "gds-secret", "the secret; without one, it is generated in the user's configuration folder")
	abbreviateSecret(cmd, "gds-secret-file")
	logFormatFlag(cmd)
	flags.BoolVarP(&o.daemon, "daemon", "D", false, "")
	_ = flags.MarkHidden("daemon") // These fail only for a flag that does not exist.
	_ = cmd.MarkFlagRequired("dir")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return o.run(untilSignal(cmd.Context()), loggerOf(cmd)) }
	return cmd
}

func (o *gdsOptions) clients(l net.Listener) (allowed []netip.Prefix, _ error) {
	if o.allowed == nil && !l.Addr().(*net.TCPAddr).IP.IsLoopback() {
		return nil, errors.New("beyond loopback, -H must say which addresses may connect")
	} else if o.allowed == nil {
		o.allowed = []string{"127.0.0.0/8", "::1"}
	}
	for _, text := range o.allowed {
		prefix, err := netip.ParsePrefix(text)
		if address, notOne := netip.ParseAddr(text); notOne == nil {
			prefix, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("-H takes addresses such as 10.1.0.7 or 10.1.0.0/16, not %q", text)
		}
		allowed = append(allowed, prefix)
	}
	return allowed, nil
}

func (o *gdsOptions) run(ctx context.Context, log *slog.Logger) error {
	if o.daemon {
		return errors.New("-D is not supported: run tarn gds under a service manager, or with &")
	}
	if !strings.Contains(o.listen, ":") {
		o.listen = "127.0.0.1:" + o.listen
	}
	l, err := net.Listen("tcp", o.listen)
	if err != nil {
		return err
	}
	defer l.Close()
	cfg := gds.Config{Dir: o.dir, Log: log}
	if cfg.Allowed, err = o.clients(l); err != nil {
		return err
	}
	where := o.secret.String()
	if where != "" {
		cfg.Secret, err = o.secret.Read()
	} else {
		cfg.Secret, where, err = gds.Secret(true)
	}
	if err != nil {
		return fmt.Errorf("finding the secret: %w", err)
	}
	server, err := gds.NewServer(cfg)
	if err != nil {
		return err
	}
	fmt.Printf("Serving %s at gsfs://%s/ with the secret in %s\n", o.dir, l.Addr(), where)
	return server.Serve(ctx, l)
}
