package flightsql

import (
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	protocol "github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql/schema_ref"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The calls that describe the database are queries of pg_catalog, so they show what the role sees there. The only catalog is the session's database.

const (
	ofCatalog = `($1::text IS NULL OR $1 = current_database()::text)`

	schemasQuery = `SELECT current_database(), nspname FROM pg_catalog.pg_namespace WHERE ` + ofCatalog + `
		AND ($2::text IS NULL OR nspname LIKE $2) ORDER BY 2`
	tablesQuery = `SELECT current_database(), n.nspname, c.relname,
			CASE c.relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' WHEN 'f' THEN 'FOREIGN TABLE' ELSE 'TABLE' END, c.oid
		FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname NOT IN ('pg_catalog', 'information_schema', 'dbc') AND ` + ofCatalog + `
		AND ($2::text IS NULL OR n.nspname LIKE $2) AND ($3::text IS NULL OR c.relname LIKE $3) ORDER BY 2, 3`
	primaryKeysQuery = `SELECT current_database(), n.nspname, c.relname, a.attname, array_position(k.conkey, a.attnum), k.conname
		FROM pg_catalog.pg_constraint k JOIN pg_catalog.pg_class c ON c.oid = k.conrelid JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
		JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY (k.conkey)
		WHERE k.contype = 'p' AND ` + ofCatalog + ` AND ($2::text IS NULL OR n.nspname = $2) AND c.relname = $3 ORDER BY 2, 5`
	// The rules are numbered from CASCADE, as in JDBC.
	foreignKeysQuery = `SELECT current_database(), pn.nspname, p.relname, pa.attname, current_database(), fn.nspname, f.relname, fa.attname,
			s.i, k.conname, x.relname, strpos('crnad', k.confupdtype::text) - 1, strpos('crnad', k.confdeltype::text) - 1
		FROM pg_catalog.pg_constraint k JOIN generate_series(1, 1600) s (i) ON s.i <= cardinality(k.conkey)
		JOIN pg_catalog.pg_class p ON p.oid = k.confrelid JOIN pg_catalog.pg_namespace pn ON pn.oid = p.relnamespace
		JOIN pg_catalog.pg_class f ON f.oid = k.conrelid JOIN pg_catalog.pg_namespace fn ON fn.oid = f.relnamespace
		JOIN pg_catalog.pg_attribute pa ON pa.attrelid = p.oid AND pa.attnum = k.confkey[s.i]
		JOIN pg_catalog.pg_attribute fa ON fa.attrelid = f.oid AND fa.attnum = k.conkey[s.i]
		LEFT JOIN pg_catalog.pg_class x ON x.oid = k.conindid
		WHERE k.contype = 'f' AND ` + ofCatalog + ` AND ($2::text IS NULL OR pn.nspname = $2) AND ($3::text IS NULL OR p.relname = $3)
		AND ($4::text IS NULL OR $4 = current_database()::text) AND ($5::text IS NULL OR fn.nspname = $5) AND ($6::text IS NULL OR f.relname = $6)
		ORDER BY 2, 3, 6, 7, 10, 9`
)

type chunks = <-chan flight.StreamChunk

// produce returns the chunks that a goroutine makes. The protocol's server reads them to their end.
func (s *service) produce(fill func(chan<- flight.StreamChunk) error) <-chan flight.StreamChunk {
	chunks := make(chan flight.StreamChunk, 1)
	s.working.Go(func() {
		defer close(chunks)
		if err := fill(chunks); err != nil {
			chunks <- flight.StreamChunk{Err: sqlerr.From(err)}
		}
	})
	return chunks
}

// about says that a call's own command fetches its answer.
func about(d *flight.FlightDescriptor, of *arrow.Schema) (*flight.FlightInfo, error) {
	return &flight.FlightInfo{
		Schema: serialize(of), FlightDescriptor: d, TotalRecords: -1, TotalBytes: -1,
		Endpoint: []*flight.FlightEndpoint{{Ticket: &flight.Ticket{Ticket: d.GetCmd()}}},
	}, nil
}

// answer returns a query's rows under one of the protocol's schemas. If there is an edit, it gives each row, or nil to leave it out.
func (s *service) answer(call context.Context, as *arrow.Schema, sql string, args []*string, edit func([]string) ([]string, error)) (*arrow.Schema, chunks, error) {
	var rows [][]string
	c := clientOf(call)
	err := c.request(call, func(ctx context.Context) error {
		return c.ask(ctx, sql, args, func(row []string) (err error) {
			if edit != nil {
				row, err = edit(row)
			}
			if row != nil {
				rows = append(rows, row)
			}
			return err
		})
	})
	if err != nil {
		return nil, nil, err
	}
	return as, s.produce(func(out chan<- flight.StreamChunk) error {
		builder, size := array.NewRecordBuilder(memory.DefaultAllocator, as), 0
		for n, row := range rows {
			for i, field := range builder.Fields() {
				if text, isText := field.(*array.StringBuilder); isText && row[i] != "" {
					text.Append(row[i])
				} else if isText {
					text.AppendNull()
				} else if err := field.AppendValueFromString(row[i]); err != nil {
					return err
				}
				size += len(row[i])
			}
			if size >= maxBatch || n == len(rows)-1 {
				out <- flight.StreamChunk{Data: builder.NewRecordBatch()}
				size = 0
			}
		}
		return nil
	}), nil
}

func (*service) GetFlightInfoCatalogs(_ context.Context, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return about(d, schema_ref.Catalogs)
}

func (s *service) DoGetCatalogs(call context.Context) (*arrow.Schema, chunks, error) {
	return s.answer(call, schema_ref.Catalogs, "SELECT current_database()", nil, nil)
}

func (*service) GetFlightInfoSchemas(_ context.Context, _ protocol.GetDBSchemas, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return about(d, schema_ref.DBSchemas)
}

func (s *service) DoGetDBSchemas(call context.Context, q protocol.GetDBSchemas) (*arrow.Schema, chunks, error) {
	return s.answer(call, schema_ref.DBSchemas, schemasQuery, []*string{q.GetCatalog(), q.GetDBSchemaFilterPattern()}, nil)
}

func (*service) GetFlightInfoTableTypes(_ context.Context, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return about(d, schema_ref.TableTypes)
}

func (s *service) DoGetTableTypes(call context.Context) (*arrow.Schema, chunks, error) {
	return s.answer(call, schema_ref.TableTypes, "VALUES ('FOREIGN TABLE'), ('MATERIALIZED VIEW'), ('TABLE'), ('VIEW')", nil, nil)
}

func tablesSchema(q protocol.GetTables) *arrow.Schema {
	if q.GetIncludeSchema() {
		return schema_ref.TablesWithIncludedSchema
	}
	return schema_ref.Tables
}

func (*service) GetFlightInfoTables(_ context.Context, q protocol.GetTables, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return about(d, tablesSchema(q))
}

func (s *service) DoGetTables(call context.Context, q protocol.GetTables) (*arrow.Schema, chunks, error) {
	const kind, last = 3, 4
	args := []*string{q.GetCatalog(), q.GetDBSchemaFilterPattern(), q.GetTableNameFilterPattern()}
	return s.answer(call, tablesSchema(q), tablesQuery, args, func(row []string) ([]string, error) {
		if wanted := q.GetTableTypes(); len(wanted) > 0 && !slices.Contains(wanted, row[kind]) {
			return nil, nil
		} else if !q.GetIncludeSchema() {
			return row, nil
		}
		id, err := strconv.ParseUint(row[last], 10, 64)
		if err != nil {
			return nil, err
		}
		columns, err := clientOf(call).session.VisibleColumns(schema.ID(id))
		fields := make([]arrow.Field, len(columns))
		for i, c := range columns {
			fields[i] = fieldOf(c.Name, c.Type)
			fields[i].Nullable = !c.NotNull
		}
		row[last] = base64.StdEncoding.EncodeToString(serialize(arrow.NewSchema(fields, nil))) // That is how a builder reads bytes.
		return row, err
	})
}

func named(t protocol.TableRef) []*string { return []*string{t.Catalog, t.DBSchema, &t.Table} }

var anyTable = make([]*string, 3)

func (*service) GetFlightInfoPrimaryKeys(_ context.Context, _ protocol.TableRef, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return about(d, schema_ref.PrimaryKeys)
}

func (s *service) DoGetPrimaryKeys(call context.Context, t protocol.TableRef) (*arrow.Schema, chunks, error) {
	return s.answer(call, schema_ref.PrimaryKeys, primaryKeysQuery, named(t), nil)
}

func (*service) GetFlightInfoImportedKeys(_ context.Context, _ protocol.TableRef, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return about(d, schema_ref.ImportedKeys)
}

func (s *service) DoGetImportedKeys(call context.Context, t protocol.TableRef) (*arrow.Schema, chunks, error) {
	return s.answer(call, schema_ref.ImportedKeys, foreignKeysQuery, slices.Concat(anyTable, named(t)), nil)
}

func (*service) GetFlightInfoExportedKeys(_ context.Context, _ protocol.TableRef, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return about(d, schema_ref.ExportedKeys)
}

func (s *service) DoGetExportedKeys(call context.Context, t protocol.TableRef) (*arrow.Schema, chunks, error) {
	return s.answer(call, schema_ref.ExportedKeys, foreignKeysQuery, slices.Concat(named(t), anyTable), nil)
}

func (*service) GetFlightInfoCrossReference(_ context.Context, _ protocol.CrossTableRef, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return about(d, schema_ref.CrossReference)
}

func (s *service) DoGetCrossReference(call context.Context, t protocol.CrossTableRef) (*arrow.Schema, chunks, error) {
	return s.answer(call, schema_ref.CrossReference, foreignKeysQuery, slices.Concat(named(t.PKRef), named(t.FKRef)), nil)
}

func facts() map[protocol.SqlInfo]any {
	return map[protocol.SqlInfo]any{
		protocol.SqlInfoFlightSqlServerName: "Tarn", protocol.SqlInfoFlightSqlServerVersion: member.Release(), protocol.SqlInfoFlightSqlServerArrowVersion: arrow.PkgVersion,
		protocol.SqlInfoFlightSqlServerReadOnly: false, protocol.SqlInfoFlightSqlServerSql: true, protocol.SqlInfoFlightSqlServerSubstrait: false,
		protocol.SqlInfoFlightSqlServerTransaction: int32(protocol.SqlTransactionTransaction), protocol.SqlInfoFlightSqlServerCancel: true,
		protocol.SqlInfoFlightSqlServerBulkIngestion: true, protocol.SqlInfoFlightSqlServerIngestTransactionsSupported: true,
		protocol.SqlInfoDDLCatalog: true, protocol.SqlInfoDDLSchema: true, protocol.SqlInfoDDLTable: true, protocol.SqlInfoIdentifierQuoteChar: `"`,
	}
}

func (s *service) describeSelf() {
	s.Alloc = memory.DefaultAllocator
	for id, value := range facts() {
		_ = s.RegisterSqlInfo(id, value) // Each has a type that it takes.
	}
}

type factsWanted []uint32

func (w factsWanted) GetInfo() []uint32 { return w }

// DoGetSqlInfo passes over what is not known, where the library would fail.
func (s *service) DoGetSqlInfo(call context.Context, q protocol.GetSqlInfo) (*arrow.Schema, chunks, error) { //nolint:revive // The library names it.
	var wanted factsWanted
	for _, id := range slices.Sorted(maps.Keys(facts())) {
		if len(q.GetInfo()) == 0 || slices.Contains(q.GetInfo(), uint32(id)) {
			wanted = append(wanted, uint32(id))
		}
	}
	if wanted == nil {
		return schema_ref.SqlInfo, s.produce(func(chan<- flight.StreamChunk) error { return nil }), nil
	}
	return s.BaseServer.DoGetSqlInfo(call, wanted)
}
