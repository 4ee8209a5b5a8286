//go:build kubernetes && linux

package kubernetes_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// host stands in for a container runtime. It cannot give a process its own files, names or network, so it rewrites them in the arguments.
type host struct {
	executable, root string
	network          int

	mu    sync.Mutex
	names []string // Each has the loopback address of its place here.
}

// sandbox is what a container is given.
type sandbox struct {
	name   string
	args   []string
	env    map[string]string
	mounts map[string]string // For each path in the container, a folder under the host's root.
	hosts  map[string]string // For each name that it can resolve, the name of a sandbox.
}

func newHost(t *testing.T, executable string) *host {
	h := &host{executable: executable, root: t.TempDir(), network: 1 + rand.IntN(250)}
	t.Cleanup(func() {
		for _, name := range h.names {
			if all := tail(h.logOf(name), 1e6); strings.Contains(all, "level=ERROR") || strings.Contains(all, `"level":"ERROR"`) {
				t.Errorf("%s logged an error:\n%s", name, all)
			} else if t.Failed() && all != "" {
				t.Logf("the log of %s ends:\n%s", name, tail(h.logOf(name), 25))
			}
		}
	})
	return h
}

func (h *host) logOf(name string) string { return filepath.Join(h.root, name+".log") }

func (h *host) addressOf(name string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.Contains(h.names, name) {
		h.names = append(h.names, name)
	}
	place := slices.Index(h.names, name)
	return fmt.Sprintf("127.%d.%d.%d", h.network, place/250, 1+place%250)
}

// container is a process that has been started.
type container struct {
	process *os.Process
	log     string
	ended   chan struct{}
	status  int // Once it has ended.
}

func (h *host) run(box sandbox) (*container, error) {
	swaps := []string{h.root, h.root, "0.0.0.0:", h.addressOf(box.name) + ":"} // A member passes on a path that is rewritten already.
	for _, path := range slices.SortedFunc(maps.Keys(box.mounts), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		swaps = append(swaps, path, box.mounts[path])
	}
	for name, other := range box.hosts {
		swaps = append(swaps, name+":", h.addressOf(other)+":")
	}
	cmd, rewriter := exec.Command(h.executable), strings.NewReplacer(swaps...)
	for _, arg := range box.args {
		cmd.Args = append(cmd.Args, rewriter.Replace(arg))
	}
	cmd.Dir, cmd.Env, cmd.SysProcAttr = h.root, []string{"TMPDIR=" + box.mounts["/tmp"]}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	for name, value := range box.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	log, err := os.OpenFile(h.logOf(box.name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := &container{process: cmd.Process, log: log.Name(), ended: make(chan struct{})}
	go func() {
		defer close(c.ended)
		_ = cmd.Wait() // Its status is in cmd.
		c.status = cmd.ProcessState.ExitCode()
	}()
	return c, nil
}

func (c *container) stop(grace time.Duration) {
	// It may have ended already.
	_ = c.process.Signal(syscall.SIGTERM)
	defer time.AfterFunc(grace, func() { _ = c.process.Kill() }).Stop()
	<-c.ended
}
