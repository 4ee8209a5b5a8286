package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tarn-db/tarn/internal/demo"
	"github.com/tarn-db/tarn/internal/server"
	"github.com/tarn-db/tarn/internal/shell"
)

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "demo", Short: "Run a server, load a retail data set and show some queries", Args: cobra.NoArgs}
	cfg, flags := serverFlags(cmd), cmd.Flags()
	readSecrets, data := serverSecrets(cmd, cfg), flags.Lookup("data")
	cfg.DataDir, data.DefValue, data.Usage = "", "", "the data folder (default: a temporary one, removed at exit)"
	exit := flags.Bool("exit", false, "stop after the tour, instead of serving until interrupted")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := readSecrets(); err != nil {
			return err
		}
		// A closed terminal or pipe must not leave the temporary folder behind.
		signal.Ignore(syscall.SIGPIPE)
		ctx, stop := signal.NotifyContext(untilSignal(cmd.Context()), syscall.SIGHUP)
		defer stop()
		if cfg.DataDir == "" {
			if cfg.DataDir, err = os.MkdirTemp("", "tarn-demo-"); err != nil {
				return err
			}
			defer func() { err = errors.Join(err, os.RemoveAll(cfg.DataDir)) }()
		}
		if cfg.DataDir, err = filepath.Abs(cfg.DataDir); err != nil {
			return err
		}
		if !flags.Changed("listen") {
			cfg.Listen = orFreePort(cfg.Listen)
		}
		if !flags.Changed("http") {
			cfg.HTTP = orFreePort(cfg.HTTP)
		}
		return runDemo(ctx, *cfg, *exit)
	}
	return cmd
}

// orFreePort returns address if it can be listened on, and else its host with any port.
func orFreePort(address string) string {
	probe, err := net.Listen("tcp", address)
	if err != nil {
		host, _, _ := net.SplitHostPort(address) // It is a constant.
		return net.JoinHostPort(host, "0")
	}
	probe.Close()
	return address
}

func runDemo(ctx context.Context, cfg server.Config, exit bool) (err error) {
	running, err := startServer(ctx, cfg, slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, running.Close()) }()
	target := localTarget(running.SQLAddress.String(), cfg.DataDir)
	target.AdminPassword = cfg.AdminPassword
	if net.ParseIP(target.Defaults.Host).IsUnspecified() {
		target.Defaults.Host = "127.0.0.1"
	}
	fmt.Printf("Tarn is serving on %s, with its data in %s.\n", running.SQLAddress, cfg.DataDir)

	sh, err := shell.Open(ctx, target, shell.Options{Timing: true})
	if err != nil {
		return err
	}
	err = demo.Run(ctx, sh, os.Stdout)
	sh.Close()
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case err != nil || exit:
		return err
	}
	printHowToConnect(target, cfg.DataDir, running.HTTPAddress)
	<-ctx.Done()
	return nil
}

func printHowToConnect(target shell.Target, dataDir string, console net.Addr) {
	at, password := target.Defaults, `"$`+passwordVariable+`"`
	own := "tarn sql"
	if _, err := os.Stat(target.PasswordFile); err == nil {
		password = `"$(cat ` + shellWord(target.PasswordFile) + `)"`
		own += " --data " + shellWord(dataDir)
	} else {
		own = passwordVariable + "=" + password + " " + own
	}
	if net.JoinHostPort(at.Host, at.Port) != defaultListen {
		own += " --host " + at.Host + " --port " + at.Port
	}
	fmt.Printf("\n== Your turn\n\nThe tables are in schema demo. From another terminal, run either of:\n\n  %s\n", own)
	fmt.Printf("  PGPASSWORD=%s psql -h %s -p %s -U %s %s\n", password, at.Host, at.Port, at.User, at.Database)
	fmt.Printf("\nOr open the console, at %s in a browser, and log in as %s with that password.\n", console, at.User)
	fmt.Println("\nServing until Ctrl-C.")
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// shellWord quotes text for a POSIX shell, if it needs that.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
