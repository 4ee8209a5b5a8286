package test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"
)

// everyType has, for each type, values as they are printed.
var everyType = []struct {
	name   string
	values []string
}{
	{"boolean", []string{"t", "f"}},
	{"smallint", []string{"-32768", "32767"}},
	{"integer", []string{"-2147483648", "2147483647"}},
	{"bigint", []string{"-9223372036854775808", "9223372036854775807"}},
	{"numeric(9,2)", []string{"-1234567.80", "0.01"}},
	{"numeric(38,10)", []string{"9999999999999999999999999999.9999999999", "-0.0000000001"}},
	{"real", []string{"1.5", "NaN", "-Infinity"}},
	{"double precision", []string{"0.1", "-2.5", "Infinity"}},
	{"char(4)", []string{"ab  ", "éèêë"}},
	{"varchar(8)", []string{"", "a\tb\\ "}},
	{"text", []string{"it's \"quoted\",\nand long enough not to be inline: 湖", `\N`}},
	{"bytea", []string{`\x00ff5c`, `\x`}},
	{"date", []string{"0001-01-01", "2024-02-29"}},
	{"time", []string{"00:00:00", "23:59:59.999999"}},
	{"timestamp", []string{"1969-12-31 23:59:59.999999", "9999-12-31 00:00:00"}},
	{"timestamptz", []string{"2024-03-31 01:30:00.5+00", "1900-01-01 00:00:00+00"}},
	{"interval", []string{"1 year 2 mons 3 days 04:05:06.000007", "-1 days +00:00:01"}},
	{"uuid", []string{"00112233-4455-6677-8899-aabbccddeeff", "ffffffff-0000-0000-0000-000000000001"}},
	{"json", []string{`{"b": 1,  "a":[]}`, `"x"`}},
	{"jsonb", []string{`{"a": [1.5, null], "b": true}`, `7`}},
	{"integer[]", []string{"{1,NULL,3}", "{}"}},
	{"text[]", []string{`{a,"b c","",NULL,"NULL"}`}},
	{"numeric(9,2)[]", []string{"{1.50,NULL}"}},
	{"date[]", []string{"{2024-02-29}"}},
}

// createEveryType makes a table with an id, and the columns c0, c1 and so on.
func createEveryType(table string) string {
	sql := "CREATE TABLE " + table + " (id int"
	for i, c := range everyType {
		sql += fmt.Sprintf(", c%d %s", i, c.name)
	}
	return sql + ")"
}

// insertEveryType adds the rows with ids 0 to 3. The last is otherwise NULL.
func insertEveryType(table string) string {
	var rows []string
	for id := range 3 {
		row := fmt.Sprint(id)
		for _, c := range everyType {
			row += ", '" + strings.ReplaceAll(c.values[id%len(c.values)], "'", "''") + "'"
		}
		rows = append(rows, "("+row+")")
	}
	return fmt.Sprintf("INSERT INTO %s VALUES %s; INSERT INTO %[1]s (id) VALUES (3)", table, strings.Join(rows, ", "))
}

// The driver's own codecs judge the binary forms.
func TestEveryTypeInTextAndBinary(t *testing.T) {
	conn := freshConn(t)
	run(t, conn, "SET TIME ZONE 'UTC'")
	for _, c := range everyType {
		t.Run(c.name, func(t *testing.T) {
			echo := func(value []byte, in, out int16) ([]byte, uint32) {
				result := conn.PgConn().ExecParams(t.Context(), "SELECT $1::"+c.name, [][]byte{value}, nil, []int16{in}, []int16{out}).Read()
				require.NoError(t, result.Err)
				require.Equal(t, out, result.FieldDescriptions[0].Format)
				return result.Rows[0][0], result.FieldDescriptions[0].DataTypeOID
			}
			for _, text := range c.values {
				binary, oid := echo([]byte(text), pgx.TextFormatCode, pgx.BinaryFormatCode)
				back, _ := echo(binary, pgx.BinaryFormatCode, pgx.TextFormatCode)
				require.Equal(t, text, string(back))

				known, ok := conn.TypeMap().TypeForOID(oid)
				require.True(t, ok)
				decode := func(format int16, data []byte) string {
					v, err := known.Codec.DecodeValue(conn.TypeMap(), oid, format, data)
					require.NoError(t, err)
					if instant, ok := v.(time.Time); ok {
						v = instant.UTC()
					}
					return fmt.Sprint(v)
				}
				require.Equal(t, decode(pgx.TextFormatCode, []byte(text)), decode(pgx.BinaryFormatCode, binary))
			}
			null, _ := echo(nil, pgx.BinaryFormatCode, pgx.BinaryFormatCode)
			require.Nil(t, null)
		})
	}
}

