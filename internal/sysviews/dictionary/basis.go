package dictionary

// basis is what some rows were made from, besides the role and the definition that they describe.
type basis struct {
	checks    []func(*Dictionary) bool // Each reports whether one reading gives the same again.
	all       bool                     // They may have read anything in the catalog,
	epoch     uint64                   // which was then this one.
	statement bool                     // They have read what lasts for one statement.
}

// maxChecks is the number of readings past which making rows again is as cheap as checking them.
const maxChecks = 64

// tracked reads something, and adds that to the basis of the rows that are being made.
func tracked[T comparable](d *Dictionary, read func(*Dictionary) T) T {
	value := read(d)
	switch b := d.basis; {
	case b == nil || b.all:
	case len(b.checks) == maxChecks:
		d.dependOnAll()
	default:
		b.checks = append(b.checks, func(d *Dictionary) bool { return read(d) == value })
	}
	return value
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
	if b.all && b.epoch != d.on.Epoch {
		return false
	}
	for _, check := range b.checks {
		if !check(d) {
			return false
		}
	}
	return true
}
