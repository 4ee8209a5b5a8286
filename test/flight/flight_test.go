// Package flight tests the Arrow Flight SQL port of a real server.
package flight

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	_ "github.com/apache/arrow-go/v18/arrow/extensions" // It registers the type of UUIDs.
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

// client is a Flight SQL session, and a connection to the same database at the PostgreSQL port.
type client struct {
	*flightsql.Client
	t        *testing.T
	ctx      context.Context
	server   *process.Server
	database string
	pg       *pgx.Conn
}

func dial(t *testing.T, s *process.Server, security credentials.TransportCredentials) *flightsql.Client {
	c, err := flightsql.NewClient(s.FlightAddress(), nil, nil, grpc.WithTransportCredentials(security))
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func (c *client) logIn(user, password string, headers ...string) (_ *client, err error) {
	other := *c
	other.Client = dial(c.t, c.server, insecure.NewCredentials())
	ctx := metadata.AppendToOutgoingContext(c.t.Context(), append([]string{"database", c.database}, headers...)...)
	other.ctx, err = other.Client.Client.AuthenticateBasicToken(ctx, user, password)
	return &other, err
}

func connect(t *testing.T, s *process.Server) *client {
	c := &client{t: t, server: s, pg: process.Connect(t, process.NewDatabase(t, s.URL("tarn")))}
	c.database = c.pg.Config().Database
	c, err := c.logIn("admin", s.Password)
	require.NoError(t, err)
	return c
}

// each visits the batches of an answer.
func (c *client) each(info *flight.FlightInfo, visit func(arrow.RecordBatch)) error {
	if len(info.Endpoint) == 0 {
		return nil
	}
	r, err := c.DoGet(c.ctx, info.Endpoint[0].Ticket)
	if err != nil {
		return err
	}
	defer r.Release()
	for r.Next() {
		visit(r.RecordBatch())
	}
	return r.Err()
}

// text prints an answer's rows, or its error.
func (c *client) text(info *flight.FlightInfo, err error) string {
	var lines []string
	if err == nil {
		err = c.each(info, func(b arrow.RecordBatch) {
			for row := range int(b.NumRows()) {
				var cells []string
				for _, column := range b.Columns() {
					cells = append(cells, column.ValueStr(row))
				}
				lines = append(lines, strings.Join(cells, "|"))
			}
		})
	}
	if err != nil {
		_, state, _ := strings.Cut(err.Error(), "SQLSTATE ")
		return fmt.Sprint(status.Code(err), " ", state[:min(len(state), 5)])
	}
	return strings.Join(lines, "\n")
}

func (c *client) expect(want, sql string) {
	c.t.Helper()
	require.Equal(c.t, want, c.text(c.Execute(c.ctx, sql)), sql)
}

func (c *client) await(want, sql string) {
	c.t.Helper()
	process.AwaitAnswer(c.t, want, sql, func() string { return process.Run(c.t, c.pg, sql) })
}

func (c *client) count(info *flight.FlightInfo) (rows int64) {
	c.t.Helper()
	require.NoError(c.t, c.each(info, func(b arrow.RecordBatch) { rows += b.NumRows() }))
	return rows
}

func (c *client) start(sql string) *flight.FlightInfo {
	c.t.Helper()
	info, err := c.Execute(c.ctx, sql)
	require.NoError(c.t, err)
	return info
}

func batchOf(t *testing.T, rows string, ts ...arrow.DataType) arrow.RecordBatch {
	var fields []arrow.Field
	for i, t := range ts {
		fields = append(fields, arrow.Field{Name: string(rune('a' + i)), Type: t, Nullable: true})
	}
	b, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader(rows))
	require.NoError(t, err)
	return b
}

const (
	theirs  = " FROM pg_stat_activity WHERE application_name = 'flight-sql' AND datname = current_database()"
	many    = "SELECT g, g::text FROM generate_series(1, 1000000) g"
	endless = "SELECT sum(a.g * b.g) FROM generate_series(1::int8, 1000000) a (g), generate_series(1::int8, 1000000) b (g)"
)

