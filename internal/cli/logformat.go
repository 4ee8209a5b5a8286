package cli

import (
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
)

// logFormat is the flag that says how a server writes its log.
type logFormat string

func logFormatFlag(cmd *cobra.Command) {
	cmd.Flags().Var(new(logFormat("text")), "log-format", "the format of the log: text or json")
}

func (*logFormat) Type() string { return "format" }

func (f *logFormat) String() string { return string(*f) }

func (f *logFormat) Set(text string) error {
	if text != "text" && text != "json" {
		return errors.New("it must be text or json")
	}
	*f = logFormat(text)
	return nil
}

// loggerOf returns the log of a command that has that flag.
func loggerOf(cmd *cobra.Command) *slog.Logger {
	if cmd.Flag("log-format").Value.String() == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, nil))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, nil))
}
