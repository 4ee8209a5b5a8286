package process

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Main is the body of a test package's TestMain. It runs the tests beside one server, which it
// stores in shared, and fails the package if that server logs an error or does not stop cleanly.
//
// The server is the binary that the flag -tarn or else TARN_TEST_BINARY names. With neither, it is built.
func Main(m *testing.M, shared **Server, flags ...string) {
	executable := flag.String("tarn", os.Getenv("TARN_TEST_BINARY"), "a tarn binary to test, in place of building one")
	flag.Parse()
	if err := runBeside(m, *executable, shared, flags); err != nil {
		log.Fatal(err)
	}
}

func runBeside(m *testing.M, executable string, shared **Server, flags []string) error {
	dir, err := os.MkdirTemp("", "tarn-test")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if executable == "" {
		executable = filepath.Join(dir, "tarn")
		if err := Build(context.Background(), executable); err != nil {
			return err
		}
	}
	server := newTestServer(executable, filepath.Join(dir, "data"), flags...)
	if err := server.Start(); err != nil {
		return err
	}
	*shared = server
	m.Run() // The testing package exits with its result.
	if strings.Contains(server.Log(), "level=ERROR") {
		err = fmt.Errorf("the server logged an error:\n%s", server.Log())
	}
	return errors.Join(err, server.Stop())
}

// Another starts a new server of the same binary, which the test may stop, kill and start again.
func (s *Server) Another(t testing.TB, flags ...string) *Server {
	t.Helper()
	other := newTestServer(s.Executable, t.TempDir(), flags...)
	require.NoError(t, other.Start())
	t.Cleanup(func() { require.NoError(t, other.Stop()) })
	return other
}

// NoAutovacuum is the flag for a test that depends on where rows lie, or on statistics: nothing then changes them but its own statements.
const NoAutovacuum = "--no-autovacuum"

// Self-tuning would reorder a large table at a moment that no test can foresee. Its own tests turn it on.
var testFlags = []string{"--memory", "2GB", "--no-self-tuning"}

func newTestServer(executable, data string, flags ...string) *Server {
	return &Server{Executable: executable, Data: data, Flags: slices.Concat(testFlags, flags)}
}

// Peer returns the value of a variable by which scripts/interop.sh names an outside program or server.
func Peer(t testing.TB, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	require.NotEmpty(t, value, "set %s, as make test-interop does", variable)
	return value
}
