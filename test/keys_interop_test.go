//go:build interop

package test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPostgresWaitsAtTheSameKeys(t *testing.T) {
	url := os.Getenv("TARN_TEST_POSTGRES")
	require.NotEmpty(t, url, "set TARN_TEST_POSTGRES, as make test-interop does")
	playKeyRaces(t, newDatabase(t, url), strings.Clone)
}
