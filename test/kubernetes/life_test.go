//go:build kubernetes && linux

package kubernetes_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tarn-db/tarn/test/process"
)

func TestAnInstallation(t *testing.T) {
	i := install(t)
	// No machine takes it, so nothing but a deletion changes it.
	var foreign core.Pod
	i.must(t, http.MethodPost, in(namespace, "pods"), `
metadata: {name: foreign, labels: {tarn/installation: tarn2}}
spec:
  schedulerName: none
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers: [{name: node, image: other, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]`, &foreign)

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"members have only the rights that they use", i.leastPrivilege},
		{"a group scales from 0 to 2 clusters and back", i.scaling},
		{"a group survives the loss of pods", i.lostPods},
		{"a group survives a silent API server", i.silentAPIServer},
		{"a change of leader leaks nothing", i.failovers},
		{"a pod that cannot start says why", i.obstacles},
		{"one member at a time may be evicted", i.evictions},
		{"an upgrade keeps the secrets and fails no query", i.upgrade},
		{"a member is added and removed", i.resizing},
		{"a member's lost volume is replaced", i.lostVolume},
		{"a single server outside uses a kubeconfig", i.outsider},
		{"an uninstall leaves no pod, and keeps the data", i.uninstall},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
	var after core.Pod
	i.must(t, http.MethodGet, in(namespace, "pods/foreign"), nil, &after)
	require.Equal(t, foreign, after)
}

func (i *installation) leastPrivilege(t *testing.T) {
	may := func(account, verb, resource, where string) bool {
		resource, part, _ := strings.Cut(resource, "/")
		var review struct{ Status struct{ Allowed bool } }
		i.must(t, http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", object{"spec": object{
			"user":               "system:serviceaccount:" + namespace + ":" + account,
			"resourceAttributes": object{"namespace": where, "verb": verb, "resource": resource, "subresource": part},
		}}, &review)
		return review.Status.Allowed
	}
	require.True(t, may("tarn-member", "create", "pods", namespace))
	require.False(t, may("tarn-member", "create", "pods", "default"))
	require.False(t, may("tarn-member", "create", "pods/exec", namespace))
	require.False(t, may("tarn-member", "patch", "pods", namespace))
	require.False(t, may("tarn-member", "get", "secrets", namespace))
	require.False(t, may("tarn-node", "list", "pods", namespace))
}

func (i *installation) scaling(t *testing.T) {
	i.createGroup(t, "instance = TD_COMPUTE_SMALL, instance type = ANALYTIC using min_compute_count(0) max_compute_count(2) cooldown_period(30)")
	require.Empty(t, i.pods(t, nodes))
	i.report(t) // It wakes a cluster, for which it waits only so long.
	i.awaitNodes(t, 2)
	require.Equal(t, 2, i.report(t))

	for _, pod := range i.pods(t, nodes) {
		require.Equal(t, "analytic", pod.Labels["type"])
		require.NotContains(t, pod.String(), "serviceaccount", "it has a token")
		for _, secret := range i.secrets(t) {
			require.NotContains(t, pod.String(), secret)
		}
	}
	require.Equal(t, "1|805306368", i.run(t, "select distinct Cores, MemoryBytes from dbc.ComputeNodesV"))

	const endless = "select count(*) from sale a, sale b, sale c where (a.id + b.id + c.id) % 7 = a.amount"
	var clients sync.WaitGroup
	var busy []*pgx.Conn
	for range 5 { // One more than a cluster takes.
		conn := i.connectToGroup(t)
		busy = append(busy, conn)
		clients.Go(func() {
			_, err := conn.Exec(context.Background(), endless)
			assert.Equal(t, "57014", process.SQLState(err), err)
		})
	}
	i.awaitAnswer(t, `2\|5`, "select count(*), sum(ActiveRequests) from dbc.ComputeStatusV where CurrentState = 'Active'")
	i.awaitNodes(t, 4)
	for _, conn := range busy {
		require.NoError(t, conn.PgConn().CancelRequest(t.Context()))
	}
	clients.Wait()
	require.Equal(t, 2, i.report(t))

	i.run(t, "modify compute profile p in g using cooldown_period(0)")
	i.awaitNodes(t, 0)
	require.Equal(t, "Running|asleep until a request comes", i.run(t, profileState))
}

const profileState = "select ComputeProfileState, StateReason from dbc.ComputeProfilesV"

