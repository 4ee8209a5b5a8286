//go:build interop

package console

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestInChromium(t *testing.T) {
	peers := process.Peer(t, "TARN_TEST_PEERS")
	node := exec.CommandContext(t.Context(), filepath.Join(peers, "node/bin/node"), "test/console.test.ts")
	node.Dir = "../../internal/console/web"
	node.Env = append(os.Environ(), "CONSOLE_URL=http://"+shared.HTTPAddress, "CONSOLE_PASSWORD="+shared.Password)
	output, err := node.CombinedOutput()
	t.Logf("%s", output)
	require.NoError(t, err)
}
