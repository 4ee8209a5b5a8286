package sqllogic

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var (
	corpus   = flag.String("corpus", cmp.Or(os.Getenv("TARN_TEST_SQLLOGIC"), "testdata"), "a folder of .test and .test.gz files")
	leaveOut = flag.String("leave-out", "", "a file of records that may fail, as name.test:line (default: the corpus's postgres-fails.txt)")
	storage  = flag.String("storage", "ofs,bfs", "where the tables are: any of ofs, bfs and postgres, which needs TARN_TEST_POSTGRES")
	slow     = flag.Duration("slow", time.Second, "log the records that take longer")
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

var storageNames = map[string]string{"ofs": "TD_OFSSTORAGE", "bfs": "TD_NDSSTORAGE"}

// TestCorpus plays each file in a new database. PostgreSQL must fail the records that are left out, which keeps that list honest.
func TestCorpus(t *testing.T) {
	excused := excusedRecords(t)
	for store := range strings.SplitSeq(*storage, ",") {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			var server string
			if store == "postgres" {
				server = process.Peer(t, "TARN_TEST_POSTGRES")
			} else {
				require.Contains(t, storageNames, store)
				server = shared.URL("tarn")
			}
			for _, name := range corpusFiles(t) {
				t.Run(name, func(t *testing.T) {
					playFile(t, process.Connect(t, process.NewDatabase(t, server)).PgConn(), store, name, excused)
				})
			}
		})
	}
}

func playFile(t *testing.T, conn *pgconn.PgConn, store, name string, excused []string) {
	records, err := Read(filepath.Join(*corpus, name))
	require.NoError(t, err)
	require.NotEmpty(t, records)
	passed := 0
	for _, record := range records {
		if store != "postgres" {
			record = record.InStorage(storageNames[store])
		}
		place, start := fmt.Sprintf("%s:%d", strings.TrimSuffix(name, ".gz"), record.Line), time.Now()
		err := record.Play(t.Context(), conn)
		if took := time.Since(start); took > *slow {
			t.Logf("%s took %v", place, took)
		}
		switch isExcused := slices.Contains(excused, place); {
		case err != nil && !isExcused:
			t.Errorf("%s: %v\n%s", place, err, record.SQL)
			require.False(t, conn.IsClosed(), "the connection is lost")
		case err == nil && isExcused && store == "postgres":
			t.Errorf("%s is left out, but PostgreSQL passes it", place)
		case err == nil:
			passed++
		}
	}
	t.Logf("%d of %d records passed", passed, len(records))
}

func corpusFiles(t *testing.T) (names []string) {
	require.NoError(t, fs.WalkDir(os.DirFS(*corpus), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(strings.TrimSuffix(name, ".gz"), ".test") {
			names = append(names, name)
		}
		return err
	}))
	require.NotEmpty(t, names, "%s holds no .test files", *corpus)
	return names
}

func excusedRecords(t *testing.T) []string {
	text, err := os.ReadFile(cmp.Or(*leaveOut, filepath.Join(*corpus, "postgres-fails.txt")))
	if *leaveOut != "" || !errors.Is(err, fs.ErrNotExist) {
		require.NoError(t, err)
	}
	return strings.Fields(string(text))
}

func TestWrongAnswersAreNoticed(t *testing.T) {
	t.Parallel()
	records, err := Read("testdata/wrong.txt")
	require.NoError(t, err)
	require.Len(t, records, 7)
	conn := process.Connect(t, shared.URL("tarn")).PgConn()
	for _, record := range records {
		require.Error(t, record.Play(t.Context(), conn), "line %d", record.Line)
	}
	_, err = parse("statement ok\nSELECT 1\n\nquery X\nSELECT 1\n")
	require.ErrorContains(t, err, "line 4")
}
