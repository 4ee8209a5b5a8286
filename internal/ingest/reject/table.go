package reject

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// The columns of an error table, which may have more.
var columnNames = []string{"nodeid", "begintime", "filename", "rownum", "rawrecord", "detail"}

// Types are those of a [Row].
func Types() []types.Type {
	text := types.Of(types.Text)
	return []types.Type{types.Of(types.Int4), types.Of(types.Timestamptz), text, types.Of(types.Int8), text, text}
}

// Row returns the row of an error table that logs a reject.
func Row(node int32, began time.Time, file string, r copyio.Reject) []types.Value {
	detail := strings.TrimPrefix(r.Cause.Message, fmt.Sprintf("line %d", r.Line))
	if detail = strings.TrimSpace(strings.TrimLeft(detail, ",:")); r.Cause.Detail != "" {
		detail += ". " + r.Cause.Detail
	}
	return []types.Value{
		types.NewInt(int64(node)), types.NewInt(began.UnixMicro()), storable(file), types.NewInt(r.Line), storable(r.Raw), storable(detail),
	}
}

// storable writes as \xNN each byte that text cannot hold.
func storable(raw string) types.Value {
	if copyio.IsValidText(raw) {
		return types.NewString(raw)
	}
	var text []byte
	for raw != "" {
		r, size := utf8.DecodeRuneInString(raw)
		if r == 0 || r == utf8.RuneError && size == 1 {
			text = fmt.Appendf(text, `\x%02x`, raw[0])
		} else {
			text = append(text, raw[:size]...)
		}
		raw = raw[size:]
	}
	return types.NewString(string(text))
}

// Loader adds rows to some columns of a table.
type Loader struct {
	Table   *schema.Relation
	Columns []schema.Column
	// Load adds the batches that supply emits, and counts their rows.
	Load func(supply func(copyio.Emit) error) (int64, error)
}

// Prepare returns the error table of that name, which it makes if there is none. The role must be able to write it.
func Prepare(s Session, name []string) (*schema.Relation, error) {
	l, err := loader(s, name)
	if sqlerr.Is(err, sqlerr.UndefinedTable) {
		if err = create(s, name); err == nil {
			l, err = loader(s, name)
		}
	}
	if err != nil {
		return nil, err
	}
	return l.Table, nil
}

func definition() string {
	columns := make([]string, len(columnNames))
	for i, t := range Types() {
		columns[i] = columnNames[i] + " " + t.String()
	}
	return strings.Join(columns, ", ")
}

func create(s Session, name []string) error {
	parsed, err := parser.Parse("CREATE TABLE t (" + definition() + ")")
	if err != nil {
		return err
	}
	table := parsed[0].(*ast.CreateTable)
	table.Name = ast.Name{Parts: name}
	return s.CreateTable(table)
}

func loader(s Session, name []string) (*Loader, error) {
	l, err := s.Loader(name, columnNames)
	fits := !sqlerr.Is(err, sqlerr.UndefinedColumn)
	for i, t := range Types() {
		fits = fits && (err != nil || l.Columns[i].Type.Collated(types.Bytewise) == t)
	}
	if !fits {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not an error table", name[len(name)-1]).
			WithDetail("An error table has the columns %s.", definition()).WithHint("Name a table that does not exist, and it is made.")
	}
	return l, err
}

// Write adds batches of [Row] to an error table.
func Write(s Session, name []string, supply func(emit func(arrow.RecordBatch) error) error) error {
	l, err := loader(s, name)
	if err == nil {
		_, err = l.Load(func(emit copyio.Emit) error {
			return supply(func(rows arrow.RecordBatch) error { return emit(rows, nil) })
		})
	}
	return err
}
