package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/internal/cluster/consensus"
	"github.com/tarn-db/tarn/internal/cluster/replica"
	"github.com/tarn-db/tarn/internal/node"
	"github.com/tarn-db/tarn/internal/server"
)

const (
	defaultData   = "tarn-data"
	defaultListen = "127.0.0.1:5477"
	// passwordVariable holds the admin's password.
	passwordVariable = "TARN_ADMIN_PASSWORD"

	minMemory    = 512 * humanize.MiByte
	memoryShare  = 0.6
	maxHeapFloor = 64 * humanize.MiByte
)

// byteSize is a flag such as 4GB or 512MiB.
type byteSize struct{ bytes *int64 }

func (byteSize) Type() string { return "size" }

func (b byteSize) String() string {
	if *b.bytes == 0 {
		return ""
	}
	return humanize.IBytes(uint64(*b.bytes))
}

func (b byteSize) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil {
		return errors.New("it must be a size such as 4GB or 512MiB")
	}
	*b.bytes = int64(min(n, math.MaxInt64))
	return nil
}

// serverFlags adds the flags of a command that starts a server.
func serverFlags(cmd *cobra.Command) *server.Config {
	cfg := &server.Config{}
	cfg.CacheSize, cfg.Compute.CacheSize = node.DefaultCacheSize, node.DefaultCacheSize
	flags := cmd.Flags()
	flags.StringVar(&cfg.DataDir, "data", defaultData, "the data folder")
	flags.StringVar(&cfg.Listen, "listen", defaultListen, "the address of the PostgreSQL port")
	flags.StringVar(&cfg.HTTP, "http", "127.0.0.1:8477", "the address of the HTTP port")
	tlsFlags(cmd, cfg)
	flags.StringVar(&cfg.ObjectStore, "object-store", "", "the URL of the object store (default: a folder in the data folder)")
	flags.StringArrayVar(&cfg.Outside.Allowed, "allow-location", nil, "a folder, a remote `prefix` or an endpoint that users may read and write; repeatable")
	flags.Func("backup-location", "a `URL` at or under which superusers may keep backups; repeatable, and the first is the default", cfg.Outside.Backups.Add)
	flags.StringVar(&cfg.AuthorizationKey, "authorization-key", "", "the `file` whose secret encrypts authorizations, generated if it is missing (default: one in the data folder)")
	flags.Var(byteSize{&cfg.Memory}, "memory", "memory for the server and its workers together (default: 60% of the machine's or container's)")
	flags.Var(byteSize{&cfg.CacheSize}, "cache-size", "disk space for the cache")
	flags.BoolVar(&cfg.NoResultCache, "no-result-cache", false, "start sessions with result_cache = off")
	flags.BoolVar(&cfg.NoSelfTuning, "no-self-tuning", false, "keep the rows of all column tables as they were loaded")
	flags.BoolVar(&cfg.NoAutovacuum, "no-autovacuum", false, "merge, compact and analyse column tables only on VACUUM and ANALYZE")
	flags.Var(byteSize{&cfg.Compute.Memory}, "compute-memory", "memory for all compute nodes that the server starts (default: what --memory leaves, up to 40% of the machine's)")
	flags.Var(byteSize{&cfg.Compute.CacheSize}, "compute-cache-size", "disk space for the caches of those nodes together")
	flags.BoolVar(&cfg.Compute.Pin, "compute-pin", false, "keep each of those nodes to one core")
	flags.StringVar(&cfg.Compute.Pool, "compute-pool", "", "start no compute nodes, and use those that join at this `address`")
	return cfg
}

// machineMemory is the machine's memory, or the container's.
func machineMemory() (int64, error) {
	available, err := memlimit.FromSystem()
	if err != nil {
		return 0, fmt.Errorf("measuring memory: %w (give the sizes as flags)", err)
	}
	if limit, err := memlimit.FromCgroup(); err == nil {
		available = min(available, limit)
	}
	return int64(available), nil
}

