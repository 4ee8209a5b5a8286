package dispatch

import "github.com/tarn-db/tarn/internal/workload/demand"

// AddDemand adds what the job asks for, as it is now planned. It returns the rows that it is likely to give.
func (j *Job) AddDemand(d *demand.Demand) (rows float64) { return j.addDemand(d, j.root) }

func (j *Job) addDemand(d *demand.Demand, t *task) (rows float64) {
	switch {
	case t.step != nil:
		group, _, _ := j.groupFor(t.step.query) // The job meets any error again as it starts.
		d.Remote = d.Remote || group != 0
		return d.AddQuery(t.step.query, false)
	case t.stages == nil:
		return d.AddQuery(t.attempt.query, true)
	}
	for _, stage := range t.stages {
		rows = j.addDemand(d, stage)
	}
	return rows
}

// OnReplan has [Job.Start] ask before it goes on with a larger plan, once the first has met more rows than it was made for.
func (j *Job) OnReplan(ask func() error) { j.replanned = ask }

// askAgain follows the new planning, and returns its error if it had one.
func (j *Job) askAgain(planning error) error {
	if planning != nil || j.replanned == nil {
		return planning
	}
	return j.replanned()
}

// OnEnd asks for a call once the job's work is over, whether or not its rows have been read.
func (j *Job) OnEnd(ended func()) { j.closers = append(j.closers, ended) }
