package bteq

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

var (
	blanks       = regexp.MustCompile(`^(\s|/\*.*?\*/|--.*)*`)
	wordPattern  = regexp.MustCompile(`^[\w#$]+`)
	numberForm   = regexp.MustCompile(`^\d+`)
	quotedForm   = regexp.MustCompile(`^('([^']|'')*'|"([^"]|"")*")`)
	fileNameForm = regexp.MustCompile(`^[^\s,;]+`)
)

// words reads the arguments of a command. After the first fault it reads nothing more.
type words struct {
	rest  string
	depth int
	err   error
}

func (w *words) skip() string {
	w.rest = w.rest[len(blanks.FindString(w.rest)):]
	return w.rest
}

func (w *words) fail(err error) {
	if w.rest = ""; w.err == nil {
		w.err = err
	}
}

func (w *words) expected(what string) {
	found := "the end of the line"
	if next := strings.Fields(w.rest); len(next) > 0 {
		found = strconv.Quote(next[0])
	}
	w.fail(sqlerr.New(sqlerr.SyntaxError, "expected %s, but found %s", what, found))
}

func (w *words) refuse(format string, args ...any) { w.fail(sqlerr.Unsupported(format, args...)) }

// match consumes and returns what a pattern finds next, if anything.
func (w *words) match(pattern *regexp.Regexp) string {
	found := pattern.FindString(w.skip())
	w.rest = w.rest[len(found):]
	return found
}

func (w *words) word() string { return strings.ToUpper(w.match(wordPattern)) }

// accept consumes and returns one of some words or signs, or returns "".
func (w *words) accept(choices ...string) string {
	next := strings.ToUpper(wordPattern.FindString(w.skip()))
	i := slices.IndexFunc(choices, func(c string) bool { return c == next || next == "" && strings.HasPrefix(w.rest, c) })
	if i < 0 {
		return ""
	}
	w.rest = w.rest[len(choices[i]):]
	return choices[i]
}

func (w *words) has(choices ...string) bool { return w.accept(choices...) != "" }

func (w *words) expect(choices ...string) string {
	found := w.accept(choices...)
	if found == "" {
		w.expected(strings.Join(choices, " or "))
	}
	return found
}

func (w *words) atEnd() bool    { return w.skip() == "" || w.rest[0] == ';' }
func (w *words) atNumber() bool { return numberForm.MatchString(w.skip()) }
func (w *words) atQuote() bool  { return quotedForm.MatchString(w.skip()) }

func (w *words) number() int64 {
	n, err := strconv.ParseInt(w.match(numberForm), 10, 64)
	if err != nil {
		w.expected("a number")
	}
	return n
}

func (w *words) numberIn(least, most int64) int {
	n := w.number()
	if n < least || n > most {
		w.expected(fmt.Sprintf("a number from %d to %d", least, most))
	}
	return int(n)
}

func (w *words) quoted() string {
	text := w.match(quotedForm)
	if text == "" {
		w.expected("a string in quotes")
		return ""
	}
	return strings.ReplaceAll(text[1:len(text)-1], text[:1]+text[:1], text[:1])
}

// onOff reads ON, which is the default, or OFF.
func (w *words) onOff() bool { return w.accept("ON", "OFF") != "OFF" }

// file reads FILE = name.
func (w *words) file() string {
	if w.expect("FILE", "DDNAME", "DD"); w.has("=") && w.skip() == "" {
		w.expected("a file name")
	}
	if w.atQuote() {
		return w.quoted()
	}
	return w.match(fileNameForm)
}

// line consumes all that is left, but for a closing semicolon.
func (w *words) line() string {
	text := strings.TrimSpace(w.rest)
	w.rest = ""
	return strings.TrimSpace(strings.TrimSuffix(text, ";"))
}
