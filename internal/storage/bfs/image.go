package bfs

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// Image is all that every member's store has, as it was at one place in the log. A new member starts from one.
type Image struct{ it *pebble.Iterator }

// Image takes one, which must be closed.
func (s *Store) Image() (*Image, error) {
	it, err := s.db.NewIter(nil)
	if err != nil {
		return nil, storageError(err)
	}
	it.First()
	return &Image{it}, nil
}

// Close releases the image.
func (i *Image) Close() error { return storageError(i.it.Close()) }

// Next returns a page of about so many bytes for [Store.Install]. The one after the last is empty.
func (i *Image) Next(size int) (page []byte, err error) {
	for it := i.it; it.Valid() && len(page) < size; {
		switch stored := it.Key(); {
		case stored[0] == journalClass:
			it.SeekGE(plainKey(journalClass+1, nil))
		case stored[0] == rowClass && Key(stored[1:]).Space() == SpreadSpace:
			it.SeekGE(plainKey(rowClass, Key(stored[1:]).Stem().PrefixEnd()))
		case stored[0] == metaClass && !bytes.Equal(stored, ceilingKey):
			it.Next()
		default:
			value, err := it.ValueAndErr()
			if err != nil {
				return nil, storageError(err)
			}
			page = appendField(appendField(page, stored), value)
			it.Next()
		}
	}
	return page, storageError(i.it.Error())
}

// Clear removes all but what [Journal.SetOwn] kept, to make room for an image. The store must be opened again before it is read.
func (j *Journal) Clear() {
	_ = j.batch.DeleteRange(plainKey(0, nil), plainKey(metaClass, nil), nil)
	_ = j.batch.DeleteRange(plainKey(metaClass+1, nil), plainKey(0xff, nil), nil)
	_ = j.batch.Delete(ceilingKey, nil)
	_ = j.batch.Delete(sweptKey, nil)
}

// Install writes a page of an image. It is durable after the next [Journal.Sync].
func (s *Store) Install(page []byte) error {
	d := decoder{rest: page}
	err := s.applyLazily(func(b *pebble.Batch) {
		for len(d.rest) > 0 {
			if key, value := d.field(), d.field(); d.err == nil {
				_ = b.Set(key, value, nil)
			}
		}
	})
	return errors.Join(err, d.err)
}
