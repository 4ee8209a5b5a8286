package archive

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/remote"
)

// Files reads the files of OFS that a backup holds.
type Files struct {
	Archive  *Archive
	Manifest *Manifest
	Scratch  string // A folder.
}

// URL is the key, since other engines cannot read a backup.
func (Files) URL(key string) string { return key }

// Read returns a file. The error matches fs.ErrNotExist only if the backup never held it.
func (f Files) Read(ctx context.Context, key string) ([]byte, error) {
	var content bytes.Buffer
	err := f.copyTo(ctx, &content, key)
	return content.Bytes(), err
}

// Download copies a file into the scratch folder.
func (f Files) Download(ctx context.Context, key string) (localPath string, err error) {
	file, err := os.CreateTemp(f.Scratch, "restoring")
	if err != nil {
		return "", sqlerr.New(sqlerr.IOError, "cannot make a scratch file: %v", err)
	}
	const likeOtherObjects = 0o644 // A folder of objects takes it by a link.
	if err := errors.Join(f.copyTo(ctx, file, key), file.Chmod(likeOtherObjects), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

func (f Files) copyTo(ctx context.Context, w io.Writer, key string) error {
	pieces, held := f.Manifest.Files[key]
	if !held {
		return remote.Missing(key)
	}
	for _, c := range pieces {
		content, err := f.Archive.Read(ctx, c)
		if err != nil {
			return err
		}
		if _, err := w.Write(content); err != nil {
			return sqlerr.New(sqlerr.IOError, "cannot write a scratch file: %v", err)
		}
	}
	return nil
}
