// Package governor divides the machine's processors among the work of this process and of its workers.
//
// It needs no privilege, and all that it does can be undone, so a worker that ran a demoted request stays warm for any other:
//
//   - Requests that together want more cores than there are take turns (share.go). A worker waits
//     for its turn stopped by a signal, and a goroutine inside [Pace.Step].
//   - While tactical requests keep arriving, some cores are kept free for them (reserve.go). Workers are
//     confined to the others by affinity. A paced goroutine confines the thread that it is on, and takes a core from them (runtime.go).
//   - What a request uses is charged to its [tier.Account] at every tick.
//
// share.go and reserve.go are pure. There is one governor, as there is one set of processors. It does
// nothing, and sets no timer, while there is no bulk work.
//
// Only Linux lets a process read and confine another's threads. Elsewhere workers are charged as they end, and nothing waits.
package governor
