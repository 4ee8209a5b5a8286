package cli

import (
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/tarn-db/tarn/internal/cluster/replica"
)

// peerFlags adds the flags that make a server a member of a cluster.
func peerFlags(flags *pflag.FlagSet, c *replica.Config) {
	flags.StringVar(&c.Listen, "peer-listen", "", "the `address` of the port for the other members of a cluster")
	flags.StringVar(&c.Advertise, "peer-advertise", "", "the `address` at which they reach that port (default: --peer-listen, with this machine's name for a wildcard)")
	flags.StringSliceVar(&c.Peers, "peers", nil, "the `addresses` of a new cluster's members, or of some members of one to join")
	flags.DurationVar(&c.RebuildAfter, "rebuild-after", time.Minute, "how long a member may be down before its copies are made elsewhere")
}

// completePeers checks those flags, and fills in the defaults.
func completePeers(c *replica.Config) error {
	switch {
	case c.Listen == "" && len(c.Peers) == 0 && c.Advertise == "":
		return nil
	case c.Listen == "" || len(c.Peers) == 0:
		return errors.New("a member of a cluster needs both --peer-listen and --peers")
	case c.RebuildAfter <= 0:
		return errors.New("--rebuild-after must be positive")
	}
	if c.Advertise == "" {
		c.Advertise = c.Listen
	}
	seen := map[string]bool{}
	for i, address := range append([]string{c.Advertise}, c.Peers...) {
		if _, port, err := net.SplitHostPort(address); err != nil || port == "" || port == "0" {
			return fmt.Errorf("%q cannot be a member's address, which is HOST:PORT with a fixed port", address)
		} else if seen[address] {
			return fmt.Errorf("--peers names %s twice", address)
		}
		seen[address] = i > 0
	}
	if host, port, _ := net.SplitHostPort(c.Advertise); host == "" || net.ParseIP(host).IsUnspecified() {
		name, err := os.Hostname()
		c.Advertise = net.JoinHostPort(name, port)
		return err
	}
	return nil
}
