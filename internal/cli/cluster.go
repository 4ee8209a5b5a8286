package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/internal/clusteradmin"
)

func clusterCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cluster", Short: "Show a cluster's state, and add, drain or remove members", Args: cobra.NoArgs}
	var asJSON, force bool
	status := clusterSubcommand("status", "Show the members and the AMPs", 0, 30*time.Second,
		func(ctx context.Context, a *clusteradmin.Admin, _ []string) error { return a.Print(ctx, asJSON) })
	status.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	const patience = 10 * time.Minute
	add := clusterSubcommand("add MEMBER", "Wait for a started member to join, end its draining, and wait until the cluster has settled", 1, patience,
		func(ctx context.Context, a *clusteradmin.Admin, args []string) error { return a.Add(ctx, args[0]) })
	drain := clusterSubcommand("drain MEMBER", "Move a member's copies, duties and connections to the others", 1, patience,
		func(ctx context.Context, a *clusteradmin.Admin, args []string) error {
			return a.Drain(ctx, args[0], force)
		})
	remove := clusterSubcommand("remove MEMBER", "Take a member out for good, after draining it if it is up", 1, patience,
		func(ctx context.Context, a *clusteradmin.Admin, args []string) error {
			return a.Remove(ctx, args[0], force)
		})
	for _, sub := range []*cobra.Command{drain, remove} {
		sub.Flags().BoolVar(&force, "force", false, "do not wait for the gateways' connections to leave it")
	}
	cmd.AddCommand(status, add, drain, remove)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return cmd
}

// clusterSubcommand takes so many arguments, and then perhaps a URL.
func clusterSubcommand(use, short string, arguments int, patience time.Duration, run func(context.Context, *clusteradmin.Admin, []string) error) *cobra.Command {
	cmd := &cobra.Command{Use: use + " [postgres://URL]", Short: short, Args: cobra.RangeArgs(arguments, arguments+1)}
	connection, timeout := connectionFlags(cmd), cmd.Flags().Duration("timeout", patience, "how long to wait")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *timeout <= 0 {
			return errors.New("--timeout must be more than 0")
		}
		admin := &clusteradmin.Admin{Target: connection(), Out: os.Stdout}
		if len(args) > arguments {
			admin.Target.URL = args[arguments]
		}
		defer admin.Close()
		ctx, cancel := context.WithTimeoutCause(cmd.Context(), *timeout, fmt.Errorf("--timeout of %s has passed", *timeout))
		defer cancel()
		return run(ctx, admin, args)
	}
	return cmd
}
