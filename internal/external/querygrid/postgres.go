package querygrid

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/external/link"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	maxRowBytes = 256 << 20
	copyBytes   = 16 << 20
)

// neutralSettings overrides all that the driver would take from the environment or the home folder. The
// driver insists on parsing its configuration, so the real values are put in afterwards, and are never text.
const neutralSettings = `host=remote port=1 user=remote password=remote dbname=remote connect_timeout=0 target_session_attrs=any
	sslmode=disable sslnegotiation=postgres sslrootcert='' sslcert='' sslkey='' sslcertmode=disable
	channel_binding=prefer require_auth='' min_protocol_version=3.0 max_protocol_version=3.0`

// postgres speaks to PostgreSQL and to Tarn. Rows come in the binary format, and arguments go as text.
type postgres struct{}

type postgresConnection struct{ *pgconn.PgConn }

func (postgres) connect(ctx context.Context, to *link.Link, p purpose) (connection, error) {
	config, err := pgconn.ParseConfig(neutralSettings)
	if err != nil {
		return nil, err
	}
	config.User, config.Password, config.Database, config.TLSConfig = to.User, to.Password, to.Database, to.TLS(to.Addresses[0])
	config.RuntimeParams = map[string]string{
		"application_name": "tarn querygrid", "client_encoding": "UTF8", "TimeZone": "UTC", "DateStyle": "ISO, MDY", "IntervalStyle": "postgres",
	}
	config.MaxProtocolMessageBodyLen, config.ConnectTimeout = maxRowBytes, connectTimeout
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	config.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) { return to.Dial(ctx, "tcp", to.Addresses[0]) }
	conn, err := pgconn.ConnectConfig(ctx, config)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return nil, to.Refused(refusal.Message)
	} else if err != nil {
		return nil, to.Unreachable(ctx, err)
	}
	c, begin := postgresConnection{conn}, "BEGIN READ ONLY"
	if p == writing {
		begin = "BEGIN"
	}
	if p != passing && conn.ParameterStatus("dialect") != "" { // It is a Tarn, whose database may have another.
		err = c.exec(ctx, &statement{sql: "SET dialect = PG"})
	}
	if err == nil {
		err = c.exec(ctx, &statement{sql: begin})
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c postgresConnection) close() {
	ctx, cancel := context.WithTimeout(context.Background(), partingTimeout)
	defer cancel()
	_ = c.Close(ctx) // The socket is closed either way.
}

func postgresError(ctx context.Context, err error) error {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && ctx.Err() == nil {
		return remoteError(e.Code, e.Message, e.Detail, e.Hint)
	}
	return lost(ctx, err)
}

// start sends a statement. When its context ends the driver cancels it at the server.
func (c postgresConnection) start(ctx context.Context, s *statement, format int16) *pgconn.ResultReader {
	args := make([][]byte, len(s.args))
	for i, arg := range s.args {
		if arg != nil {
			args[i] = append([]byte{}, arg.(string)...)
		}
	}
	return c.ExecParams(ctx, s.sql, args, nil, nil, []int16{format})
}

func (c postgresConnection) exec(ctx context.Context, s *statement) error {
	_, err := c.start(ctx, s, 0).Close()
	return postgresError(ctx, err)
}

// ask returns the rows, as text, of a query of the catalog that gives that many columns.
func (c postgresConnection) ask(ctx context.Context, columns int, sql string, args ...any) ([][][]byte, error) {
	result := c.start(ctx, &statement{sql, args}, 0).Read()
	if slices.ContainsFunc(result.Rows, func(row [][]byte) bool { return len(row) != columns }) {
		return nil, errChanged
	}
	return result.Rows, postgresError(ctx, result.Err)
}

// postgresForm is a column's type as the protocol gives it.
type postgresForm struct {
	oid      uint32
	modifier int32
}

func (c postgresConnection) describeQuery(ctx context.Context, sql string) (*description, error) {
	prepared, err := c.Prepare(ctx, "", sql, nil)
	if err != nil {
		return nil, postgresError(ctx, err)
	}
	if len(prepared.ParamOIDs) > 0 {
		return nil, sqlerr.Unsupported("a parameter in a foreign server's own SQL")
	}
	d := &description{}
	for _, field := range prepared.Fields {
		col := &column{Column: schema.Column{Name: field.Name}, quoted: postgres{}.quote(field.Name), form: postgresForm{field.DataTypeOID, field.TypeModifier}}
		if err := c.mapType(ctx, col); err != nil {
			return nil, err
		}
		d.columns = append(d.columns, col)
	}
	return d, nil
}

var postgresKinds = []types.Kind{types.OID, types.XID, types.Name, types.InternalChar, types.Inet}

func (c postgresConnection) mapType(ctx context.Context, col *column) error {
	form := col.form.(postgresForm)
	t, known := types.FromOID(form.oid)
	if known && t.Kind != types.Unknown && t.ArrayForm == types.FromOne && (t.Kind <= types.JSONB || slices.Contains(postgresKinds, t.Kind)) {
		col.Type = t.WithModifier(form.modifier)
		if col.remoteType = col.Type.String(); t.Kind == types.Numeric {
			precision, scale := int(form.modifier-4)>>16, int(form.modifier-4)&0xffff // A negative scale reads as a huge one.
			col.Type = wideNumeric(precision, scale)
			col.Type.Array = t.Array
			if col.remoteType = "numeric"; precision > 0 {
				col.remoteType += fmt.Sprintf("(%d,%d)", precision, int16(scale<<5)>>5)
			}
			if t.Array {
				col.remoteType += "[]"
			}
		}
		col.opaque = t.Array || t.Kind > types.UUID
		col.narrow = c.ParameterStatus("server_encoding") != "UTF8"
		return nil
	}
	rows, err := c.ask(ctx, 2, "SELECT pg_catalog.format_type(oid, NULL), typtype = 'e' OR typname IN ('citext', 'xml') FROM pg_catalog.pg_type WHERE oid = $1",
		strconv.FormatUint(uint64(form.oid), 10))
	if col.refuse(); len(rows) == 1 { // The binary form of an enum, and of those two, is its text.
		col.remoteType, col.refused = string(rows[0][0]), string(rows[0][1]) != "t"
	}
	return err
}

