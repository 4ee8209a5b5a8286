package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"unicode"

	"github.com/peterh/liner"
)

// HasTerminal reports whether a person is at both standard input and standard output.
func HasTerminal() bool { return isTerminal(os.Stdin) && isTerminal(os.Stdout) }

// terminal is the source that a person types into.
type terminal struct {
	shell   *Shell
	editor  *liner.State
	history *history
	pending assembler
	// complete is the editor's completer, except while rows for COPY are typed.
	complete liner.WordCompleter
}

// Interact reads from the terminal until the user quits.
func (s *Shell) Interact(ctx context.Context) error {
	// An interrupt that comes just after its statement has ended must not end the shell.
	late := make(chan os.Signal, 1)
	signal.Notify(late, os.Interrupt)
	defer signal.Stop(late)

	t := &terminal{shell: s, editor: liner.NewLiner()}
	defer t.editor.Close()
	t.complete = func(line string, at int) (string, []string, string) {
		return complete(line, at, func(query string) []string { return s.names(ctx, query) })
	}
	t.editor.SetWordCompleter(t.complete)
	t.editor.SetTabCompletionStyle(liner.TabPrints)
	t.editor.SetCtrlCAborts(true)
	t.editor.SetMultiLineMode(true)
	t.history = openHistory(t.editor.AppendHistory, s.log)

	fmt.Fprintf(s.log, "Connected to %s as %s. \\? lists the commands, and \\q quits.\n", s.conn.Conn().RemoteAddr(), s.target.User)
	for {
		line, err := t.editor.Prompt(t.prompt())
		switch {
		case errors.Is(err, liner.ErrPromptAborted):
			t.pending = assembler{}
			t.history.endEntry()
		case errors.Is(err, io.EOF):
			fmt.Fprintln(s.log)
			return nil
		case err != nil:
			return err
		case errors.Is(t.accept(ctx, line), ErrQuit):
			return nil
		}
	}
}

// prompt is tarn=> outside a transaction, tarn=*> in one, and tarn=!> in one that failed.
// In an unfinished statement the = becomes -, or ' inside a quote or comment.
func (t *terminal) prompt() string {
	mark := "="
	switch {
	case t.pending.open:
		mark = "'"
	case !t.pending.isEmpty():
		mark = "-"
	}
	name := strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?' // The editor refuses such a prompt.
		}
		return r
	}, t.shell.target.Database)
	if t.shell.conn.IsClosed() {
		return "(not connected)" + mark + "> "
	}
	return name + mark + map[byte]string{'T': "*", 'E': "!"}[t.shell.conn.TxStatus()] + "> "
}

// accept runs what a line completes, up to the first error, which it reports and returns.
func (t *terminal) accept(ctx context.Context, line string) error {
	if t.pending.isEmpty() {
		switch strings.ToLower(strings.Trim(line, " ;")) {
		case "quit", "exit":
			line = `\q`
		case "help":
			line = `\?`
		}
	}
	t.history.addLine(line, t.pending.open)
	t.pending.dialect = t.shell.dialect()
	statements := t.pending.add(line+"\n", 1)
	if t.pending.isEmpty() {
		t.history.endEntry()
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	for _, st := range statements {
		if err := t.shell.dispatch(ctx, st, t); err != nil {
			t.report(err)
			return err
		}
	}
	return nil
}

func (t *terminal) report(err error) {
	if errors.Is(err, ErrQuit) {
		return
	}
	// Connecting again is left to the user, lest the rest of a pasted transaction run outside it.
	if fmt.Fprintln(t.shell.log, err); t.shell.conn.IsClosed() {
		fmt.Fprintln(t.shell.log, `Use \c to connect again.`)
	}
}

// copyData reads all the rows before any is sent, so that no error can interrupt the typing.
func (t *terminal) copyData() (io.Reader, error) {
	fmt.Fprintf(t.shell.log, "Enter the rows, and then %s on a line of its own.\n", endOfData)
	t.editor.SetWordCompleter(func(line string, at int) (string, []string, string) {
		text := []rune(line)
		return string(text[:at]), []string{"\t"}, string(text[at:])
	})
	defer t.editor.SetWordCompleter(t.complete)
	var rows strings.Builder
	for {
		line, err := t.editor.Prompt(">> ")
		if line == endOfData || errors.Is(err, io.EOF) {
			return strings.NewReader(rows.String()), nil
		}
		if err != nil {
			return nil, fmt.Errorf("nothing was copied: %w", err)
		}
		rows.WriteString(line + "\n")
	}
}