// during runs the report again and again while something happens. Any answer but the right one fails the test.
func (i *installation) during(t *testing.T, happen func()) {
	conn := i.connectToGroup(t)
	var over atomic.Bool
	var client sync.WaitGroup
	defer client.Wait()
	defer over.Store(true)
	client.Go(func() {
		for !over.Load() && assert.Equal(t, reportAnswer+"\n", process.Answer(t, conn, report)) {
			time.Sleep(beat)
		}
	})
	happen()
}

func (i *installation) lostPods(t *testing.T) {
	i.createGroup(t, "instance = TD_COMPUTE_SMALL")
	pods := i.awaitNodes(t, 2)
	i.during(t, func() {
		for _, lose := range []func(pod string){
			func(pod string) { i.must(t, http.MethodDelete, in(namespace, "pods/"+pod), nil, nil) },
			func(pod string) {
				i.must(t, http.MethodDelete, in(namespace, "pods/"+pod+"?gracePeriodSeconds=0"), nil, nil)
			},
			func(pod string) { require.NoError(t, i.evict(pod)) },
			func(pod string) { i.signal(t, pod, syscall.SIGKILL) },
			func(pod string) { i.signal(t, pod, syscall.SIGSTOP) },
		} {
			lose(pods[0])
			kept := pods[1]
			pods = i.awaitNodes(t, 2, pods[0])
			require.Contains(t, pods, kept)
		}
	})
	require.Equal(t, 2, i.report(t))
}

func (i *installation) evict(pod string) error {
	return i.client.Post().AbsPath(in(namespace, "pods/"+pod+"/eviction")).MaxRetries(0).SetHeader("Content-Type", "application/yaml").
		Body([]byte("{apiVersion: policy/v1, kind: Eviction, metadata: {name: " + pod + "}}")).Do(context.Background()).Error()
}

func (i *installation) silentAPIServer(t *testing.T) {
	i.createGroup(t, "instance = TD_COMPUTE_XSMALL")
	pods, conn := i.awaitNodes(t, 1), i.connectToGroup(t)
	require.NoError(t, i.apiServer.Signal(syscall.SIGSTOP))
	resume := func() { require.NoError(t, i.apiServer.Signal(syscall.SIGCONT)) }
	defer resume()
	require.Equal(t, reportAnswer, process.Run(t, conn, report))
	i.run(t, "suspend compute for compute group g")
	i.awaitAnswer(t, "0", "select count(*) from dbc.ComputeStatusV") // The leader has given up deleting the pod.
	resume()
	i.awaitNodes(t, 0, pods...)
}

func (i *installation) failovers(t *testing.T) {
	i.createGroup(t, "instance = TD_COMPUTE_SMALL")
	pods := i.awaitNodes(t, 2)
	recovered := func() {
		t.Helper()
		pods = i.awaitNodes(t, 2, pods...)
		i.awaitSettled(t, 3)
	}
	// The members' pods stay, so it is Tarn that deletes the old nodes, and not the garbage collector.
	i.signal(t, i.leader(t), syscall.SIGKILL)
	recovered()

	paused := i.leader(t)
	i.signal(t, paused, syscall.SIGSTOP)
	pods = i.awaitNodes(t, 2, pods...)
	i.signal(t, paused, syscall.SIGCONT)
	i.awaitSettled(t, 3)
	pods = i.awaitNodes(t, 2)

	for _, member := range i.podNames(t, members) {
		i.signal(t, member, syscall.SIGKILL)
	}
	recovered()
	require.Equal(t, 2, i.report(t))
}

