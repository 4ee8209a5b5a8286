package governor

import (
	"math"
	"time"
)

const (
	// Each tick in which a tactical request arrived earns this much of a reservation, up to a limit.
	earnedByTick = 100 * time.Millisecond
	mostEarned   = time.Second
	// loadMemory is about how long it takes the estimate of the tactical load to follow a change.
	loadMemory = 250 * time.Millisecond
)

// reservation decides how many cores are kept for tactical requests.
//
// One request reserves nothing, as it is over before that could help it. A burst keeps
// a core for some tenths of a second, and more than ten a second keep it for as long as they come.
type reservation struct {
	earned time.Duration
	load   float64 // In cores.
	cores  int
}

// observe takes what happened in a tick: whether any request arrived, and the processor time that such requests used.
func (r *reservation) observe(elapsed time.Duration, arrived bool, used time.Duration, machine int) {
	r.load += (float64(used)/float64(elapsed) - r.load) * min(float64(elapsed)/float64(loadMemory), 1)
	r.earned = max(r.earned-elapsed, 0)
	again := arrived && r.earned > 0
	if arrived {
		r.earned = min(r.earned+earnedByTick, mostEarned)
	}
	if r.earned == 0 || r.cores == 0 && !again {
		r.cores = 0
		return
	}
	// Cores that are half idle have short queues. They are given back later than they are taken, so the number does not flutter.
	wanted := min(max(r.cores, int(math.Ceil(2*r.load))), int(math.Ceil(3*r.load)))
	r.cores = min(max(wanted, 1), machine-max(machine/4, 1))
}
