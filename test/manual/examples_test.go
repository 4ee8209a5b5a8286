package manual_test

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/test/process"
)

var (
	// example is a block of SQL, with the comment that may stand on the line before it:
	//
	//	<!-- first: SQL -->        runs that first
	//	<!-- outside: WHAT -->     needs another system, so the block is only parsed
	//	<!-- not run: REASON -->
	example = regexp.MustCompile("(?m)^(?:<!-- (first|outside|not run): (.*) -->\n)?```sql\n((?s:.*?))^```")
	// bucket is the start of an example's location, for which a folder stands in.
	bucket = regexp.MustCompile(`s3://|file:///srv/|/s3/`)
	// remote is any other place, which the test must not try to reach.
	remote = regexp.MustCompile(`(?i)(://[^/]|/(az|gs)/)`)
	// serverWide makes what another page's examples would meet.
	serverWide = regexp.MustCompile(`(?i)\bcreate (role|user|profile|compute|workload|resource|database)\b`)
)

func inFolder(sql, folder string) string {
	return bucket.ReplaceAllLiteralString(sql, "file://"+folder+"/")
}

// script returns a page's examples, each on the lines that it has in the page, so that an error names its place there.
func script(t *testing.T, page, folder string) string {
	var out strings.Builder
	for _, at := range example.FindAllStringSubmatchIndex(page, -1) {
		match := example.FindStringSubmatch(page[at[0]:at[1]])
		mark, sql := match[1], inFolder(match[3], folder)
		switch mark {
		case "not run":
			continue
		case "outside":
			_, err := parser.Parse(match[3])
			require.NoError(t, err, match[3])
			continue
		case "first":
			out.WriteString(inFolder(match[2], folder) + ";")
		}
		require.NotRegexp(t, remote, sql, "mark this example as <!-- outside: WHAT -->")
		out.WriteString(strings.Repeat("\n", strings.Count(page[:at[6]], "\n")-strings.Count(out.String(), "\n")) + sql)
	}
	return out.String()
}

// TestExamplesRun gives each page to tarn sql, in a new database that has the tables of testdata/PAGE.sql, if there is one.
func TestExamplesRun(t *testing.T) {
	executable, err := filepath.Abs(shared.Executable)
	require.NoError(t, err)
	folder := t.TempDir()
	flags := []string{"--allow-location", folder, "--backup-location", "file://" + t.TempDir()}
	common := shared.Another(t, flags...)
	for _, page := range pages(t) {
		name := filepath.Base(page)
		if name == "tactical-guide.md" {
			continue // test/workload also compares what it prints.
		}
		t.Run(name, func(t *testing.T) {
			dir, err := os.MkdirTemp(folder, "")
			require.NoError(t, err)
			examples := script(t, read(t, page), dir)
			if examples == "" {
				return
			}
			tables, err := os.ReadFile(filepath.Join("testdata", strings.TrimSuffix(name, "md")+"sql"))
			if !errors.Is(err, fs.ErrNotExist) {
				require.NoError(t, err)
			}
			var own *process.Server
			if serverWide.MatchString(string(tables) + examples) {
				own = shared.Another(t, flags...)
			}
			require.NoError(t, os.WriteFile(filepath.Join(dir, "tables.sql"), []byte(inFolder(string(tables), dir)), 0o600))
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(examples), 0o600))
			client := exec.CommandContext(t.Context(), executable, "sql", process.NewDatabase(t, cmp.Or(own, common).URL("tarn")), "-f", "tables.sql", "-f", name)
			var complaints strings.Builder
			client.Dir, client.Stderr = dir, &complaints
			require.NoError(t, client.Run(), "%s", &complaints)
		})
	}
}