func (i *installation) obstacles(t *testing.T) {
	role := "/apis/rbac.authorization.k8s.io/v1/namespaces/" + namespace + "/roles/tarn-member"
	allow := func(t *testing.T, verbs ...string) {
		i.must(t, http.MethodPatch, role+"?fieldManager=helm", object{"rules": []object{{"apiGroups": []string{""}, "resources": []string{"pods"}, "verbs": verbs}}}, nil)
	}
	cordon := func(t *testing.T, on bool) {
		i.must(t, http.MethodPatch, "/api/v1/nodes/"+machine, object{"spec": object{"unschedulable": on}}, nil)
	}
	secret := i.secrets(t)["cluster-secret"]
	setSecret := func(t *testing.T, value string) {
		i.must(t, http.MethodPatch, in(namespace, "secrets/tarn-secrets?fieldManager=helm"), object{"stringData": object{"cluster-secret": value}}, nil)
	}
	for _, c := range []struct {
		name, state   string
		raise, remove func(*testing.T)
	}{
		{
			"quota", `Failed\|cannot start a cluster: a pod cannot be made: .*exceeded quota: few.*`,
			func(t *testing.T) {
				i.must(t, http.MethodPost, in(namespace, "resourcequotas"), `{metadata: {name: few}, spec: {hard: {pods: "1"}}}`, nil)
				await(t, "the quota to hold", func() error {
					pod := i.pods(t, "tarn/installation=tarn2")[0]
					pod.ObjectMeta = meta.ObjectMeta{Name: "trial"}
					if err := i.call(http.MethodPost, in(namespace, "pods?dryRun=All"), pod, nil); err == nil || !strings.Contains(err.Error(), "exceeded quota") {
						return fmt.Errorf("a pod gets %v", err) //nolint:errorlint // It may be nil.
					}
					return nil
				})
			},
			func(t *testing.T) { i.must(t, http.MethodDelete, in(namespace, "resourcequotas/few"), nil, nil) },
		},
		{
			"forbidden", `Failed\|cannot start a cluster: a pod cannot be made: .*tarn-member" cannot create resource "pods".*`,
			func(t *testing.T) { allow(t, "delete", "list", "watch") }, func(t *testing.T) { allow(t, "create", "delete", "list", "watch") },
		},
		{
			"unschedulable", `Initializing\|waiting to start a cluster: pod \S+ has no machine: Unschedulable: 0/1 nodes are available.*`,
			func(t *testing.T) { cordon(t, true) }, func(t *testing.T) { cordon(t, false) },
		},
		{
			"image", `Initializing\|waiting to start a cluster: pod \S+ cannot start container node: ErrImagePull: .*`,
			func(*testing.T) { i.registryDown.Store(true) }, func(*testing.T) { i.registryDown.Store(false) },
		},
		{
			"secret", `Initializing\|waiting to start a cluster: pod \S+ cannot start container node: CreateContainerConfigError: .*`,
			func(t *testing.T) { setSecret(t, "") }, func(t *testing.T) { setSecret(t, secret) },
		},
		{
			"crash", `Failed\|cannot start a cluster: pod \S+ ended with status 1 in container node: .*the cluster secret must have at least 16 bytes`,
			func(t *testing.T) { setSecret(t, "short") }, func(t *testing.T) { setSecret(t, secret) },
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.raise(t)
			i.createGroup(t, "instance = TD_COMPUTE_XSMALL")
			i.awaitAnswer(t, c.state, profileState)
			require.Zero(t, i.report(t))
			c.remove(t)
			i.awaitNodes(t, 1)
			require.Equal(t, 1, i.report(t))
		})
	}

	t.Run("later", func(t *testing.T) {
		i.createGroup(t, "instance = TD_COMPUTE_XSMALL")
		only := i.awaitNodes(t, 1)[0]
		i.registryDown.Store(true)
		i.run(t, "modify compute profile p in g using min_compute_count(2) max_compute_count(2)")
		i.awaitAnswer(t, `Running\|waiting to start another cluster: .*ErrImagePull.*`, profileState)
		require.Equal(t, 1, i.report(t))
		i.must(t, http.MethodDelete, in(namespace, "pods/"+only), nil, nil)
		i.awaitAnswer(t, `Initializing\|waiting to start a cluster: .*ErrImagePull.*`, profileState)
		i.registryDown.Store(false)
		i.awaitNodes(t, 2, only)
	})
}

func (i *installation) evictions(t *testing.T) {
	i.apply(t)
	i.registryDown.Store(true) // So the first does not come back.
	await(t, "the budget to allow one", func() error { return i.evict("tarn-member-0") })
	require.ErrorContains(t, i.evict("tarn-member-1"), "disruption budget")
	i.awaitAnswer(t, "2", "select MembersUp from dbc.ClusterV")
	i.registryDown.Store(false)
	i.awaitSettled(t, 3)
}

func (i *installation) upgrade(t *testing.T) {
	i.createGroup(t, "instance = TD_COMPUTE_XSMALL")
	i.run(t, "create table ticket (id int primary key) with (orientation = row); insert into ticket select generate_series(1, 100)")
	secrets, before, pods := i.secrets(t), i.pods(t, members), i.awaitNodes(t, 1)
	i.during(t, func() { i.apply(t, "compute: {podLabels: {edition: second}}") })
	require.Equal(t, secrets, i.secrets(t))
	for n, pod := range i.pods(t, members) {
		require.NotEqual(t, before[n].UID, pod.UID)
	}
	i.awaitSettled(t, 3)
	require.Equal(t, i.awaitNodes(t, 1, pods...), i.podNames(t, "edition=second"))
	require.Equal(t, "100", i.run(t, "select count(*) from ticket"))
}

