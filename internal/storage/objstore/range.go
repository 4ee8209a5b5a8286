package objstore

import (
	"bytes"
	"context"
	"os"

	"github.com/tarn-db/tarn/internal/storage/remote"
)

// ReadRange returns length bytes of an object that was listed, from offset.
func (s *Store) ReadRange(ctx context.Context, e Entry, offset, length int64) ([]byte, error) {
	path, local := s.LocalPath(e.Key)
	if !local {
		content := bytes.NewBuffer(make([]byte, 0, length+bytes.MinRead))
		err := s.CopyRange(ctx, content, remote.Object{Key: e.Key, Size: e.Size}, offset, length)
		return content.Bytes(), err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, describe(ctx, err, "read", e.Key)
	}
	defer file.Close()
	content := make([]byte, length)
	_, err = file.ReadAt(content, offset)
	return content, describe(ctx, err, "read", e.Key)
}
