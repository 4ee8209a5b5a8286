package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/internal/check"
	"github.com/tarn-db/tarn/internal/sql/dialect"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [--dialect td] FOLDER|FILE...",
		Short: "List what Tarn would refuse or treat differently in files of SQL; needs no server",
		Args:  cobra.MinimumNArgs(1),
	}
	choices := strings.ToLower(strings.Join(dialect.Names, ", "))
	name := cmd.Flags().String("dialect", "td", "one of "+choices)
	cmd.RunE = func(_ *cobra.Command, paths []string) error {
		d, known := dialect.Named(*name)
		if !known {
			return fmt.Errorf("--dialect takes one of %s", choices)
		}
		checker := check.New(d)
		for _, path := range paths {
			if err := checker.Add(path); err != nil {
				return err
			}
		}
		runs, err := checker.Report(os.Stdout)
		if err == nil && !runs {
			return exitStatus(1)
		}
		return err
	}
	return cmd
}