func TestEveryExecMode(t *testing.T) {
	type row struct {
		ID    int64
		Name  string
		Price float64
		At    time.Time
		Tags  []string
		Data  []byte
		Gone  *bool
	}
	want := row{1, "it's $1 \\", 2.25, time.Date(2024, 2, 29, 1, 2, 3, 4000, time.UTC), []string{"a", "b,c"}, []byte{0, 255}, nil}
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			conn := connect(t, newDatabase(t, shared.URL("tarn"))+"&default_query_exec_mode="+mode)
			run(t, conn, "CREATE TABLE t (id bigint, name text, price numeric(9,2), at timestamp, tags text[], data bytea, gone bool)")
			batch := &pgx.Batch{}
			for id := range 3 {
				batch.Queue("INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6, $7)", id, want.Name, want.Price, want.At, want.Tags, want.Data, want.Gone)
			}
			require.NoError(t, conn.SendBatch(t.Context(), batch).Close())
			for range 2 { // The second time finds the driver's cache filled.
				rows, _ := conn.Query(t.Context(), "SELECT * FROM t WHERE id = ANY($1) AND name = $2 LIMIT $3", []int64{1, 9}, want.Name, 5)
				got, err := pgx.CollectExactlyOneRow(rows, pgx.RowToStructByPos[row])
				require.NoError(t, err)
				require.Equal(t, want, got)
			}
			tag, err := conn.Exec(t.Context(), "UPDATE t SET price = price * $1 WHERE id < $2", 2, 2)
			require.NoError(t, err)
			require.EqualValues(t, 2, tag.RowsAffected())
		})
	}
}

func TestArgumentsOfTheCatalogsTypes(t *testing.T) {
	for _, mode := range []string{"cache_statement", "exec", "simple_protocol"} {
		conn := connect(t, newDatabase(t, shared.URL("tarn"))+"&default_query_exec_mode="+mode)
		for _, table := range []string{"first", "second", "first"} {
			run(t, conn, "DROP TABLE IF EXISTS first, second; CREATE TABLE "+table+" (i int)")
			var id uint32
			var ids []uint32
			var byName, byID string
			require.NoError(t, conn.QueryRow(t.Context(), "SELECT $1::regclass::oid, $1::regclass::text", table).Scan(&id, &byName))
			require.NoError(t, conn.QueryRow(t.Context(), "SELECT $1::oid::regclass, $2::oid[]", id, []uint32{id, 1 << 31}).Scan(&byID, &ids))
			require.Equal(t, []any{table, table, []uint32{id, 1 << 31}}, []any{byName, byID, ids}, mode)
		}
	}
}

