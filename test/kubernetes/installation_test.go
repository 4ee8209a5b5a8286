//go:build kubernetes && linux

package kubernetes_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/cert"

	"github.com/tarn-db/tarn/test/process"
)

const (
	namespace = "warehouse"
	nodes     = "tarn/installation=tarn"
	members   = "app.kubernetes.io/component=member"

	// report has steps on every node, with rows moved between them.
	report       = "select count(*), sum(n), sum(total) from (select customer, count(*) n, sum(amount) total from sale group by 1) c"
	reportAnswer = "2000|40000|180000"
)

// installation is a release of the chart named tarn, with a table of several objects.
type installation struct {
	*kubelet
	values    string
	authority string // The file that vouches for the gateways.
	admin     *pgx.Conn
}

func install(t *testing.T) *installation {
	p := newPlane(t)
	p.startControllers(t)
	i := &installation{kubelet: newKubelet(t, p)}
	p.addNamespace(t, namespace)
	for n := range 4 {
		i.addVolume(t, fmt.Sprint("disk", n), core.ReadWriteOnce)
	}
	i.addVolume(t, "shared", core.ReadWriteMany)
	p.must(t, http.MethodPost, in(namespace, "persistentvolumeclaims"), "{metadata: {name: lake}, spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}", nil)
	certificate, key, err := cert.GenerateSelfSignedCertKey("tarn-gateway."+namespace+".svc", nil, nil)
	require.NoError(t, err)
	i.authority = p.write(t, "gateway.crt", string(certificate))
	p.must(t, http.MethodPost, in(namespace, "secrets"), core.Secret{
		ObjectMeta: meta.ObjectMeta{Name: "certificate"}, Type: core.SecretTypeTLS, Data: map[string][]byte{"tls.crt": certificate, "tls.key": key},
	}, nil)
	// A process here has no limit of memory from which to size itself.
	i.values = fmt.Sprintf(`
image: %s
objectStore: {existingClaim: lake}
tls: {existingSecret: certificate}
ports: {sql: %s, http: %s, peer: %s, node: %s}
members: {args: [--memory=1GiB]}
compute: {resources: {requests: {cpu: "1", memory: 1Gi}, limits: {memory: 1Gi}}, analytic: {podLabels: {type: analytic}}}
`, image, freePort(t), freePort(t), freePort(t), freePort(t))
	i.apply(t)
	i.admin = i.connect(t)
	i.run(t, "create table sale (id int, customer int, amount int)")
	for part := range 2 {
		i.run(t, fmt.Sprintf("insert into sale select g, g %% 2000, g %% 10 from generate_series(%d, %d) g", part*20000, part*20000+19999))
	}
	return i
}

// apply installs or upgrades the release, and waits until all its pods are new and ready.
func (i *installation) apply(t *testing.T, more ...string) {
	_, err := i.helm(t, []string{"upgrade", "--install", "tarn", deployed(t, "helm/tarn"), "--namespace=" + namespace, "--wait", "--timeout=" + patience.String()},
		append([]string{i.values}, more...)...)
	require.NoError(t, err)
}

func (i *installation) secrets(t *testing.T) map[string]string {
	all, err := i.secret(namespace, "tarn-secrets")
	require.NoError(t, err)
	return all
}

func (i *installation) pods(t *testing.T, selector string) []core.Pod {
	var list core.PodList
	i.must(t, http.MethodGet, in(namespace, "pods?labelSelector="+url.QueryEscape(selector)), nil, &list)
	return list.Items
}

func (i *installation) podNames(t *testing.T, selector string) (names []string) {
	for _, pod := range i.pods(t, selector) {
		names = append(names, pod.Name)
	}
	return names
}

