// Package cli is the command line: one file for each subcommand.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Main runs the command that the process's arguments name, and returns its exit status.
func Main() int {
	root := &cobra.Command{
		Use:           "tarn",
		Short:         "A lakehouse warehouse that speaks the PostgreSQL protocol",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(serveCommand(), nodeCommand(), sqlCommand(), loadCommand(), gdsCommand(), demoCommand())
	if err := root.ExecuteContext(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "tarn:", err)
		if failure, ok := errors.AsType[*sqlerr.Error](err); ok && failure.Hint != "" {
			fmt.Fprintln(os.Stderr, failure.Hint)
		}
		return 1
	}
	return 0
}
