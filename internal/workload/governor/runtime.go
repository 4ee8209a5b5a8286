package governor

import (
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

// What Go's runtime is told while cores are reserved.
const (
	// The collector uses every core for some milliseconds, and cannot be confined.
	// So it runs as seldom as this, or as the process's memory limit allows.
	reservedGCPercent = 1600
	// A thread keeps one of the scheduler's processors while it waits for its core, or is in a long call. Tactical requests need others.
	spareProcessors = 4
	// Threads ask the system for its shortest turns, which puts them ahead of any that is paced, and of other programs.
	shortSlice = 100 * time.Microsecond
)

// adaptRuntime follows a change in the reserved cores.
func (g *governor) adaptRuntime() {
	for _, request := range g.requests {
		for _, r := range request.paced {
			r.unsettle(g)
		}
	}
	switch was := g.reserving.Swap(g.open != nil); {
	case !was:
		runtime.GOMAXPROCS(Cores + spareProcessors)
		g.gcPercent = debug.SetGCPercent(reservedGCPercent)
		sliceThreads(os.Getpid(), shortSlice)
	case g.open == nil:
		runtime.GOMAXPROCS(Cores)
		debug.SetGCPercent(g.gcPercent)
		sliceThreads(os.Getpid(), 0)
		confine(os.Getpid(), g.cpus) // A thread that was made by a confined one is confined too.
	}
}

// CalmRuntime gives Go's scheduler a second processor if it has only one, and keeps it from dropping to one when this process
// is confined. With none to spare, it wakes every few microseconds to take that one back from a call into the system or
// the engine, which costs a tenth of the core.
func CalmRuntime() { runtime.GOMAXPROCS(max(Cores, 2)) }

// KeepListening precedes a millisecond or more of work. The thread that waited on the network runs the goroutine that it woke,
// and Go puts no other in its place for up to 10 ms, unless there is a goroutine to find one for.
func KeepListening() {
	if machine.reserving.Load() {
		go func() {}()
	}
}

// inPlace reports whether the goroutine is off the reserved cores, if there are any.
func (r *runner) inPlace() bool { return !machine.reserving.Load() || r.thread.Load() == threadID() }

// settle confines the thread that the goroutine is now on. Locking it there would be surer, but is fatal if it then resumes a coroutine.
func (r *runner) settle(g *governor) {
	if !r.inPlace() {
		r.unsettle(g)
		r.thread.Store(threadID())
		sliceThread(r.thread.Load(), 0)
		confineThread(r.thread.Load(), g.open)
	}
}

func (r *runner) unsettle(g *governor) {
	if thread := r.thread.Swap(0); thread != 0 {
		sliceThread(thread, shortSlice)
		confineThread(thread, g.cpus)
	}
}

// Start starts a child that has all the cores, even if the calling thread is confined.
func Start(start func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if machine.reserving.Load() {
		confineThread(threadID(), machine.cpus)
	}
	return start()
}
