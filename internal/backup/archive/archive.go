// Package archive is the format of backups in an object store.
//
//	complete/<name>.json   the seal: the format, and the backup's [Summary] with its SHA-256
//	<name>/<SHA-256>       a chunk: a codec (1 byte: 0 none, 1 Zstandard), and the content that has that hash
//
// The summary names the chunk that holds the [Manifest], which names all the others. A backup writes only
// into its own folder, and its seal last, so one that was interrupted is never listed. An incremental one
// also names chunks in the folders of its base and of the base's bases. Nothing is ever overwritten with other
// content, so a folder that no backup needs can be deleted at any later time.
//
// Whatever is read is checked against its hash. An object that fails, or is missing, gives XX001 and is named.
package archive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/objstore"
)

const (
	formatVersion = 1
	sealFolder    = "complete/"
	sealSuffix    = ".json"

	// Parallel is how many objects are read or written at once.
	Parallel = 8
)

// Summary describes a backup.
type Summary struct {
	Name      string    `json:"name"`
	Base      string    `json:"base,omitempty"` // Empty for a full backup.
	Scheduled bool      `json:"scheduled,omitempty"`
	Started   time.Time `json:"started"`
	Snapshot  time.Time `json:"snapshot,omitzero"` // It holds what was committed by then.
	Ended     time.Time `json:"ended,omitzero"`
	// TotalBytes is all that it restores, and StoredBytes what it added to the store, compressed.
	TotalBytes  int64 `json:"totalBytes"`
	StoredBytes int64 `json:"storedBytes"`
	Manifest    Chunk `json:"manifest,omitzero"`
}

// Kind is FULL or INCREMENTAL.
func (s *Summary) Kind() string {
	if s.Base == "" {
		return "FULL"
	}
	return "INCREMENTAL"
}

type seal struct {
	Format  int             `json:"format"`
	SHA256  string          `json:"sha256"`
	Summary json.RawMessage `json:"backup"`
}

// Archive is a place that holds backups. It is safe for concurrent use.
type Archive struct{ objects *objstore.Store }

// Create opens the archive at a URL. If that is a folder that is missing, it is made for its owner alone.
func Create(ctx context.Context, location string) (*Archive, error) {
	if dir, local := folderOf(location); local {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, sqlerr.New(sqlerr.IOError, "cannot make the folder for backups: %v", err)
		}
	}
	return Open(ctx, location)
}

// Open opens an archive that exists.
func Open(ctx context.Context, location string) (*Archive, error) {
	if dir, local := folderOf(location); local {
		if _, err := os.Stat(dir); err != nil {
			return nil, sqlerr.New(sqlerr.IOError, "cannot open the folder of backups: %v", err)
		}
	}
	objects, err := objstore.Open(ctx, location)
	return &Archive{objects}, err
}

func folderOf(location string) (dir string, local bool) {
	u, err := url.Parse(location)
	if err != nil {
		return "", false
	}
	return u.Path, u.Scheme == "file" && u.Host == "" && u.Path != ""
}

func hashOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

func sealKey(name string) string { return sealFolder + name + sealSuffix }

func (a *Archive) damaged(key, how string) error {
	return sqlerr.New(sqlerr.DataCorrupted, "the backup's object %s is %s", a.objects.URL(key), how)
}

// Seal declares a backup whole. It may be repeated.
func (a *Archive) Seal(ctx context.Context, s Summary) error {
	summary, err := json.Marshal(s)
	if err != nil {
		return err
	}
	data, err := json.Marshal(seal{formatVersion, hashOf(summary), summary})
	if err != nil {
		return err
	}
	return a.objects.Write(ctx, sealKey(s.Name), data)
}

// Summary reads the seal of a backup.
func (a *Archive) Summary(ctx context.Context, name string) (s Summary, err error) {
	data, err := a.objects.Read(ctx, sealKey(name))
	if errors.Is(err, fs.ErrNotExist) {
		return s, sqlerr.New(sqlerr.UndefinedObject, "there is no whole backup named %q: %s is missing", name, a.objects.URL(sealKey(name)))
	} else if err != nil {
		return s, err
	}
	var sealed seal
	err = json.Unmarshal(data, &sealed)
	if sealed.Format > formatVersion {
		return s, newer(name, sealed.Format, formatVersion)
	}
	if err != nil || sealed.Format < 1 || hashOf(sealed.Summary) != sealed.SHA256 || json.Unmarshal(sealed.Summary, &s) != nil || s.Name != name {
		return s, a.damaged(sealKey(name), "damaged")
	}
	return s, nil
}

func newer(name string, format, known int) error {
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "backup %s has format %d, and this release reads formats up to %d", name, format, known).
		WithHint("Run the newer release of Tarn that wrote it.")
}

// List returns the whole backups, oldest first. If some seals cannot be read, it returns the others and an error.
func (a *Archive) List(ctx context.Context) (all []Summary, _ error) {
	var failures []error
	for entry, err := range a.objects.List(ctx, sealFolder) {
		if err != nil {
			return nil, err
		}
		if name, isSeal := strings.CutSuffix(strings.TrimPrefix(entry.Key, sealFolder), sealSuffix); isSeal {
			if s, err := a.Summary(ctx, name); err == nil {
				all = append(all, s)
			} else if !sqlerr.Is(err, sqlerr.UndefinedObject) { // Retention may be at work.
				failures = append(failures, err)
			}
		}
	}
	slices.SortFunc(all, func(a, b Summary) int { return cmp.Or(a.Snapshot.Compare(b.Snapshot), a.Started.Compare(b.Started)) })
	return all, errors.Join(failures...)
}

// Find returns the backup with a name or, if that is empty, the latest.
func (a *Archive) Find(ctx context.Context, name string) (Summary, error) {
	if name != "" {
		return a.Summary(ctx, name)
	}
	all, err := a.List(ctx)
	if err != nil {
		return Summary{}, err
	} else if len(all) == 0 {
		return Summary{}, sqlerr.New(sqlerr.UndefinedObject, "there is no whole backup at %s", a.objects.URL(""))
	}
	return all[len(all)-1], nil
}

// Delete removes a backup, whole or not, on which no other is based. It may be repeated.
func (a *Archive) Delete(ctx context.Context, name string) error {
	if err := a.objects.Delete(ctx, sealKey(name)); err != nil {
		return err
	}
	if err := DeleteAll(ctx, a.objects, name+"/"); err != nil {
		return err
	}
	if dir, local := a.objects.LocalPath(name); local {
		_ = os.Remove(dir) // An empty folder does no harm.
	}
	return nil
}

// DeleteAll removes the objects under a prefix.
func DeleteAll(ctx context.Context, objects *objstore.Store, prefix string) error {
	var group errgroup.Group
	group.SetLimit(Parallel)
	for entry, err := range objects.List(ctx, prefix) {
		if err != nil {
			return errors.Join(err, group.Wait())
		}
		group.Go(func() error { return objects.Delete(ctx, entry.Key) })
	}
	return group.Wait()
}
