package dispatch

import "time"

// StepReport is what one step of a job did, on all the nodes that ran it.
type StepReport struct {
	Kind string // "row" for the row executor, "feed" for a read of BFS for a worker, "worker", "write" or "cache".
	// Group and Cluster name where it ran. They are empty for the primary.
	Group, Cluster string
	Began, Ended   time.Time
	Delay          time.Duration   // Spent waiting for a cluster or a worker.
	CPU            []time.Duration // For each node that took part; nil if it is not measured.
	EstimatedRows  int64
	Rows           int64
	SpoolBytes     int64 // Of its result.
	MovedBytes     int64 // Those that its nodes received from others.
	ObjectBytes    int64 // Of the objects that were left to it after pruning.
	Failed         bool
}

// Observe makes the job hand over a report as each step ends, from any goroutine but one at a time.
func (j *Job) Observe(observer func(StepReport)) { j.observer = observer }

// report ends a step now.
func (j *Job) report(r StepReport, err error) {
	if j.observer != nil {
		r.Ended, r.Failed = time.Now(), err != nil
		j.observer(r)
	}
}
