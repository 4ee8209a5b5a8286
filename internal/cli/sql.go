package cli

import (
	"context"
	"errors"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/internal/server"
	"github.com/tarn-db/tarn/internal/shell"
)

const defaultDatabase = "tarn"

// localTarget is the admin's way into the server that has this address and data folder.
func localTarget(address, dataDir string) shell.Target {
	host, port, _ := net.SplitHostPort(address) // It is a constant, or a listener's.
	return shell.Target{
		Defaults:      shell.Address{Host: host, Port: port, User: server.Admin, Database: defaultDatabase},
		AdminPassword: os.Getenv(passwordVariable),
		PasswordFile:  server.PasswordFile(dataDir),
	}
}

// connectionFlags adds the flags of a client, and returns what gives their target once they are parsed.
func connectionFlags(cmd *cobra.Command) func() shell.Target {
	var address shell.Address
	flags, usual := cmd.Flags(), localTarget(defaultListen, defaultData).Defaults
	flags.StringVar(&address.Host, "host", "", "the server's host (default "+usual.Host+")")
	flags.StringVarP(&address.Port, "port", "p", "", "the server's port (default "+usual.Port+")")
	flags.StringVarP(&address.User, "user", "U", "", "the user (default "+usual.User+")")
	flags.StringVarP(&address.Database, "database", "d", "", "the database (default "+usual.Database+")")
	data := flags.String("data", defaultData, "the data folder of a local server, where its generated password is")
	return func() shell.Target {
		target := localTarget(defaultListen, *data)
		target.Address, target.Program = address, cmd.CommandPath()
		return target
	}
}

// input is a -c or a -f.
type input struct {
	run      func(*shell.Shell, context.Context, string) error
	argument string
}

func sqlCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sql [postgres://URL]",
		Short: "Run SQL: in a shell, or from arguments, files or standard input",
		Args:  cobra.MaximumNArgs(1),
	}
	var (
		options shell.Options
		inputs  []input
	)
	// Both flags add to one list, so that they run in the order given.
	adding := func(run func(*shell.Shell, context.Context, string) error) func(string) error {
		return func(argument string) error {
			inputs = append(inputs, input{run, argument})
			return nil
		}
	}
	flags, connection := cmd.Flags(), connectionFlags(cmd)
	flags.FuncP("command", "c", "run this `SQL` or backslash command; may be repeated", adding((*shell.Shell).Run))
	flags.FuncP("file", "f", "run this `file`, or - for standard input; may be repeated", adding((*shell.Shell).RunFile))
	flags.Var(&options.Format, "format", "how rows are printed")
	flags.BoolVar(&options.Exact, "exact", false, "in CSV, leave alone the text that a spreadsheet would run as a formula")
	flags.BoolVar(&options.Timing, "timing", false, "show how long each statement takes (default: in the shell only)")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		target := connection()
		if len(args) == 1 {
			target.URL = args[0]
		}
		interactive := inputs == nil && shell.HasTerminal()
		if !flags.Changed("timing") {
			options.Timing = interactive
		}
		sh, err := shell.Open(cmd.Context(), target, options)
		if err != nil {
			return err
		}
		defer sh.Close()
		if interactive {
			return sh.Interact(cmd.Context())
		}
		return runInputs(cmd.Context(), sh, inputs)
	}
	return cmd
}

func runInputs(ctx context.Context, sh *shell.Shell, inputs []input) error {
	if inputs == nil {
		inputs = []input{{(*shell.Shell).RunFile, "-"}}
	}
	for _, in := range inputs {
		if err := in.run(sh, ctx, in.argument); errors.Is(err, shell.ErrQuit) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}
