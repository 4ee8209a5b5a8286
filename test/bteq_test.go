package test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"
)

// runTarn returns all that a command prints, and its exit status.
func runTarn(t *testing.T, dir, stdin string, args ...string) (string, int) {
	cmd := tarnCommand(t.Context(), dir, args...)
	cmd.Stdin, cmd.Env = strings.NewReader(stdin), append(cmd.Env, "PATH="+os.Getenv("PATH"))
	out, err := cmd.CombinedOutput()
	require.NotNil(t, cmd.ProcessState, err)
	return string(out), cmd.ProcessState.ExitCode()
}

// TestTools plays the files under testdata/tools, each in a folder and a database of its own. The commands:
//
//	write NAME   makes a file, in which \r, \xe9 and \BOM stand for bytes
//	read NAME    prints one, quoted unless it is plain text
//	bteq         runs a script; with logon, the command line names only the database, and @HOST@/@LOGON@ the rest
//	check        runs tarn check with the arguments that follow
func TestTools(t *testing.T) {
	datadriven.Walk(t, "testdata/tools", func(t *testing.T, path string) {
		database, dir := newDatabase(t, shared.URL("tarn"), "DBCOMPATIBILITY 'TD'"), t.TempDir()
		address, err := url.Parse(database)
		require.NoError(t, err)
		password, _ := address.User.Password()
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) (out string) {
			var status int
			switch d.Cmd {
			case "write":
				text := strings.NewReplacer(`\r`, "\r", `\xe9`, "\xe9", `\BOM`, "\ufeff").Replace(d.Input + "\n")
				require.NoError(t, os.WriteFile(filepath.Join(dir, d.CmdArgs[0].Key), []byte(text), 0o600))
				return ""
			case "read":
				text, err := os.ReadFile(filepath.Join(dir, d.CmdArgs[0].Key))
				require.NoError(t, err)
				if strings.Contains(string(text), "\x00") {
					return fmt.Sprintf("%q\n", text)
				}
				return string(text)
			case "check":
				out, status = runTarn(t, dir, "", strings.Fields("check "+d.Input)...)
			case "bteq":
				args := []string{"bteq", database}
				if d.HasArg("logon") {
					args = []string{"bteq", "-d", address.Path[1:]}
				}
				script := strings.NewReplacer("@HOST@", address.Host, "@LOGON@", "ADMIN,"+password).Replace(d.Input)
				out, status = runTarn(t, dir, script+"\n", args...)
				require.NotContains(t, out, password)
			}
			out = strings.ReplaceAll(out, address.Host, "HOST")
			return strings.ReplaceAll(out, "\n\n", "\n") + fmt.Sprintln("exit", status)
		})
	})
}
