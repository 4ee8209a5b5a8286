// Package trino tests compute profiles that are Trino clusters. With the tag trino it runs a real one: see make test-trino.
package trino

import (
	"regexp"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared, process.NoAutovacuum) }

// session is a connection to a new database, in a new group whose profile is the Trino at a URL. In its SQL, $g is the group.
type session struct {
	t          *testing.T
	url, group string
	conn       *pgx.Conn
}

func newSession(t *testing.T, server *process.Server, trinoURL string) *session {
	s := &session{t: t, url: process.NewDatabase(t, server.URL("tarn")), group: "g" + process.RandomName()}
	s.conn = process.Connect(t, s.url)
	for _, statement := range append(process.CreateTrinoGroup(s.group, trinoURL), "SET SESSION COMPUTE GROUP $g") {
		s.run(statement)
	}
	return s
}

// another returns a second connection to the database, in no group.
func (s *session) another() *session {
	other := *s
	other.conn = process.Connect(s.t, s.url)
	return &other
}

func (s *session) run(sql string) string {
	s.t.Helper()
	return process.Run(s.t, s.conn, strings.ReplaceAll(sql, "$g", s.group))
}

// answer is [process.Answer].
func (s *session) answer(lines string) string {
	return strings.ReplaceAll(process.Answer(s.t, s.conn, strings.ReplaceAll(lines, "$g", s.group)), s.group, "$g")
}

func (s *session) expect(want, lines string) {
	s.t.Helper()
	require.Equal(s.t, want, strings.TrimSpace(s.answer(lines)), lines)
}

var (
	pinnedName = regexp.MustCompile(`"\d+-\d+-[-0-9a-f]{36}"`)
	// These lines of a plan depend on background work. The padding of pinned columns' names goes too.
	incidental = regexp.MustCompile(`_by_a_name\w+|(?m)^ *(We expect|stored:|after pruning:|read from: cached|engine SQL:).*\n`)
)

// TestFiles plays the files under testdata, which only define and explain. So nothing is ever asked of the endpoint.
func TestFiles(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		c := newCoordinator(t)
		s := newSession(t, shared, c.URL)
		datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
			var only string
			d.MaybeScanArgs(t, "only", &only)
			var out strings.Builder
			answer := incidental.ReplaceAllString(s.answer(strings.ReplaceAll(d.Input, "$url", c.URL)), "")
			for line := range strings.Lines(pinnedName.ReplaceAllString(answer, "TABLE")) {
				if strings.Contains(line, only) {
					out.WriteString(strings.ReplaceAll(line, c.URL, "$url"))
				}
			}
			return out.String()
		})
		require.Empty(t, c.seen())
	})
}
