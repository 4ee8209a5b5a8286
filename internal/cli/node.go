package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/internal/compute/provision"
	"github.com/tarn-db/tarn/internal/fabric"
	"github.com/tarn-db/tarn/internal/node"
	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/settings"
	"github.com/tarn-db/tarn/internal/storage/objstore"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// A node's own process gets an eighth of its memory, within these bounds, and its workers the rest.
const (
	minOwnMemory  = 64 * humanize.MiByte
	maxOwnMemory  = humanize.GiByte
	minNodeMemory = minOwnMemory + pool.MinMemory
)

// nodeOptions are the flags of a compute node.
type nodeOptions struct {
	listen, dir, objectStore         string
	secret                           *settings.Secret
	join, advertise                  string
	memory, cacheSize, spoolSize     int64
	analytic, requireTLS, withParent bool
}

func nodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "node", Short: "Run a compute node", Args: cobra.NoArgs,
		Long: "Run a compute node, which prints its address when it is ready. It keeps only a cache, and may be stopped at any time.",
	}
	o := &nodeOptions{cacheSize: node.DefaultCacheSize}
	flags := cmd.Flags()
	flags.StringVar(&o.listen, "listen", "127.0.0.1:0", "the address of the Flight port")
	flags.StringVar(&o.join, "join", "", "join the pool at this `address`, the primary's --compute-pool; for a cluster, those of all members, with commas between")
	flags.StringVar(&o.advertise, "advertise", "", "the `address` at which the primary and other nodes reach this one (default: that of --listen)")
	flags.StringVar(&o.dir, "dir", "tarn-node", "the folder for the cache and intermediate results")
	flags.StringVar(&o.objectStore, "object-store", "", "the URL of the primary's object store (default: what --join is told)")
	o.secret = clusterSecretFlag(cmd)
	abbreviateSecret(cmd, "cluster-secret-file")
	logFormatFlag(cmd)
	flags.Var(byteSize{&o.memory}, "memory", "memory for the node and its workers together (default: 60% of the machine's or container's)")
	flags.Var(byteSize{&o.cacheSize}, "cache-size", "disk space for the cache")
	flags.Var(byteSize{&o.spoolSize}, "spool-size", "disk space for intermediate results (default: half of what is free)")
	flags.BoolVar(&o.analytic, "analytic", false, "run fewer steps at a time, each with more memory")
	flags.BoolVar(&o.requireTLS, "require-tls", false, "require TLS on loopback too; any other connection always does")
	flags.BoolVar(&o.withParent, "with-parent", false, "exit when standard input closes")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return o.run(untilSignal(cmd.Context()), loggerOf(cmd)) }
	return cmd
}

func (o *nodeOptions) run(ctx context.Context, log *slog.Logger) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if o.withParent {
		go func() {
			defer stop()
			governor.Follow(os.Stdin)
		}()
	}
	config, err := o.config(log)
	if err != nil {
		return err
	}
	location := o.objectStore
	joiner := provision.Joiner{Pool: o.join, Credentials: config.Credentials, Log: config.Node.Log}
	switch {
	case o.join == "" && o.advertise != "":
		return errors.New("--advertise has no use without --join")
	case o.join == "" && location == "":
		return errors.New("a node needs the primary's object store: give --join or --object-store, or set " + provision.ObjectStoreVariable)
	case location == "":
		if location, err = joiner.ObjectStore(ctx); err != nil || ctx.Err() != nil {
			return err
		}
	}
	if config.Node.Objects, err = objstore.Open(ctx, location); err != nil {
		return err
	}
	defer config.Node.Objects.Close()
	running, err := fabric.Serve(config)
	if err != nil {
		return err
	}
	fmt.Println(running.Address())
	if o.join == "" {
		<-ctx.Done()
	} else {
		err = joiner.Stay(ctx, cmp.Or(o.advertise, running.Address()), o.analytic)
	}
	return errors.Join(err, running.Close())
}

// config completes the options from the machine, but for the object store.
func (o *nodeOptions) config(log *slog.Logger) (config fabric.Config, err error) {
	secret, err := neededClusterSecret(o.secret, "a node")
	if err != nil {
		return config, err
	}
	memory := o.memory
	if memory == 0 {
		if memory, err = defaultMemory(); err != nil {
			return config, err
		}
	}
	if memory < minNodeMemory {
		return config, fmt.Errorf("--memory must be at least %s", humanize.IBytes(minNodeMemory))
	}
	own := min(max(memory/8, minOwnMemory), maxOwnMemory)
	debug.SetMemoryLimit(own)
	config = fabric.Config{
		Listen: o.listen, Credentials: fabric.Credentials{Secret: secret, RequireTLS: o.requireTLS}, SpoolMemory: own / 4, SpoolDisk: o.spoolSize,
		Node: node.Config{
			Role: node.Standard, Memory: memory - own, CacheSize: o.cacheSize, Log: log,
			Dir: filepath.Join(o.dir, "node"), // A node empties its folders, so they must not be any that the user already has.
		},
	}
	if o.analytic {
		config.Node.Role = node.Analytic
	}
	config.Node.Executable, err = os.Executable()
	return config, err
}
