//go:build !linux

package governor

import (
	"syscall"
	"time"
)

// ChildAttributes are those of a worker. It has its own group, since a terminal's interrupt is for the server to handle.
func ChildAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// CPUOf is 0, as only Linux lets a process read the processor clock of another.
func CPUOf(int) time.Duration { return 0 }

func allowedCPUs() []int               { return nil }
func threadID() int32                  { return 0 }
func confineThread(int32, []int)       {}
func sliceThread(int32, time.Duration) {}
func sliceThreads(int, time.Duration)  {}
func confine(int, []int)               {}
func runnableThreads(int) int          { return 1 }
