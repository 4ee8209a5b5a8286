package link

import (
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	maxBrokers = 256
	maxValue   = 64 << 10
)

var (
	defaultPorts = map[string]string{schema.PostgreSQL: "5432", schema.MySQL: "3306", schema.Tarn: "5477", schema.Kafka: "9092"}
	aliases      = map[string]string{"postgres": schema.PostgreSQL, "mariadb": schema.MySQL}
	sslModes     = []string{"disable", "require", "verify-ca", "verify-full"}
	mechanisms   = []string{"plain", "scram-sha-256", "scram-sha-512"}

	hostName = regexp.MustCompile(`^[\w.:-]+$`)

	// errLink never repeats the link, which may have been given a password.
	errLink = invalid("a LINK is postgresql://, mysql:// or tarn:// and HOST[:PORT]/DATABASE, or kafka:// and HOST[:PORT], ...")
)

func invalid(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

// configure applies the options of USING to a server, as the role by has written them. An empty value restores a default.
func configure(s *schema.Server, options []ast.UsingOption, by *schema.Rights) error {
	for i, o := range options {
		var err error
		switch name := strings.ToUpper(o.Name); {
		case slices.ContainsFunc(options[:i], func(earlier ast.UsingOption) bool { return earlier.Name == o.Name }):
			err = sqlerr.New(sqlerr.SyntaxError, "%s is given twice", name)
		case o.Object != nil:
			err = invalid("%s takes a string in single quotes", name)
		case len(o.Value) > maxValue:
			err = sqlerr.New(sqlerr.ProgramLimitExceeded, "%s is longer than %d KiB", name, maxValue>>10)
		default:
			err = set(s, o.Name, o.Value, by)
		}
		if err != nil {
			return sqlerr.Placed(err, o.Position())
		}
	}
	switch {
	case s.Kind == "":
		return invalid("a foreign server needs a LINK")
	case s.SASL != "" && s.Kind != schema.Kafka:
		return invalid("SASL is an option of Kafka's")
	case s.SSLRootCert != "" && !strings.HasPrefix(SSLMode(s), "verify"):
		return invalid("SSLROOTCERT needs an SSLMODE that verifies")
	}
	return nil
}

func set(s *schema.Server, option, value string, by *schema.Rights) (err error) {
	switch option {
	case "link":
		s.ByAdmin = by.Superuser
		err = parseLink(s, value)
	case "sslmode":
		s.SSLMode, err = oneOf("SSLMODE", value, sslModes)
	case "sasl":
		s.SASL, err = oneOf("SASL", value, mechanisms)
	case "sslrootcert":
		s.SSLRootCert, err = certificates(value)
	case "version":
		if !strings.EqualFold(value, "active") {
			err = sqlerr.Unsupported("a VERSION other than 'active'")
		}
	default:
		err = sqlerr.Unsupported("the option %s of a foreign server", strings.ToUpper(option)).
			WithHint("The options are LINK, SSLMODE, SSLROOTCERT and SASL. A user and password belong in an authorization.")
	}
	return err
}

func oneOf(option, value string, allowed []string) (string, error) {
	if value = strings.ToLower(value); value != "" && !slices.Contains(allowed, value) {
		return "", invalid("%s must be one of %s", option, strings.Join(allowed, ", "))
	}
	return value, nil
}

// certificates refuses all but certificates, so that a private key is never stored where it could be shown.
func certificates(text string) (kept string, _ error) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			kept = ""
			break
		}
		kept += string(pem.EncodeToMemory(block))
	}
	if kept == "" && text != "" {
		return "", invalid("SSLROOTCERT must be the text of one or more certificates in PEM, and not a file's name")
	}
	return kept, nil
}

func parseLink(s *schema.Server, text string) (err error) {
	kind, rest, _ := strings.Cut(text, "://")
	if kind = strings.ToLower(kind); aliases[kind] != "" {
		kind = aliases[kind]
	}
	switch {
	case strings.ContainsAny(rest, "@?#"):
		return invalid("a LINK holds no user, password or parameters").WithHint("Use an authorization, and options such as SSLMODE.")
	case defaultPorts[kind] == "":
		return errLink
	case s.Kind != "" && (s.Kind == schema.Kafka) != (kind == schema.Kafka):
		return invalid("a server cannot change between a database and Kafka")
	}
	hosts, database, _ := strings.Cut(rest, "/")
	s.Kind, s.Addresses = kind, nil
	for host := range strings.SplitSeq(hosts, ",") {
		u, err := url.Parse("//" + strings.TrimSpace(host))
		if err != nil || !hostName.MatchString(u.Hostname()) || strings.Contains(u.Hostname(), ":") && net.ParseIP(u.Hostname()) == nil || len(s.Addresses) == maxBrokers {
			return errLink
		}
		port := u.Port()
		if port == "" {
			port = defaultPorts[kind]
		} else if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return errLink
		}
		s.Addresses = append(s.Addresses, net.JoinHostPort(strings.ToLower(u.Hostname()), port))
	}
	s.Database, err = url.PathUnescape(database)
	switch {
	case err != nil || strings.ContainsRune(s.Database, 0),
		kind == schema.Kafka && database != "",
		kind != schema.Kafka && len(s.Addresses) > 1,
		kind != schema.Kafka && kind != schema.MySQL && database == "":
		return errLink
	}
	return nil
}

// Spell returns a server's LINK.
func Spell(s *schema.Server) string {
	text := s.Kind + "://" + strings.Join(s.Addresses, ",")
	if s.Database != "" {
		text += "/" + strings.ReplaceAll(url.PathEscape(s.Database), "@", "%40")
	}
	return text
}