func (c postgresConnection) describeTable(ctx context.Context, name []string) (*description, error) {
	quoted := quoteAll(postgres{}, name)
	d, err := c.describeQuery(ctx, "SELECT * FROM "+quoted)
	if err != nil {
		return nil, err
	}
	rows, err := c.ask(ctx, 4, `SELECT a.attname, o.collisdeterministic, r.reltuples::bigint,
			r.relkind IN ('r', 'p') AND NOT r.relrowsecurity AND NOT r.relhasrules AND a.attidentity <> 'a'
		FROM pg_catalog.pg_class r JOIN pg_catalog.pg_attribute a ON a.attrelid = r.oid LEFT JOIN pg_catalog.pg_collation o ON o.oid = a.attcollation
		WHERE r.oid = $1::pg_catalog.regclass AND a.attnum > 0 AND NOT a.attisdropped`, quoted)
	d.name, d.copies = quoted, true
	for _, row := range rows {
		if at := slices.IndexFunc(d.columns, func(c *column) bool { return c.Name == string(row[0]) }); at >= 0 {
			d.columns[at].loose = string(row[1]) == "f"
		}
		d.rows, _ = strconv.ParseInt(string(row[2]), 10, 64)
		d.copies = d.copies && string(row[3]) == "t"
	}
	return d, err
}

func (c postgresConnection) read(ctx context.Context, s *statement, columns []*column, visit func([]types.Value) error) error {
	ctx, cancel := context.WithCancel(ctx)
	result := c.start(ctx, s, 1)
	defer func() {
		cancel() // Or closing would read all the rows that are left.
		_, _ = result.Close()
	}()
	unchanged := func(c *column, f pgconn.FieldDescription) bool {
		return c == nil || c.form == nil || c.form == postgresForm{f.DataTypeOID, f.TypeModifier}
	}
	var row []types.Value
	for first := true; result.NextRow(); first = false {
		values := result.Values()
		if len(values) != len(columns) || first && !slices.EqualFunc(columns, result.FieldDescriptions(), unchanged) {
			return errChanged
		}
		row = row[:0]
		for i, c := range columns {
			switch {
			case c == nil:
			case values[i] == nil:
				row = append(row, types.Null)
			default:
				v, err := types.ParseBinary(c.Type, values[i])
				if err != nil {
					return c.unreadable(err)
				}
				row = append(row, v)
			}
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	_, err := result.Close()
	return postgresError(ctx, err)
}

func (c postgresConnection) inserter(t *description, columns []*column) (inserter, error) {
	if !t.copies {
		return newValuesInserter(postgres{}, c, t, columns), nil
	}
	local := localColumns(columns)
	options, err := copyio.ParseOptions(nil, false, local)
	if err != nil {
		return nil, err
	}
	return &copier{conn: c, sql: fmt.Sprintf("COPY %s (%s) FROM STDIN", t.name, listOf(columns)), encoder: copyio.NewEncoder(options, local, utc)}, nil
}

// copier inserts by COPY.
type copier struct {
	conn    postgresConnection
	sql     string
	encoder *copyio.Encoder
	pending []byte
}

func (c *copier) add(row []types.Value) (full bool, _ error) {
	c.pending = c.encoder.AppendRow(c.pending, row)
	return len(c.pending) >= copyBytes, nil
}

func (c *copier) flush(ctx context.Context) (err error) {
	if len(c.pending) > 0 {
		_, err = c.conn.CopyFrom(ctx, bytes.NewReader(c.pending), c.sql)
	}
	c.pending = c.pending[:0]
	return postgresError(ctx, err)
}

func (postgres) quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (postgres) bind(s *statement, c *column, v types.Value) (string, error) {
	var arg any
	if !v.IsNull() {
		arg = string(types.AppendText(nil, c.Type, v, utc))
	}
	s.args = append(s.args, arg)
	return "$" + strconv.Itoa(len(s.args)), nil
}

// compare orders strings by their bytes, as Tarn does. Equality keeps a deterministic collation, and so its indexes.
func (d postgres) compare(s *statement, c *column, operator string, values []types.Value) string {
	subject := c.quoted
	if c.Type.IsString() {
		ordered := operator != "=" && operator != "LIKE"
		if c.narrow && (operator != "=" || !isASCII(values)) {
			return ""
		}
		if ordered || c.loose {
			subject = d.plainText(c)
		}
	}
	return comparison(subject, operator, values, func(v types.Value) (string, error) { return d.bind(s, c, v) })
}

func (postgres) listings() (schemas, tables string) {
	return `SELECT nspname::text FROM pg_catalog.pg_namespace
			WHERE nspname !~ '^pg_' AND nspname NOT IN ('information_schema', 'dbc') AND pg_catalog.has_schema_privilege(oid, 'USAGE') ORDER BY nspname`,
		`SELECT r.relname::text, CASE WHEN r.relkind IN ('v', 'm') THEN 'V' ELSE 'T' END::text
			FROM pg_catalog.pg_class r JOIN pg_catalog.pg_namespace n ON n.oid = r.relnamespace
			WHERE n.nspname = $1 AND r.relkind IN ('r', 'p', 'f', 'v', 'm') AND pg_catalog.has_any_column_privilege(r.oid, 'SELECT, INSERT') ORDER BY r.relname`
}
