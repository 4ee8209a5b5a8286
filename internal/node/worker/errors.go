package worker

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

var (
	errEngine   = sqlerr.New(sqlerr.InternalError, "the column engine could not run a step of this statement")
	errCanceled = sqlerr.New(sqlerr.QueryCanceled, "the statement was canceled")
	errCorrupt  = sqlerr.New(sqlerr.DataCorrupted, "a data file is damaged")
	errNotText  = sqlerr.New(sqlerr.CharacterNotInRepertoire, "text must be valid UTF-8 without zero bytes")
)

// engineError is a failure in the engine's own words.
type engineError struct {
	class   string // Such as "Binder".
	message string
}

func (e *engineError) Error() string { return e.class + " Error: " + e.message }

var (
	classPrefix = regexp.MustCompile(`^([A-Za-z ]+?) Error: `)
	sqlExcerpt  = regexp.MustCompile(`\n\nLINE \d+: .*\n *\^+$`)
	raised      = regexp.MustCompile(`^TARN([0-9A-Z]{5}): `)
	tooDeep     = regexp.MustCompile(`^Max(imum)? (expression|tree|recursion) depth`)
)

func parseEngineError(text string) *engineError {
	e := &engineError{message: text}
	if match := classPrefix.FindStringSubmatch(text); match != nil {
		e.class, e.message = match[1], text[len(match[0]):]
	}
	e.message = sqlExcerpt.ReplaceAllString(e.message, "")
	return e
}

// damagesEngine reports whether the engine refuses, or cannot be trusted with, further work.
func (e *engineError) damagesEngine() bool { return e.class == "FATAL" || e.class == "INTERNAL" }

// wrappedMark starts an error of ours on its way through the engine. The error travels
// in the message because the engine drops some, as when it tries to fold a constant.
const wrappedMark = "TARN:"

func wrapForEngine(err error) string {
	encoded, _ := json.Marshal(sqlerr.From(err)) // Strings and a number always encode.
	return wrappedMark + string(encoded)
}

// clientError is what the client is told of a task's outcome.
func clientError(err error) *sqlerr.Error {
	if err == nil {
		return nil
	}
	if ours, ok := errors.AsType[*sqlerr.Error](err); ok {
		return ours
	}
	if failure, ok := errors.AsType[*engineError](err); ok {
		return failure.forClient()
	}
	return sqlerr.From(err)
}

func (e *engineError) forClient() *sqlerr.Error {
	if match := raised.FindStringSubmatch(e.message); match != nil {
		return &sqlerr.Error{Code: sqlerr.Code(match[1]), Message: e.message[len(match[0]):]}
	}
	if encoded, ok := strings.CutPrefix(e.message, wrappedMark); ok {
		var ours sqlerr.Error
		if json.NewDecoder(strings.NewReader(encoded)).Decode(&ours) == nil {
			return &ours
		}
	}
	text := e.Error()
	for i, pattern := range rulePatterns() {
		if match := pattern.FindStringSubmatch(text); match != nil {
			return rules[i].word(match[1:])
		}
	}
	return errEngine.WithDetail("%s", text)
}

// rulePatterns are compiled on the first error, since every start of the executable would pay for them.
var rulePatterns = sync.OnceValue(func() []*regexp.Regexp {
	patterns := make([]*regexp.Regexp, len(rules))
	for i, r := range rules {
		patterns[i] = regexp.MustCompile(`(?s)^(?:` + r.class + `) Error: (?:` + r.message + `)`)
	}
	return patterns
})