func checkParameterInference(t *testing.T, serverURL string) {
	conn := connect(t, newDatabase(t, serverURL))
	run(t, conn, "CREATE TABLE t (i int, s varchar(5), d date, n numeric(9,2))")
	for sql, want := range map[string][]uint32{
		"SELECT $1":                                                  {pgtype.TextOID},
		"SELECT $2::int2, $1::uuid":                                  {pgtype.UUIDOID, pgtype.Int2OID},
		"SELECT $1 + 1, length($2), NOT $3":                          {pgtype.Int4OID, pgtype.TextOID, pgtype.BoolOID},
		"SELECT i FROM t WHERE d BETWEEN $1 AND $2 AND n > $3":       {pgtype.DateOID, pgtype.DateOID, pgtype.NumericOID},
		"SELECT i FROM t WHERE i IN ($1, $2) OR i = ANY($3)":         {pgtype.Int4OID, pgtype.Int4OID, pgtype.Int4ArrayOID},
		"SELECT i FROM t WHERE s LIKE $1 LIMIT $2 OFFSET $3":         {pgtype.TextOID, pgtype.Int8OID, pgtype.Int8OID},
		"SELECT i::oid = $1, s::name = $2, i::oid = ANY($3) FROM t":  {pgtype.OIDOID, pgtype.NameOID, pgtype.OIDArrayOID},
		`SELECT s::"char" = $1, $2::regclass, $3::int2vector FROM t`: {pgtype.QCharOID, 2205, 22},
		"SELECT coalesce($1, d) FROM t":                              {pgtype.DateOID},
		"SELECT i FROM t UNION SELECT $1":                            {pgtype.Int4OID},
		"INSERT INTO t VALUES ($1, $2, $3, $4)":                      {pgtype.Int4OID, pgtype.VarcharOID, pgtype.DateOID, pgtype.NumericOID},
		"INSERT INTO t (d) VALUES ($1), ($2)":                        {pgtype.DateOID, pgtype.DateOID},
		"INSERT INTO t (d) SELECT $1":                                {pgtype.DateOID},
		"UPDATE t SET d = $1 WHERE i = $2 RETURNING n":               {pgtype.DateOID, pgtype.Int4OID},
	} {
		t.Run(sql, func(t *testing.T) {
			described, err := conn.PgConn().Prepare(t.Context(), "", sql, nil)
			require.NoError(t, err)
			require.Equal(t, want, described.ParamOIDs)
		})
	}
}

func TestParameterInference(t *testing.T) { checkParameterInference(t, shared.URL("tarn")) }

func TestColumnsNameTheirOrigins(t *testing.T) { checkOrigins(t, shared.URL("tarn")) }

func checkOrigins(t *testing.T, serverURL string) {
	conn := connect(t, newDatabase(t, serverURL))
	run(t, conn, `CREATE TABLE t (a int PRIMARY KEY, b int); CREATE TABLE u (a int, c int); CREATE VIEW v AS SELECT b AS x FROM t;
		CREATE FUNCTION f() RETURNS TABLE (y int) LANGUAGE sql AS 'SELECT a FROM t'`)
	for sql, want := range map[string]string{
		"SELECT b AS a, a, a + 1, 1 FROM t WHERE a = 1":          "t.b t.a - -",
		"SELECT * FROM t JOIN u USING (a) ORDER BY b + c":        "t.a t.b u.c",
		"SELECT * FROM t FULL JOIN u USING (a)":                  "- t.b u.c",
		"SELECT DISTINCT b, max(a) FROM t GROUP BY b":            "t.b -",
		"SELECT * FROM v, f(), (SELECT c FROM u LIMIT 1) s":      "v.x - u.c",
		"WITH w AS (SELECT b FROM t) SELECT * FROM w, w z":       "t.b t.b",
		"SELECT a FROM t UNION ALL SELECT a FROM t":              "-",
		"SELECT (SELECT c FROM u), b FROM t FOR UPDATE":          "- t.b",
		"INSERT INTO u SELECT a, b FROM t RETURNING c, a, c + 1": "u.c u.a -",
		"DELETE FROM t WHERE a = 1 RETURNING *":                  "t.a t.b",
		"SELECT relname FROM pg_class WHERE false":               "pg_class.relname",
	} {
		t.Run(sql, func(t *testing.T) {
			described, err := conn.PgConn().Prepare(t.Context(), "", sql, nil)
			require.NoError(t, err)
			origins := make([]string, len(described.Fields))
			for i, f := range described.Fields {
				require.NoError(t, conn.QueryRow(t.Context(), `SELECT coalesce((SELECT attrelid::regclass::text || '.' || attname
					FROM pg_attribute WHERE attrelid = $1 AND attnum = $2), '-')`, f.TableOID, f.TableAttributeNumber).Scan(&origins[i]))
			}
			require.Equal(t, want, strings.Join(origins, " "))
		})
	}
}
