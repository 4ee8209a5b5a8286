package process

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Gateway starts tarn gateway in front of servers that share a password and a secret. It runs until the test ends, and cannot start again.
func Gateway(t testing.TB, members []*Server, flags ...string) *Server {
	t.Helper()
	var addresses []string
	for _, m := range members {
		addresses = append(addresses, m.Address)
	}
	g := &Server{Executable: members[0].Executable, Data: t.TempDir(), Password: members[0].Password, Env: members[0].Env}
	require.NoError(t, g.launch(slices.Concat([]string{"gateway", "--data", g.Data, "--listen", anyPort, "--members", strings.Join(addresses, ",")}, flags)))
	t.Cleanup(func() { require.NoError(t, g.Stop()) })
	require.NoError(t, g.AwaitReady())
	return g
}

// Lasting is [Server.Another] for a server that a gateway can stand in front of: it has a known secret, and keeps its address.
func (s *Server) Lasting(t testing.TB, flags ...string) *Server {
	t.Helper()
	other := newTestServer(s.Executable, t.TempDir(), flags...)
	other.Listen, other.Env = FreePort(t).String(), []string{"TARN_CLUSTER_SECRET=" + rand.Text()}
	require.NoError(t, other.Start())
	t.Cleanup(func() { require.NoError(t, other.Stop()) })
	return other
}
