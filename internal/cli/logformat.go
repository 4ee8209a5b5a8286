package cli

import (
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
)

// logFormat is the flag that says how a server writes its log.
type logFormat string

func logFormatFlag(cmd *cobra.Command) *logFormat {
	format := new(logFormat("text"))
	cmd.Flags().Var(format, "log-format", "the format of the log: text or json")
	return format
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

func (f *logFormat) logger() *slog.Logger {
	if *f == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, nil))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, nil))
}
