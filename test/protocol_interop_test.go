//go:build interop

package test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// peer returns the value of a variable that says where an outside program is.
func peer(t *testing.T, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	require.NotEmpty(t, value, "set %s, as make test-interop does", variable)
	return value
}

func TestPostgresHoldsTheSameConversations(t *testing.T) {
	holdConversations(t, peer(t, "TARN_TEST_POSTGRES"))
}

func TestPostgresInfersTheSameParameters(t *testing.T) {
	checkParameterInference(t, peer(t, "TARN_TEST_POSTGRES"))
}
