package delta

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"strings"

	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

const maxCommitBytes = 1 << 30

// action is a line of a commit, or a row of a checkpoint. The protocol has readers pass over the kinds and members that they do not know.
type action struct {
	CommitInfo json.RawMessage `json:"commitInfo,omitempty"`
	Protocol   *protocol       `json:"protocol,omitempty"`
	Metadata   *metadata       `json:"metaData,omitempty"`
	Add        *fileAction     `json:"add,omitempty"`
	Remove     *fileAction     `json:"remove,omitempty"`
	Change     *fileAction     `json:"cdc,omitempty"`
	Sidecar    *sidecar        `json:"sidecar,omitempty"`
}

type metadata struct {
	ID     string `json:"id"`
	Format struct {
		Provider string            `json:"provider"`
		Options  map[string]string `json:"options"`
	} `json:"format"`
	Schema           string            `json:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns"`
	Configuration    map[string]string `json:"configuration"`
	Created          int64             `json:"createdTime"`
}

func (m *metadata) isSet(property string) bool {
	return strings.EqualFold(m.Configuration[property], "true")
}

type fileAction struct {
	Path       string             `json:"path"` // A URI.
	Partition  map[string]*string `json:"partitionValues"`
	Size       int64              `json:"size"`
	Modified   int64              `json:"modificationTime"`
	DataChange bool               `json:"dataChange"`
	Stats      string             `json:"stats,omitempty"`
	Vector     *vector            `json:"deletionVector,omitempty"`
}

type sidecar struct {
	Path string `json:"path"`
	Size int64  `json:"sizeInBytes"`
}

// fileKey is what an add and its remove have in common.
type fileKey struct {
	path, vector string
	offset       int64
}

func (a *fileAction) key() fileKey {
	key := fileKey{path: unescaped(a.Path)}
	if local, ok := strings.CutPrefix(key.path, "file:"); ok {
		key.path = strings.TrimPrefix(local, "//")
	}
	if a.Vector != nil {
		key.vector, key.offset = a.Vector.Storage+a.Vector.Text, a.Vector.Offset
	}
	return key
}

// unescaped decodes a URI. Some writers have left a % as it is.
func unescaped(uri string) string {
	if path, err := url.PathUnescape(uri); err == nil {
		return path
	}
	return uri
}

// resolve returns the place of a URI, which is relative to a folder unless it is absolute. Its bucket checks the key whenever it is used.
func (t *table) resolve(ctx context.Context, folder lake.Place, uri string) (lake.Place, error) {
	path := unescaped(uri)
	if scheme, _, found := strings.Cut(uri, ":/"); !strings.HasPrefix(uri, "/") && (!found || strings.Contains(scheme, "/")) {
		return folder.In(strings.TrimPrefix(path, "./")), nil
	} else if strings.HasPrefix(uri, "/") {
		path = "file://" + path
	}
	if _, err := reach.Parse(path); err != nil {
		return lake.Place{}, sqlerr.Unsupported("the location %.200q, in table %q,", uri, t.name.String())
	}
	return folder.Resolve(ctx, path)
}

// errEnough ends the reading of actions early, and is no failure.
var errEnough = errors.New("no more actions are wanted")

// readJSON hands visit the actions of a commit, or of a checkpoint in JSON.
func readJSON(ctx context.Context, bucket *reach.Bucket, o reach.Object, visit func(*action) error) error {
	if o.Size > maxCommitBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "%s is larger than %d MiB", bucket.URL(o.Key), maxCommitBytes>>20)
	}
	r, err := bucket.Open(ctx, o)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := decodeActions(ctx, r, visit); err != nil && !errors.Is(err, errEnough) {
		return damaged(bucket.URL(o.Key), err)
	}
	return nil
}

func decodeActions(ctx context.Context, r io.Reader, visit func(*action) error) error {
	var pace governor.Pace
	defer pace.Rest()
	for decoder, count := json.NewDecoder(r), 0; ; count++ {
		var a action
		switch err := decoder.Decode(&a); {
		case errors.Is(err, io.EOF) && count == 0:
			return errors.New("it is empty")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case a.Add != nil && a.Add.Path == "" || a.Remove != nil && a.Remove.Path == "":
			return errors.New("a file has no path")
		}
		if err := visit(&a); err != nil {
			return err
		}
		if err := pace.Step(ctx); err != nil {
			return err
		}
	}
}
