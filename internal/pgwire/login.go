package pgwire

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarn-db/tarn/internal/auth"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	loginTime       = time.Minute
	maxLoginMessage = 8 << 10
	// A client may ask for TLS and for GSSAPI before it starts.
	maxOpeningMessages = 3
)

// login sets c.session, unless the connection was only a cancel request.
func (c *connection) login() error {
	tooSlow := time.AfterFunc(loginTime, func() { c.socket.Close() })
	defer tooSlow.Stop()
	c.in.SetMaxBodyLen(maxLoginMessage)
	for range maxOpeningMessages {
		message, err := decode(c.in.ReceiveStartupMessage)
		if err != nil {
			return err
		}
		switch m := message.(type) {
		case *pgproto3.StartupMessage:
			return c.start(m)
		case *pgproto3.CancelRequest:
			c.server.cancel(m.ProcessID, m.SecretKey)
			return nil
		}
		c.buffer = append(c.buffer, 'N')
		if err := c.flush(); err != nil {
			return err
		}
	}
	return violation("a startup message was expected")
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
	if err := c.authenticate(user); err != nil {
		return err
	}
	if err := c.server.register(c); err != nil {
		return err
	}
	c.send(&pgproto3.AuthenticationOk{})
	if c.session, err = c.server.engine.Connect(user, database, m.Parameters, c.id, c); err != nil {
		return sqlerr.From(err)
	}
	c.send(&pgproto3.BackendKeyData{ProcessID: c.id, SecretKey: c.secret})
	return nil
}

func (c *connection) authenticate(user string) error {
	account, err := c.server.engine.User(user)
	if err != nil {
		return sqlerr.From(err)
	}
	verifier := ""
	if account != nil {
		verifier = account.Verifier
	}
	exchange, err := auth.NewExchange(user, verifier)
	if err != nil {
		return sqlerr.From(err)
	}
	refuse := func() error {
		known := "" // A name that is no user's may be a password typed in the wrong place.
		if account != nil {
			known = user
		}
		c.server.log.Warn("refused a login", "user", known, "client", c.socket.RemoteAddr())
		return sqlerr.New(sqlerr.InvalidPassword, "password authentication failed for user %q", user)
	}

	first, err := ask[*pgproto3.SASLInitialResponse](c, &pgproto3.AuthenticationSASL{AuthMechanisms: []string{auth.Mechanism}}, pgproto3.AuthTypeSASL)
	if err != nil {
		return err
	}
	challenge, err := exchange.Step(first.Data)
	if err != nil || first.AuthMechanism != auth.Mechanism {
		return refuse()
	}
	proof, err := ask[*pgproto3.SASLResponse](c, &pgproto3.AuthenticationSASLContinue{Data: challenge}, pgproto3.AuthTypeSASLContinue)
	if err != nil {
		return err
	}
	signature, err := exchange.Step(proof.Data)
	if err != nil {
		return refuse()
	}
	c.send(&pgproto3.AuthenticationSASLFinal{Data: signature})
	return nil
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
