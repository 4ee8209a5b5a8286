package meta

import (
	"fmt"
	"path"
	"regexp"
	"strconv"

	"github.com/google/uuid"
)

// The name of every file holds the id of the upload that made it, so that the
// removal of orphans can tell which files are still on their way. The name of an
// object or a delete file also holds what Iceberg has no field for:
//
//	data/<first address>-<upload>.parquet          an object whose row ids are its addresses
//	data/<first address>-<upload>.ids.parquet      an object that stores its row ids
//	data/<first address>-<upload>.deletes.parquet  the delete file of the object with that address
//	metadata/<sequence>-<upload>.metadata.json
//	metadata/<sequence>-<upload>.list.avro
//	metadata/<sequence>-<upload>.<n>.avro          a manifest
var namePattern = regexp.MustCompile(`^(\d+)-([0-9a-f-]{36})\.(.+)$`)

const (
	plainSuffix   = "parquet"
	rowIDsSuffix  = "ids.parquet"
	deletesSuffix = "deletes.parquet"
)

// Upload names files that are written together.
type Upload struct {
	Folder string // The table's, ending in a slash.
	ID     uuid.UUID
}

// ObjectKey names a new object.
func (u Upload) ObjectKey(firstAddress int64, hasRowIDs bool) string {
	if hasRowIDs {
		return u.key("data", firstAddress, rowIDsSuffix)
	}
	return u.key("data", firstAddress, plainSuffix)
}

// DeletesKey names a new delete file for an object.
func (u Upload) DeletesKey(object *File) string {
	return u.key("data", object.FirstAddress, deletesSuffix)
}

func (u Upload) key(kind string, number int64, suffix string) string {
	return fmt.Sprintf("%s%s/%012d-%s.%s", u.Folder, kind, number, u.ID, suffix)
}

// UploadOf returns the upload that made a file or its temporary copy, and false for a stranger's file.
func UploadOf(key string) (uuid.UUID, bool) {
	parts := namePattern.FindStringSubmatch(path.Base(key))
	if parts == nil {
		return uuid.Nil, false
	}
	id, err := uuid.Parse(parts[2])
	return id, err == nil
}

// parseName fills in what the name of f says.
func (f *File) parseName() (err error) {
	parts := namePattern.FindStringSubmatch(path.Base(f.Key))
	if parts == nil {
		return fmt.Errorf("%s is not the name of an object", f.Key)
	}
	f.HasRowIDs, f.IsDeletes = parts[3] == rowIDsSuffix, parts[3] == deletesSuffix
	f.FirstAddress, err = strconv.ParseInt(parts[1], 10, 64)
	return err
}

// sibling returns the key of the file at url, which belongs to the same table as
// the file at key. It ignores the start of the URL, so a store can be moved.
func sibling(key, url string) string {
	return path.Join(path.Dir(path.Dir(key)), path.Base(path.Dir(url)), path.Base(url))
}
