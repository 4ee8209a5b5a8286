// Package manual_test holds the manual to the product: its settings, its links and its SQL.
package manual_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

const root = "../.."

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

// read returns a file of the repository.
func read(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(root, path))
	require.NoError(t, err)
	return string(text)
}
