package pods

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/compute/provision"
	"github.com/tarn-db/tarn/internal/fabric"
)

const (
	secret      = "the secret of these tests"
	podTemplate = `
apiVersion: v1
kind: Pod
metadata: {labels: {team: finance}}
spec:
  tolerations: [{key: spot, operator: Exists}]
  containers:
    - name: node
      image: tarn:1
      args: [--cache-size=1GiB]
      resources: {requests: {cpu: 1500m, memory: 1Gi}, limits: {memory: 4Gi}}
      env: [{name: TARN_CLUSTER_SECRET, valueFrom: {secretKeyRef: {name: s, key: k}}}]
`
)

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func configFor(t *testing.T, api *fakeAPI) provision.Config {
	return provision.Config{
		Credentials: fabric.Credentials{Secret: []byte(secret)}, ObjectStore: "s3://lake/$(x)",
		Members: member.NewAlone(member.Addresses{}, "test"), Log: slog.New(slog.DiscardHandler),
		Kubernetes: provision.Kubernetes{Pod: writeFile(t, podTemplate), Access: writeFile(t, api.kubeconfig()), Installation: "ours", Owner: "member/1234"},
	}
}

func mustOpen(t *testing.T, config provision.Config) provision.Provisioner {
	p, err := provision.Open(config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, p.Close()) })
	return p
}

// launch is a node that is being started.
type launch struct {
	delays chan error
	done   chan struct{}
	node   *provision.Node
	err    error
}

func start(ctx context.Context, t *testing.T, p provision.Provisioner) *launch {
	l := &launch{delays: make(chan error, 1000), done: make(chan struct{})}
	r, err := p.Reserve(provision.Spec{Profile: 7, Number: 2, Nodes: 1, Analytic: true, Delayed: func(cause error) { l.delays <- cause }})
	require.NoError(t, err)
	go func() {
		defer close(l.done)
		l.node, l.err = r.Start(ctx, 0)
	}()
	return l
}

func (l *launch) wait() (*provision.Node, error) {
	<-l.done
	return l.node, l.err
}

var ready = core.PodStatus{PodIP: "127.0.0.1", Conditions: []core.PodCondition{{Type: core.PodReady, Status: core.ConditionTrue}}}

func TestAPodIsMadeFromTheTemplate(t *testing.T) {
	t.Parallel()
	api := newFakeAPI(t)
	l := start(t.Context(), t, mustOpen(t, configFor(t, api)))
	made := api.awaitPods(1)[0]
	require.Equal(t, map[string]string{"team": "finance", "tarn/installation": "ours", "tarn/profile": "7", "tarn/cluster": "2", "tarn/slot": "0"}, made.Labels)
	require.Equal(t, "node --listen=[$(POD_IP)]:5480 --dir=/var/lib/tarn --memory=3221225472 --object-store=s3://lake/$$(x) --cache-size=1GiB --analytic",
		strings.Join(made.Spec.Containers[0].Args, " "))
	require.Contains(t, made.Spec.Containers[0].Env, core.EnvVar{Name: "GOMAXPROCS", Value: "2"})
	require.Equal(t, "spot", made.Spec.Tolerations[0].Key)
	require.EqualValues(t, "1234", made.OwnerReferences[0].UID)
	require.NotContains(t, made.String(), secret)

	api.setStatus(made.Name, ready)
	node, err := l.wait()
	require.NoError(t, err)
	require.Equal(t, "127.0.0.1:5480", node.Address)
	node.Stop(false)
	api.awaitPods(0)
}

func TestAPodThatGoesWhileTheWatchIsBrokenIsGone(t *testing.T) {
	t.Parallel()
	api := newFakeAPI(t)
	l := start(t.Context(), t, mustOpen(t, configFor(t, api)))
	name := api.awaitPods(1)[0].Name
	api.setStatus(name, ready)
	node, err := l.wait()
	require.NoError(t, err)
	api.removeUnseen(name)
	<-node.Gone
}

func TestAPodThatWaitsSaysWhyAndStays(t *testing.T) {
	t.Parallel()
	api := newFakeAPI(t)
	ctx, cancel := context.WithCancel(t.Context())
	l := start(ctx, t, mustOpen(t, configFor(t, api)))
	name := api.awaitPods(1)[0].Name
	api.setStatus(name, core.PodStatus{Conditions: []core.PodCondition{{Type: core.PodScheduled, Status: core.ConditionFalse, Reason: "Unschedulable", Message: "no room"}}})
	require.EqualError(t, <-l.delays, "pod "+name+" has no machine: Unschedulable: no room")
	api.awaitPods(1)
	cancel()
	_, err := l.wait()
	require.ErrorIs(t, err, context.Canceled)
	api.awaitPods(0)
}

