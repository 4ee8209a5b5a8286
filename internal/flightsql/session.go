package flightsql

import (
	"context"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	messages "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/session"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// executeOwn runs a statement of the server's own, with the session's rights. A nil argument is NULL.
func (c *client) executeOwn(ctx context.Context, sql string, args []*string) (*session.Result, error) {
	if err := c.session.PrepareOwn(ctx, sql); err != nil {
		return nil, err
	}
	p, err := c.session.Prepared("")
	if err != nil {
		return nil, err
	}
	texts := make([][]byte, len(args))
	for i, arg := range args {
		if arg != nil {
			texts[i] = append([]byte{}, *arg...)
		}
	}
	return c.execute(ctx, p, texts)
}

// ask is executeOwn, and visits the rows as texts, of which NULL is empty.
func (c *client) ask(ctx context.Context, sql string, args []*string, visit func(row []string) error) error {
	r, err := c.executeOwn(ctx, sql, args)
	if err != nil {
		return err
	}
	defer r.Close()
	if visit == nil {
		return nil
	}
	ts := newEncoder(r.Columns).types
	show := func(rows func(func([]types.Value) bool)) error {
		for values := range rows {
			row := make([]string, len(values))
			for i, v := range values {
				if !v.IsNull() {
					row[i] = string(types.AppendText(nil, ts[i], v, c.session.Env()))
				}
			}
			if err := visit(row); err != nil {
				return err
			}
		}
		return nil
	}
	if err := show(slices.Chunk(r.Values(), len(ts))); err != nil {
		return err
	}
	return eachBatch(ctx, r, func(b arrow.RecordBatch) error { return show(batch.Rows(ts, b)) })
}

// GetSessionOptions gives the settings, and the database and the first schema as catalog and schema.
func (*service) GetSessionOptions(call context.Context, _ *flight.GetSessionOptionsRequest) (*flight.GetSessionOptionsResult, error) {
	const query = `SELECT name, setting FROM pg_catalog.pg_settings
		UNION ALL SELECT 'catalog', current_database()::text UNION ALL SELECT 'schema', current_schema()::text`
	c, options := clientOf(call), map[string]any{}
	err := c.request(call, func(ctx context.Context) error {
		return c.ask(ctx, query, nil, func(row []string) error {
			options[row[0]] = row[1]
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	values, err := flight.NewSessionOptionValues(options)
	return &flight.GetSessionOptionsResult{SessionOptions: values}, err
}

// SetSessionOptions changes all the settings or none. An option without a value is reset.
func (*service) SetSessionOptions(call context.Context, request *flight.SetSessionOptionsRequest) (*flight.SetSessionOptionsResult, error) {
	c := clientOf(call)
	return &flight.SetSessionOptionsResult{}, c.request(call, func(ctx context.Context) error {
		for name, option := range request.GetSessionOptions() {
			var value *string
			switch v := option.GetOptionValue().(type) {
			case nil:
			case *messages.SessionOptionValue_StringValue:
				value = &v.StringValue
			case *messages.SessionOptionValue_BoolValue:
				value = new(strconv.FormatBool(v.BoolValue))
			case *messages.SessionOptionValue_Int64Value:
				value = new(strconv.FormatInt(v.Int64Value, 10))
			default:
				return sqlerr.Unsupported("that kind of value for option %q", name)
			}
			switch {
			case name == "catalog" && value != nil && *value == c.database:
				continue
			case name == "catalog":
				return errOtherDatabase
			case name == "schema":
				if name = "search_path"; value != nil {
					value = new(parser.QuoteIdent(*value))
				}
			}
			if err := c.ask(ctx, "SELECT set_config($1, $2, false)", []*string{&name, value}, func([]string) error { return nil }); err != nil {
				return err
			}
		}
		return nil
	})
}

func (*service) CloseSession(call context.Context, _ *flight.CloseSessionRequest) (*flight.CloseSessionResult, error) {
	c := clientOf(call)
	c.end(errNoSession)
	<-c.closed
	return &flight.CloseSessionResult{Status: flight.CloseSessionResultClosed}, nil
}
