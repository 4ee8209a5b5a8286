package ofs

import (
	"context"
	"errors"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// Settle gives a table a metadata file that holds every row committed before the call. It waits at most
// patience for a transaction that is rewriting the table, and then fails with 55P03. The caller has none open.
func (s *Store) Settle(ctx context.Context, id schema.ID, patience time.Duration) error {
	var v view
	err := s.read(func(tx *txn.Txn) (err error) {
		v, err = s.view(ctx, tx, id, nil)
		return err
	})
	if err == nil && v.delta.Commits > 0 {
		err = s.merge(ctx, id, manner{patience: patience})
	}
	if err == nil && v.pointer.Metadata == "" {
		err = s.maintain(ctx, id, manner{patience: patience}, firstMetadata)
	}
	if errors.Is(err, errGaveWay) {
		return sqlerr.New(sqlerr.LockNotAvailable, "an open transaction is rewriting the table, so its latest rows cannot be written to objects")
	}
	return err
}

// firstMetadata publishes a table that has never held an object.
func firstMetadata(_ *task, v view) (*publication, error) {
	if v.pointer.Metadata != "" {
		return nil, nil
	}
	return &publication{needsMetadata: true}, nil
}

// Metadata returns the URL and the content of the metadata file that r sees, of a table that has been settled.
func (s *Store) Metadata(ctx context.Context, r txn.Reader, id schema.ID) (url string, content []byte, err error) {
	p, err := s.table(id).pointer(r)
	if err != nil {
		return "", nil, err
	}
	content, err = s.objects.Read(ctx, p.Metadata)
	return s.objects.URL(p.Metadata), content, err
}
