package provision

import (
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// allowedCores returns the cores that this process may run on.
func allowedCores() (cores []int, err error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil, err
	}
	for core := 0; len(cores) < set.Count(); core++ {
		if set.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores, nil
}

// startOn starts a command that keeps to a core from its first instruction, so that it sizes itself for one.
func startOn(core int, command *exec.Cmd) error {
	if core == anyCore {
		return command.Start()
	}
	runtime.LockOSThread() // A child inherits the affinity of the thread that starts it.
	defer runtime.UnlockOSThread()
	var before, pinned unix.CPUSet
	if err := unix.SchedGetaffinity(0, &before); err != nil {
		return err
	}
	pinned.Set(core)
	if err := unix.SchedSetaffinity(0, &pinned); err != nil {
		return err
	}
	defer func() { _ = unix.SchedSetaffinity(0, &before) }() // It was allowed a moment ago.
	return command.Start()
}
