package process

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// Site is a database and an allowed folder, for which @ stands in a location.
type Site struct {
	T        *testing.T
	URL, Dir string
	Conn     *pgx.Conn
}

// Sites starts another server, and returns what gives each test a site on it.
func (s *Server) Sites(t *testing.T, flags ...string) func(*testing.T) *Site {
	root := t.TempDir()
	server := s.Another(t, append([]string{"--allow-location", root}, flags...)...)
	return func(t *testing.T) *Site {
		dir, err := os.MkdirTemp(root, "")
		require.NoError(t, err)
		url := NewDatabase(t, server.URL("tarn"))
		return &Site{T: t, URL: url, Dir: dir, Conn: Connect(t, url)}
	}
}

// Answer is [Answer] for statements and results that name the folder.
func (s *Site) Answer(conn *pgx.Conn, lines string) string {
	folder := "file://" + s.Dir + "/"
	return strings.ReplaceAll(Answer(s.T, conn, strings.ReplaceAll(lines, "@/", folder)), folder, "@/")
}

// Do answers on the site's own connection.
func (s *Site) Do(lines string) string { return strings.TrimSpace(s.Answer(s.Conn, lines)) }

// Expect requires an answer.
func (s *Site) Expect(want, lines string) {
	s.T.Helper()
	require.Equal(s.T, want, s.Do(lines), lines)
}

// StartPython runs a script that takes requests and gives answers as JSON, until the test ends.
func StartPython(t *testing.T, script string) (requests *json.Encoder, answers *json.Decoder) {
	cmd := exec.Command(Peer(t, "TARN_TEST_PYTHON"), script)
	cmd.Stderr = t.Output()
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		in.Close()
		require.NoError(t, cmd.Wait())
	})
	return json.NewEncoder(in), json.NewDecoder(out)
}