// connect goes where the gateways' service leads, and checks the certificate for that service's name.
func (i *installation) connect(t *testing.T) *pgx.Conn {
	var service core.Service
	i.must(t, http.MethodGet, in(namespace, "services/tarn-gateway"), nil, &service)
	config, err := pgx.ParseConfig(fmt.Sprintf("postgres://admin:%s@tarn-gateway.%s.svc:%s/tarn?sslmode=verify-full&sslrootcert=%s",
		i.secrets(t)["admin-password"], namespace, service.Spec.Ports[0].TargetPort.String(), i.authority))
	require.NoError(t, err)
	gateway := i.pods(t, labels.Set(service.Spec.Selector).String())[0].Status.PodIP
	config.LookupFunc = func(context.Context, string) ([]string, error) { return []string{gateway}, nil }
	conn, err := pgx.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

func (i *installation) connectToGroup(t *testing.T) *pgx.Conn {
	conn := i.connect(t)
	process.Run(t, conn, "set session compute group g; set compute_split = always; set result_cache = off")
	return conn
}

func (i *installation) run(t *testing.T, sql string) string {
	t.Helper()
	return process.Run(t, i.admin, sql)
}

// awaitAnswer polls a query, which may fail meanwhile, until its whole answer matches a pattern.
func (i *installation) awaitAnswer(t *testing.T, pattern, query string) {
	t.Helper()
	await(t, pattern, func() error {
		if got := strings.TrimSpace(process.Answer(t, i.admin, query)); !regexp.MustCompile("^(?:" + pattern + ")$").MatchString(got) {
			return fmt.Errorf("%s gives %q", query, got)
		}
		return nil
	})
}

func (i *installation) awaitSettled(t *testing.T, count int) {
	t.Helper()
	i.awaitAnswer(t, fmt.Sprintf(`t\|%d\|%[1]d`, count), "select Settled, Members, MembersUp from dbc.ClusterV")
}

// createGroup makes the group g for the length of a test, which fails if it leaves a pod.
func (i *installation) createGroup(t *testing.T, profile string) {
	i.run(t, "create compute group g; create compute profile p in g, "+profile)
	t.Cleanup(func() {
		_, err := i.admin.Exec(context.Background(), "drop compute group g")
		require.NoError(t, err)
		i.awaitNoPods(t, nodes)
	})
}

func (i *installation) awaitNoPods(t *testing.T, selector string) {
	t.Helper()
	await(t, "pods to go", func() error {
		if left := i.podNames(t, selector); left != nil {
			return fmt.Errorf("%v are left", left)
		}
		return nil
	})
}

// awaitNodes waits until there are so many pods, none of them old, which are just the nodes that the leader uses.
func (i *installation) awaitNodes(t *testing.T, count int, old ...string) (names []string) {
	t.Helper()
	await(t, "the nodes", func() error {
		var addresses []string
		names = nil
		for _, pod := range i.pods(t, nodes) {
			if slices.Contains(old, pod.Name) {
				return fmt.Errorf("%s is left", pod.Name)
			}
			names, addresses = append(names, pod.Name), append(addresses, fmt.Sprint(pod.Status.PodIP, ":", pod.Spec.Containers[0].Ports[0].ContainerPort))
		}
		used := strings.Fields(process.Answer(t, i.admin, "select Address from dbc.ComputeNodesV"))
		slices.Sort(used)
		if slices.Sort(addresses); len(names) != count || !slices.Equal(used, addresses) {
			return fmt.Errorf("the pods are at %v, and the nodes at %v", addresses, used)
		}
		return nil
	})
	return names
}

// report runs the report, and returns on how many nodes of the group it ran: 0 for the primary.
func (i *installation) report(t *testing.T) int {
	t.Helper()
	conn, mark := i.connectToGroup(t), strings.ToLower(rand.Text())
	process.Run(t, conn, process.Band(mark))
	require.Equal(t, reportAnswer, process.Run(t, conn, report))
	logged, err := process.Logged(t.Context(), conn, mark)
	require.NoError(t, err)
	require.Len(t, logged, 1)
	return logged[0].Nodes
}

// leader returns the name of the leading member's pod.
func (i *installation) leader(t *testing.T) string {
	address, _, err := net.SplitHostPort(i.run(t, "select PeerAddress from dbc.ClusterMembersV where Leader"))
	require.NoError(t, err)
	all := i.pods(t, members)
	return all[slices.IndexFunc(all, func(p core.Pod) bool { return i.addressOf(p.Name) == address })].Name
}
