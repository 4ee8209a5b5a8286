//go:build soak

package soak

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/test/process"
)

const mebibyte = 1 << 20

// A gauge is a figure that may rise by its slack, and no more.
type gauge struct {
	name  string
	slack float64
}

// The children are the server's workers, its compute nodes, and theirs.
var (
	liveHeap      = gauge{"live heap, MiB", 6}
	resident      = gauge{"resident, MiB", 48}
	goroutines    = gauge{"goroutines", 8}
	handles       = gauge{"file handles", 12}
	children      = gauge{"children", 2}
	childResident = gauge{"children's resident, MiB", 160}
	childHandles  = gauge{"children's file handles", 32}
	childThreads  = gauge{"children's threads", 32}
	rowStore      = gauge{"bfs/, MiB", 16}
	otherDisk     = gauge{"other folders, MiB", 8}
	files         = gauge{"files and folders", 100}

	gauges = []gauge{liveHeap, resident, goroutines, handles, children, childResident, childHandles, childThreads, rowStore, otherDisk, files}
)

type sample map[gauge]float64

func (s sample) String() string {
	var figures []string
	for _, g := range gauges {
		figures = append(figures, fmt.Sprintf("%s %.0f", g.name, s[g]))
	}
	return strings.Join(figures, "; ")
}

var (
	heapLine      = regexp.MustCompile(`(?m)^# HeapAlloc = (\d+)`)
	goroutineLine = regexp.MustCompile(`^goroutine profile: total (\d+)`)
	residentLine  = regexp.MustCompile(`(?m)^RssAnon:\s+(\d+) kB`)
	threadLine    = regexp.MustCompile(`(?m)^Threads:\s+(\d+)`)
)

// figure is 0 if the text lacks the line, as the status of a process that has just ended does.
func figure(line *regexp.Regexp, text []byte) float64 {
	match := line.FindSubmatch(text)
	if match == nil {
		return 0
	}
	n, _ := strconv.ParseFloat(string(match[1]), 64) // It is all digits.
	return n
}

func takeSample(ctx context.Context, server *process.Server) (sample, error) {
	heap, err := profile(ctx, server, "heap?gc=1&debug=1")
	if err != nil {
		return nil, err
	}
	stacks, err := profile(ctx, server, "goroutine?debug=1")
	if err != nil {
		return nil, err
	}
	s := sample{liveHeap: figure(heapLine, heap) / mebibyte, goroutines: figure(goroutineLine, stacks)}
	s[resident], s[handles], _ = holdings(server.PID())
	if s[liveHeap] == 0 || s[goroutines] == 0 || s[resident] == 0 {
		return nil, fmt.Errorf("a figure is missing from %s", s)
	}
	s.addChildren(server.PID())
	s.addDisk(server.Data)
	return s, nil
}

func (s sample) addChildren(parent int) {
	for _, pid := range process.ChildrenOf(parent) {
		memory, open, threads := holdings(pid)
		s[children]++
		s[childResident] += memory
		s[childHandles] += open
		s[childThreads] += threads
		s.addChildren(pid)
	}
}

func holdings(pid int) (residentMiB, open, threads float64) {
	folder := fmt.Sprint("/proc/", pid)
	status, _ := os.ReadFile(folder + "/status") // A process that has ended holds nothing.
	descriptors, _ := os.ReadDir(folder + "/fd")
	return figure(residentLine, status) / 1024, float64(len(descriptors)), figure(threadLine, status)
}

// addDisk leaves out the query log, which is meant to grow until it reaches bounds of its own.
func (s sample) addDisk(data string) {
	_ = fs.WalkDir(os.DirFS(data), ".", func(path string, entry fs.DirEntry, err error) error { // Files come and go meanwhile.
		if err != nil || path == "querylog" {
			return fs.SkipDir
		}
		s[files]++
		if info, err := entry.Info(); err == nil && strings.HasPrefix(path, "bfs/") {
			s[rowStore] += float64(info.Size()) / mebibyte
		} else if err == nil {
			s[otherDisk] += float64(info.Size()) / mebibyte
		}
		return nil
	})
}

// saveProfiles keeps what shows where a leak is.
func saveProfiles(ctx context.Context, server *process.Server, dir string, minute int) error {
	for _, name := range []string{"heap", "goroutine"} {
		content, err := profile(ctx, server, name)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%03d.pprof", name, minute)), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func profile(ctx context.Context, server *process.Server, name string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+server.HTTPAddress+"/debug/pprof/"+name, nil)
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth("admin", server.Password)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("profile %s: %s", name, response.Status)
	}
	return io.ReadAll(response.Body)
}
