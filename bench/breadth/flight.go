package breadth

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/jackc/pgx/v5/pgconn"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tarn-db/tarn/bench/tpc"
)

type flightClient struct {
	*flightsql.Client
	session context.Context // It carries the token.
}

func openFlight(ctx context.Context, ports Ports) (*flightClient, error) {
	login, err := pgconn.ParseConfig(ports.URL)
	if err != nil {
		return nil, err
	}
	c := &flightClient{}
	if c.Client, err = flightsql.NewClient(ports.Flight, nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials())); err != nil {
		return nil, err
	}
	if c.session, err = c.Client.Client.AuthenticateBasicToken(ctx, login.User, login.Password); err == nil {
		_, err = c.Execute(c.session, noResultCache)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *flightClient) ask(sql string) (answer, error) {
	info, err := c.Execute(c.session, sql)
	if err != nil || len(info.Endpoint) == 0 {
		return noRows, err
	}
	reader, err := c.DoGet(c.session, info.Endpoint[0].Ticket)
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	var batches []arrow.RecordBatch
	for reader.Next() {
		batches = append(batches, reader.RecordBatch())
		reader.RecordBatch().Retain() // The collector frees it.
	}
	return func() (rows tpc.Rows, _ error) {
		for _, b := range batches {
			cells := make([]string, b.NumCols())
			for row := range int(b.NumRows()) {
				for i, column := range b.Columns() {
					cells[i] = arrowText(column, row)
				}
				rows = append(rows, textRow(cells))
			}
		}
		return rows, nil
	}, reader.Err()
}

func arrowText(column arrow.Array, row int) string {
	if column.IsNull(row) {
		return ""
	}
	if decimals, ok := column.(*array.Decimal128); ok {
		return decimals.Value(row).ToString(decimals.DataType().(*arrow.Decimal128Type).Scale)
	}
	return column.ValueStr(row)
}
