package settings

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// serve runs a command of that name in a folder with these files, and returns its warnings and the settings that it was given.
func serve(t *testing.T, files map[string]string, variables, arguments string) (string, error) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, prefix) {
			t.Setenv(name, "")
		}
	}
	for _, entry := range strings.Fields(variables) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	root, cmd, node := &cobra.Command{Use: "tarn", SilenceErrors: true, SilenceUsage: true}, &cobra.Command{Use: "serve"}, &cobra.Command{Use: "node"}
	listen := cmd.Flags().String("listen", "", "")
	cmd.Flags().Bool("require-tls", false, "")
	cmd.Flags().Duration("wait", time.Second, "")
	cmd.Flags().StringArray("allow", nil, "")
	cmd.Flags().StringSlice("peers", nil, "")
	secret := SecretFlag(cmd.Flags(), "cluster-secret", "")
	node.Flags().String("listen", "", "")
	node.Flags().String("join", "", "")
	var said []string
	cmd.RunE = func(*cobra.Command, []string) error {
		if *listen == "taken" {
			return errors.New("--listen is in use")
		}
		for _, flag := range of(cmd) {
			if _, isSecret := flag.Value.(*Secret); flag.Changed && flag.Name != fileFlag && !isSecret {
				said = append(said, flag.Name+"="+flag.Value.String())
			}
		}
		value, err := secret.Read()
		if value != "" {
			said = append(said, "secret="+value)
		}
		return err
	}
	Enable(func(_ *cobra.Command, message string) { said = append(said, message) }, cmd, node)
	root.AddCommand(cmd, node)
	root.SetArgs(strings.Fields("serve " + arguments))
	err := root.Execute()
	return strings.Join(said, " "), err
}

func TestSettings(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("listen = é\r\n")
	require.NoError(t, err)
	const malformed = `f:1: expected name = value, name = "value", a [command] or a # comment`
	for name, c := range map[string]struct{ file, variables, arguments, want string }{
		"file":             {file: "# a\n\n listen=a#b c # d\nrequire-tls = On\nwait = '5m'", want: "listen=a#b c require-tls=true wait=5m0s"},
		"quotes":           {file: `listen = " a # b" # c`, want: "listen= a # b"},
		"BOM and CRLF":     {file: "\ufefflisten = a\r\n[serve]\r\nwait = \"2s\"\r\n", want: "listen=a wait=2s"},
		"UTF-16":           {file: wide, want: "listen=é"},
		"variable":         {file: "listen = a\nrequire-tls = on", variables: "TARN_LISTEN=b TARN_REQUIRE_TLS=no", want: "listen=b require-tls=false"},
		"command's":        {variables: "TARN_LISTEN=b TARN_SERVE_LISTEN=c TARN_NODE_LISTEN=d TARN_JOIN=e", want: "listen=c"},
		"flag":             {file: "listen = a", variables: "TARN_SERVE_LISTEN=b", arguments: "--listen c", want: "listen=c"},
		"empty variable":   {file: "listen = a", variables: "TARN_LISTEN=", want: "listen=a"},
		"lists":            {file: "allow = a,b\nallow = c\npeers = d, e\npeers = f", want: `allow=["a,b",c] peers=[d,e,f]`},
		"lists replace":    {file: "allow = a\nallow = b\npeers = c", variables: "TARN_ALLOW=d,e, TARN_PEERS=f", arguments: "--peers g", want: "allow=[d,e] peers=[g]"},
		"sections":         {file: "[node]\nlisten = a\njoin = b\n[serve] # c\nlisten = d", want: "listen=d"},
		"Kubernetes":       {variables: "TARN_PORT=tcp://10.0.0.1:5477 TARN_SERVICE_HOST=a TARN_SERVICE_PORT_SQL=1 TARN_PEERS_PORT_1_TCP_ADDR=a TARN_NODE_SERVICE_PORT=1 TARN_TEST_BINARY=a"},
		"script's":         {variables: "TARN_VERSION=1", want: "TARN_VERSION is not a setting, and is ignored"},
		"misspelt":         {variables: "TARN_LISTNE=a", want: "TARN_LISTNE is not a setting; the closest name is TARN_LISTEN"},
		"unknown":          {file: "\nrequire_tls = on", want: "f:2: require_tls is not a setting of tarn serve; the closest name is require-tls"},
		"unknown for node": {file: "[node]\njion = a", want: "f:2: jion is not a setting of tarn node; the closest name is join"},
		"misplaced":        {file: "join = a", want: "f:1: join is not a setting of tarn serve; it belongs under [node]"},
		"unknown section":  {file: "[server]", want: "f:1: [server] is none of [serve], [node]"},
		"twice":            {file: "listen = a\n[serve]\nlisten = b", arguments: "--listen c", want: "f:3: listen is already set on line 1"},
		"no value":         {file: "c2VjcmV0==", want: malformed},
		"open quote":       {file: `listen = "a`, want: malformed},
		"nested":           {file: "config = f", want: "f:1: a file of settings cannot name another"},
		"huge":             {file: strings.Repeat("#", maxFileBytes+1), want: "--config: f is larger than 1 MiB\n--config is set by TARN_CONFIG"},
		"bad value":        {file: "wait = 5", want: "f:1: bad value for wait: it must be a time such as 30s or 5m"},
		"bad variable":     {variables: "TARN_REQUIRE_TLS=maybe", want: "TARN_REQUIRE_TLS: bad value for require-tls: it must be on or off"},
		"late error":       {file: "listen = taken", want: "--listen is in use\n--listen is set by f:1"},
		"secret's file":    {file: "cluster-secret-file = s", want: "secret=kept"},
		"secret variable":  {file: "cluster-secret-file = s", variables: "TARN_CLUSTER_SECRET=given", want: "secret=given"},
		"secret flag":      {variables: "TARN_CLUSTER_SECRET=given", arguments: "--cluster-secret-file s", want: "secret=kept"},
		"secret twice":     {variables: "TARN_CLUSTER_SECRET=a TARN_CLUSTER_SECRET_FILE=s", want: "TARN_CLUSTER_SECRET and TARN_CLUSTER_SECRET_FILE are both set; give only one"},
		"empty secret":     {arguments: "--cluster-secret-file f", want: "--cluster-secret-file: the file is empty"},
		"secret inline":    {file: "cluster-secret = a", want: "f:1: cluster-secret is a secret: keep it in a file of its own, and name that with cluster-secret-file"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := serve(t, map[string]string{"f": c.file, "s": "\ufeffkept\r\n"}, c.variables+" TARN_CONFIG=f", c.arguments)
			if err != nil {
				got = err.Error()
			}
			require.Equal(t, c.want, got)
		})
	}
}

func FuzzFile(f *testing.F) {
	f.Add("listen = 'a' # b\n[node]\njoin = c\n")
	f.Add("\xff\xfep\x00=\x00")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = serve(t, map[string]string{"f": text}, "", "--config f") // Any answer will do but a panic.
	})
}
