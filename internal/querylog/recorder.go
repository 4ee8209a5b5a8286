package querylog

import (
	"sync"

	"github.com/tarn-db/tarn/internal/sql/schema"
)

// fullRun is the size at which a session hands a run to the log without waiting to be asked.
const fullRun = 16 << 10

// Recorder takes the entries of one session.
type Recorder struct {
	log  *Log
	user schema.ID

	mu   sync.Mutex // Only a flush ever contends for it.
	runs [classes]runWriter
}

// Recorder returns one for a session of a user. The caller closes it.
func (l *Log) Recorder(user schema.ID) *Recorder {
	r := &Recorder{log: l, user: user}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recorders[r] = struct{}{}
	return r
}

// Record adds a statement that has ended. It never waits for the disk, and e may be used again at once.
func (r *Recorder) Record(e *Entry) {
	if e.Work != nil {
		e.Work.adding.Lock()
		defer e.Work.adding.Unlock()
	}
	class := e.classify()
	r.mu.Lock()
	defer r.mu.Unlock()
	run := &r.runs[class]
	if run.add(e); len(run.data) >= fullRun {
		r.handOver(class)
	}
}

func (r *Recorder) handOver(class Class) {
	run := &r.runs[class]
	r.log.enqueue(class, r.user, run)
	run.reset()
}

// collect hands over all that there is. A run that has had no entry since the last time gives up its memory.
func (r *Recorder) collect() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, class := range Classes {
		if r.runs[class].entries > 0 {
			r.handOver(class)
		} else {
			r.runs[class] = runWriter{}
		}
	}
}

// Close leaves the session's last entries to the log.
func (r *Recorder) Close() {
	r.collect()
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	delete(r.log.recorders, r)
}
