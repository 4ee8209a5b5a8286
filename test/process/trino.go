package process

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// TrinoVariable names the folder in which conda-forge's trino-server is installed.
const TrinoVariable = "TARN_TEST_TRINO"

const trinoStartTimeout = 5 * time.Minute

// Trino is a cluster of one process, on loopback, whose catalog "tarn" reads a server's tables.
type Trino struct {
	Home, Dir string // Where it is installed, and an empty folder for it to run in.
	Heap      string // As Java's -Xmx takes it. The default suits small tables.

	URL     string
	cmd     *exec.Cmd
	exited  chan struct{}
	release func()
}

// StartTrino starts a Trino that ends with the test. Without a server it has no catalog.
func StartTrino(t testing.TB, s *Server) *Trino {
	trino := &Trino{Home: Peer(t, TrinoVariable), Dir: t.TempDir()}
	require.NoError(t, trino.Start(t.Context(), s))
	t.Cleanup(trino.Stop)
	return trino
}

// Start returns once Trino can run queries.
func (t *Trino) Start(ctx context.Context, tarn *Server) (err error) {
	address, release, err := ReservePort()
	if err != nil {
		return err
	}
	t.URL, t.release = "http://"+address, release
	if err = t.configure(address, tarn); err == nil {
		err = t.launch()
	}
	if err != nil {
		release()
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, trinoStartTimeout)
	defer cancel()
	for !t.hasWorker(ctx) {
		select {
		case <-time.After(200 * time.Millisecond):
			continue
		case <-t.exited:
		case <-ctx.Done():
		}
		t.Stop()
		log, err := os.ReadFile(filepath.Join(t.Dir, "log"))
		return errors.Join(fmt.Errorf("starting Trino failed:\n%s", log[max(len(log)-8000, 0):]), err)
	}
	return nil
}

func (t *Trino) configure(address string, tarn *Server) error {
	_, port, _ := net.SplitHostPort(address)
	files := map[string][]string{
		"config.properties": {
			"coordinator=true", "node-scheduler.include-coordinator=true", "discovery.uri=" + t.URL, "http-server.http.port=" + port,
			"http-server.log.enabled=false", "web-ui.enabled=false", "query.max-history=20", "query.min-expire-age=10s", "plugin.dir=plugin",
		},
	}
	if tarn != nil {
		files["catalog/tarn.properties"] = []string{
			"connector.name=iceberg", "iceberg.catalog.type=rest", "iceberg.rest-catalog.uri=http://" + tarn.HTTPAddress + "/iceberg",
			"iceberg.rest-catalog.security=OAUTH2",
			"iceberg.rest-catalog.oauth2.credential=admin:" + tarn.Password,
		}
	}
	err := errors.Join(os.MkdirAll(filepath.Join(t.Dir, "etc", "catalog"), 0o700), os.Mkdir(filepath.Join(t.Dir, "plugin"), 0o700),
		os.Symlink(filepath.Join(t.server(), "plugin", "iceberg"), filepath.Join(t.Dir, "plugin", "iceberg")))
	for name, lines := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(t.Dir, "etc", name), []byte(strings.Join(lines, "\n")), 0o600))
	}
	return err
}

func (t *Trino) server() string { return filepath.Join(t.Home, "opt", "trino-server") }

func (t *Trino) launch() error {
	log, err := os.Create(filepath.Join(t.Dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	args := []string{"-Xmx" + cmp.Or(t.Heap, "1G"), "-XX:+UseG1GC", "-XX:+ExitOnOutOfMemoryError", "-Djdk.attach.allowAttachSelf=true"}
	if t.Heap == "" { // Small queries end before the second compiler has earned its cost.
		args = append(args, "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256M")
	}
	t.cmd, t.exited = exec.Command(filepath.Join(t.Home, "lib", "jvm", "bin", "java"), append(args,
		"-Dfile.encoding=UTF-8", "-Dnode.environment=test", "-Dnode.bind-ip=127.0.0.1", "-Dnode.internal-address=127.0.0.1",
		"-Dconfig=etc/config.properties", "-cp", filepath.Join(t.server(), "lib", "*"), "io.trino.server.TrinoServer")...), make(chan struct{})
	t.cmd.Dir, t.cmd.Stdout, t.cmd.Stderr = t.Dir, log, log
	if err := t.cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = t.cmd.Wait() // It is always killed.
		close(t.exited)
	}()
	return nil
}

// hasWorker reports whether the coordinator has found itself, which is some seconds after it says that it has started.
func (t *Trino) hasWorker(ctx context.Context) bool {
	rows, err := t.Query(ctx, "SELECT count(*) FROM system.runtime.nodes, system.runtime.tasks")
	return err == nil && len(rows) == 1
}

// Query asks Trino itself, in the schema tarn.public. A value is a string, a [json.Number], a bool or nil.
func (t *Trino) Query(ctx context.Context, sql string) (rows [][]any, _ error) {
	for method, uri := http.MethodPost, t.URL+"/v1/statement"; uri != ""; method, sql = http.MethodGet, "" {
		request, err := http.NewRequestWithContext(ctx, method, uri, strings.NewReader(sql))
		if err != nil {
			return nil, err
		}
		request.Header = http.Header{"X-Trino-User": {"test"}, "X-Trino-Catalog": {"tarn"}, "X-Trino-Schema": {"public"}}
		answer, err := http.DefaultClient.Do(request)
		if err != nil {
			return nil, err
		}
		var page struct {
			NextURI string
			Data    [][]any
			Error   *struct{ Message string }
		}
		decoder := json.NewDecoder(answer.Body)
		decoder.UseNumber()
		if err := errors.Join(decoder.Decode(&page), answer.Body.Close()); err != nil {
			return nil, err
		}
		if page.Error != nil {
			return nil, errors.New(page.Error.Message)
		}
		rows, uri = append(rows, page.Data...), page.NextURI
	}
	return rows, nil
}

// Stop kills it. It may be called again.
func (t *Trino) Stop() {
	_ = t.cmd.Process.Kill() // It fails only if the process has ended.
	<-t.exited
	t.release()
	t.release = func() {}
}

// CreateTrinoGroup returns the statements that make a compute group whose only profile is the Trino at a URL.
func CreateTrinoGroup(name, url string) []string {
	return []string{"CREATE COMPUTE GROUP " + name, "CREATE COMPUTE PROFILE trino IN " + name + ", INSTANCE TYPE = TRINO USING ENDPOINT('" + url + "')"}
}