func TestAPodThatEndsSaysWhyAndIsDeleted(t *testing.T) {
	t.Parallel()
	api := newFakeAPI(t)
	p := mustOpen(t, configFor(t, api))
	ended := func(name string) []core.ContainerStatus {
		return []core.ContainerStatus{{Name: name, State: core.ContainerState{Terminated: &core.ContainerStateTerminated{ExitCode: 1, Reason: "Error", Message: "a\nb\n"}}}}
	}
	for want, status := range map[string]core.PodStatus{
		"ended with status 1 in container node: Error: b":  {Phase: core.PodRunning, ContainerStatuses: ended("node")},
		"ended with status 1 in container setup: Error: b": {Phase: core.PodFailed, InitContainerStatuses: ended("setup")},
		"has failed: Evicted: no disk":                     {Phase: core.PodFailed, Reason: "Evicted", Message: "no disk"},
	} {
		l := start(t.Context(), t, p)
		api.setStatus(api.awaitPods(1)[0].Name, status)
		_, err := l.wait()
		require.ErrorContains(t, err, want)
		api.awaitPods(0)
	}
}

func TestAPodWhoseAnswerIsLostDoesNotLeak(t *testing.T) {
	t.Parallel()
	api := newFakeAPI(t)
	api.loseAnswers.Store(true)
	_, err := start(t.Context(), t, mustOpen(t, configFor(t, api))).wait()
	require.ErrorContains(t, err, "a pod cannot be made")
	api.awaitPods(0)
}

func TestStraysGoAndOthersPodsStay(t *testing.T) {
	t.Parallel()
	api := newFakeAPI(t)
	api.plant("before", "ours")
	api.plant("foreign", "theirs")
	mustOpen(t, configFor(t, api))
	api.awaitPods(1)
	api.plant("late", "ours")
	require.Equal(t, "foreign", api.awaitPods(1)[0].Name)
}

// deposed is a member that takes itself for the leader, when another is.
type deposed struct {
	member.Cluster
	asked atomic.Int32
}

func (d *deposed) AskLeader(context.Context, string, []byte) ([]byte, error) {
	d.asked.Add(1)
	return []byte("2"), nil
}

func TestADeposedLeaderLeavesItsSuccessorsPods(t *testing.T) {
	t.Parallel()
	api := newFakeAPI(t)
	config := configFor(t, api)
	old := &deposed{Cluster: config.Members}
	config.Members = old
	mustOpen(t, config)
	for i, name := range []string{"first", "second"} {
		api.plant(name, "ours")
		require.Eventually(t, func() bool { return int(old.asked.Load()) > i }, time.Minute, time.Millisecond)
	}
	api.awaitPods(2)
}

func TestPodsAreBounded(t *testing.T) {
	t.Parallel()
	config := configFor(t, newFakeAPI(t))
	config.Kubernetes.MaxPods = 3
	p := mustOpen(t, config)
	first, err := p.Reserve(provision.Spec{Nodes: 2})
	require.NoError(t, err)
	_, err = p.Reserve(provision.Spec{Nodes: 2})
	require.ErrorContains(t, err, "--kubernetes-max-pods of 3 are free: 2 wanted, 1 free")
	first.Release()
	_, err = p.Reserve(provision.Spec{Nodes: 3})
	require.NoError(t, err)
}

func TestBadSettingsAreRefused(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	api := newFakeAPI(t)
	edit := func(old, replacement string) func(*provision.Config) {
		return func(c *provision.Config) {
			c.Kubernetes.Pod = writeFile(t, strings.Replace(podTemplate, old, replacement, 1))
		}
	}
	for want, change := range map[string]func(*provision.Config){
		"need all of":                    func(c *provision.Config) { c.Kubernetes.Access = "" },
		"give one":                       func(c *provision.Config) { c.Pool = "127.0.0.1:0" },
		"--kubernetes-installation:":     func(c *provision.Config) { c.Kubernetes.Installation = "a,b" },
		"NAME/UID":                       func(c *provision.Config) { c.Kubernetes.Owner = "member" },
		"no current context":             func(c *provision.Config) { c.Kubernetes.Access = writeFile(t, "") },
		"needs KUBERNETES_SERVICE_HOST":  func(c *provision.Config) { c.Kubernetes.Access = t.TempDir() },
		"kind Pod":                       edit("kind: Pod", "kind: Job"),
		`unknown field "spec.tolerance"`: edit("tolerations", "tolerance"),
		"container named node":           edit("name: node", "name: main"),
		"at least 342Mi":                 edit("4Gi", "341Mi"),
		"from a Secret":                  edit("valueFrom: {secretKeyRef: {name: s, key: k}}", "value: plain"),
		"must be Never":                  edit("spec:", "spec:\n  restartPolicy: Always"),
		`has the namespace "other"`:      edit("metadata: {", "metadata: {namespace: other, "),
	} {
		config := configFor(t, api)
		change(&config)
		_, err := provision.Open(config)
		require.ErrorContains(t, err, want)
	}
}
