//go:build interop

package test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestPostgresGivesTheSameAnswers keeps testdata/postgres honest. With -rewrite it supplies the answers of new cases.
func TestPostgresGivesTheSameAnswers(t *testing.T) {
	url := os.Getenv("TARN_TEST_POSTGRES")
	require.NotEmpty(t, url, "set TARN_TEST_POSTGRES, as make test-interop does")
	playFiles(t, "testdata/postgres", url)
}