func TestFlight(t *testing.T) {
	s := shared.Another(t, "--flight", "127.0.0.1:0")
	for name, test := range map[string]func(*testing.T, *client){
		"types": testTypes, "parameters": testParameters, "transactions": testTransactions, "logins": testLogins,
		"results": testResults, "cancel": testCancel, "metadata": testMetadata, "ingestion": testIngestion, "result cache": testResultCache,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, connect(t, s))
		})
	}
	t.Cleanup(func() { require.NotContains(t, s.Log(), "level=ERROR") })
}

func testTypes(t *testing.T, c *client) {
	for _, each := range [][3]string{
		{"true", "bool", "true"},
		{"-2::int2", "int16", "-2"},
		{"3", "int32", "3"},
		{"4::int8", "int64", "4"},
		{"1.5::float4", "float32", "1.5"},
		{"'-Infinity'::float8", "float64", "-Inf"},
		{"-12.34::numeric(9,2)", "decimal(9, 2)", "-12.34"},
		{"123456789012345678901234567.891::numeric(30,3)", "decimal(30, 3)", "123456789012345678901234567.891"},
		{"'é'::char(3)", "utf8", "é  "},
		{"''::text", "utf8", ""},
		{`'\x00ff'::bytea`, "binary", "AP8="},
		{"date '1969-12-31'", "date32", "1969-12-31"},
		{"time '01:02:03.000004'", "time64[us]", "01:02:03.000004"},
		{"timestamp '2027-01-02 03:04:05.6'", "timestamp[us]", "2027-01-02T03:04:05.6"},
		{"timestamptz '2027-01-02 03:04:05+02'", "timestamp[us, tz=UTC]", "2027-01-02T01:04:05Z"},
		{"interval '1 month -2 days 3 seconds'", "month_day_nano_interval", `{"months":1,"days":-2,"nanoseconds":3000000000}`},
		{"'00112233-4455-6677-8899-aabbccddeeff'::uuid", "extension<arrow.uuid>", "00112233-4455-6677-8899-aabbccddeeff"},
		{`'{"b":1,"a":2}'::jsonb`, "utf8", `{"a": 2, "b": 1}`},
		{"ARRAY[true, NULL, false]", "list<item: bool, nullable>", "[true,null,false]"},
		{`ARRAY['a"\', NULL, 'NULL']`, "list<item: utf8, nullable>", `["a\"\\",null,"NULL"]`},
	} {
		// One row comes from the row executor, and a table's from a worker.
		c.expect("", "CREATE TABLE t WITH (orientation = column) AS SELECT g, CASE WHEN g = 2 THEN "+each[0]+" END::"+
			process.Run(t, c.pg, "SELECT format_type(pg_typeof("+each[0]+"), NULL)")+" AS v FROM generate_series(1, 2) g")
		info := c.start("SELECT " + each[0])
		schema, err := flight.DeserializeSchema(info.Schema, memory.DefaultAllocator)
		require.NoError(t, err)
		assert.Equal(t, each[1], schema.Field(0).Type.String())

		// The value goes back as a parameter, and equals itself.
		same, err := c.Prepare(c.ctx, "SELECT $1 IS NOT DISTINCT FROM "+each[0])
		require.NoError(t, err)
		require.NoError(t, c.each(info, func(b arrow.RecordBatch) {
			assert.Equal(t, each[2], b.Column(0).ValueStr(0))
			same.SetParameters(b)
		}))
		assert.Equal(t, "true", c.text(same.Execute(c.ctx)), each[0])
		assert.Regexp(t, `^\(null\)\n`, c.text(c.Execute(c.ctx, "SELECT v FROM t ORDER BY g")), each[0])
		c.expect("", "DROP TABLE t")
	}
	c.expect("pg_class|10.0.0.1|1259|(null)", "SELECT 'pg_class'::regclass, '10.0.0.1'::inet, 1259::oid, NULL")
	c.expect(`{"begin":"2027-01-01","end":"2027-02-01"}`, "SELECT PERIOD(date '2027-01-01', date '2027-02-01')")
	for _, unfit := range []string{"date 'infinity'", "ARRAY[timestamp '-infinity']", "time '24:00'", "interval '3000000 hours'"} {
		c.expect("InvalidArgument 22008", "SELECT "+unfit)
	}
}

