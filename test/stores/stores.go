// Package stores runs object stores on loopback, for tests and benchmarks: SeaweedFS for S3, Azurite
// for Azure, and fake-gcs-server for Google. Each has one empty bucket, and a [Proxy] before it.
// The programs are in the folder of peers, where scripts/interop.sh installs them.
package stores

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

const (
	// Bucket is the name of each store's one bucket.
	Bucket = "lake"
	// Region is that of the S3 store.
	Region = "us-east-1"

	startTimeout = process.Patience
)

// Schemes lists the kinds of store.
var Schemes = []string{"s3", "az", "gs"}

// Store is a running object store.
type Store struct {
	*Proxy
	Scheme         string
	Endpoint       string // Through the proxy.
	User, Password string

	dir      string
	command  *exec.Cmd
	exited   chan struct{}
	releases []func() // Of its ports.
}

// New starts a store that lasts as long as the test, and keeps the test's processes from any real cloud.
func New(t testing.TB, scheme string) *Store {
	t.Helper()
	s, err := Start(t.Context(), scheme, process.Peer(t, "TARN_TEST_PEERS"), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(s.Stop)
	for name, value := range s.Environment() {
		t.Setenv(name, value)
	}
	t.Cleanup(func() { require.Empty(t, Strays(), "requests that were bound for a real cloud") })
	return s
}

// Start starts a store with its data in dir.
func Start(ctx context.Context, scheme, peers, dir string) (_ *Store, err error) {
	s := &Store{Scheme: scheme, dir: dir}
	port, err := s.freePorts(1)
	if err != nil {
		return nil, err
	}
	s.Proxy = NewProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:" + port[0]})
	defer func() {
		if err != nil {
			s.Stop()
		}
	}()
	s.Endpoint = s.URL
	args, makeBucket, err := kinds[scheme](s, peers, port[0])
	if err != nil {
		return nil, err
	}
	output, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	defer output.Close()
	command := exec.Command(args[0], args[1:]...)
	command.Dir, command.Stdout, command.Stderr = dir, output, output
	command.Env = []string{"PATH=" + filepath.Join(peers, "node", "bin") + ":" + os.Getenv("PATH"), "HOME=" + dir}
	if scheme == "s3" { // SeaweedFS makes no second volume until it has run for 15 seconds.
		command.Env = append(command.Env, "WEED_MASTER_VOLUME_GROWTH_COPY_1=1")
	}
	if scheme == "az" {
		command.Env = append(command.Env, "AZURITE_ACCOUNTS="+s.User+":"+s.Password)
	}
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	s.command, s.exited = command, make(chan struct{})
	go func() {
		_ = command.Wait() // It is killed, or else its log says why it ended.
		cancel()
		close(s.exited)
	}()
	for err = makeBucket(ctx); err != nil; err = makeBucket(ctx) {
		if time.Sleep(50 * time.Millisecond); ctx.Err() != nil {
			printed, unread := os.ReadFile(output.Name())
			return nil, errors.Join(fmt.Errorf("%s did not start: %w\n%s", args[0], err, printed), unread)
		}
	}
	s.Take()
	return s, nil
}

// Stop ends the store and its proxy.
func (s *Store) Stop() {
	s.CloseClientConnections()
	if s.Close(); s.command != nil {
		_ = s.command.Process.Kill() // It may have ended already.
		<-s.exited
	}
	for _, release := range s.releases {
		release()
	}
	s.releases = nil
}

// Location is a URL of a key in the bucket, which leaves the endpoint to an authorization or an allowed prefix.
func (s *Store) Location(key string) string { return s.Scheme + "://" + Bucket + "/" + key }

// Prefix is a URL of a key that names the endpoint too, as --object-store and --allow-location take it.
func (s *Store) Prefix(key string) string {
	return s.Location(key) + "?endpoint=" + s.Endpoint + map[string]string{"s3": "&region=" + Region, "az": "&account=" + s.User}[s.Scheme]
}

// Authorization is the statement that makes one for the store.
func (s *Store) Authorization(name string) string {
	return fmt.Sprintf("CREATE AUTHORIZATION %s USER '%s' PASSWORD '%s' ENDPOINT '%s'", name, s.User, s.Password, s.Endpoint)
}

// Environment gives a process the store's keys as its own. It also sends to a trap all
// that an SDK would ask of an instance's metadata, or of any host beyond loopback.
func (s *Store) Environment() map[string]string {
	address := trap().Listener.Addr().String()
	variables := map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"GCE_METADATA_HOST": address, "MSI_ENDPOINT": "http://" + address, "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
		"HTTP_PROXY": "http://" + address, "HTTPS_PROXY": "http://" + address, "NO_PROXY": "127.0.0.1,localhost",
		"http_proxy": "http://" + address, "https_proxy": "http://" + address, "no_proxy": "127.0.0.1,localhost",
	}
	switch s.Scheme {
	case "s3":
		variables["AWS_ACCESS_KEY_ID"], variables["AWS_SECRET_ACCESS_KEY"] = s.User, s.Password
	case "az":
		variables["AZURE_STORAGE_ACCOUNT"], variables["AZURE_STORAGE_KEY"] = s.User, s.Password
	}
	return variables
}

var strays struct {
	sync.Mutex
	requests []string
}

// trap lasts as long as the process, since Go reads the variables for proxies only once.
var trap = sync.OnceValue(func() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		strays.Lock()
		defer strays.Unlock()
		strays.requests = append(strays.requests, r.Method+" "+r.Host+r.URL.Path)
		w.WriteHeader(http.StatusForbidden)
	}))
})

// Strays returns the requests that the trap has caught since the last call.
func Strays() (requests []string) {
	strays.Lock()
	defer strays.Unlock()
	requests, strays.requests = strays.requests, nil
	return requests
}

// freePorts reserves some for as long as the store lasts.
func (s *Store) freePorts(n int) (ports []string, err error) {
	for range n {
		address, release, err := process.ReservePort()
		if err != nil {
			return nil, err
		}
		s.releases, ports = append(s.releases, release), append(ports, address[strings.LastIndexByte(address, ':')+1:])
	}
	return ports, nil
}

func secret() string { return rand.Text() + rand.Text()[:6] }
