package main

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

const sampleInterval = 100 * time.Millisecond

// watchMemory samples a process and its descendants until the returned function is
// called, which gives the peak as text. A sample walks page tables and takes some
// milliseconds, so short queries are not timed under it.
func watchMemory(pid int) (stop func() string) {
	done, result := make(chan struct{}), make(chan uint64)
	go func() {
		var peak uint64
		for {
			peak = max(peak, treeMemory(pid, children()))
			select {
			case <-done:
				result <- peak
				return
			case <-time.After(sampleInterval):
			}
		}
	}()
	return func() string {
		close(done)
		if peak := <-result; peak > 0 {
			return humanize.IBytes(peak)
		}
		return "unknown without /proc"
	}
}

// treeMemory sums proportional set sizes, in which a shared page counts once.
func treeMemory(pid int, children map[int][]int) uint64 {
	total := uint64(procField(pid, "smaps_rollup", "Pss")) << 10
	for _, child := range children[pid] {
		total += treeMemory(child, children)
	}
	return total
}

// treeCPU sums the processor time of a process and its descendants, living or ended.
func treeCPU(pid int, children map[int][]int) (total time.Duration) {
	// Linux gives each process a clock, which is far finer than the ticks of /proc.
	const schedulerClock = 2
	var own unix.Timespec
	if unix.ClockGettime(^int32(pid)<<3|schedulerClock, &own) == nil {
		total = time.Duration(own.Nano())
	}
	const tick, first, count = 10 * time.Millisecond, 13, 2 // cutime and cstime, counted from after the name.
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) >= first+count {
		for _, field := range fields[first : first+count] {
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * tick
		}
	}
	for _, child := range children[pid] {
		total += treeCPU(child, children)
	}
	return total
}

// children maps each process to those that it started.
func children() map[int][]int {
	result := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		var pid int
		if _, err := fmt.Sscan(entry.Name(), &pid); err == nil {
			parent := procField(pid, "status", "PPid")
			result[parent] = append(result[parent], pid)
		}
	}
	return result
}

// procField returns a number from a file in /proc, or 0 if the process has gone.
func procField(pid int, file, name string) (value int) {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	_, rest, _ := bytes.Cut(data, []byte("\n"+name+":"))
	_, _ = fmt.Sscan(string(rest), &value)
	return value
}
