//go:build kubernetes && linux

package kubernetes_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tarn-db/tarn/test/process"
)

const (
	machine = "machine"
	image   = "tarn:test"
	beat    = 200 * time.Millisecond
)

// kubelet stands in for the one machine of a cluster. It runs each pod's one container as a process, and reports on it.
type kubelet struct {
	*plane
	*host
	registryDown atomic.Bool // No container can start for want of its image.

	running   sync.WaitGroup
	processes sync.Map // The *os.Process of each pod's name.
}

func newKubelet(t *testing.T, p *plane) *kubelet {
	k := &kubelet{plane: p, host: newHost(t, process.Peer(t, "TARN_TEST_BINARY"))}
	p.must(t, http.MethodPost, "/api/v1/nodes", fmt.Sprintf(
		`{metadata: {name: %s, labels: {kubernetes.io/hostname: %[1]s}}, status: {capacity: {cpu: "256", memory: 1Ti, pods: "100"}}}`, machine), nil)
	life, stop := context.WithCancel(context.Background())
	k.running.Go(func() { k.follow(life) })
	t.Cleanup(func() {
		stop()
		k.running.Wait()
	})
	return k
}

// follow runs each pod that is bound to the machine until it is deleted.
func (k *kubelet) follow(life context.Context) {
	deleters := map[types.UID]context.CancelFunc{}
	for ; life.Err() == nil; time.Sleep(beat) {
		var bound core.PodList
		if k.call(http.MethodGet, "/api/v1/pods?fieldSelector=spec.nodeName="+machine, nil, &bound) != nil {
			continue
		}
		for _, pod := range bound.Items {
			if deleters[pod.UID] == nil {
				wanted, deleted := context.WithCancel(life)
				deleters[pod.UID] = deleted
				k.running.Go(func() { k.tend(wanted, &pod) })
			}
		}
		for uid, deleted := range deleters {
			if !slices.ContainsFunc(bound.Items, func(p core.Pod) bool { return p.UID == uid && p.DeletionTimestamp == nil }) {
				deleted()
			}
		}
	}
}

func (k *kubelet) tend(wanted context.Context, pod *core.Pod) {
	pod.Status.PodIP = k.addressOf(pod.Name)
	for wanted.Err() == nil {
		state := k.runContainer(wanted, pod)
		if state.Terminated != nil && pod.Spec.RestartPolicy == core.RestartPolicyNever {
			k.report(pod, core.PodFailed, state, false)
			<-wanted.Done()
			break
		}
		k.report(pod, core.PodPending, state, false)
		time.Sleep(5 * beat)
	}
	// It may have been removed already.
	_ = k.call(http.MethodDelete, in(pod.Namespace, "pods/"+pod.Name), meta.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &meta.Preconditions{UID: &pod.UID}}, nil)
}

// runContainer returns how the container ended, or why it did not start.
func (k *kubelet) runContainer(wanted context.Context, pod *core.Pod) core.ContainerState {
	c := &pod.Spec.Containers[0]
	if c.Image != image || k.registryDown.Load() {
		return core.ContainerState{Waiting: &core.ContainerStateWaiting{Reason: "ErrImagePull", Message: "cannot pull " + c.Image}}
	}
	box, err := k.sandboxFor(pod)
	var running *container
	if err == nil {
		running, err = k.run(box)
	}
	if err != nil {
		return core.ContainerState{Waiting: &core.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: err.Error()}}
	}
	k.processes.Store(pod.Name, running.process)
	for wasReady := false; ; {
		select {
		case <-running.ended:
			return core.ContainerState{Terminated: &core.ContainerStateTerminated{ExitCode: int32(running.status), Reason: "Error", Message: tail(running.log, 10)}}
		case <-wanted.Done():
			running.stop(time.Duration(*pod.Spec.TerminationGracePeriodSeconds) * time.Second)
		case <-time.After(beat):
			// Probes restart nothing here, but a pod is ready only while it would pass them all.
			err := probe(pod, c.ReadinessProbe)
			if !wasReady {
				err = errors.Join(err, probe(pod, c.StartupProbe), probe(pod, c.LivenessProbe))
			}
			if ready := err == nil; ready != wasReady && k.report(pod, core.PodRunning, core.ContainerState{Running: &core.ContainerStateRunning{}}, ready) {
				wasReady = ready
			}
		}
	}
}

func (k *kubelet) report(pod *core.Pod, phase core.PodPhase, state core.ContainerState, ready bool) (heard bool) {
	condition := core.PodCondition{Type: core.PodReady, Status: core.ConditionFalse, LastTransitionTime: meta.Now()}
	if ready {
		condition.Status = core.ConditionTrue
	}
	return k.call(http.MethodPatch, in(pod.Namespace, "pods/"+pod.Name+"/status"), object{
		"metadata": object{"uid": pod.UID},
		"status": core.PodStatus{
			Phase: phase, PodIP: pod.Status.PodIP, Conditions: []core.PodCondition{condition},
			ContainerStatuses: []core.ContainerStatus{{Name: pod.Spec.Containers[0].Name, Image: image, State: state, Ready: ready}},
		},
	}, nil) == nil
}

// prober checks no certificate, like a kubelet.
var prober = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

func probe(pod *core.Pod, p *core.Probe) error {
	address := func(port intstr.IntOrString) string {
		for _, declared := range pod.Spec.Containers[0].Ports {
			if declared.Name == port.StrVal {
				port = intstr.FromInt32(declared.ContainerPort)
			}
		}
		return net.JoinHostPort(pod.Status.PodIP, port.String())
	}
	switch {
	case p == nil:
		return nil
	case p.TCPSocket != nil:
		conn, err := net.Dial("tcp", address(p.TCPSocket.Port))
		if err != nil {
			return err
		}
		return conn.Close()
	}
	answer, err := prober.Get(string(p.HTTPGet.Scheme) + "://" + address(p.HTTPGet.Port) + p.HTTPGet.Path)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if answer.StatusCode >= http.StatusBadRequest {
		return errors.New(answer.Status)
	}
	return nil
}

// signal reaches a pod's process behind the back of Kubernetes.
func (k *kubelet) signal(t *testing.T, pod string, s syscall.Signal) {
	running, _ := k.processes.Load(pod)
	if err := running.(*os.Process).Signal(s); err != nil {
		t.Fatal(err)
	}
}

// addVolume makes a persistent volume for the next claim that fits.
func (k *kubelet) addVolume(t *testing.T, name string, access core.PersistentVolumeAccessMode) {
	k.must(t, http.MethodPost, "/api/v1/persistentvolumes", fmt.Sprintf(
		`{metadata: {name: %s}, spec: {capacity: {storage: 1Ti}, accessModes: [%s], hostPath: {path: %q}}}`, name, access, filepath.Join(k.root, "volumes", name)), nil)
}
