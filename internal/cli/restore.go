package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/internal/backup"
	"github.com/tarn-db/tarn/internal/server"
	"github.com/tarn-db/tarn/internal/sql/parser"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore [postgres://URL]",
		Short: "Restore a backup into an empty data folder, or one table of it into a running server",
		Long: "Restore a backup into an empty data folder (--data) and object store, from which a server or a cluster's first member then starts.\n" +
			"With --table, restore one table into a running server or cluster instead.",
		Args: cobra.MaximumNArgs(1),
	}
	flags, connection := cmd.Flags(), connectionFlags(cmd)
	flags.Lookup("data").Usage = "the data folder to make; with --table, that of a local server, where its generated password is"
	from := flags.String("from", "", "the `URL` of the backups (with --table, default: the server's first --backup-location)")
	name := flags.String("backup", "", "the backup's `name` (default: the latest)")
	objects := flags.String("object-store", "", "the `URL` of the new object store (default: a folder in the data folder)")
	key := flags.String("authorization-key", "", "a copy of the `file` whose secret encrypted the authorizations")
	table := flags.String("table", "", "restore only this table, written as in SQL: [[database.]schema.]`name`")
	as := flags.String("as", "", "give the table this `name`")
	noKeys := flags.Bool("without-foreign-keys", false, "leave out the table's foreign keys")
	for _, whole := range []string{"object-store", "authorization-key"} {
		cmd.MarkFlagsMutuallyExclusive("table", whole)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *table == "" {
			if *from == "" || *as != "" || *noKeys || len(args) > 0 {
				return errors.New("give --from and --data to restore everything, or --table to restore a table into a server")
			}
			return restoreAll(untilSignal(cmd.Context()), *from, *name, *key, backup.Target{DataDir: flags.Lookup("data").Value.String(), ObjectStore: *objects})
		}
		statement := "RESTORE FROM BACKUP" + clause("", *name) + clause(" AT", *from) + " TABLE " + *table
		if *as != "" {
			statement += " AS " + *as
		}
		if *noKeys {
			statement += " WITHOUT FOREIGN KEYS"
		}
		if parsed, err := parser.Parse(statement); err != nil || len(parsed) != 1 {
			return errors.New("--table and --as each take a table's name, as it is written in SQL")
		}
		target := connection()
		if len(takeServerURL(&target, args)) > 0 {
			return errors.New("the argument is not a postgres:// URL")
		}
		return runStatement(cmd.Context(), target, statement)
	}
	return cmd
}

func restoreAll(ctx context.Context, location, name, keyFile string, to backup.Target) error {
	a, s, m, err := openBackup(ctx, location, name)
	if err != nil {
		return err
	}
	if keyFile != "" {
		if to.Key, err = os.ReadFile(keyFile); err != nil {
			return err
		}
		to.Key = bytes.TrimSpace(to.Key)
	}
	if err := backup.Restore(ctx, a, m, to); err != nil {
		return err
	}
	fmt.Printf("Restored backup %s, as of %s, into %s.\n", s.Name, s.Snapshot.Format(time.RFC3339), to.DataDir)
	if to.Key != nil {
		return server.KeepAuthorizationKey(to.DataDir, to.Key)
	} else if m.Authorization != nil {
		fmt.Fprintln(os.Stderr, "Its authorizations need their key: start the server with --authorization-key, or give them again with REPLACE AUTHORIZATION.")
	}
	return nil
}