func testParameters(t *testing.T, c *client) {
	c.expect("", "CREATE TABLE t (id int PRIMARY KEY, word text, day date)")
	insert, err := c.Prepare(c.ctx, "INSERT INTO t VALUES ($1, $2, $3)")
	require.NoError(t, err)
	require.Equal(t, arrow.PrimitiveTypes.Int32, insert.ParameterSchema().Field(0).Type)
	ts := []arrow.DataType{arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.LargeString, arrow.BinaryTypes.String}
	insert.SetParameters(batchOf(t, `[{"a": 1, "b": "'); --", "c": "2027-01-01"}, {"a": 2, "b": ""}, {"a": 3}]`, ts...))
	n, err := insert.ExecuteUpdate(c.ctx)
	require.NoError(t, err)
	require.EqualValues(t, 3, n)
	insert.SetParameters(batchOf(t, `[{"a": 4}, {"a": 1}]`, ts...))
	_, err = insert.ExecuteUpdate(c.ctx)
	require.ErrorContains(t, err, "23505")
	c.expect("1|'); --|2027-01-01\n2||(null)\n3|(null)|(null)", "SELECT * FROM t ORDER BY id")

	query, err := c.Prepare(c.ctx, "SELECT id FROM t WHERE id > $1 ORDER BY id")
	require.NoError(t, err)
	require.Equal(t, "InvalidArgument 22023", c.text(query.Execute(c.ctx)))
	query.SetParameters(batchOf(t, `[{"a": 1.5}]`, arrow.PrimitiveTypes.Float64))
	require.Equal(t, "2\n3", c.text(query.Execute(c.ctx)))
	query.SetParameters(batchOf(t, `[{"a": 1}, {"a": 2}]`, arrow.PrimitiveTypes.Int8))
	require.Equal(t, "Unimplemented 0A000", c.text(query.Execute(c.ctx)))
	query.SetParameters(batchOf(t, `[{"a": {"x": 1}}]`, arrow.StructOf(arrow.Field{Name: "x", Type: arrow.PrimitiveTypes.Int8})))
	require.Equal(t, "Unimplemented 0A000", c.text(query.Execute(c.ctx)))

	n, err = c.ExecuteUpdate(c.ctx, "DELETE FROM t WHERE id < 3")
	require.NoError(t, err)
	require.EqualValues(t, 2, n)
	c.start("INSERT INTO t SELECT g FROM generate_series(11, 5000) g RETURNING id") // It commits though nobody fetches.
	require.Equal(t, "4991", process.Run(t, c.pg, "SELECT count(*) FROM t"))
	c.expect("InvalidArgument 42601", "SELECT 1; SELECT 2")
	c.expect("Unimplemented 0A000", "COPY t TO STDOUT")
}

func testTransactions(t *testing.T, c *client) {
	c.expect("", "CREATE TABLE t (id int PRIMARY KEY)")
	teradata, err := c.logIn("admin", c.server.Password, "options", "-c dialect=TD")
	require.NoError(t, err)
	for _, c := range []*client{c, teradata} {
		begin := func(statements ...string) *flightsql.Txn {
			tx, err := c.BeginTransaction(c.ctx)
			require.NoError(t, err)
			for _, sql := range statements {
				c.text(tx.Execute(c.ctx, sql))
			}
			return tx
		}
		tx := begin("INSERT INTO t VALUES (1)")
		c.expect("FailedPrecondition 25001", "SELECT 1")
		require.Equal(t, "0", process.Run(t, c.pg, "SELECT count(*) FROM t"))
		require.NoError(t, tx.Commit(c.ctx))
		require.NoError(t, begin("INSERT INTO t VALUES (2)").Rollback(c.ctx))
		tx = begin("INSERT INTO t VALUES (3)", "INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (4)")
		require.ErrorContains(t, tx.Commit(c.ctx), "25P02")
		require.Equal(t, "1", process.Run(t, c.pg, "DELETE FROM t WHERE id = 1 RETURNING id"))
		require.Equal(t, "0", process.Run(t, c.pg, "SELECT count(*) FROM t"))
		require.NoError(t, c.Close())
	}
	c.await("0", "SELECT count(*)"+theirs)
}

