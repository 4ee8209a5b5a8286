package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/internal/backup/archive"
	"github.com/tarn-db/tarn/internal/shell"
	"github.com/tarn-db/tarn/internal/sql/deparse"
)

// statementCommand makes cmd run one statement on a server. The first argument may be the server's URL, and build gets the rest.
func statementCommand(cmd *cobra.Command, arguments int, build func(args []string) string) *cobra.Command {
	connection := connectionFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		target := connection()
		if args = takeServerURL(&target, args); len(args) != arguments {
			return errors.New("usage: " + cmd.UseLine())
		}
		return runStatement(cmd.Context(), target, build(args))
	}
	return cmd
}

func runStatement(ctx context.Context, target shell.Target, statement string) error {
	sh, err := shell.Open(ctx, target, shell.Options{})
	if err != nil {
		return err
	}
	defer sh.Close()
	return sh.Run(ctx, statement)
}

func takeServerURL(target *shell.Target, args []string) []string {
	if len(args) > 0 && (strings.HasPrefix(args[0], "postgres://") || strings.HasPrefix(args[0], "postgresql://")) {
		target.URL, args = args[0], args[1:]
	}
	return args
}

// clause returns some words and a string, or nothing if that is empty.
func clause(words, text string) string {
	if text == "" {
		return ""
	}
	return words + " " + deparse.String(text)
}

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "backup [postgres://URL]", Short: "Take a backup of a running server or cluster; schedule, list, verify or drop backups"}
	cmd.Args = cobra.ArbitraryArgs
	to := cmd.Flags().String("to", "", "a `URL` at or under one of the server's --backup-location (default: the first of them)")
	incremental := cmd.Flags().Bool("incremental", false, "store only what has changed since the last backup there")
	cmd.AddCommand(scheduleCommand(), listCommand(), verifyCommand(), statementCommand(
		&cobra.Command{Use: "drop [postgres://URL] NAME", Short: "Delete a backup"}, 1,
		func(args []string) string { return clause("DROP BACKUP", args[0]) }))
	return statementCommand(cmd, 0, func([]string) string {
		if *incremental {
			return "BACKUP INCREMENTAL" + clause(" TO", *to)
		}
		return "BACKUP" + clause(" TO", *to)
	})
}

func scheduleCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "schedule [postgres://URL]", Short: "Have the server take backups by itself, and delete the old ones"}
	flags := cmd.Flags()
	to := flags.String("to", "", "where to put them, as for tarn backup")
	every := flags.String("every", "8 hours", "the `interval` between backups")
	fullEvery := flags.String("full-every", "7 days", "the `interval` between full ones; the others are incremental")
	keep := flags.String("keep", "7 days", "the `interval` for which each is kept")
	off := flags.Bool("off", false, "end the schedule, and keep its backups")
	return statementCommand(cmd, 0, func([]string) string {
		if *off {
			return "BACKUP SCHEDULE OFF"
		}
		return "BACKUP SCHEDULE" + clause(" TO", *to) + clause(" EVERY", *every) + clause(" FULL EVERY", *fullEvery) + clause(" KEEP", *keep)
	})
}

func listCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list URL", Short: "List the whole backups at a location, without a server", Args: cobra.ExactArgs(1)}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a, err := archive.Open(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		all, err := a.List(cmd.Context())
		out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(out, "NAME\tKIND\tSNAPSHOT\tTOTAL\tSTORED\tBASE")
		for _, s := range all {
			fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\t%s\n", s.Name, s.Kind(), s.Snapshot.Format(time.RFC3339), spellSize(s.TotalBytes), spellSize(s.StoredBytes), s.Base)
		}
		return errors.Join(err, out.Flush())
	}
	return cmd
}

func spellSize(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// openBackup reads the manifest of a backup or, without a name, of the latest.
func openBackup(ctx context.Context, location, name string) (a *archive.Archive, s archive.Summary, m *archive.Manifest, err error) {
	if a, err = archive.Open(ctx, location); err == nil {
		s, err = a.Find(ctx, name)
	}
	if err == nil {
		m, err = a.Manifest(ctx, s)
	}
	return a, s, m, err
}

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "verify URL [NAME]", Short: "Read and check all that a backup, or the latest, needs, without a server", Args: cobra.RangeArgs(1, 2),
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a, s, m, err := openBackup(cmd.Context(), args[0], strings.Join(args[1:], ""))
		if err != nil {
			return err
		}
		objects, err := a.Verify(cmd.Context(), m)
		if err == nil {
			fmt.Printf("Backup %s is whole: %s in %d objects.\n", s.Name, spellSize(s.TotalBytes), objects)
		}
		return err
	}
	return cmd
}
