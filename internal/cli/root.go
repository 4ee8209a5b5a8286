// Package cli is the command line: one file for each subcommand.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tarn-db/tarn/internal/server"
	"github.com/tarn-db/tarn/internal/settings"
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
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	// The demo is not among these: it must not take a real server's folder or store from the environment.
	servers := []*cobra.Command{serveCommand(adjust), nodeCommand(), gatewayCommand(), gdsCommand()}
	settings.Enable(func(cmd *cobra.Command, message string) { loggerOf(cmd).Warn(message) }, servers...)
	root.AddCommand(servers...)
	root.AddCommand(sqlCommand(), bteqCommand(), checkCommand(), loadCommand(), demoCommand())
	root.AddCommand(backupCommand(), restoreCommand(), clusterCommand(), versionCommand())
	root.SetFlagErrorFunc(suggestFlag)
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

func suggestFlag(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return fmt.Errorf("%w%s", err, settings.Suggestion(cmd, unknown.GetSpecifiedName(), "--"))
	}
	return err
}
