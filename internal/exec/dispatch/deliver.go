package dispatch

import (
	"context"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/reach"
)

// Deliver is Store for a bucket outside.
func (s *site) Deliver(ctx context.Context, f step.File, to *reach.Bucket, key string) error {
	defer s.bill.add(s.node, nil)
	return s.request.Deliver(ctx, s.node, f, to.Pass(), key)
}
