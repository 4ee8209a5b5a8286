package bteq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarn-db/tarn/internal/shell"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/tderror"
)

var (
	// logonForm is [host[:port]/]user[,password[,account]].
	logonForm = regexp.MustCompile(`^(?:([^/,"]*)/)?\s*("[^"]+"|[^,\s]+)\s*(?:,\s*("(?:[^"]|"")*"|[^,]*?)\s*(?:,.*)?)?$`)
	// secretCommand ends where a password could start, even in a command that is misspelt.
	secretCommand = regexp.MustCompile(`(?i)\blogdata\b|\blog[oi]n\b[^,]*,`)
)

func withoutPassword(command string) string {
	if at := secretCommand.FindStringIndex(command); at != nil {
		return command[:at[1]]
	}
	return parser.Redact(command)
}

func (w *words) logon() action {
	parts := logonForm.FindStringSubmatch(w.line())
	if parts == nil {
		w.fail(errors.New(".LOGON takes host/user,password"))
		return nil
	}
	host, user, password := strings.TrimSpace(parts[1]), strings.ToLower(strings.Trim(parts[2], `"`)), parts[3]
	if quotedForm.FindString(password) == password && strings.HasPrefix(password, `"`) {
		password = (&words{rest: password}).quoted()
	} else if strings.HasPrefix(strings.ToLower(password), "$tdwallet") {
		password = "" // It is sought where tarn sql seeks one.
	}
	return func(ctx context.Context, j *job) error {
		if j.conn != nil {
			return errors.New("the job is logged on already; .LOGOFF first")
		}
		target := j.Target
		if name, port, err := net.SplitHostPort(host); err == nil {
			target.Defaults.Host, target.Defaults.Port = name, port
		} else {
			target.Defaults.Host = cmp.Or(host, target.Defaults.Host)
		}
		target.User, target.Password = user, password
		return j.connect(ctx, target)
	}
}

func (j *job) connect(ctx context.Context, target shell.Target) error {
	j.triedLogon = true
	conn, err := target.Connect(ctx, j.notice)
	if err == nil {
		if err = conn.Exec(ctx, fmt.Sprintf("SET dialect = '%s'", j.dialect)).Close(); err != nil {
			_ = conn.Close(ctx)
		}
	}
	if err != nil {
		j.status.code = logonErrorNumber
		return fmt.Errorf("logon failed: %w", err)
	}
	j.conn, j.status.code, j.formatting = conn, 0, false
	j.tell("Logon successfully completed.")
	return nil
}

// needSession reports whether a request can be sent.
func (j *job) needSession(ctx context.Context) (bool, error) {
	if stated := j.Target.URL != "" || j.Target.Address != (shell.Address{}); stated && !j.triedLogon {
		if err := j.connect(ctx, j.Target); err != nil {
			return false, err
		}
	}
	if j.conn == nil {
		j.complain("Warning: You must log on before sending SQL requests.")
		j.raise(notLoggedOn)
	}
	return j.conn != nil, nil
}

func (j *job) logoff() {
	if j.conn == nil {
		return
	}
	if j.conn.TxStatus() != 'I' {
		j.complain("Warning: The transaction that was open is rolled back.")
	}
	_ = j.conn.Close(context.Background()) // The server ends the session either way.
	j.conn = nil
	j.tell("You are now logged off.")
}

func (j *job) notice(n *pgconn.Notice) {
	if n.Severity == "WARNING" {
		number, _ := tderror.Split(n.Message)
		j.status.warning = int64(cmp.Or(number, unnumbered))
		j.complain("Warning: " + n.Message)
	} else {
		j.tell("%s", n.Message)
	}
}
