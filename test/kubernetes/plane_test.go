//go:build kubernetes && linux

package kubernetes_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/tarn-db/tarn/test/process"
)

const patience = 3 * time.Minute

// plane is a real control plane of a test's own, on loopback. It is reached only through its own address and kubeconfig.
type plane struct {
	dir, programs    string
	port, kubeconfig string
	apiServer        *os.Process
	client           *rest.RESTClient
}

// newPlane starts etcd and the API server.
func newPlane(t *testing.T) *plane {
	p := &plane{dir: t.TempDir(), programs: process.Peer(t, "TARN_TEST_KUBERNETES"), port: freePort(t)}
	store, storePeer := "http://127.0.0.1:"+freePort(t), "http://127.0.0.1:"+freePort(t)
	p.start(t, "etcd", "--data-dir=etcd", "--listen-client-urls="+store, "--advertise-client-urls="+store,
		"--listen-peer-urls="+storePeer, "--initial-advertise-peer-urls="+storePeer, "--initial-cluster=default="+storePeer)

	token := rand.Text()
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(t, err)
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	require.NoError(t, err)
	authority, signer := p.write(t, "api.crt", string(certificate)), p.write(t, "accounts.key", string(signingKey))
	p.apiServer = p.start(t, "kube-apiserver", "--etcd-servers="+store, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+p.port,
		"--tls-cert-file="+authority, "--tls-private-key-file="+p.write(t, "api.key", string(key)),
		"--token-auth-file="+p.write(t, "tokens", token+",admin,admin,system:masters\n"), "--authorization-mode=RBAC",
		"--service-account-issuer=https://127.0.0.1", "--service-account-key-file="+signer, "--service-account-signing-key-file="+signer,
		"--service-cluster-ip-range=192.0.2.0/24", "--endpoint-reconciler-type=none",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement", "--disable-admission-plugins=TaintNodesByCondition,StorageObjectInUseProtection")

	host := "https://127.0.0.1:" + p.port
	p.kubeconfig = p.write(t, "kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: c}}],
		clusters: [{name: c, cluster: {server: %q, certificate-authority: %q}}], users: [{name: c, user: {token: %q}}]}`, host, authority, token))
	scheme := runtime.NewScheme()
	require.NoError(t, core.AddToScheme(scheme))
	p.client, err = rest.UnversionedRESTClientFor(&rest.Config{
		Host: host, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAFile: authority}, QPS: -1, Timeout: patience,
		ContentConfig: rest.ContentConfig{NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion()},
	})
	require.NoError(t, err)
	await(t, "the API server", func() error { return p.call(http.MethodGet, "/readyz", nil, nil) })
	return p
}

// startControllers adds the scheduler, and the controllers that the chart relies on.
func (p *plane) startControllers(t *testing.T) {
	common := []string{"--kubeconfig=" + p.kubeconfig, "--secure-port=0", "--leader-elect=false"}
	p.start(t, "kube-scheduler", common...)
	p.start(t, "kube-controller-manager", append(common, "--root-ca-file=api.crt", "--flex-volume-plugin-dir=flex", "--pvclaimbinder-sync-period=1s",
		"--controllers=statefulset,deployment,replicaset,garbagecollector,serviceaccount,root-ca-cert-publisher,resourcequota,disruption,persistentvolume-binder")...)
}

func freePort(t *testing.T) string {
	address, release, err := process.ReservePort()
	require.NoError(t, err)
	t.Cleanup(release)
	_, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	return port
}

func (p *plane) write(t *testing.T, name, text string) string {
	path := filepath.Join(p.dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// command has none of the caller's environment, and so none of the caller's clusters.
func (p *plane) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.programs, name), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = p.dir, []string{"HOME=" + p.dir}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (p *plane) start(t *testing.T, name string, args ...string) *os.Process {
	cmd := p.command(name, args...)
	log, err := os.Create(filepath.Join(p.dir, name+".log"))
	require.NoError(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait() // It may have ended already.
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", name, tail(log.Name(), 5))
		}
	})
	return cmd.Process
}

func tail(path string, count int) string {
	text, _ := os.ReadFile(path) // A log that is missing is empty.
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(len(lines)-count, 0):], "\n")
}

// call sends a request as the administrator. A body that is a string is YAML.
func (p *plane) call(method, path string, body, answer any) error {
	request := p.client.Verb(method).RequestURI(path)
	if text, isText := body.(string); isText {
		request.SetHeader("Content-Type", "application/yaml").Body([]byte(text))
	} else if body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return err
		}
		kind := "application/json"
		if method == http.MethodPatch {
			kind = "application/strategic-merge-patch+json"
		}
		request.SetHeader("Content-Type", kind).Body(data)
	}
	result := request.Do(context.Background())
	if err := result.Error(); err != nil || answer == nil {
		return err
	}
	data, _ := result.Raw() // Its error is the same.
	return json.Unmarshal(data, answer)
}

func (p *plane) must(t *testing.T, method, path string, body, answer any) {
	t.Helper()
	require.NoError(t, p.call(method, path, body, answer))
}

// object is a part of a request's body.
type object = map[string]any

func in(namespace, path string) string { return "/api/v1/namespaces/" + namespace + "/" + path }

// addNamespace makes one that admits only pods which meet the strictest Pod Security Standard.
func (p *plane) addNamespace(t *testing.T, name string) {
	p.must(t, http.MethodPost, "/api/v1/namespaces", "metadata: {name: "+name+", labels: {pod-security.kubernetes.io/enforce: restricted}}", nil)
}

// await polls until a check passes.
func await(t *testing.T, what string, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
	}
}
