package provision

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/fabric"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"golang.org/x/sync/errgroup"
)

const (
	rejoinPause = 500 * time.Millisecond
	// unreachedPause is longer, since the primary logs each try.
	unreachedPause = 5 * time.Second
)

var errUnreached = errors.New("the primary cannot reach this node (see --listen and --advertise)")

// Joiner is a node's end of a [Pool]. While the primary cannot be reached its methods try again, until ctx ends, which is no error.
type Joiner struct {
	Pool        string // The address of the primary's pool, or those of its members' pools with commas between.
	Credentials fabric.Credentials
	Log         *slog.Logger
}

// refusal is a failure that trying again would not mend.
type refusal struct{ error }

// ObjectStore asks the primary for the URL of its object store.
func (j Joiner) ObjectStore(ctx context.Context) (url string, err error) {
	var first sync.Once
	err = j.persistAtEach(ctx, func(_ string, _ *line, g greeting) error {
		first.Do(func() { url = g.ObjectStore })
		return nil
	})
	return url, err
}

// persistAtEach is persist at every pool at once, until it ends at one. So whichever member leads has the node.
func (j Joiner) persistAtEach(ctx context.Context, use func(pool string, l *line, g greeting) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var all errgroup.Group
	for pool := range strings.SplitSeq(j.Pool, ",") {
		one := j
		one.Pool = strings.TrimSpace(pool)
		all.Go(func() error {
			defer cancel()
			return one.persist(ctx, func(l *line, g greeting) error { return use(one.Pool, l, g) })
		})
	}
	return all.Wait()
}

// Stay keeps a node in the pool, joining again whenever the line is lost, until ctx ends or the primary
// refuses it. If the address names no host, the node gives the one by which it reaches the primary.
func (j Joiner) Stay(ctx context.Context, address string, analytic bool) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	return j.persistAtEach(ctx, func(pool string, l *line, _ greeting) error {
		address := address
		if host == "" || net.ParseIP(host).IsUnspecified() {
			address = net.JoinHostPort(l.LocalAddr().(*net.TCPAddr).IP.String(), port)
		}
		var v verdict
		if err := l.send(application{address, analytic}); err != nil {
			return err
		}
		if err := l.receive(&v); err != nil {
			return err
		}
		switch {
		case v.Final:
			return refusal{errors.New(v.Refusal)}
		case v.Refusal != "":
			return fmt.Errorf("%w: %s", errUnreached, v.Refusal)
		}
		j.Log.Info("joined the pool", "pool", pool, "address", address)
		return l.hold()
	})
}

// persist calls use on one new line after another until it succeeds or is refused.
func (j Joiner) persist(ctx context.Context, use func(*line, greeting) error) error {
	security, err := j.Credentials.TLS()
	if err != nil {
		return err
	}
	if _, _, err := net.SplitHostPort(j.Pool); err != nil {
		return err
	}
	for logged := ""; ; {
		err := j.call(ctx, security, use)
		if _, refused := errors.AsType[refusal](err); refused || sqlerr.Is(err, sqlerr.InvalidPassword) {
			return fmt.Errorf("joining %s: %w", j.Pool, err)
		} else if err == nil {
			return nil
		}
		if ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			j.Log.Warn("not in the pool; trying again", "pool", j.Pool, "error", err)
		}
		pause := rejoinPause
		if errors.Is(err, errUnreached) {
			pause = unreachedPause
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil
		}
	}
}

func (j Joiner) call(ctx context.Context, security *tls.Config, use func(*line, greeting) error) error {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: silence}, Config: security}
	conn, err := dialer.DialContext(ctx, "tcp", j.Pool)
	if err != nil {
		return err
	}
	l := newLine(conn.(*tls.Conn))
	defer l.Close()
	defer context.AfterFunc(ctx, func() { l.NetConn().Close() })()
	var g greeting
	if err := l.receive(&g); err != nil {
		return err
	}
	if g.Version != lineVersion {
		return refusal{fmt.Errorf("the primary speaks version %d of the pool's protocol, and this node version %d", g.Version, lineVersion)}
	}
	return use(l, g)
}