func testLogins(t *testing.T, c *client) {
	user := "user_" + c.database
	process.Run(t, c.pg, "CREATE USER "+user+" PASSWORD 'a: long password'; CREATE TABLE secret (a int); CREATE TABLE open (a int, b int); GRANT SELECT (a) ON open TO "+user)
	_, err := c.logIn(user, "wrong")
	require.Equal(t, codes.Unauthenticated, status.Code(err))
	_, err = c.logIn(user, "a: long password", "database", "missing")
	require.ErrorContains(t, err, "3D000")
	plain, err := c.logIn(user, "a: long password")
	require.NoError(t, err)
	plain.expect(user+"|"+c.database, "SELECT current_user, current_database()")
	plain.expect("PermissionDenied 42501", "TABLE secret")
	require.Equal(t, c.database+"|public|open|TABLE", plain.text(plain.GetTables(plain.ctx, &flightsql.GetTablesOpts{})))
	require.Equal(t, "NotFound 34000", plain.text(c.start("SELECT 1"), nil))

	stranger := *plain
	for _, token := range []string{"", "Bearer ", "Bearer guess"} {
		stranger.ctx = metadata.AppendToOutgoingContext(t.Context(), "authorization", token)
		stranger.expect("Unauthenticated 28000", "SELECT 1")
	}
	stranger.ctx = metadata.AppendToOutgoingContext(plain.ctx, "database", "tarn")
	stranger.expect("Unimplemented 0A000", "SELECT 1")

	require.EqualValues(t, 1000000, plain.count(plain.start(many)))
	process.Run(t, c.pg, "FLUSH QUERY LOGGING WITH ALL")
	require.Equal(t, "1000000", process.Run(t, c.pg, "SELECT NumResultRows FROM dbc.DBQLogTbl WHERE QueryText = '"+many+"' AND UserName = '"+user+"'"))

	process.Run(t, c.pg, "SELECT pg_terminate_backend(pid)"+theirs+" AND usename = '"+user+"'")
	c.await("1", "SELECT count(*)"+theirs)
	plain.expect("Unauthenticated 28000", "SELECT 1")
	_, err = c.CloseSession(c.ctx, &flight.CloseSessionRequest{})
	require.NoError(t, err)
	require.Equal(t, "0", process.Run(t, c.pg, "SELECT count(*)"+theirs))
}

func testResults(t *testing.T, c *client) {
	first, second := c.start(many), c.start("SELECT repeat('x', 20000) FROM generate_series(1, 1000)")
	require.EqualValues(t, 1000, c.count(second))
	require.EqualValues(t, 1000000, c.count(first))
	require.Equal(t, "NotFound 34000", c.text(first, nil))
	c.expect("InvalidArgument 22012", "SELECT 1 / (g - 300000) FROM generate_series(1, 300000) g")

	// A result that is given up fails nothing.
	tx, err := c.BeginTransaction(c.ctx)
	require.NoError(t, err)
	info, err := tx.Execute(c.ctx, "SELECT g FROM generate_series(1, 2000000000) g")
	require.NoError(t, err)
	reading, stop := context.WithCancel(c.ctx)
	r, err := c.DoGet(reading, info.Endpoint[0].Ticket)
	require.NoError(t, err)
	require.True(t, r.Next())
	stop()
	require.Equal(t, "1", c.text(tx.Execute(c.ctx, "SELECT 1")))
	require.NoError(t, tx.Commit(c.ctx))

	c.start(endless)
	require.NoError(t, c.Close())
	c.await("0", "SELECT count(*)"+theirs)
}

