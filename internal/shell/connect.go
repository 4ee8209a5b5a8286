package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"golang.org/x/term"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	connectTimeout = 15 * time.Second
	// cancelTimeout is how long the server has to answer a cancel before the connection is dropped.
	cancelTimeout = 10 * time.Second
)

// Address names a database and who connects to it. Any part may be empty.
type Address struct{ Host, Port, User, Database string }

// Target says where to connect, and where passwords are found.
type Target struct {
	// Address overrides URL, which overrides Defaults.
	Address
	URL      string
	Defaults Address
	Password string // Overrides any other.
	Program  string // The default of application_name.
	// AdminPassword and the content of PasswordFile are offered only for Defaults.User,
	// and the file's only on loopback.
	AdminPassword, PasswordFile string

	// accepted is the password that last worked for this host and user.
	accepted string
}

// config also reports whether the URL holds a password.
func (t Target) config() (_ *pgconn.Config, hasPassword bool, _ error) {
	u, err := url.Parse(cmp.Or(t.URL, "postgres://"))
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" || u.Opaque != "" {
		// The text is not repeated, because it may hold a password.
		return nil, false, errors.New("the argument must be a URL such as postgres://user@host:5477/database, with special characters percent-encoded")
	}
	query := u.Query()
	for _, part := range []struct{ key, stated, inURL, usual string }{
		{"host", t.Host, u.Hostname(), t.Defaults.Host},
		{"port", t.Port, u.Port(), t.Defaults.Port},
		{"user", t.User, u.User.Username(), t.Defaults.User},
		{"dbname", t.Database, strings.TrimPrefix(u.Path, "/"), t.Defaults.Database},
		{key: "application_name", usual: cmp.Or(t.Program, "tarn sql")},
	} {
		query.Set(part.key, cmp.Or(part.stated, query.Get(part.key), part.inURL, part.usual))
	}
	password, _ := u.User.Password()
	password = cmp.Or(t.Password, query.Get("password"), password)
	query.Del("password")
	cfg, err := pgconn.ParseConfig("postgres:///?" + strings.ReplaceAll(query.Encode(), "+", "%20"))
	if err != nil {
		return nil, false, err
	}
	cfg.Password = cmp.Or(password, cfg.Password)
	cfg.ConnectTimeout = cmp.Or(cfg.ConnectTimeout, connectTimeout)
	cfg.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: cancelTimeout}
	}
	return cfg, password != "", nil
}

// passwords lists those to try, in order. The one in cfg is from PGPASSWORD or .pgpass.
func (t Target) passwords(cfg *pgconn.Config) []string {
	known := []string{t.accepted}
	if cfg.User == t.Defaults.User {
		known = append(known, t.AdminPassword)
		if text, err := os.ReadFile(t.PasswordFile); err == nil && staysOnLoopback(cfg) {
			known = append(known, strings.TrimRight(string(text), "\r\n"))
		}
	}
	return slices.Compact(slices.DeleteFunc(append(known, cfg.Password), func(p string) bool { return p == "" }))
}

func staysOnLoopback(cfg *pgconn.Config) bool {
	remote := func(host string) bool {
		address, err := netip.ParseAddr(host)
		return host != "localhost" && (err != nil || !address.IsLoopback())
	}
	return !remote(cfg.Host) && !slices.ContainsFunc(cfg.Fallbacks, func(f *pgconn.FallbackConfig) bool { return remote(f.Host) })
}

// Connect logs in, and makes t name the user, database and password that worked.
func (t *Target) Connect(ctx context.Context, notice func(*pgconn.Notice)) (*pgconn.PgConn, error) {
	cfg, hasPassword, err := t.config()
	if err != nil {
		return nil, err
	}
	cfg.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { notice(n) }
	passwords := t.passwords(cfg)
	if hasPassword && t.accepted == "" || len(passwords) == 0 {
		passwords = []string{cfg.Password}
	}
	var conn *pgconn.PgConn
	for _, cfg.Password = range passwords {
		if conn, err = pgconn.ConnectConfig(ctx, cfg); !isWrongPassword(err) {
			break
		}
	}
	if isWrongPassword(err) && isTerminal(os.Stdin) {
		if cfg.Password, err = askPassword(cfg.User); err != nil {
			return nil, err
		}
		conn, err = pgconn.ConnectConfig(ctx, cfg)
	}
	if err != nil {
		return nil, t.adviseOn(err, cfg)
	}
	t.Address = Address{Host: t.Host, Port: t.Port, User: cfg.User, Database: cfg.Database}
	t.accepted = cfg.Password
	return conn, nil
}

// connect replaces the connection, or fails and keeps it.
func (s *Shell) connect(ctx context.Context, t Target) error {
	conn, err := t.Connect(ctx, func(n *pgconn.Notice) { fmt.Fprintln(s.log, &serverError{PgError: (*pgconn.PgError)(n)}) })
	if err != nil {
		return err
	}
	if s.conn != nil {
		s.Close()
	}
	s.conn, s.target = conn, t
	return nil
}

func isWrongPassword(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.Code == string(sqlerr.InvalidPassword)
}

func askPassword(user string) (string, error) {
	// In raw mode Ctrl-C ends the reading, rather than the process with echo left off.
	before, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(int(os.Stdin.Fd()), before) }()
	password, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, "").ReadPassword("Password for " + visible(user) + ": ")
	if err != nil {
		fmt.Fprint(os.Stderr, "\r\n")
		return "", errors.New("no password was given")
	}
	return password, nil
}

// adviseOn words a failure to connect.
func (t Target) adviseOn(err error, cfg *pgconn.Config) error {
	where := net.JoinHostPort(cfg.Host, strconv.Itoa(int(cfg.Port)))
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return fmt.Errorf("no server answers at %s: %w\n"+
			"HINT: Start one with `tarn serve` or `tarn demo`, or say where it is with --host and --port", where, dial.Err)
	}
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
		return err
	case !isWrongPassword(err):
	case cfg.User == t.Defaults.User && staysOnLoopback(cfg):
		refusal.Hint = fmt.Sprintf("Set TARN_ADMIN_PASSWORD, or name the server's data folder with --data (%s is missing or holds another password).", t.PasswordFile)
	default:
		refusal.Hint = "Set PGPASSWORD, or run on a terminal to be asked for the password."
	}
	return fmt.Errorf("connecting to %s: %w", where, &serverError{PgError: refusal})
}
