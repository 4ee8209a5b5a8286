//go:build interop

// Package clients drives real PostgreSQL clients against the real binary.
//
// Each client runs a program that prints what it sees, in sections that start with "== name". The
// program runs once on PostgreSQL and once on Tarn, as an ordinary user in a new copy of
// testdata/shop.sql, and both must print the file in testdata/answers. With -rewrite, PostgreSQL
// supplies that file. A section that raises an error prints FAILED, and the later ones still run.
// The few sections in which Tarn differs by design are in a second file, whose name ends in .tarn.
package clients

import (
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var (
	rewrite = flag.Bool("rewrite", false, "record PostgreSQL's answers in testdata/answers")
	shared  *process.Server
)

func TestMain(m *testing.M) { process.Main(m, &shared) }

// account is a new database, the user who owns it, and a second role to grant things to.
// Roles belong to a whole server, so every name ends in a random id.
type account struct {
	id  string
	url *url.URL
}

// anyID stands for an account's id in files. It is as long as one, so that columns stay aligned.
const anyID = "xxxxxxxx"

func newID() string { return process.RandomName()[:len(anyID)] }

func newAccount(t *testing.T, serverURL, id string) account {
	t.Helper()
	a, password := account{id: id}, rand.Text()
	admin := process.Connect(t, serverURL)
	process.Run(t, admin, a.named("create role clerk_xxxxxxxx; create user owner_xxxxxxxx password '"+password+"'"))
	process.Run(t, admin, a.named("create database shop_xxxxxxxx owner owner_xxxxxxxx"))
	var err error
	a.url, err = url.Parse(serverURL)
	require.NoError(t, err)
	a.url.User, a.url.Path = url.UserPassword("owner_"+id, password), "shop_"+id
	return a
}

func (a account) named(text string) string { return strings.ReplaceAll(text, anyID, a.id) }

func (a account) read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return a.named(string(text))
}

func (a account) openShop(t *testing.T) {
	t.Helper()
	conn := process.Connect(t, a.url.String())
	process.Run(t, conn, a.read(t, "shop.sql"))
	require.NoError(t, conn.Close(t.Context()))
}

// run starts a program in an empty folder, with the account in libpq's variables, and returns what it prints.
func (a account) run(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	password, _ := a.url.User.Password()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stdin = t.TempDir(), strings.NewReader(input)
	cmd.Env = []string{
		"PGHOST=" + a.url.Hostname(), "PGPORT=" + a.url.Port(), "PGDATABASE=" + a.url.Path,
		"PGUSER=" + a.url.User.Username(), "PGPASSWORD=" + password, "TZ=UTC", "LC_ALL=C.UTF-8",
	}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

// peerProgram returns the path of a file that scripts/interop.sh has installed.
func peerProgram(t *testing.T, path string) string {
	t.Helper()
	return filepath.Join(process.Peer(t, "TARN_TEST_PEERS"), path)
}

func testdata(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", name))
	require.NoError(t, err)
	return path
}

// inShop is onBothServers for a client that starts in a copy of the shop.
func inShop(t *testing.T, answers string, client func(*testing.T, account) string) {
	t.Helper()
	onBothServers(t, answers, newID(), func(t *testing.T, a account) string {
		a.openShop(t)
		return client(t, a)
	})
}

// onBothServers holds what a client prints on each server equal to a file of answers.
func onBothServers(t *testing.T, answers, id string, client func(*testing.T, account) string) {
	t.Helper()
	t.Parallel()
	path := filepath.Join("testdata", "answers", answers)
	for _, server := range []struct{ name, url string }{
		{"postgres", process.Peer(t, "TARN_TEST_POSTGRES")},
		{"tarn", shared.URL("tarn")},
	} {
		t.Run(server.name, func(t *testing.T) {
			printed := strings.ReplaceAll(client(t, newAccount(t, server.url, id)), id, anyID)
			if server.name == "postgres" && *rewrite {
				require.NoError(t, os.WriteFile(path, []byte(printed), 0o644))
			}
			requireSameSections(t, wantedSections(t, path, server.name), sections(printed))
		})
	}
}

// wantedSections reads a file of answers, and puts in those sections that are the server's own.
func wantedSections(t *testing.T, path, server string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	wanted := sections(string(text))
	if text, err = os.ReadFile(path + "." + server); errors.Is(err, fs.ErrNotExist) {
		return wanted
	}
	require.NoError(t, err)
	for _, own := range sections(string(text)) {
		at := slices.IndexFunc(wanted, func(section string) bool { return titleOf(section) == titleOf(own) })
		require.NotEqual(t, -1, at, "no section is named %q", titleOf(own))
		wanted[at] = own
	}
	return wanted
}

func titleOf(section string) string {
	title, _, _ := strings.Cut(section, "\n")
	return title
}

func requireSameSections(t *testing.T, wanted, printed []string) {
	t.Helper()
	require.NotEmpty(t, wanted)
	for i := range min(len(wanted), len(printed)) {
		t.Run(titleOf(wanted[i]), func(t *testing.T) {
			require.Equal(t, wanted[i], printed[i])
			require.NotContains(t, printed[i], "FAILED")
		})
	}
	require.Len(t, printed, len(wanted))
}

var sectionMark = regexp.MustCompile(`(?m)^== `)

func sections(text string) []string { return sectionMark.Split(strings.TrimPrefix(text, "== "), -1) }

// transcript is what a client that runs inside the test prints.
type transcript struct{ strings.Builder }

func (out *transcript) section(name string, body func() error) {
	out.print("==", name)
	if err := body(); err != nil {
		out.print("FAILED", err)
	}
}

func (out *transcript) print(values ...any) { fmt.Fprintln(out, values...) }