func testCancel(t *testing.T, c *client) {
	info := c.start(endless)
	outcome, err := c.CancelFlightInfo(c.ctx, &flight.CancelFlightInfoRequest{Info: info})
	require.NoError(t, err)
	require.Equal(t, flight.CancelStatusCancelled, outcome.Status)
	c.await("idle", "SELECT state"+theirs)

	info = c.start(endless)
	process.Run(t, c.pg, "SELECT pg_cancel_backend(pid)"+theirs)
	require.Equal(t, "Canceled 57014", c.text(info, nil))

	process.Run(t, c.pg, "CREATE TABLE t (a int)")
	process.Run(t, c.pg, "BEGIN; LOCK TABLE t")
	impatient, stop := context.WithTimeout(c.ctx, 50*time.Millisecond)
	defer stop()
	_, err = c.ExecuteUpdate(impatient, "INSERT INTO t VALUES (1)")
	require.Error(t, err)
	c.expect("", "SET statement_timeout = 50")
	c.expect("Canceled 57014", endless)
}

func testMetadata(t *testing.T, c *client) {
	process.Run(t, c.pg, `CREATE SCHEMA shop; CREATE TABLE shop.p (a int, b text, PRIMARY KEY (b, a));
		CREATE TABLE shop.f (x text, y int, z numeric(5,2) NOT NULL, CONSTRAINT up FOREIGN KEY (x, y) REFERENCES shop.p ON DELETE CASCADE); CREATE VIEW v AS SELECT 1`)
	expect := func(want, got string) {
		t.Helper()
		assert.Equal(t, strings.ReplaceAll(want, "@", c.database), got)
	}
	expect("@", c.text(c.GetCatalogs(c.ctx)))
	expect("@|shop", c.text(c.GetDBSchemas(c.ctx, &flightsql.GetDBSchemasOpts{DbSchemaFilterPattern: new("sh%")})))
	expect("", c.text(c.GetDBSchemas(c.ctx, &flightsql.GetDBSchemasOpts{Catalog: new("other")})))
	expect("@|public|v|VIEW", c.text(c.GetTables(c.ctx, &flightsql.GetTablesOpts{TableTypes: []string{"VIEW"}})))
	expect("@|shop|p|b|1|p_pkey\n@|shop|p|a|2|p_pkey", c.text(c.GetPrimaryKeys(c.ctx, flightsql.TableRef{Table: "p"})))
	const keys = "@|shop|p|b|@|shop|f|x|1|up|p_pkey|3|0\n@|shop|p|a|@|shop|f|y|2|up|p_pkey|3|0"
	expect(keys, c.text(c.GetImportedKeys(c.ctx, flightsql.TableRef{Table: "f"})))
	expect(keys, c.text(c.GetExportedKeys(c.ctx, flightsql.TableRef{DBSchema: new("shop"), Table: "p"})))
	expect("", c.text(c.GetCrossReference(c.ctx, flightsql.TableRef{Table: "f"}, flightsql.TableRef{Table: "p"})))
	assert.Contains(t, c.text(c.GetSqlInfo(c.ctx, []flightsql.SqlInfo{flightsql.SqlInfoFlightSqlServerName, 9999})), "Tarn")

	info, err := c.GetTables(c.ctx, &flightsql.GetTablesOpts{TableNameFilterPattern: new("f"), IncludeSchema: true})
	require.NoError(t, err)
	var schema *arrow.Schema
	require.NoError(t, c.each(info, func(b arrow.RecordBatch) {
		schema, err = flight.DeserializeSchema(b.Column(4).(*array.Binary).Value(0), memory.DefaultAllocator)
	}))
	require.NoError(t, err)
	expect("z decimal(5, 2) false", fmt.Sprint(schema.Field(2).Name, " ", schema.Field(2).Type, " ", schema.Field(2).Nullable))

	options, err := flight.NewSessionOptionValues(map[string]any{"schema": "shop", "statement_timeout": int64(60000)})
	require.NoError(t, err)
	_, err = c.SetSessionOptions(c.ctx, &flight.SetSessionOptionsRequest{SessionOptions: options})
	require.NoError(t, err)
	set, err := c.GetSessionOptions(c.ctx, &flight.GetSessionOptionsRequest{})
	require.NoError(t, err)
	expect("shop 60000", set.SessionOptions["schema"].GetStringValue()+" "+set.SessionOptions["statement_timeout"].GetStringValue())
}