// defaultMemory is a share of the machine's.
func defaultMemory() (int64, error) {
	available, err := machineMemory()
	return max(int64(float64(available)*memoryShare), minMemory), err
}

// defaultComputeMemory is what the server's own memory leaves of the machine's, but no more than it leaves by default.
func defaultComputeMemory(server int64) (int64, error) {
	available, err := machineMemory()
	return max(available-max(server, int64(float64(available)*memoryShare)), 0), err
}

// startServer completes the configuration from the machine and starts serving.
func startServer(ctx context.Context, cfg server.Config, log *slog.Logger) (_ *server.Server, err error) {
	if cfg.Memory == 0 {
		if cfg.Memory, err = defaultMemory(); err != nil {
			return nil, err
		}
	}
	if cfg.Memory < minMemory {
		return nil, fmt.Errorf("--memory must be at least %s", humanize.IBytes(minMemory))
	}
	if cfg.Compute.Memory == 0 {
		if cfg.Compute.Memory, err = defaultComputeMemory(cfg.Memory); err != nil {
			return nil, err
		}
	}
	if cfg.Executable == "" {
		if cfg.Executable, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	cfg.Log = log
	// The rest of this process's share is for its code and the row store's cache, which are outside Go's heap.
	debug.SetMemoryLimit(cfg.CoordinatorMemory() * 3 / 4)
	heapFloor = make([]byte, min(cfg.CoordinatorMemory()/32, maxHeapFloor))
	return server.Start(ctx, cfg)
}

// heapFloor is never touched, and so takes no memory. It makes the heap look larger to the
// collector, which would otherwise run many times a second over the small heap of keyed requests.
var heapFloor []byte //nolint:unused // It has only to exist.

// untilSignal returns a context that ends at the first interrupt. A second one kills the process.
func untilSignal(parent context.Context) context.Context {
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx
}

func serveCommand(adjust []func(*server.Config)) *cobra.Command {
	cmd := &cobra.Command{Use: "serve", Short: "Run the server", Args: cobra.NoArgs}
	cfg := serverFlags(cmd)
	readSecrets := serverSecrets(cmd, cfg)
	logFormatFlag(cmd)
	peerFlags(cmd.Flags(), &cfg.Cluster)
	kubernetesFlags(cmd.Flags(), &cfg.Compute.Kubernetes)
	flight := cmd.Flags().String("flight", "", "the `address` of the Arrow Flight SQL port (default: none)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, log := untilSignal(cmd.Context()), loggerOf(cmd)
		for _, change := range adjust {
			change(cfg)
		}
		if err := completePeers(&cfg.Cluster); err != nil {
			return err
		}
		if err := readSecrets(); err != nil {
			return err
		}
		for {
			switch err := serve(ctx, *cfg, *flight, log); {
			case errors.Is(err, consensus.ErrBehind):
				log.Warn("starting again, to fetch what the cluster's log no longer has")
			case ctx.Err() != nil && errors.Is(err, context.Cause(ctx)):
				return nil // It was still waiting for the other members.
			default:
				return err
			}
		}
	}
	return cmd
}

// serve runs a server until ctx ends, or its cluster has no more use for it as it is.
func serve(ctx context.Context, cfg server.Config, flight string, log *slog.Logger) error {
	running, err := startServer(ctx, cfg, log)
	if err != nil {
		return err
	}
	if cfg.Log = log; flight != "" {
		address, err := running.ServeFlight(cfg, flight)
		if err != nil {
			return errors.Join(err, running.Close())
		}
		log.Info("serving Flight SQL", "address", address.String())
	}
	log.Info("ready", "listen", running.SQLAddress.String(), "http", running.HTTPAddress.String(), "data", cfg.DataDir)
	select {
	case <-ctx.Done():
	case <-running.Life().Done():
		err = context.Cause(running.Life())
	}
	if errors.Is(err, replica.ErrRemoved) {
		log.Info("this member has been removed from its cluster")
		err = nil
	}
	log.Info("shutting down")
	return errors.Join(err, running.Close())
}
