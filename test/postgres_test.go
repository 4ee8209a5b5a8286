//go:build interop

package test

import "testing"

// TestPostgresGivesTheSameAnswers keeps testdata/postgres honest. With -rewrite it supplies the answers of new cases.
func TestPostgresGivesTheSameAnswers(t *testing.T) {
	playFiles(t, "testdata/postgres", peer(t, "TARN_TEST_POSTGRES"))
}
