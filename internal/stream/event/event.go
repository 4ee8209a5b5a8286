// Package event reads the envelopes of change events. It does no I/O, and converts no value to its column's type.
package event

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

// Op is what an event does.
type Op uint8

// The operations. An insert, an update and the row of a snapshot all put a row under its key.
const (
	Skip Op = iota
	Put
	Delete
)

// Event is one change. Its images are JSON objects, or empty.
type Event struct {
	Op            Op
	Before, After string
}

// Reader reads the events of one stream. It is not safe for concurrent use.
type Reader struct {
	Debezium bool
	// Table, if it is set, is the only one whose events count. It matches a name with or without its schema.
	Table string
	// TypeOf returns the type of the column that a key, in its quotes, names.
	TypeOf func(quoted string) (_ types.Type, found bool)
	// TimeUnit and DecimalStrings stand in for the schema of a message of Debezium's that has none.
	TimeUnit       string
	DecimalStrings bool

	schemas map[string]map[string]encoding
}

var ops = map[string]Op{
	"i": Put, "insert": Put, "u": Put, "update": Put, "init": Put, "d": Delete, "delete": Delete, // Of op_type.
	"c": Put, "r": Put, "m": Skip, // Debezium's others.
}

func malformed(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidTextRepresentation, format, args...)
}

type envelope struct{ op, table, source, before, after, schema, payload string }

func (e *envelope) read(text, opKey string) {
	for key, value := range jsontext.Members(text) {
		switch key {
		case opKey:
			e.op = value
		case `"table"`:
			e.table = value
		case `"source"`:
			e.source = value
		case `"before"`:
			e.before = value
		case `"after"`:
			e.after = value
		case `"schema"`:
			e.schema = value
		case `"payload"`:
			e.payload = value
		}
	}
}

// Read returns the event in a message. Any error is the message's fault.
func (r *Reader) Read(message string) (event Event, err error) {
	if err := types.CheckEncoding(message); err != nil {
		return event, err
	}
	if err := jsontext.Validate(message); err != nil {
		return event, malformed("the message is not JSON: %v", err)
	}
	var e envelope
	opKey := `"op_type"`
	if r.Debezium {
		opKey = `"op"`
	}
	if e.read(message, opKey); r.Debezium && e.op == "" {
		if e.payload == "null" || jsontext.Trim(message) == "null" { // A tombstone follows each delete.
			return event, nil
		}
		e.read(e.payload, opKey)
	}
	if e.op == "" {
		return event, malformed("the message is not a change event, since it has no %s", opKey)
	}
	if r.Table != "" && !r.isWanted(&e) {
		return event, nil
	}
	var known bool
	if event.Op, known = ops[strings.ToLower(text(e.op))]; !known {
		return event, malformed("the operation %.40s is not an insert, an update or a delete", e.op)
	}
	event.Before, event.After = object(e.before), object(e.after)
	switch {
	case event.Op == Put && event.After == "":
		return event, malformed(`the event has no object "after"`)
	case event.Op == Delete && event.Before == "":
		return event, malformed(`the event has no object "before"`)
	case event.Op == Skip || !r.Debezium:
		return event, nil
	}
	encodings := r.encodings(e.schema)
	if event.Before, err = r.plain(event.Before, encodings); err == nil {
		event.After, err = r.plain(event.After, encodings)
	}
	return event, err
}

func (r *Reader) isWanted(e *envelope) bool {
	name := text(e.table)
	if r.Debezium {
		home := text(jsontext.Field(e.source, "schema"))
		if home == "" {
			home = text(jsontext.Field(e.source, "db"))
		}
		name = home + "." + text(jsontext.Field(e.source, "table"))
	}
	_, bare, _ := strings.Cut(name, ".")
	return strings.EqualFold(name, r.Table) || strings.EqualFold(bare, r.Table)
}

// text returns what a JSON string holds, and "" for any other value.
func text(value string) string {
	if !strings.HasPrefix(value, `"`) {
		return ""
	}
	s, _ := jsontext.Unquote(value)
	return s
}

func object(value string) string {
	if strings.HasPrefix(value, "{") {
		return value
	}
	return ""
}
