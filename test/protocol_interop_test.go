//go:build interop

package test

import "testing"

func TestPostgresHoldsTheSameConversations(t *testing.T) {
	holdConversations(t, peer(t, "TARN_TEST_POSTGRES"))
}

func TestPostgresInfersTheSameParameters(t *testing.T) {
	checkParameterInference(t, peer(t, "TARN_TEST_POSTGRES"))
}

func TestPostgresNamesTheSameOrigins(t *testing.T) {
	checkOrigins(t, peer(t, "TARN_TEST_POSTGRES"))
}
