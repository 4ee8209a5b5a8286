package reach

import (
	"context"
	"os"
)

// Upload is [Bucket.Create] for the content of a local file.
func (b *Bucket) Upload(ctx context.Context, key, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return b.Create(ctx, key, file)
}
