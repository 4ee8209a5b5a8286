package fetch

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/node/cache"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/storage/remote"
)

const groupRows, groups = 4096, 12

var columns = []string{"id", "few", "noise", "nested", "absent", "more"}

// fixture is a user's folder with one Parquet file, a fetcher, and an engine that is confined as a worker's is.
type fixture struct {
	*testing.T
	*Fetcher
	engine            *sql.DB
	folder, cacheDir  string
	bucket            *reach.Bucket
	object            remote.Object
	fetched, requests atomic.Int64
}

func start(t *testing.T, inPlace bool) *fixture {
	f, links := &fixture{T: t, folder: t.TempDir(), cacheDir: t.TempDir()}, t.TempDir()
	var err error
	f.engine, err = sql.Open("duckdb", "?autoinstall_known_extensions=false&autoload_known_extensions=false")
	require.NoError(t, err)
	t.Cleanup(func() { f.engine.Close() })
	_, err = f.engine.Exec(fmt.Sprintf(`SET allowed_directories = ['%s', '%s', '%s']; SET enable_external_access = false;
		COPY (SELECT i id, 'v' || i %% 7 few, md5(i::VARCHAR) noise, {a: [i, i + 1], b: i %% 3} nested, NULL::INT absent, sha256(i::VARCHAR) more FROM range(%d) r(i))
		TO '%[1]s/data' (FORMAT parquet, ROW_GROUP_SIZE %[5]d)`, f.folder, f.cacheDir, links, groups*groupRows, groupRows))
	require.NoError(t, err)

	gate, err := reach.NewGate([]string{f.folder})
	require.NoError(t, err)
	f.bucket, err = gate.Open(t.Context(), reach.Location{Scheme: reach.File, Key: f.folder[1:]}, nil)
	require.NoError(t, err)
	f.object, err = f.bucket.Stat(t.Context(), f.folder[1:]+"/data")
	require.NoError(t, err)
	c, err := cache.Open(f.cacheDir, 1<<30, nil)
	require.NoError(t, err)
	if f.Fetcher = New(c, links, nil); inPlace {
		f.Fetcher = New(c, links, gate.Folders())
	}
	return f
}

func (f *fixture) requestFor(need Need) []Request {
	source := Outside(f.bucket)
	source.copyRange = func(ctx context.Context, w io.Writer, o remote.Object, offset, length int64) error {
		f.fetched.Add(length)
		f.requests.Add(1)
		return f.bucket.CopyRange(ctx, w, o, offset, length)
	}
	return []Request{{Source: source, Object: f.object, Need: need}}
}

func (f *fixture) get(need Need) *File {
	files, err := f.All(f.Context(), f.requestFor(need))
	require.NoError(f, err)
	return files[0]
}

func (f *fixture) ask(format string, args ...any) (answer string, err error) {
	return answer, f.engine.QueryRow(fmt.Sprintf(format, args...)).Scan(&answer)
}

func (f *fixture) digest(path string, firstRow int64, names []string, first, end int) string {
	answer, err := f.ask("SELECT count(*) || '/' || coalesce(sum(hash(%s)), 0) FROM (SELECT *, file_row_number + %d place FROM read_parquet('%s')) WHERE place >= %d AND place < %d",
		strings.Join(append([]string{"place"}, names...), ", "), firstRow, path, first*groupRows, end*groupRows)
	require.NoError(f, err)
	return answer
}

func some(first, end int, names ...string) Need {
	return Need{Some: true, Names: names, Groups: func(_ *metadata.FileMetaData, group int) bool { return first <= group && group < end }}
}

