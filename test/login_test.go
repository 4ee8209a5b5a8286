package test

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func tryLogin(t *testing.T, s *process.Server, user, password, database string) error {
	conn, err := pgx.Connect(t.Context(), "postgres://"+user+":"+password+"@"+s.Address+"/"+database+"?sslmode=disable")
	if err == nil {
		err = conn.Close(t.Context())
	}
	return err
}

func TestRefusedLogins(t *testing.T) {
	refusal := func(user, password, database string) string {
		var e *pgconn.PgError
		require.ErrorAs(t, tryLogin(t, shared, user, password, database), &e)
		return strings.ReplaceAll(e.Error(), user, "USER")
	}
	wrong := refusal("admin", "wrong", "tarn")
	require.Contains(t, wrong, "28P01")
	require.Equal(t, wrong, refusal("stranger", shared.Password, "tarn"), "it does not tell who exists")
	require.Equal(t, wrong, refusal("admin", "wrong", "missing"), "it does not tell which databases exist")
	require.Contains(t, refusal("admin", shared.Password, "missing"), "3D000")

	startup := func(parameters map[string]string) *wire {
		return dial(t).send(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: parameters})
	}
	admin := map[string]string{"user": "admin"}
	startup(map[string]string{"database": "tarn"}).expect("FATAL 28000, closed")
	startup(admin).query("SELECT 1").expect("AuthenticationSASL, FATAL 08P01, closed")
	startup(admin).sendBytes("p\x00\x10\x00\x00").expect("AuthenticationSASL, FATAL 54000, closed")
}

func TestClientsThatAskForMoreStillConnect(t *testing.T) {
	url := strings.Replace(shared.URL("tarn"), "sslmode=disable", "sslmode=prefer", 1)
	conn := connect(t, url+"&max_protocol_version=3.2&_pq_.extension=on&application_name=report&options=-c%20TimeZone%3DAsia/Tokyo")
	require.Equal(t, "report", conn.PgConn().ParameterStatus("application_name"))
	require.Equal(t, "Asia/Tokyo", run(t, conn, "SHOW TimeZone"))
}

func httpStatus(t *testing.T, s *process.Server, path, user, password string) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.HTTPAddress+path, nil)
	require.NoError(t, err)
	if user != "" {
		request.SetBasicAuth(user, password)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestHTTPNeedsALogin(t *testing.T) {
	require.Equal(t, http.StatusNoContent, httpStatus(t, shared, "/health", "", ""))
	require.Equal(t, http.StatusOK, httpStatus(t, shared, "/debug/pprof/heap", "admin", shared.Password))
	for _, path := range []string{"/debug/pprof/", "/debug/pprof/heap", "/debug/pprof/profile"} {
		for user, password := range map[string]string{"": "", "admin": "wrong", "stranger": shared.Password} {
			require.Equal(t, http.StatusUnauthorized, httpStatus(t, shared, path, user, password), "%s as %q", path, user)
		}
	}
}

// filesUnder lists the regular files below a folder that may be changing, or missing.
func filesUnder(folder string) (paths []string) {
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func TestGeneratedPasswordStaysSecret(t *testing.T) {
	t.Parallel()
	s := &process.Server{Executable: shared.Executable, Data: t.TempDir(), OwnPassword: true}
	file := filepath.Join(s.Data, "admin-password")
	require.NoError(t, os.WriteFile(file, []byte("left by an earlier installation"), 0o644))
	require.NoError(t, s.Start())
	t.Cleanup(func() { require.NoError(t, s.Stop()) })
	info, err := os.Stat(file)
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o600), info.Mode())
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	password := strings.TrimSpace(string(text))

	require.NoError(t, tryLogin(t, s, "admin", password, "tarn"))
	require.Error(t, tryLogin(t, s, "admin", password+"x", "tarn"))
	require.Error(t, tryLogin(t, s, password, "admin", "tarn"))
	require.Equal(t, http.StatusUnauthorized, httpStatus(t, s, "/debug/pprof/", password, password))
	require.NoError(t, s.Stop())
	require.Contains(t, s.Log(), `msg="refused a login" user=admin`)
	require.NotContains(t, s.Log(), password)
	for _, path := range filesUnder(s.Data) {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, path == file, strings.Contains(string(content), password), path)
	}

	s.Password = "second-thoughts"
	require.NoError(t, s.Start())
	require.NoError(t, tryLogin(t, s, "admin", password, "tarn"))
	require.Error(t, tryLogin(t, s, "admin", s.Password, "tarn"))
	require.Contains(t, s.Log(), "ignoring the password given")
	require.NotContains(t, s.Log(), s.Password)
}