func testIngestion(t *testing.T, c *client) {
	ingest := func(exists flightsql.TableDefinitionOptionsTableExistsOption, rows string) (int64, error) {
		b := batchOf(t, rows, arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String, arrow.ListOf(arrow.BinaryTypes.String))
		r, err := array.NewRecordReader(b.Schema(), []arrow.RecordBatch{b, b})
		require.NoError(t, err)
		return c.ExecuteIngest(c.ctx, r, &flightsql.ExecuteIngestOpts{Table: `A "b"`, TableDefinitionOptions: &flightsql.TableDefinitionOptions{
			IfNotExist: flightsql.TableDefinitionOptionsTableNotExistOptionCreate, IfExists: exists,
		}})
	}
	n, err := ingest(flightsql.TableDefinitionOptionsTableExistsOptionFail, `[{"a": 1, "b": "x,\"\n\\.", "c": ["\"", null]}, {"b": ""}]`)
	require.NoError(t, err)
	require.EqualValues(t, 4, n)
	_, err = ingest(flightsql.TableDefinitionOptionsTableExistsOptionFail, `[{"a": 2}]`)
	require.ErrorContains(t, err, "42P07")
	_, err = ingest(flightsql.TableDefinitionOptionsTableExistsOptionReplace, `[{"b": "\u0000"}]`)
	require.Error(t, err)
	_, err = ingest(flightsql.TableDefinitionOptionsTableExistsOptionAppend, `[{"a": 3}]`)
	require.NoError(t, err)
	c.expect("1|x,\"\n\\.|[\"\\\"\",null]\n3|(null)|(null)\n(null)||(null)", `SELECT DISTINCT * FROM "A ""b""" ORDER BY a`)
}

func TestTLS(t *testing.T) {
	t.Parallel()
	require.Empty(t, shared.FlightAddress())
	s := shared.Another(t, "--flight", "127.0.0.1:0", "--require-tls")
	_, err := dial(t, s, insecure.NewCredentials()).Client.AuthenticateBasicToken(t.Context(), "admin", s.Password)
	require.Equal(t, codes.Unavailable, status.Code(err))

	certificate, err := os.ReadFile(filepath.Join(s.Data, "tls-cert.pem"))
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(certificate))
	c := &client{t: t, Client: dial(t, s, credentials.NewTLS(&tls.Config{RootCAs: roots}))}
	c.ctx, err = c.Client.Client.AuthenticateBasicToken(t.Context(), "admin", s.Password)
	require.NoError(t, err)
	c.expect("true|tarn", "SELECT ssl, current_database() FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
	c.start(endless)
	require.NoError(t, s.Stop())
}

func testResultCache(t *testing.T, c *client) {
	const query = "select count(*), min(a) from t"
	process.Run(t, c.pg, "create table t (a int); insert into t values (1); alter database "+c.database+" set result_cache = on")
	c, err := c.logIn("admin", c.server.Password)
	require.NoError(t, err)
	c.expect("1|1", query)
	c.expect("1|1", query)
	process.Run(t, c.pg, "insert into t values (0)")
	c.expect("2|0", query)
	c.await("1", "select count(*) from dbc.QryLogV where DatabaseName = current_database() and ResultCacheFlag = 'T'")
}
