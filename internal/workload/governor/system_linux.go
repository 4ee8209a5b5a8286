package governor

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ChildAttributes are those of a worker. It has its own group, since a terminal's interrupt is for the server
// to handle, and is resumed if its parent dies, so that it can see as much and end.
func ChildAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGCONT}
}

// CPUOf reads the processor clock of a running process. It is 0 if unknown.
func CPUOf(pid int) time.Duration {
	const schedulerClock = 2 // The id is what clock_getcpuclockid(3) computes.
	var now unix.Timespec
	if unix.ClockGettime(int32(^pid<<3|schedulerClock), &now) != nil {
		return 0
	}
	return time.Duration(now.Nano())
}

func allowedCPUs() (cpus []int) {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil || threadsOf(os.Getpid()) == nil {
		return nil
	}
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

func taskFolder(pid int) string { return "/proc/" + strconv.Itoa(pid) + "/task/" }

// threadsOf lists a process's threads, or none if it has gone. Package os would make several more calls.
func threadsOf(pid int) (ids []string) {
	folder, err := unix.Open(taskFolder(pid), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(folder)
	for buffer := make([]byte, 2048); ; {
		n, err := unix.ReadDirent(folder, buffer)
		if err != nil || n == 0 {
			return ids
		}
		_, _, ids = unix.ParseDirent(buffer[:n], -1, ids)
	}
}

// confine keeps every thread of a process to some processors. A new thread inherits
// those of the one that made it, so the list is read until it has none that is new.
func confine(pid int, cpus []int) {
	done := map[string]bool{}
	for again := true; again; {
		again = false
		for _, id := range threadsOf(pid) {
			if thread, err := strconv.Atoi(id); err == nil && !done[id] {
				done[id], again = true, true
				confineThread(int32(thread), cpus)
			}
		}
	}
}

func threadID() int32 { return int32(unix.Gettid()) }

func confineThread(thread int32, cpus []int) {
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	_ = unix.SchedSetaffinity(int(thread), &set) // The thread may have ended, or the cpuset have lost these processors.
}

// sliceThread asks for turns of some length, or of the usual one if that is 0. From Linux 6.12 a thread
// that wakes displaces one whose turns are longer. Earlier versions ignore it.
func sliceThread(thread int32, slice time.Duration) {
	if attributes, err := unix.SchedGetAttr(int(thread), 0); err == nil { // Otherwise it has ended.
		attributes.Runtime = uint64(slice)
		_ = unix.SchedSetAttr(int(thread), attributes, 0) // Only latency depends on it.
	}
}

func sliceThreads(pid int, slice time.Duration) {
	for _, id := range threadsOf(pid) {
		if thread, err := strconv.Atoi(id); err == nil {
			sliceThread(int32(thread), slice)
		}
	}
}

// runnableThreads counts the threads of a process that are running or waiting for a processor.
func runnableThreads(pid int) (runnable int) {
	var stat [64]byte // The id, the name in parentheses and the state come first.
	for _, id := range threadsOf(pid) {
		file, err := unix.Open(taskFolder(pid)+id+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		if n, err := unix.Read(file, stat[:]); err == nil && bytes.Contains(stat[:n], []byte(") R ")) {
			runnable++
		}
		unix.Close(file)
	}
	return runnable
}
