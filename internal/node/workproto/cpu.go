package workproto

import (
	"runtime"
	"syscall"
	"time"
)

// Cores is how many this process was given when it started.
var Cores = runtime.GOMAXPROCS(0)

// CalmRuntime gives Go's scheduler a second processor if it has only one. With none to spare, it wakes every
// few microseconds to take that one back from a call into the system or the engine, which costs a tenth of the core.
func CalmRuntime() {
	if Cores == 1 {
		runtime.GOMAXPROCS(2)
	}
}

// OwnCPU returns the processor time that this process has used, on all its threads.
func OwnCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