func (i *installation) resizing(t *testing.T) {
	i.apply(t, "compute: {podLabels: {edition: second}}", "members: {replicas: 4}")
	i.awaitSettled(t, 4)
	i.run(t, "select tarn_drain_member('member4')")
	i.awaitAnswer(t, "DRAINED", "select State from dbc.ClusterMembersV where MemberName = 'member4'")
	i.apply(t, "compute: {podLabels: {edition: second}}")
	i.awaitNoPods(t, "statefulset.kubernetes.io/pod-name=tarn-member-3")
	i.run(t, "select tarn_remove_member('member4')")
	i.awaitSettled(t, 3)
}

func (i *installation) lostVolume(t *testing.T) {
	i.addVolume(t, "spare", core.ReadWriteOnce)
	i.must(t, http.MethodDelete, in(namespace, "persistentvolumeclaims/data-tarn-member-1"), nil, nil)
	i.must(t, http.MethodDelete, in(namespace, "pods/tarn-member-1"), nil, nil)
	i.awaitAnswer(t, "UP", "select State from dbc.ClusterMembersV where MemberName = 'member5'")
	i.awaitSettled(t, 3)
	require.Equal(t, "100", i.run(t, "select count(*) from ticket"))
}

// outsider gives a server the template that the manual shows.
func (i *installation) outsider(t *testing.T) {
	const secret = "the secret of the outsider"
	i.must(t, http.MethodPost, in("default", "secrets"), "{metadata: {name: tarn}, stringData: {cluster-secret: "+secret+"}}", nil)
	manual, err := os.ReadFile("../../docs/kubernetes.md")
	require.NoError(t, err)
	template := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(string(manual))[1]
	template = strings.Replace(template, "registry.example/tarn:1", image+"\n      ports: [{name: node, containerPort: "+freePort(t)+"}]", 1)
	server := &process.Server{Executable: i.executable, Data: t.TempDir(), Env: []string{"TARN_CLUSTER_SECRET=" + secret}, Flags: []string{
		"--memory=1GiB", "--object-store=file://" + filepath.Join(i.root, "outsider"),
		"--kubernetes-pod=" + i.write(t, "pod.yaml", template), "--kubernetes-access=" + i.kubeconfig, "--kubernetes-installation=tarn",
	}}
	require.NoError(t, server.Start())
	defer server.Kill()
	process.Run(t, process.Connect(t, server.URL("tarn")), "create compute group g; create compute profile p in g")
	awaitPods := func(count int, old types.UID) (pods core.PodList) {
		await(t, "its pods", func() error {
			i.must(t, http.MethodGet, in("default", "pods"), nil, &pods)
			if len(pods.Items) != count || count > 0 && (pods.Items[0].UID == old || pods.Items[0].Status.Phase != core.PodRunning) {
				return fmt.Errorf("it has %v", pods.Items)
			}
			return nil
		})
		return pods
	}
	old := awaitPods(1, "").Items[0].UID
	server.Kill()
	require.NoError(t, server.Start())
	awaitPods(1, old)
	conn := process.Connect(t, server.URL("tarn"))
	await(t, "its cluster", func() error {
		if state := process.Run(t, conn, "select CurrentState from dbc.ComputeStatusV"); state != "Active" {
			return errors.New(state)
		}
		return nil
	})
	require.NoError(t, server.Stop())
	awaitPods(0, "")
}

func (i *installation) uninstall(t *testing.T) {
	i.run(t, "create compute group g; create compute profile p in g")
	i.awaitNodes(t, 1)
	for _, member := range i.podNames(t, members) { // None can clean up.
		i.signal(t, member, syscall.SIGSTOP)
	}
	_, err := i.helm(t, []string{"uninstall", "tarn", "--namespace=" + namespace})
	require.NoError(t, err)
	for _, member := range i.podNames(t, members) {
		i.signal(t, member, syscall.SIGKILL)
	}
	i.awaitNoPods(t, "app.kubernetes.io/name=tarn")

	i.apply(t)
	i.admin = i.connect(t)
	i.awaitNodes(t, 1)
	require.Equal(t, 1, i.report(t))
}
