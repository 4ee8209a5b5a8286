package shell

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/peterh/liner"
)

// mentionsSecret errs on the side of forgetting: a mistyped statement can hold a password too.
var mentionsSecret = regexp.MustCompile(`(?i)passw|secret|access_key|session_token|externalid|[?&]sig=|authorization\s*[(=]\s*'|\bpwd\b|identified\s+by|://[^/\s]*:[^/\s]*@`)

// history keeps what was typed, one entry to a line, in the editor and in a private file.
// Entries are appended as they are made, so that several shells can share the file.
type history struct {
	path   string // Empty once the file has failed.
	recall func(entry string)
	log    io.Writer

	lines []string // Of the entry being typed.
	// keepApart is set if joining lines would change their meaning.
	keepApart bool
}

// openHistory passes the earlier entries to recall. A shell works without the file, so errors go to log.
func openHistory(recall func(string), log io.Writer) *history {
	h := &history{recall: recall, log: log}
	folder, err := os.UserConfigDir()
	if err == nil {
		h.path = filepath.Join(folder, "tarn", "history")
		err = h.load()
	}
	h.giveUpOn(err)
	return h
}

func (h *history) giveUpOn(err error) {
	if err != nil {
		fmt.Fprintln(h.log, "History is not saved:", err)
		h.path = ""
	}
}

func (h *history) load() error {
	text, err := os.ReadFile(h.path)
	if errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(filepath.Dir(h.path), 0o700)
	}
	if err != nil {
		return err
	}
	entries := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	recent := entries[max(len(entries)-liner.HistoryLimit, 0):]
	for _, entry := range recent {
		h.recall(entry)
	}
	if err := os.Chmod(h.path, 0o600); err != nil || len(recent) == len(entries) {
		return err
	}
	return h.write(os.O_TRUNC, recent)
}

func (h *history) write(mode int, entries []string) error {
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_CREATE|mode, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(strings.Join(entries, "\n") + "\n")
	return errors.Join(err, file.Close())
}

// addLine extends the current entry. inQuote says that the line starts inside a quote or comment.
func (h *history) addLine(line string, inQuote bool) {
	if n := len(h.lines); n > 0 && (inQuote || strings.Contains(h.lines[n-1], "--") || strings.Contains(line, `\`)) {
		h.keepApart = true
	}
	if strings.TrimSpace(line) != "" {
		h.lines = append(h.lines, line)
	}
}

func (h *history) endEntry() {
	entries, whole := h.lines, strings.Join(h.lines, " ")
	if !h.keepApart {
		entries = []string{whole}
	}
	if h.lines, h.keepApart = nil, false; whole == "" || mentionsSecret.MatchString(whole) {
		return
	}
	for _, entry := range entries {
		h.recall(entry)
	}
	if h.path != "" {
		h.giveUpOn(h.write(os.O_APPEND, entries))
	}
}
