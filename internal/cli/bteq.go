package cli

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/internal/bteq"
)

func bteqCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bteq [postgres://URL] [SCRIPT]",
		Short: "Run a BTEQ script, from a file or standard input",
		Long: "Run a BTEQ script, from a file or standard input. A host or port that is given here takes the place of the one in .LOGON.\n" +
			"The exit status is that of .QUIT, or else the highest severity met.",
		Args: cobra.MaximumNArgs(2),
	}
	connection := connectionFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		options := bteq.Options{Target: connection(), Out: os.Stdout, Log: os.Stderr}
		if len(args) == 2 || len(args) == 1 && strings.Contains(args[0], "://") {
			options.Target.URL, args = args[0], args[1:]
		}
		name, input := "stdin", os.Stdin
		if len(args) == 1 && args[0] != "-" {
			name = args[0]
			if input, err = os.Open(name); err != nil {
				return err
			}
			defer input.Close()
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop) // A second signal ends a job that is waiting for its input.
		return exitStatus(bteq.Run(ctx, options, name, input))
	}
	return cmd
}