func TestAnySeriesOfNeedsReadsAsTheObjectDoes(t *testing.T) {
	f := start(t, false)
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		f.cache.Close()
		f.fetched.Store(0)
		for range 25 {
			var names []string
			for _, name := range columns {
				if random.IntN(4) == 0 {
					names = append(names, strings.ToUpper(name))
				}
			}
			first := random.IntN(groups)
			end := first + random.IntN(groups+1-first)
			file := f.get(some(first, end, names...))
			require.Equal(t, f.digest("/"+f.object.Key, 0, names, first, end), f.digest(file.Path, file.FirstRow, names, first, end), "seed %d", seed)
			file.Release()
		}
		whole := f.get(Need{})
		want, err := os.ReadFile("/" + f.object.Key)
		require.NoError(t, err)
		got, err := os.ReadFile(whole.Path)
		require.NoError(t, err)
		require.True(t, string(want) == string(got), "seed %d", seed)
		whole.Release()
		require.Less(t, f.fetched.Load(), f.object.Size*11/10, "what is here is not fetched again")
		_, bytes := f.cache.Usage()
		require.Equal(t, f.object.Size, bytes, "the whole takes the place of its excerpts")
	}
}

func TestAColumnThatWasNotFetchedCannotBeRead(t *testing.T) {
	f := start(t, false)
	file := f.get(some(2, 4, "id"))
	require.Less(t, f.fetched.Load(), f.object.Size/50)
	require.EqualValues(t, 3, f.requests.Load(), "the footer, and a chunk of each group")
	for _, name := range []string{"few", "noise", "nested", "more"} {
		_, err := f.ask("SELECT sum(hash(%s))::VARCHAR FROM read_parquet('%s')", name, file.Path)
		require.Error(t, err, name)
	}
}

func TestScansThatComeTogetherShareAFetch(t *testing.T) {
	f := start(t, false)
	var group errgroup.Group
	for range 16 {
		group.Go(func() error {
			_, err := f.All(t.Context(), f.requestFor(some(0, groups, "noise")))
			return err
		})
	}
	require.NoError(t, group.Wait())
	require.EqualValues(t, 1+groups, f.requests.Load())
}

func TestAUsersDataDoesNotOutliveTheProcess(t *testing.T) {
	for name, end := range map[string]func(f *fixture){
		"stop": func(f *fixture) { f.cache.Close() },
		"crash": func(f *fixture) {
			_, err := cache.Open(f.cacheDir, 1<<30, nil)
			require.NoError(f, err)
		},
	} {
		f := start(t, false)
		f.get(Need{}).Release()
		end(f)
		left, err := os.ReadDir(f.cacheDir)
		require.NoError(t, err)
		require.Empty(t, left, name)
	}
}

func TestANewVersionIsFetchedAgain(t *testing.T) {
	f := start(t, false)
	for _, content := range []string{"first", "later"} {
		require.NoError(t, f.bucket.Put(t.Context(), f.object.Key, strings.NewReader(content)))
		f.object.ETag, f.object.Size = "", int64(len(content))
		got, err := os.ReadFile(f.get(Need{}).Path)
		require.NoError(t, err)
		require.Equal(t, content, string(got))
	}
}

func TestALinkSwappedInLaterIsNotFollowed(t *testing.T) {
	f := start(t, true)
	file := f.get(some(0, groups, "id"))
	require.Zero(t, f.fetched.Load())
	const query = "SELECT count(*)::VARCHAR FROM read_parquet('%s')"
	rows, err := f.ask(query, file.Path)
	require.NoError(t, err)
	require.Equal(t, fmt.Sprint(groups*groupRows), rows)

	// Workers can read the cache, so only the descriptor keeps them from this.
	private := filepath.Join(f.cacheDir, "private")
	_, err = f.engine.Exec("COPY (SELECT 1) TO '" + private + "' (FORMAT parquet)")
	require.NoError(t, err)
	require.NoError(t, os.Remove("/"+f.object.Key))
	require.NoError(t, os.Symlink(private, "/"+f.object.Key))
	require.NoError(t, os.Symlink(private, "/"+f.object.Key+" (deleted)")) // The kernel's name for it now.
	after, err := f.ask(query, file.Path)
	require.NoError(t, err)
	require.Equal(t, rows, after)
	require.NoError(t, file.Check())

	file.Release()
	require.NoFileExists(t, file.Path)
}

func TestAFileThatIsOverwrittenUnderAScanIsNoticed(t *testing.T) {
	f := start(t, true)
	file := f.get(Need{})
	require.NoError(t, os.WriteFile("/"+f.object.Key, []byte("short"), 0o600))
	require.ErrorIs(t, file.Check(), remote.ErrChanged)
}
