package tuning

import "time"

const (
	// dutyCycle is the inverse of the share of time that tuning may take, with the rebuilding that it causes.
	dutyCycle = 10
	// mostSaved is how much unused time may be saved up.
	mostSaved = 5 * time.Minute
	// rebuildPerValue is about what it takes to sort one value into a segment.
	rebuildPerValue = 100 * time.Nanosecond
)

// Budget is the time that tuning may take. The zero value is full.
type Budget struct {
	full time.Time // When all that has been spent will have been earned again.
}

// Allows reports whether work may start. It may overdraw the budget, which then takes longer to recover.
func (b *Budget) Allows(now time.Time) bool { return b.full.Sub(now) < dutyCycle*mostSaved }

// Spend charges for work.
func (b *Budget) Spend(now time.Time, took time.Duration) {
	b.full = now.Add(max(b.full.Sub(now), 0) + dutyCycle*took)
}

// Rebuild estimates the work that a new arrangement causes.
func Rebuild(rows int64, columns int) time.Duration {
	return time.Duration(rows) * time.Duration(columns) * rebuildPerValue
}
