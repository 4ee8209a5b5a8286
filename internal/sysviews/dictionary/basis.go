package dictionary

import "sync/atomic"

// basis is what some rows were made from, besides the role and the definition that they describe.
type basis struct {
	checks    []func(*Dictionary) bool // Each reports whether one reading gives the same again.
	all       bool                     // They may have read anything in the catalog,
	epoch     uint64                   // which was then this one.
	statement bool                     // They have read what lasts for one statement.

	held atomic.Uint64 // An epoch in which every check passed.
}

// maxChecks is the number of readings past which making rows again is as cheap as checking them.
const maxChecks = 64

// tracked reads something, and adds that to the basis of the rows that are being made.
func tracked[K any, T comparable](d *Dictionary, read func(*Dictionary, K) T, key K) T {
	value := read(d, key)
	switch b := d.basis; {
	case b == nil || b.all:
	case len(b.checks) == maxChecks:
		d.dependOnAll()
	default:
		b.checks = append(b.checks, func(d *Dictionary) bool { return read(d, key) == value })
	}
	return value
}

// record notes in b what produce reads.
func (d *Dictionary) record(b *basis, produce func()) {
	outer := d.basis
	d.basis = b
	defer func() { d.basis = outer }()
	produce()
	b.held.Store(d.on.Epoch)
}

func (d *Dictionary) dependOnAll() {
	if d.basis != nil {
		d.basis.all, d.basis.epoch = true, d.on.Epoch
	}
}

func (d *Dictionary) dependOnStatement() {
	if d.basis != nil {
		d.basis.statement = true
	}
}

// lasts reports whether another statement might use the rows.
func (b *basis) lasts() bool { return !b.statement && (!b.all || b.epoch != 0) }

// holds reports whether d would make the same rows.
func (b *basis) holds(d *Dictionary) bool {
	epoch := d.on.Epoch
	if b.all {
		return b.epoch == epoch
	}
	if b.checks == nil || epoch != 0 && b.held.Load() == epoch {
		return true
	}
	for _, check := range b.checks {
		if !check(d) {
			return false
		}
	}
	if epoch != 0 && d.err == nil {
		b.held.Store(epoch)
	}
	return true
}
