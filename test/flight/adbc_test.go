//go:build adbc

package flight

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestADBC(t *testing.T) {
	s, folder := shared.Another(t, "--flight", "127.0.0.1:0"), filepath.Join(process.Peer(t, "TARN_TEST_PEERS"), "adbc")
	process.Run(t, process.Connect(t, s.URL("tarn")), "CREATE DATABASE shop")
	python := exec.Command(filepath.Join(folder, "bin", "python"), "testdata/adbc.py")
	python.Env = append(os.Environ(), "FLIGHT=grpc://"+s.FlightAddress(), "PASSWORD="+s.Password, "DRIVER="+filepath.Join(folder, "flightsql.so"))
	out, err := python.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.NotContains(t, s.Log(), "level=ERROR")
}
