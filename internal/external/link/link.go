// Package link defines foreign servers, and turns one into a way to connect to it.
//
// A connection goes only through the gate, with only the credentials of an authorization. Nothing comes from the
// process's environment or files, but for the system's certificate authorities.
package link

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/external/authorization"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The SQLSTATEs of a connection that could not be made, and of a remote failure that has no better one.
const (
	CannotConnect sqlerr.Code = "08001"
	Failed        sqlerr.Code = "HV000"
)

// Link is a foreign server as one role may reach it.
type Link struct {
	*schema.Server
	Name string
	*reach.Credentials
	Dial reach.DialFunc
}

// Opener opens foreign servers.
type Opener struct {
	Gate           *reach.Gate
	Authorizations *authorization.Store
}

// Open returns a link for the scope's role, who must hold a privilege on the server. It makes no connection.
func (o Opener) Open(scope *catalog.Scope, server *schema.Relation, wanted schema.Privileges) (*Link, error) {
	rights := *scope.Rights
	rights.ReadsAll, rights.WritesAll = false, false // They cover Tarn's data, and not another's.
	if !rights.Has(server.Guard, wanted) {
		return nil, server.Denied(wanted)
	}
	s := server.Server
	credentials, err := o.credentials(scope, server)
	if err != nil {
		return nil, err
	}
	l := &Link{Server: s, Name: server.Name, Credentials: credentials}
	if l.Dial, err = o.Gate.Dial(reach.Service{Addresses: s.Addresses, ByAdmin: s.ByAdmin, Credentials: credentials}); credentials == nil {
		l.Credentials = &reach.Credentials{}
	}
	return l, err
}

func (o Opener) credentials(scope *catalog.Scope, server *schema.Relation) (*reach.Credentials, error) {
	switch s := server.Server; {
	case s.Invoker != "":
		own := *scope
		own.SearchPath, own.TempSchema = s.InvokerPath, ""
		return o.Authorizations.Lookup(&own, []string{s.Invoker})
	case s.Definer == 0:
		return nil, nil
	}
	found, err := scope.Catalog.RelationByID(scope.Txn, server.Server.Definer)
	if err != nil {
		return nil, err
	}
	owner, err := scope.Catalog.Rights(scope.Txn, server.Owner)
	if err != nil {
		return nil, err
	}
	if found == nil || authorization.Usable(found, owner) != nil {
		return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "the owner of foreign server %q may no longer use its authorization", server.Name)
	}
	return o.Authorizations.Credentials(found)
}

// SSLMode returns the mode in force. By default only a connection that stays on this machine goes without verified TLS.
func SSLMode(s *schema.Server) string {
	if s.SSLMode != "" {
		return s.SSLMode
	}
	for _, address := range s.Addresses {
		host, _, _ := net.SplitHostPort(address)
		if ip, _ := netip.ParseAddr(host); host != "localhost" && !ip.IsLoopback() || s.SSLRootCert != "" {
			return "verify-full"
		}
	}
	return "disable"
}

// TLS returns the configuration for one of the server's addresses, or nil for none.
func (l *Link) TLS(address string) *tls.Config {
	mode := SSLMode(l.Server)
	if mode == "disable" {
		return nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: mode != "verify-full"}
	config.ServerName, _, _ = net.SplitHostPort(address)
	if l.SSLRootCert != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(l.SSLRootCert))
	}
	if mode == "verify-ca" {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, c := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(c)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	}
	return config
}

// Discreet masks the user's name where a remote message quotes it, since an authorization shows none of its parts.
func (l *Link) Discreet(message string) string {
	if l.User != "" {
		message = strings.NewReplacer(`'`+l.User+`'@`, `'********'@`, `user "`+l.User+`"`, `user "********"`,
			`role "`+l.User+`"`, `role "********"`, "user="+l.User+" ", "").Replace(message)
	}
	return strings.ReplaceAll(strings.ToValidUTF8(message, "\uFFFD"), "\x00", "")
}

// Refused is the error for a login that the server has turned down.
func (l *Link) Refused(reason string) error {
	return sqlerr.New(CannotConnect, "the login was refused: %s", l.Discreet(reason))
}

// Unreachable is the error for any other failure to connect.
func (l *Link) Unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if refusal, ok := errors.AsType[*sqlerr.Error](err); ok {
		return refusal
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		err = failure
	}
	return sqlerr.New(CannotConnect, "no connection could be made: %s", l.Discreet(err.Error())).
		WithDetail("The SSLMODE is %s.", SSLMode(l.Server))
}

// Blame names the server in an error, unless that is nil or the end of ctx.
func (l *Link) Blame(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil && !sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) {
		return context.Cause(ctx)
	}
	blamed := *sqlerr.From(err)
	blamed.Message = `foreign server "` + l.Name + `": ` + blamed.Message
	return &blamed
}

// Find returns the foreign server of a name.
func Find(scope *catalog.Scope, name string) (*schema.Relation, error) {
	found, err := scope.Find([]string{schema.ServerSchema, name})
	if err == nil && (found == nil || found.Server == nil) {
		return nil, sqlerr.New(sqlerr.UndefinedObject, "there is no foreign server named %q", name)
	}
	return found, err
}

// Define applies options to a server, and checks what can be checked without connecting to it.
func (o Opener) Define(scope *catalog.Scope, server *schema.Relation, options []ast.UsingOption) error {
	s := server.Server
	if err := configure(s, options, scope.Rights); err != nil {
		return err
	}
	switch secured := s.Definer != 0 || s.Invoker != ""; {
	case !secured && (s.Kind != schema.Kafka || s.SASL != ""):
		return invalid("the server needs a user and password").WithHint("Name an authorization with EXTERNAL SECURITY DEFINER TRUSTED.")
	case secured && s.Kind == schema.Kafka && s.SASL == "":
		return invalid("an authorization is sent to Kafka only with the option SASL")
	}
	service := reach.Service{Addresses: s.Addresses, ByAdmin: s.ByAdmin}
	if s.Invoker == "" { // Otherwise each user's own may be what opens the address.
		var err error
		if service.Credentials, err = o.credentials(scope, server); err != nil {
			return err
		}
		return o.Gate.Admit(service)
	}
	return nil
}
