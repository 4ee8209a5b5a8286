package test

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// dial connects to the shared server, and sends nothing.
func dial(t *testing.T) *wire {
	t.Helper()
	socket, err := net.Dial("tcp", shared.Address)
	require.NoError(t, err)
	return newWire(t, socket)
}

func (w *wire) sendBytes(data string) *wire {
	w.t.Helper()
	_, err := w.socket.Write([]byte(data))
	require.NoError(w.t, err)
	return w
}

func TestMalformedMessagesEndOnlyTheirConnection(t *testing.T) {
	bystander := freshConn(t)
	for name, data := range map[string]string{
		"another protocol":  "GET / HTTP/1.1\r\n\r\n",
		"version 2":         "\x00\x00\x00\x09\x00\x02\x00\x00\x00",
		"a length of zero":  "\x00\x00\x00\x00",
		"an unended name":   "\x00\x00\x00\x0c\x00\x03\x00\x00user",
		"a short cancel":    "\x00\x00\x00\x09\x04\xd2\x16\x2e\x00",
		"a negative length": "\xff\xff\xff\xf0\x00\x03\x00\x00",
	} {
		t.Run("before login/"+name, func(t *testing.T) { dial(t).sendBytes(data).expect("FATAL 08P01, closed") })
	}
	for name, c := range map[string]struct{ data, code string }{
		"an unknown type":       {"?\x00\x00\x00\x04", "08P01"},
		"a length under four":   {"Q\x00\x00\x00\x03", "08P01"},
		"a negative length":     {"Q\xff\xff\xff\xff", "08P01"},
		"an unended query":      {"Q\x00\x00\x00\x05x", "08P01"},
		"a value past its Bind": {"B\x00\x00\x00\x10\x00\x00\x00\x00\x00\x01\x7f\xff\xff\xff\x00\x00", "08P01"},
		"a negative value":      {"B\x00\x00\x00\x10\x00\x00\x00\x00\x00\x01\xff\xff\xff\xf0\x00\x00", "08P01"},
		"a password":            {"p\x00\x00\x00\x06x\x00", "08P01"},
		"a gigabyte":            {"Q\x40\x00\x00\x00" + strings.Repeat("x", 8<<20), "54000"},
	} {
		t.Run("after login/"+name, func(t *testing.T) {
			loggedIn(t, shared.URL("tarn")).sendBytes(c.data).expect("FATAL " + c.code + ", closed")
		})
	}
	require.Equal(t, "1", run(t, bystander, "SELECT 1"))
}

func TestHugeAndDeepStatementsAreRefused(t *testing.T) {
	const n = 100_000
	nest := func(before, inside, after string) string {
		return strings.Repeat(before, n) + inside + strings.Repeat(after, n)
	}
	conn := freshConn(t)
	for name, sql := range map[string]string{
		"text":        "SELECT '" + strings.Repeat("x", 64<<20) + "'",
		"parentheses": "SELECT " + nest("(", "1", ")"),
		"calls":       "SELECT " + nest("abs(", "1", ")"),
		"negations":   "SELECT " + nest("NOT ", "true", ""),
		"cases":       "SELECT " + nest("CASE WHEN true THEN ", "1", " END"),
		"subqueries":  nest("SELECT * FROM (", "SELECT 1", ") s"),
		"sums":        "SELECT " + nest("", "1", " + 1"),
		"casts":       "SELECT " + nest("", "1", "::int"),
		"unions":      nest("", "SELECT 1", " UNION SELECT 1"),
		"joins":       nest("", "SELECT 1 FROM t", " CROSS JOIN t"),
		"columns":     nest("", "SELECT 1", ", 1"),
		"json":        "SELECT '" + nest("[", "", "]") + "'::jsonb",
	} {
		t.Run(name, func(t *testing.T) {
			refusal := failure(t, conn, sql)
			require.Equal(t, "54", refusal.Code[:2], "%.200s", refusal.Message)
			require.Less(t, len(refusal.Message), 1000)
			require.Equal(t, "1", run(t, conn, "SELECT 1"))
		})
	}
}
