package txn

// AtLatest runs work as a new statement under READ COMMITTED, whatever the isolation level, and then
// goes back to the snapshot. It is for keeping derived rows, under locks that hold their sources still.
func (t *Txn) AtLatest(work func() error) error {
	at, isolation := t.at, t.isolation
	defer func() { t.at, t.isolation = at, isolation }()
	t.isolation = ReadCommitted
	t.StartStatement()
	return work()
}
