package console

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// cancelAgain is how soon a cancel is repeated, since one that comes just before its statement is lost.
const cancelAgain = 250 * time.Millisecond

var errSessionLost = sqlerr.New(sqlerr.ConnectionFailure, "the session has ended, and any transaction in it was rolled back").
	WithHint("The next run starts a new session.")

// connect opens a session, which others see under the name of the program.
func (v *visit) connect(ctx context.Context, database, program string, settings map[string]string, notice func(*pgconn.Notice)) (*pgconn.PgConn, error) {
	if database == "" || strings.ContainsRune(database, 0) {
		return nil, sqlerr.New(sqlerr.InvalidCatalogName, "there is no database named %q", database)
	}
	cfg, err := pgconn.ParseConfig("host=console sslmode=disable")
	if err != nil {
		return nil, err
	}
	// Nothing may come from the server's environment, which ParseConfig reads.
	cfg.User, cfg.Database, cfg.RequireAuth, cfg.ChannelBinding, cfg.ValidateConnect = v.name, database, "", "disable", nil
	cfg.RuntimeParams = map[string]string{"application_name": program}
	maps.Copy(cfg.RuntimeParams, settings)
	cfg.DialFunc = v.dial
	cfg.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	if notice != nil {
		cfg.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { notice(n) }
	}
	conn, err := pgconn.ConnectConfig(ctx, cfg)
	if err != nil && problemOf(err).Code == string(sqlerr.TooManyConnections) && v.panels.closeIdle(time.Now()) {
		return pgconn.ConnectConfig(ctx, cfg)
	}
	return conn, err
}

// link is a session that runs one request at a time.
type link struct {
	conn     *pgconn.PgConn
	database string
	dialect  string
	status   byte // Of its transaction, as ReadyForQuery has it.
	lost     bool
}

func (v *visit) link(ctx context.Context, database, program string, settings map[string]string) (*link, error) {
	conn, err := v.connect(ctx, database, program, settings, nil)
	if err != nil {
		return nil, err
	}
	return &link{conn: conn, database: database, dialect: conn.ParameterStatus("dialect"), status: conn.TxStatus()}, nil
}

// idle reports whether the session is there, and has no transaction.
func (l *link) idle() bool { return !l.lost && l.status == 'I' }

// close may be called at any time, and stops a request that is under way.
func (l *link) close() { _ = l.conn.Conn().Close() } // A pipe always closes.

// request is SQL. With arguments it is one statement.
type request struct {
	SQL  string
	Args []string
}

func (q request) check() error {
	if strings.ContainsRune(q.SQL, 0) {
		return sqlerr.New(sqlerr.ProtocolViolation, "a statement cannot hold the character U+0000")
	}
	return nil
}

func (q request) send(to *pgproto3.Frontend) error {
	if len(q.Args) == 0 {
		to.SendQuery(&pgproto3.Query{String: q.SQL})
		return to.Flush()
	}
	bind := &pgproto3.Bind{}
	for _, arg := range q.Args {
		bind.Parameters = append(bind.Parameters, []byte(arg))
	}
	to.SendParse(&pgproto3.Parse{Query: q.SQL})
	to.SendBind(bind)
	to.SendDescribe(&pgproto3.Describe{ObjectType: 'P'})
	to.SendExecute(&pgproto3.Execute{})
	to.SendSync(&pgproto3.Sync{})
	return to.Flush()
}

// run passes a request's answers on until it has ended. The end of ctx cancels it, and leaves the session usable.
func (l *link) run(ctx context.Context, q request, out *stream) {
	defer l.cancelWith(ctx)()
	wire := l.conn.Frontend()
	// A pipe has no buffer: were we not reading, a server that answers early would wait for us as we wait for it.
	sent := make(chan error, 1)
	go func() { sent <- q.send(wire) }()
	for {
		if wire.ReadBufferLen() == 0 {
			out.flush()
		}
		message, err := wire.Receive()
		if err != nil {
			l.lost = true
			l.close()
			out.fail(errSessionLost)
			return
		}
		switch m := message.(type) {
		case *pgproto3.DataRow:
			out.row(m.Values)
		case *pgproto3.RowDescription:
			out.begin(m.Fields)
		case *pgproto3.CommandComplete:
			out.complete(string(m.CommandTag))
		case *pgproto3.ErrorResponse:
			out.fail(pgconn.ErrorResponseToPgError(m))
		case *pgproto3.NoticeResponse:
			out.notice(pgconn.ErrorResponseToPgError((*pgproto3.ErrorResponse)(m)))
		case *pgproto3.ParameterStatus:
			if m.Name == "dialect" {
				l.dialect = m.Value
			}
		case *pgproto3.CopyOutResponse:
			out.begin([]pgproto3.FieldDescription{{Name: []byte("copy"), DataTypeOID: pgtype.TextOID, TypeModifier: -1}})
		case *pgproto3.CopyData:
			out.row([][]byte{bytes.TrimSuffix(m.Data, []byte("\n"))})
		case *pgproto3.CopyInResponse:
			sent <- cmp.Or(<-sent, refuseCopy(wire))
		case *pgproto3.ReadyForQuery:
			l.status, l.lost = m.TxStatus, <-sent != nil
			return
		}
	}
}

func refuseCopy(to *pgproto3.Frontend) error {
	to.Send(&pgproto3.CopyFail{Message: "the editor has no rows to send; load a file on the Upload page"})
	return to.Flush()
}

// cancelWith returns what ends the watch. After that no cancel is on its way, to hit the next request.
func (l *link) cancelWith(ctx context.Context) (stop func()) {
	over, quiet := make(chan struct{}), make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		defer close(quiet)
		for {
			_ = l.conn.CancelRequest(context.Background()) // It fails only once the visit has ended, and the session with it.
			select {
			case <-over:
				return
			case <-time.After(cancelAgain):
			}
		}
	})
	return func() {
		if close(over); !unwatch() {
			<-quiet
		}
	}
}
