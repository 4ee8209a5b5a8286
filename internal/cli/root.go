// Package cli is the command line: one file for each subcommand.
package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

// Main runs the command that the process's arguments name, and returns its exit status.
func Main() int {
	root := &cobra.Command{
		Use:           "tarn",
		Short:         "A lakehouse warehouse that speaks the PostgreSQL protocol",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(serveCommand(), sqlCommand(), demoCommand())
	if err := root.ExecuteContext(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "tarn:", err)
		return 1
	}
	return 0
}
