package activity

// HasSessionLocks reports whether the session holds an advisory lock that outlives its transaction.
func (b *Backend) HasSessionLocks() bool {
	for a := range b.advisories.counts {
		if !a.ForTransaction {
			return true
		}
	}
	return false
}
