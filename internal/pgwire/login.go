package pgwire

import (
	"cmp"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarn-db/tarn/internal/auth"
	"github.com/tarn-db/tarn/internal/cluster/relay"
	"github.com/tarn-db/tarn/internal/pgsocket"
	"github.com/tarn-db/tarn/internal/session"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

var errSlowLogin = sqlerr.New(sqlerr.QueryCanceled, "the login took more than %s", pgsocket.LoginTime)

// login sets c.session, unless the connection was only a cancel request or a gateway's watch.
func (c *connection) login() error {
	tooSlow := time.AfterFunc(pgsocket.LoginTime, func() { c.End(errSlowLogin) })
	defer tooSlow.Stop()
	err := c.stream.Negotiate(c.socket, c.server.tls, c.server.log)
	if c.writer = c.stream.Writer; err != nil {
		return err
	}
	c.origin.Version, c.origin.Cipher = c.stream.Encryption()
	if relay.Opens(c.stream.Request) {
		if starts, err := c.acceptGateway(tooSlow.Stop); !starts {
			return err
		}
	} else if c.stream.Request != 0 {
		return violation("a startup message was expected")
	}
	c.startReading()
	message, err := decode(c.in.ReceiveStartupMessage)
	if err != nil {
		return err
	}
	switch m := message.(type) {
	case *pgproto3.StartupMessage:
		return c.start(m)
	case *pgproto3.CancelRequest: // Most clients send it in plain text, whatever their session uses.
		c.server.engine.Sessions().Cancel(m.ProcessID, m.SecretKey)
		return nil
	}
	return violation("a startup message was expected")
}

func (c *connection) startReading() {
	c.in = pgproto3.NewBackend(answeringReader{&c.output, c.stream.Reader}, c.writer)
	c.in.SetMaxBodyLen(pgsocket.MaxLoginMessage)
}

func (c *connection) start(m *pgproto3.StartupMessage) (err error) {
	user := m.Parameters["user"]
	if user == "" {
		return sqlerr.New(sqlerr.InvalidAuthorization, "the startup message names no user")
	}
	database := cmp.Or(m.Parameters["database"], user)
	var extensions []string
	maps.DeleteFunc(m.Parameters, func(name, _ string) bool {
		if strings.HasPrefix(name, "_pq_.") {
			extensions = append(extensions, name)
			return true
		}
		return name == "user" || name == "database"
	})
	if m.ProtocolVersion != pgproto3.ProtocolVersion30 || extensions != nil {
		c.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: extensions})
	}
	if proved, ok := c.socket.(provedSocket); ok {
		return c.connect(proved.login.To(database), m.Parameters)
	}
	attempt, err := c.server.engine.BeginLogin(user, database, c.origin)
	if err != nil {
		return sqlerr.From(err)
	}
	if c.server.tls.Required && c.stream.Secure == nil {
		return attempt.Refuse(pgsocket.ErrPlaintext)
	}
	signature, err := c.authenticate(attempt.Verifier())
	if err != nil && !errors.Is(err, auth.ErrRefused) {
		return err
	}
	if err := attempt.Judge(c.life, err == nil); err != nil {
		return err
	}
	c.send(&pgproto3.AuthenticationSASLFinal{Data: signature})
	return c.connect(attempt, m.Parameters)
}

func (c *connection) connect(attempt *session.Login, settings map[string]string) (err error) {
	c.send(&pgproto3.AuthenticationOk{})
	if c.session, err = attempt.Connect(c.life, settings, c); err != nil {
		return err
	}
	c.backend = c.session.Backend()
	c.send(&pgproto3.BackendKeyData{ProcessID: c.backend.PID, SecretKey: c.backend.Secret[:]})
	return nil
}

// authenticate returns the server's own proof, which tells the client that its password is right, or [auth.ErrRefused].
func (c *connection) authenticate(verifier string) (signature []byte, _ error) {
	exchange, err := auth.NewExchange(verifier, c.stream.Certificate)
	if err != nil {
		return nil, sqlerr.From(err)
	}
	first, err := ask[*pgproto3.SASLInitialResponse](c, &pgproto3.AuthenticationSASL{AuthMechanisms: exchange.Mechanisms()}, pgproto3.AuthTypeSASL)
	if err != nil {
		return nil, err
	}
	challenge, err := exchange.Begin(first.AuthMechanism, first.Data)
	if err != nil {
		return nil, err
	}
	proof, err := ask[*pgproto3.SASLResponse](c, &pgproto3.AuthenticationSASLContinue{Data: challenge}, pgproto3.AuthTypeSASLContinue)
	if err != nil {
		return nil, err
	}
	return exchange.Step(proof.Data)
}

// ask sends one message of the login exchange and reads the answer.
func ask[Answer pgproto3.FrontendMessage](c *connection, question pgproto3.BackendMessage, authType uint32) (answer Answer, err error) {
	c.send(question)
	if err := cmp.Or(c.flush(), c.in.SetAuthType(authType)); err != nil {
		return answer, err
	}
	message, err := c.receive()
	if err != nil {
		return answer, err
	}
	answer, ok := message.(Answer)
	if !ok {
		return answer, violation("a SASL message was expected")
	}
	return answer, nil
}
