package reach

import (
	"context"
	"os"
)

// Upload is [Bucket.Put] for a file of the process's own.
func (b *Bucket) Upload(ctx context.Context, key, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return b.Put(ctx, key, file)
}
