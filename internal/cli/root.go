// Package cli is the command line: one file for each subcommand.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/internal/server"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// exitStatus ends a command that has said all it has to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// Main runs the command that the process's arguments name, and returns its exit status.
// Each adjust may change the configuration that the flags of serve give.
func Main(adjust ...func(*server.Config)) int {
	root := &cobra.Command{
		Use:           "tarn",
		Short:         "A lakehouse warehouse that speaks the PostgreSQL protocol",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(serveCommand(adjust), nodeCommand(), sqlCommand(), bteqCommand(), checkCommand(), loadCommand(), gdsCommand(), demoCommand())
	root.AddCommand(backupCommand(), restoreCommand())
	root.AddCommand(gatewayCommand(), clusterCommand())
	err := root.ExecuteContext(context.Background())
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "tarn:", err)
		if failure, ok := errors.AsType[*sqlerr.Error](err); ok && failure.Hint != "" {
			fmt.Fprintln(os.Stderr, failure.Hint)
		}
		return 1
	}
	return 0
}
