package nos

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	maxObjects       = 1_000_000
	maxManifestBytes = 64 << 20
	parallelObjects  = 32
)

// object is one version of an object in a table's location.
type object struct {
	reach.Object
	bucket *reach.Bucket
	// path is its key from where a PATHPATTERN starts, and below is the end of that, from where partitions may be named.
	path, below string
}

func (o *object) url() string { return o.bucket.URL(o.Key) }

// list returns all the objects of the table's location, in the order of their keys or of their manifest.
func (t *table) list() (objects []object, err error) {
	if t.Manifest {
		objects, err = t.manifested()
	} else {
		objects, err = t.listed()
	}
	start, root := folderOf(t.prefix), ""
	if t.bucket.IsLocal() { // A folder has no bucket, so its parent stands for one.
		root = folderOf(strings.TrimSuffix(start, "/"))
	}
	for start != "" && strings.Contains(path.Base(start), "=") {
		start = folderOf(strings.TrimSuffix(start, "/"))
	}
	for i := range objects {
		o := &objects[i]
		o.path, o.below = strings.TrimPrefix(o.Key, root), strings.TrimPrefix(o.Key, start)
	}
	return slices.DeleteFunc(objects, func(o object) bool { return t.Pattern != nil && !t.Pattern.matches(strings.Split(o.path, "/")) }), err
}

func (t *table) listed() (objects []object, err error) {
	for o, err := range t.bucket.List(t.Ctx, t.prefix) {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, nil
		case err != nil:
			return nil, err
		case o.IsFolder():
			continue
		case t.matcher != nil && !t.matcher.MatchString(o.Key):
			if root, format := tableAbove(o.Key); format != "" && len(root) >= len(folderOf(t.prefix)) && len(t.passedTables) < maxObjects {
				t.passedTables[root] = format
			}
			continue
		case o.Key == t.prefix && o.Size > 0 && t.matcher == nil: // The location names it, and not those whose keys go on.
			return []object{{Object: o, bucket: t.bucket}}, nil
		case len(objects) == maxObjects:
			return nil, t.tooMany()
		}
		objects = append(objects, object{Object: o, bucket: t.bucket})
	}
	slices.SortFunc(objects, func(a, b object) int { return strings.Compare(a.Key, b.Key) })
	return objects, nil
}

func (t *table) tooMany() error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "there are more than %d objects at %s", maxObjects, t.where()).WithHint("Give a longer LOCATION.")
}

// manifest is a list of objects.
type manifest struct {
	Entries []manifestEntry `json:"entries"`
}

type manifestEntry struct {
	URL  string `json:"url"`
	Meta struct {
		Length int64 `json:"content_length"`
	} `json:"meta"`
}

// parseManifest returns nil if a text is not one.
func parseManifest(text []byte) (m *manifest) {
	if json.Unmarshal(text, &m) != nil || m == nil || m.Entries == nil {
		return nil
	}
	return m
}

func (t *table) manifested() ([]object, error) {
	text, err := t.bucket.ReadAll(t.Ctx, t.bucket.Location().Key, maxManifestBytes)
	if err != nil {
		return nil, err
	}
	m := parseManifest(text)
	if m == nil {
		return nil, sqlerr.New(sqlerr.BadCopyFileFormat, "%s is not a manifest", t.where()).WithHint(`A manifest is JSON: {"entries":[{"url":"..."}]}.`)
	} else if len(m.Entries) > maxObjects {
		return nil, t.tooMany()
	}
	objects := make([]object, len(m.Entries))
	group, ctx := errgroup.WithContext(t.Ctx)
	group.SetLimit(parallelObjects)
	for i, entry := range m.Entries {
		group.Go(func() (err error) {
			url, o := entry.URL, &objects[i]
			if !strings.HasPrefix(url, "/") && !strings.Contains(url, ":/") {
				url = t.bucket.URL(folderOf(t.bucket.Location().Key) + url)
			}
			if o.bucket, o.Key, err = t.bucket.Resolve(ctx, url); err == nil {
				o.Object, err = o.bucket.Stat(ctx, o.Key)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return objects, nil
}

// tableFormats are the folders by which a table format keeps track of which of its files are live.
var tableFormats = map[string]string{"_delta_log": "Delta Lake", ".hoodie": "Hudi"}

// tableAbove returns the folder and the format of the table whose log a key is in, if it is in one.
func tableAbove(key string) (root, format string) {
	at := 0
	for segment := range strings.SplitSeq(key, "/") {
		if strings.HasSuffix(segment, ".metadata.json") {
			return folderOf(strings.TrimSuffix(key[:at], "/")), "Iceberg"
		} else if tableFormats[segment] != "" {
			return key[:at], tableFormats[segment]
		}
		at += len(segment) + 1
	}
	return "", ""
}

// formatAround returns the format of a table that an object is in, if the listing shows one.
func (t *table) formatAround(key, below string) string {
	_, format := tableAbove(below)
	for folder := key; format == "" && folder != "" && len(t.passedTables) > 0; {
		folder = folderOf(folder[:len(folder)-1])
		format = t.passedTables[folder]
	}
	return format
}

// holdingRows leaves out the empty objects, and those that writers keep beside their data: checksums, markers and work in progress.
func (t *table) holdingRows(objects []object) (kept []object, err error) {
	for _, o := range objects {
		aside := o.Size == 0
		below, inside := strings.CutPrefix(o.Key, folderOf(t.prefix))
		if t.Manifest || !inside || o.Key == t.prefix {
			below = ""
		} else if format := t.formatAround(o.Key, below); format != "" {
			return nil, sqlerr.New(sqlerr.WrongObjectType, "%s holds a table in the format of %s, whose files may hold rows that it has deleted", t.where(), format).
				WithHint("Read it through CREATE DATALAKE.")
		}
		for segment := range strings.SplitSeq(below, "/") {
			aside = aside || strings.HasPrefix(segment, ".") || strings.HasPrefix(segment, "_") && !strings.Contains(segment, "=") && segment != hiveNull
		}
		if !aside {
			kept = append(kept, o)
		}
	}
	if slices.ContainsFunc(kept, isWritten) { // WRITE_NOS may have been told to put its manifest beside them.
		kept = slices.DeleteFunc(kept, func(o object) bool { return manifestName.MatchString(path.Base(o.Key)) })
	}
	return kept, nil
}

var manifestName = regexp.MustCompile(`(?i)manifest[^.]*(\.json)?$`)

func isWritten(o object) bool { return strings.HasPrefix(path.Base(o.Key), objectPrefix) }
