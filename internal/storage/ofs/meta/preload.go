package meta

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// maxPreloaded bounds the trees that are read before anyone asks.
const maxPreloaded = 256

// Preload reads some trees at once. Each takes three requests in a row, and a query would wait for those of one table after another.
func (s *Store) Preload(ctx context.Context, keys []string) {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for _, key := range keys[:min(len(keys), maxPreloaded)] {
		group.Go(func() error {
			_, err := s.Read(ctx, key)
			return err
		})
	}
	_ = group.Wait() // Whoever needs the tree meets the failure again.
}
