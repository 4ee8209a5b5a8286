package manual_test

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var (
	flagName = regexp.MustCompile(`--[a-z][a-z0-9-]*`)
	helpLine = regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[a-z0-9-]+).*?(?:\(default "?([^"\n]*)"?\))?$`)
)

// documented returns the default that docs/settings.md gives for each of a command's flags.
func documented(t *testing.T, command string) map[string]string {
	defaults, heading := map[string]string{}, ""
	for line := range strings.Lines(read(t, "docs/settings.md")) {
		if title, ok := strings.CutPrefix(line, "## "); ok {
			heading = strings.TrimSpace(title)
		}
		cells := strings.Split(line, "|")
		if len(cells) < 5 {
			continue
		}
		if heading == "All four commands" || heading == "tarn "+command || heading == "Secrets" && strings.Contains(cells[3], "`"+command+"`") {
			for _, name := range flagName.FindAllString(cells[1], -1) {
				require.NotContains(t, defaults, name, "it is documented twice")
				defaults[name] = cells[2]
			}
		}
	}
	return defaults
}

func TestSettingsAreDocumented(t *testing.T) {
	for _, command := range []string{"serve", "node", "gateway", "gds"} {
		help, err := exec.Command(shared.Executable, command, "--help").Output()
		require.NoError(t, err)
		flags, page := map[string]string{}, documented(t, command)
		for _, match := range helpLine.FindAllStringSubmatch(string(help), -1) {
			flags[match[1]] = strings.Replace(match[2], "m0s", "m", 1)
		}
		delete(flags, "--help")
		require.ElementsMatch(t, slices.Collect(maps.Keys(flags)), slices.Collect(maps.Keys(page)), "tarn %s, and docs/settings.md", command)
		for name, value := range flags {
			require.Contains(t, page[name], value, "the default of tarn %s %s", command, name)
		}
	}
}

func TestSecretsStayInTheirFiles(t *testing.T) {
	dir, password, secret := t.TempDir(), rand.Text(), rand.Text()
	write := func(name, text string) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("\ufeff"+text+"\r\n"), 0o600))
		return filepath.Join(dir, name)
	}
	config := write("tarn.conf", "memory = 1\r\ncompute-memory = 2GiB\r\nadmin-password-file = "+write("password", password))
	s := &process.Server{Executable: shared.Executable, Data: t.TempDir(), OwnPassword: true, Env: []string{
		"TARN_CONFIG=" + config, "TARN_MEMORY=1GiB", "TARN_CLUSTER_SECRET_FILE=" + write("secret", secret),
		"TARN_PORT=tcp://127.0.0.1:1", "TARN_JOIN=for a node that is run by hand",
	}}
	require.NoError(t, s.Start())
	t.Cleanup(func() { require.NoError(t, s.Stop()) })
	s.Password = password
	conn := process.Connect(t, s.URL("tarn"))
	process.Run(t, conn, "create compute group g; create compute profile p in g, instance = TD_COMPUTE_XSMALL using min_compute_count(1)")
	var node int
	require.Eventually(t, func() bool {
		return conn.QueryRow(t.Context(), "select PID from dbc.ComputeNodesV where PID > 0").Scan(&node) == nil
	}, process.Patience, 10*time.Millisecond)

	seen := s.Log()
	if runtime.GOOS == "linux" {
		for _, pid := range []int{s.PID(), node} {
			for _, part := range []string{"cmdline", "environ"} {
				text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, part))
				require.NoError(t, err)
				seen += string(text)
			}
		}
	}
	require.False(t, strings.Contains(seen, password) || strings.Contains(seen, secret))
	require.NotContains(t, s.Log(), "not a setting")
}
