package bteq

import (
	"context"
	"errors"
	"math"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/bteq/script"
)

// action is what a command does, once it has been read whole.
type action func(ctx context.Context, j *job) error

// change makes the action of a command that cannot fail.
func change(apply func(j *job)) action {
	return func(_ context.Context, j *job) error {
		apply(j)
		return nil
	}
}

var nothing = change(func(*job) {})

// command is a dot command that has been read.
type command struct {
	name string
	run  action
	// These say what it does to a job that is passing over commands.
	label      string
	opensBlock bool

	request string // The SQL after THEN, if any.
	caution string // How it differs from BTEQ's, if it does.
}

// parseCommand reads a command, with or without its dot.
func parseCommand(text string) (command, error) {
	w := &words{rest: text}
	c := w.command()
	if w.has(";"); w.skip() != "" {
		w.expected("the end of the command")
	}
	return c, w.err
}

// CheckCommand reads a dot command without running it. It returns any request in it, and how it differs from BTEQ's.
func CheckCommand(text string) (request, caution string, err error) {
	c, err := parseCommand(text)
	return c.request, c.caution, err
}

func (w *words) command() command {
	if w.has("=") {
		return command{name: "=", run: w.again()}
	}
	w.has(".")
	w.has("SET")
	c := command{name: w.word()}
	switch c.name {
	case "IF":
		w.conditional(&c)
	case "ELSEIF", "ELSE", "ENDIF":
		c.run = w.branch(c.name)
	case "LABEL":
		c.label, c.run = w.label(), nothing
	case "GOTO":
		label := w.label()
		c.run = change(func(j *job) { j.seeking, j.blocks = label, nil })
	case "QUIT", "EXIT":
		c.run = w.quit()
	case "LOGON":
		c.run = w.logon()
	case "LOGOFF":
		c.run = change((*job).logoff)
	case "RUN":
		c.run = w.runFile()
	case "COMPILE":
		c.run = w.compile()
	case "EXPORT":
		c.run = w.export()
	case "IMPORT":
		c.run = w.importFile()
	case "REPEAT":
		c.run = w.repeat()
	case "REMARK":
		text := strings.ReplaceAll(w.quoted(), "//", "\n")
		c.run = change(func(j *job) { j.printf("%s\n", text) })
	case "OS":
		c.run = shellCommand(w.line())
	case "HANG":
		c.run = w.hang()
	default:
		w.setting(&c)
	}
	return c
}

func (w *words) label() string {
	name := w.word()
	if name == "" {
		w.expected("a label")
	}
	return name
}

func (w *words) quit() action {
	code := statusValues["ERRORLEVEL"]
	if !w.atEnd() {
		code = w.operand()
	}
	return func(_ context.Context, j *job) error { return exit(code(&j.status)) }
}

func (w *words) runFile() action {
	path, skip := w.file(), int64(0)
	if w.has(","); w.has("SKIP") {
		w.has("=")
		skip = w.number()
	}
	return func(ctx context.Context, j *job) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return j.runScript(ctx, path, file, int(skip))
	}
}

// compile sends a whole file, which holds a procedure, as one request.
func (w *words) compile() action {
	path := w.file()
	if w.has("WITH") {
		w.expect("SPL", "NOSPL")
	}
	return func(ctx context.Context, j *job) error {
		text, err := script.ReadFile(path)
		if err != nil {
			return err
		}
		return j.submit(ctx, text)
	}
}

// untilEnd repeats a request for each record that is left.
const untilEnd int64 = math.MaxInt64

func (w *words) repeat() action {
	times := untilEnd
	if w.has("RECS") || w.atNumber() {
		times = w.number()
	} else {
		w.has("*")
	}
	if w.has("PACK") { // Records are always sent in batches.
		w.number()
		if w.has("REQBUFLEN") {
			w.number()
		}
	}
	return change(func(j *job) { j.times = times })
}

// again reads what follows "=", which sends the last request again.
func (w *words) again() action {
	times := int64(1)
	if w.atNumber() {
		times = w.number()
	}
	return func(ctx context.Context, j *job) error {
		if j.times = times; j.lastRequest == "" {
			return errors.New("there is no request to repeat")
		}
		return j.submit(ctx, j.lastRequest)
	}
}

func (w *words) hang() action {
	seconds := 0
	if w.atNumber() {
		seconds = w.numberIn(0, math.MaxInt32)
	}
	return func(ctx context.Context, j *job) error {
		select {
		case <-time.After(time.Duration(seconds) * time.Second):
		case <-ctx.Done():
		}
		return j.out.Flush()
	}
}

// shellCommand runs a line of the script as it stands. Its failure is only reported in SYSTEMRETURNCODE.
func shellCommand(line string) action {
	return func(ctx context.Context, j *job) error {
		if err := j.flush(); err != nil {
			return err
		}
		cmd := exec.CommandContext(ctx, "/bin/sh", "-c", line)
		cmd.Stdout, cmd.Stderr = j.Out, j.Log
		if err := cmd.Run(); cmd.ProcessState == nil {
			return err
		}
		j.status.system = int64(cmd.ProcessState.ExitCode())
		return nil
	}
}
