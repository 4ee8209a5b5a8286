package pods

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// fakeAPI is as much of an API server as the provisioner uses, for failures that a real one cannot be made to have. See also test/kubernetes.
type fakeAPI struct {
	t           *testing.T
	url         string
	loseAnswers atomic.Bool // To requests that make a pod.

	mu      sync.Mutex
	pods    map[string]core.Pod
	changes []change // A version is a length of this.
}

// change breaks the watch if it has no type.
type change struct {
	Type   watch.EventType `json:"type"`
	Object core.Pod        `json:"object"`
}

func newFakeAPI(t *testing.T) *fakeAPI {
	a, routes := &fakeAPI{t: t, pods: map[string]core.Pod{}}, http.NewServeMux()
	const pods = " /api/v1/namespaces/here/pods"
	routes.HandleFunc("GET"+pods, a.serveGet)
	routes.HandleFunc("POST"+pods, func(w http.ResponseWriter, r *http.Request) {
		var p core.Pod
		if json.NewDecoder(r.Body).Decode(&p) == nil {
			a.apply(watch.Added, p)
		}
		if a.loseAnswers.Load() {
			w.WriteHeader(http.StatusGatewayTimeout)
		}
	})
	routes.HandleFunc("DELETE"+pods+"/{name}", func(_ http.ResponseWriter, r *http.Request) { a.apply(watch.Deleted, a.pod(r.PathValue("name"))) })
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	a.url = server.URL
	return a
}

func (a *fakeAPI) kubeconfig() string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, namespace: here}}], clusters: [{name: c, cluster: {server: %q}}]}`, a.url)
}

func (a *fakeAPI) serveGet(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	selected := func(p core.Pod) bool {
		return r.FormValue("labelSelector") == "" || r.FormValue("labelSelector") == installationLabel+"="+p.Labels[installationLabel]
	}
	if r.FormValue("watch") == "" {
		a.mu.Lock()
		defer a.mu.Unlock()
		list := core.PodList{TypeMeta: meta.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: meta.ListMeta{ResourceVersion: strconv.Itoa(len(a.changes))}}
		for _, p := range a.pods {
			if selected(p) {
				list.Items = append(list.Items, p)
			}
		}
		_ = json.NewEncoder(w).Encode(list) // The client may have gone.
		return
	}
	seen, err := strconv.Atoi(r.FormValue("resourceVersion"))
	assert.NoError(a.t, err)
	for ; r.Context().Err() == nil; time.Sleep(time.Millisecond) {
		a.mu.Lock()
		news := a.changes[seen:]
		a.mu.Unlock()
		for _, c := range news {
			if seen++; c.Type == "" || selected(c.Object) && json.NewEncoder(w).Encode(c) != nil {
				return
			}
		}
		w.(http.Flusher).Flush()
	}
}

func (a *fakeAPI) pod(name string) core.Pod {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.pods[name]
}

func (a *fakeAPI) apply(kind watch.EventType, p core.Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	p.APIVersion, p.Kind = "v1", "Pod"
	if a.pods[p.Name] = p; kind == watch.Deleted || kind == "" {
		delete(a.pods, p.Name)
	}
	a.changes = append(a.changes, change{kind, p})
}

func (a *fakeAPI) plant(name, installation string) {
	a.apply(watch.Added, core.Pod{ObjectMeta: meta.ObjectMeta{Name: name, Labels: map[string]string{installationLabel: installation}}})
}

func (a *fakeAPI) setStatus(name string, status core.PodStatus) {
	p := a.pod(name)
	p.Status = status
	a.apply(watch.Modified, p)
}

func (a *fakeAPI) removeUnseen(name string) { a.apply("", a.pod(name)) }

func (a *fakeAPI) awaitPods(count int) (pods []core.Pod) {
	a.t.Helper()
	require.Eventually(a.t, func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		pods = nil
		for _, p := range a.pods {
			pods = append(pods, p)
		}
		return len(pods) == count
	}, time.Minute, time.Millisecond)
	return pods
}
