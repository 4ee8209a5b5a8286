package process

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Workers returns the ids of the server's living children. It finds none on a system without /proc.
func (s *Server) Workers() []int { return ChildrenOf(s.PID()) }

// ChildrenOf is [Server.Workers] for any process, such as a node.
func ChildrenOf(process int) []int {
	var workers []int
	folders, _ := filepath.Glob("/proc/[0-9]*") // The pattern is well formed.
	for _, folder := range folders {
		pid, _ := strconv.Atoi(filepath.Base(folder))
		if parent, alive := parentOf(pid); alive && parent == process {
			workers = append(workers, pid)
		}
	}
	return workers
}

// Alive reports whether a process from [Server.Workers] is still running.
func Alive(pid int) bool {
	_, alive := parentOf(pid)
	return alive
}

func parentOf(pid int) (parent int, alive bool) {
	fields := statFields("/proc/" + strconv.Itoa(pid) + "/stat")
	if len(fields) < 2 {
		return 0, false
	}
	parent, err := strconv.Atoi(fields[1])
	return parent, err == nil && fields[0] != "Z"
}

func hasRunningThread(pid int) bool {
	threads, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/task/*/stat") // The pattern is well formed.
	for _, thread := range threads {
		if fields := statFields(thread); len(fields) > 0 && fields[0] != "T" && fields[0] != "Z" {
			return true
		}
	}
	return false
}

// statFields returns those after the name, which is in parentheses and may hold anything. There are none if the process has gone.
func statFields(path string) []string {
	stat, _ := os.ReadFile(path)
	return strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
}
