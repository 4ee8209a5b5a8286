package shell

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPasswordFileIsOnlyForAdminOnLoopback(t *testing.T) {
	file := filepath.Join(t.TempDir(), "admin-password")
	require.NoError(t, os.WriteFile(file, []byte("from-file\n"), 0o600))
	for url, offered := range map[string]bool{
		"":                          true,
		"postgres://localhost":      true,
		"postgres://[::1]:1":        true,
		"postgres://ann@localhost":  false,
		"postgres:///?user=ann":     false,
		"postgres://remote.invalid": false,
		"postgres://localhost?host=remote.invalid":   false,
		"postgres:///?host=127.0.0.1,remote.invalid": false,
	} {
		target := Target{URL: url, Defaults: Address{"127.0.0.1", "5477", "admin", "tarn"}, PasswordFile: file}
		cfg, _, err := target.config()
		require.NoError(t, err, url)
		require.Equal(t, offered, slices.Contains(target.passwords(cfg), "from-file"), url)
	}
}

func TestCompletionOffersWhatCanFollow(t *testing.T) {
	names := func(query string) []string {
		return map[string][]string{relationNames: {"app.sale", "sale"}, roleNames: {"sam"}, schemaNames: {"sandbox"}}[query]
	}
	for line, want := range map[string][]string{
		"select * FROM sa": {"sale "}, `\d app.`: {"app.sale "}, `\du sa`: {"sam "}, "drop schema sa": {"sandbox "}, "COMME": {"COMMENT "}, `\ti`: {`\timing `},
	} {
		_, choices, _ := complete(line, len(line), names)
		require.Equal(t, want, choices, line)
	}
}

func TestHistoryIsPrivateAndForgetsPasswords(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	h := openHistory(func(string) {}, io.Discard)
	for _, entry := range []string{"select\n1;", "alter user ann\nPASSWORD\n'x';", "select 2 -- two\n;", `\c postgres://ann:x@h`} {
		for line := range strings.SplitSeq(entry, "\n") {
			h.addLine(line, false)
		}
		h.endEntry()
	}
	var recalled []string
	openHistory(func(entry string) { recalled = append(recalled, entry) }, io.Discard)
	require.Equal(t, []string{"select 1;", "select 2 -- two", ";"}, recalled)
	info, err := os.Stat(h.path)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode().Perm())
}
