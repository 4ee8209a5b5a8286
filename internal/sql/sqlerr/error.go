// Package sqlerr is the error that a client sees: a SQLSTATE for programs, and
// facts, advice and a place for people. Any other error that reaches a client
// is reported as an internal one.
package sqlerr

import (
	"context"
	"errors"
	"fmt"
)

// Error is a failure with PostgreSQL's shape.
type Error struct {
	Code     Code
	Cause    Cause
	Message  string
	Detail   string
	Hint     string
	Where    string // The place in the data, such as a line and column of COPY input.
	Position int    // The character of the statement text, counting from 1; 0 if none.

	// These tell programs which rule a row has broken.
	Schema, Table, Column, Constraint string
}

func (e *Error) Error() string { return e.Message }

// Is lets [errors.Is] recognise an error that has since been given a place, a detail or a hint.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && e.Code == other.Code && e.Message == other.Message
}

// New formats an error.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Unsupported refuses a feature by name.
func Unsupported(format string, args ...any) *Error {
	return New(FeatureNotSupported, "%s is not supported", fmt.Sprintf(format, args...))
}

// At returns a copy placed at position, unless e already has a place.
func (e Error) At(position int) *Error {
	if e.Position == 0 {
		e.Position = position
	}
	return &e
}

// WithHint returns a copy that carries advice.
func (e Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return &e
}

// WithDetail returns a copy that carries further facts.
func (e Error) WithDetail(format string, args ...any) *Error {
	e.Detail = fmt.Sprintf(format, args...)
	return &e
}

// From returns the client's view of a non-nil error.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return New(QueryCanceled, "the statement was canceled")
	}
	return New(InternalError, "%v", err)
}

// Is reports whether err carries code.
func Is(err error, code Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}

// Placed is [Error.At] for any error, and for nil.
func Placed(err error, position int) error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.At(position)
	}
	return err
}
