package writeset

import (
	"bytes"
	"cmp"

	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// Cursor gives writes by key, and those of one key from newer to older; or all that in reverse.
type Cursor interface {
	// Next returns a write that is good until the next call, or nil at the end.
	Next() (*Write, error)
	Close() error
}

type committed struct {
	*bfs.Cursor
	write Write
}

// Committed presents a store's rows as writes that come before all of a set's.
func Committed(c *bfs.Cursor) Cursor { return &committed{c, Write{Position: -1}} }

func (c *committed) Next() (*Write, error) {
	if !c.Cursor.Next() {
		return nil, c.Err()
	}
	c.write.Key, c.write.Value = c.Row()
	return &c.write, nil
}

// merger is a heap of cursors, by their present writes.
type merger struct {
	heap    []head
	reverse bool
}

type head struct {
	*Write
	cursor Cursor
}

func (m *merger) before(i, j int) bool {
	a, b := m.heap[i].Write, m.heap[j].Write
	order := bytes.Compare(a.Key, b.Key)
	return (order < 0 || order == 0 && a.Position > b.Position) != m.reverse
}

func (m *merger) sink(i int) {
	for child := 2*i + 1; child < len(m.heap); i, child = child, 2*child+1 {
		if child+1 < len(m.heap) && m.before(child+1, child) {
			child++
		}
		if m.before(i, child) {
			return
		}
		m.heap[i], m.heap[child] = m.heap[child], m.heap[i]
	}
}

// visitAll visits every write of the cursors in order, and closes them.
func visitAll(cursors []Cursor, reverse bool, visit func(*Write) (more bool, err error)) (err error) {
	defer func() {
		for _, c := range cursors {
			err = cmp.Or(err, c.Close())
		}
	}()
	m := merger{make([]head, 0, len(cursors)), reverse}
	for _, c := range cursors {
		if w, err := c.Next(); err != nil {
			return err
		} else if w != nil {
			m.heap = append(m.heap, head{w, c})
		}
	}
	for i := len(m.heap)/2 - 1; i >= 0; i-- {
		m.sink(i)
	}
	for len(m.heap) > 0 {
		top := &m.heap[0]
		if more, err := visit(top.Write); !more || err != nil {
			return err
		}
		if top.Write, err = top.cursor.Next(); err != nil {
			return err
		}
		if last := len(m.heap) - 1; top.Write == nil {
			*top, m.heap = m.heap[last], m.heap[:last]
		}
		m.sink(0)
	}
	return nil
}

// visitLatest is visitAll for only the last write before end of each key.
func visitLatest(cursors []Cursor, reverse bool, end int, visit func(*Write) (more bool, err error)) error {
	var held Write
	if !reverse {
		return visitAll(cursors, false, func(w *Write) (bool, error) {
			if w.Position >= end || bytes.Equal(w.Key, held.Key) {
				return true, nil
			}
			held.Key = append(held.Key[:0], w.Key...)
			return visit(w)
		})
	}
	more := true
	err := visitAll(cursors, true, func(w *Write) (_ bool, err error) {
		if w.Position >= end {
			return true, nil
		}
		if held.Key != nil && !bytes.Equal(w.Key, held.Key) {
			more, err = visit(&held)
		}
		held.Operation, held.Position = w.Operation, w.Position
		held.Key, held.Value = append(held.Key[:0], w.Key...), append(held.Value[:0], w.Value...)
		return more, err
	})
	if err == nil && more && held.Key != nil {
		_, err = visit(&held)
	}
	return err
}
