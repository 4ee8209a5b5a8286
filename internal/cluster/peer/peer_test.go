package peer

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	echo = FirstKind + iota
	refuse
	ignore
)

func listen(t *testing.T, id member.ID, secret string) (*Endpoint, string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	self := Identity{"cluster", id, listener.Addr().String()}
	e, err := Listen(listener, []byte(secret), func() Identity { return self }, func(m Message) {
		switch m.Kind {
		case echo:
			m.Reply(m.Payload, nil)
		case refuse:
			m.Reply(nil, sqlerr.New(sqlerr.DeadlockDetected, "no").WithHint("Again."))
		}
	}, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(e.Close)
	return e, self.Address
}

func TestCallsGetTheirOwnAnswersAndEndWithTheConnection(t *testing.T) {
	a, _ := listen(t, 1, "secret")
	b, address := listen(t, 2, "secret")
	pool := NewPool(a)
	pool.Learn(2, address)
	conn, err := pool.Get(t.Context(), 2)
	require.NoError(t, err)
	var callers sync.WaitGroup
	for i := range 50 {
		callers.Go(func() {
			sent := bytes.Repeat([]byte{byte(i)}, i*i*i)
			answer, err := conn.Call(t.Context(), echo, sent)
			assert.NoError(t, err)
			assert.True(t, bytes.Equal(sent, answer))
		})
	}
	callers.Wait()
	_, err = conn.Call(t.Context(), refuse, nil)
	require.Equal(t, sqlerr.New(sqlerr.DeadlockDetected, "no").WithHint("Again."), err)

	unanswered := conn.Start(ignore, nil)
	b.Close()
	require.True(t, sqlerr.Is((<-unanswered).Err, sqlerr.ConnectionFailure))
}

func TestOnlyTheMemberThatWasMeantIsReached(t *testing.T) {
	a, _ := listen(t, 1, "secret")
	_, stranger := listen(t, 2, "another secret")
	_, err := a.Dial(stranger)
	require.ErrorIs(t, err, ErrWrongSecret)

	_, successor := listen(t, 4, "secret")
	pool := NewPool(a)
	pool.Learn(3, successor)
	_, err = pool.Get(t.Context(), 3)
	require.Contains(t, sqlerr.From(err).Detail, "another server listens there")
}

func TestAnotherVersionIsRefusedByName(t *testing.T) {
	a, _ := listen(t, 1, "secret")
	newer, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer newer.Close()
	go func() {
		if conn, err := newer.Accept(); err == nil {
			defer conn.Close()
			fmt.Fprintf(conn, "tarn-peer %d elsewhere\n", Version+1)
			_, _ = io.Copy(io.Discard, bufio.NewReader(conn))
		}
	}()
	_, err = a.Dial(newer.Addr().String())
	require.ErrorContains(t, err, fmt.Sprint("the other version ", Version+1))
}
