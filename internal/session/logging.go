package session

import "github.com/tarn-db/tarn/internal/exec/dispatch"

// stepObserver returns what takes the reports of the statement's steps, or nil if none are wanted.
func (r *run) stepObserver() func(dispatch.StepReport) { return nil }
