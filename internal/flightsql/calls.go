package flightsql

import (
	"context"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	protocol "github.com/apache/arrow-go/v18/arrow/flight/flightsql"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// These are the protocol's calls for statements.

func (*service) GetFlightInfoStatement(call context.Context, q protocol.StatementQuery, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return clientOf(call).query(call, given(q), d)
}

func (*service) GetSchemaStatement(call context.Context, q protocol.StatementQuery, _ *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	return clientOf(call).schemaOf(call, given(q))
}

func (*service) DoPutCommandStatementUpdate(call context.Context, q protocol.StatementUpdate) (int64, error) {
	return clientOf(call).update(call, given(q), nil)
}

func (*service) CreatePreparedStatement(call context.Context, q protocol.ActionCreatePreparedStatementRequest) (made protocol.ActionCreatePreparedStatementResult, err error) {
	c, st := clientOf(call), &statement{sql: q.GetQuery()}
	if err := c.statements.checkRoom("prepared statements"); err != nil {
		return made, err
	}
	if made.DatasetSchema, st.inferred, err = c.describe(call, given(q)); err != nil {
		return made, err
	}
	fields := make([]arrow.Field, len(st.inferred))
	for i, t := range st.inferred {
		fields[i] = fieldOf("$"+strconv.Itoa(i+1), t)
	}
	made.Handle, made.ParameterSchema = []byte(c.statements.add(st)), arrow.NewSchema(fields, nil)
	return made, nil
}

func (*service) ClosePreparedStatement(call context.Context, q protocol.ActionClosePreparedStatementRequest) error {
	clientOf(call).statements.remove(string(q.GetPreparedStatementHandle()))
	return nil
}

func prepared(call context.Context, q protocol.PreparedStatementQuery) *statement {
	return clientOf(call).statements.find(q.GetPreparedStatementHandle())
}

func (*service) GetFlightInfoPreparedStatement(call context.Context, q protocol.PreparedStatementQuery, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return clientOf(call).query(call, prepared(call, q), d)
}

func (*service) GetSchemaPreparedStatement(call context.Context, q protocol.PreparedStatementQuery, _ *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	return clientOf(call).schemaOf(call, prepared(call, q))
}

func (*service) DoPutPreparedStatementUpdate(call context.Context, q protocol.PreparedStatementUpdate, parameters flight.MessageReader) (int64, error) {
	return clientOf(call).update(call, prepared(call, q), parameters)
}

func (*service) DoPutPreparedStatementQuery(call context.Context, q protocol.PreparedStatementQuery, parameters flight.MessageReader, _ flight.MetadataWriter) ([]byte, error) {
	st := prepared(call, q)
	if st == nil {
		return nil, errNoStatement
	}
	var bound *arguments
	st.bound.Store(nil)
	_, err := st.eachRow(call, parameters, func(args *arguments) error {
		if bound != nil {
			return sqlerr.Unsupported("a query with more than one row of parameters").WithHint("Run it as an update, or once for each row.")
		}
		bound = &arguments{args.oids, slices.Clone(args.texts)}
		return nil
	})
	if err == nil {
		st.bound.Store(bound)
	}
	return q.GetPreparedStatementHandle(), err
}
