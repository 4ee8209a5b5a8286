package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/internal/fabric"
	"github.com/tarn-db/tarn/internal/node"
	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/storage/objstore"
)

// These hold what should not be seen on a command line.
const (
	secretVariable = "TARN_CLUSTER_SECRET"
	storeVariable  = "TARN_OBJECT_STORE"
)

// A node's own process gets an eighth of its memory, within these bounds, and its workers the rest.
const (
	minOwnMemory  = 64 * humanize.MiByte
	maxOwnMemory  = humanize.GiByte
	minNodeMemory = minOwnMemory + pool.MinMemory
)

// nodeOptions are the flags of a compute node.
type nodeOptions struct {
	listen, dir, objectStore, secretFile string
	memory, cacheSize, spoolSize         int64
	analytic, requireTLS, withParent     bool
}

func nodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "node", Short: "Run a compute node", Args: cobra.NoArgs,
		Long: "Run a compute node, which prints its address when it is ready. It keeps only a cache, and may be stopped at any time.",
	}
	o := &nodeOptions{cacheSize: node.DefaultCacheSize}
	flags := cmd.Flags()
	flags.StringVar(&o.listen, "listen", "127.0.0.1:0", "the address of the Flight port")
	flags.StringVar(&o.dir, "dir", "tarn-node", "the folder for the cache and intermediate results")
	flags.StringVar(&o.objectStore, "object-store", "", "the URL of the primary's object store (default: $"+storeVariable+")")
	flags.StringVar(&o.secretFile, "secret-file", "", "a `file` with the cluster secret (default: $"+secretVariable+")")
	flags.Var(byteSize{&o.memory}, "memory", "memory for the node and its workers together (default: 60% of the machine's or container's)")
	flags.Var(byteSize{&o.cacheSize}, "cache-size", "disk space for the cache")
	flags.Var(byteSize{&o.spoolSize}, "spool-size", "disk space for intermediate results (default: half of what is free)")
	flags.BoolVar(&o.analytic, "analytic", false, "run fewer steps at a time, each with more memory")
	flags.BoolVar(&o.requireTLS, "require-tls", false, "require TLS on loopback too; any other connection always does")
	flags.BoolVar(&o.withParent, "with-parent", false, "exit when standard input closes")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return o.run(untilSignal(cmd.Context())) }
	return cmd
}

func (o *nodeOptions) run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if o.withParent {
		go func() {
			defer stop()
			_, _ = io.Copy(io.Discard, os.Stdin) // However it ends, the parent is gone.
		}()
	}
	config, err := o.config()
	if err != nil {
		return err
	}
	location := cmp.Or(o.objectStore, os.Getenv(storeVariable))
	if location == "" {
		return errors.New("a node needs the primary's object store: give --object-store or set " + storeVariable)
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
	<-ctx.Done()
	return running.Close()
}

// config completes the options from the environment and the machine, but for the object store.
func (o *nodeOptions) config() (config fabric.Config, err error) {
	secret := []byte(os.Getenv(secretVariable))
	if o.secretFile != "" {
		if secret, err = os.ReadFile(o.secretFile); err != nil {
			return config, fmt.Errorf("reading the cluster secret: %w", err)
		}
	}
	if secret = bytes.TrimSpace(secret); len(secret) == 0 {
		return config, errors.New("a node needs the cluster secret: give --secret-file or set " + secretVariable)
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
			Role: node.Standard, Memory: memory - own, CacheSize: o.cacheSize, Log: slog.New(slog.NewTextHandler(os.Stderr, nil)),
			Dir: filepath.Join(o.dir, "node"), // A node empties its folders, so they must not be any that the user already has.
		},
	}
	if o.analytic {
		config.Node.Role = node.Analytic
	}
	config.Node.Executable, err = os.Executable()
	return config, err
}
