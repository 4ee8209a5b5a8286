package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// eachFile returns a harm that rewrites every file of a folder in place.
func eachFile(change func(content []byte) []byte) func(string) error {
	return func(folder string) error {
		for _, path := range filesUnder(folder) {
			content, err := os.ReadFile(path)
			if err == nil {
				err = os.WriteFile(path, change(content), 0o600)
			}
			if err != nil && !os.IsNotExist(err) {
				return err
			}
		}
		return nil
	}
}

func TestHarmToTheCacheChangesNoAnswer(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(folder string) error{
		"deleted":   os.RemoveAll,
		"truncated": eachFile(func(content []byte) []byte { return content[:len(content)/2] }),
		"corrupted": eachFile(func(content []byte) []byte {
			for i := 16 << 10; i < len(content); i += 997 { // Headers stay whole, so that the files still open.
				content[i] ^= 0x10
			}
			return content
		}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := ownServer(t)
			cache, conn := filepath.Join(s.Data, "cache"), connect(t, s.URL("tarn"))
			run(t, conn, "CREATE TABLE t AS SELECT n, n::bigint * n AS square, 'row ' || n AS name FROM generate_series(1, 200000) n")
			run(t, conn, "DELETE FROM t WHERE n % 1000 = 0")
			// Each column is first read from the cache after the harm, so that no worker remembers it.
			questions := []string{"SELECT sum(n) FROM t", "SELECT sum(square), min(name), sum(length(name)) FROM t"}
			answers := []string{"19980000000", "2663999966700000|row 1|1887003"}
			check := func(count int) {
				for i, question := range questions[:count] {
					require.Equal(t, answers[i], run(t, conn, question))
				}
			}
			awaitSegment := func() {
				eventually(t, "the table is read from the cache", func() bool {
					check(1)
					return strings.Contains(run(t, conn, "EXPLAIN "+questions[0]), "cached segments=1, objects=0")
				})
				require.NotEmpty(t, filesUnder(cache))
			}

			awaitSegment()
			require.NoError(t, harm(cache))
			check(2)

			awaitSegment()
			require.NoError(t, s.Stop())
			require.NoError(t, harm(cache))
			require.NoError(t, s.Start())
			conn = connect(t, s.URL("tarn"))
			check(2)
		})
	}
}
