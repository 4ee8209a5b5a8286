package cli

import (
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tarn-db/tarn/internal/ingest/load"
	"github.com/tarn-db/tarn/internal/ingest/reject"
	"github.com/tarn-db/tarn/internal/textfile"
)

func loadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load [postgres://URL] FILE... TABLE",
		Short: "Load CSV, JSON or Parquet files into a table, which is made if it is missing",
		Long: "Load CSV, JSON or Parquet files into a table, which is made if it is missing. A FILE may be compressed, or - for standard input.\n" +
			"A file's layout is detected; flags settle what it leaves open. If a load is interrupted, run it again: it goes on where it was.",
		Args: cobra.MinimumNArgs(2),
	}
	job := &load.Job{Out: os.Stdout, Log: os.Stderr, Terminal: term.IsTerminal(int(os.Stderr.Fd()))}
	flags, connection := cmd.Flags(), connectionFlags(cmd)
	for _, option := range textfile.Known {
		flag, set := strings.ReplaceAll(option.Name, "_", "-"), func(value string) error { return job.Text.Set(option.Name, value) }
		if strings.HasSuffix(option.Help, "true or false") {
			flags.BoolFunc(flag, option.Help, set)
		} else {
			flags.Func(flag, option.Help, set)
		}
	}
	flags.StringVar(&job.ErrorTable, "log-into", "", "log rejected rows in this `table`, which is made if it is missing")
	limit := flags.String("reject-limit", "0", "how many malformed rows to set aside, or unlimited")
	part := flags.String("commit-every", "1GB", "how much text to send between commits")
	flags.BoolVar(&job.Again, "again", false, "load a file although it, or an earlier version, was loaded into the table")
	flags.BoolVar(&job.ByPosition, "by-position", false, "match fields to columns by their order, not their names")
	flags.BoolVar(&job.IgnoreExtra, "ignore-extra", false, "leave out the fields that have no column")
	flags.BoolVar(&job.Cast, "cast", false, "round and drop leading zeros to fit the types that an earlier load inferred")
	flags.BoolVar(&job.DryRun, "dry-run", false, "say what would be done, and print the table that would be made")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if job.Target = connection(); strings.HasPrefix(args[0], "postgres://") || strings.HasPrefix(args[0], "postgresql://") {
			job.Target.URL, args = args[0], args[1:]
		}
		if job.Files, job.Table = args[:len(args)-1], args[len(args)-1]; len(job.Files) == 0 {
			return errors.New("name at least one file, and then the table")
		}
		bytes, err := humanize.ParseBytes(*part)
		if job.PartBytes = int64(min(bytes, 1<<60)); err != nil || bytes == 0 {
			return errors.New("--commit-every takes a size, such as 256MB")
		}
		rejects, invalid := reject.ParseLimit(*limit)
		if job.RejectLimit = rejects; invalid != nil {
			return invalid
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		return load.Run(ctx, job)
	}
	return cmd
}
