//go:build interop

package test

import (
	"strings"
	"testing"
)

func TestPostgresWaitsAtTheSameKeys(t *testing.T) {
	playKeyRaces(t, newDatabase(t, peer(t, "TARN_TEST_POSTGRES")), strings.Clone)
}
