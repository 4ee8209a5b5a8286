package spool

// MoveTo makes the batch with that number, from 0, the next. The reader must not be a consuming one.
func (r *Reader) MoveTo(batch int) { r.next = batch }
