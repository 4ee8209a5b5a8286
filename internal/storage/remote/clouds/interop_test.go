//go:build interop

package clouds

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/remote"
	"github.com/tarn-db/tarn/test/stores"
)

type fixture struct {
	*stores.Store
	*remote.Bucket
	config remote.Config
}

func TestEachStore(t *testing.T) {
	for _, scheme := range stores.Schemes {
		t.Run(scheme, func(t *testing.T) {
			s := stores.New(t, scheme)
			f := fixture{Store: s, config: remote.Config{
				Scheme: scheme, Endpoint: s.Endpoint, Account: s.User, Bucket: stores.Bucket, Keys: remote.Keys{User: s.User, Password: s.Password},
			}}
			f.Bucket = open(t, f.config)
			for _, part := range []struct {
				name string
				test func(*testing.T)
			}{
				{"objects", f.objects}, {"names", f.names}, {"versions", f.versions}, {"creation", f.creation}, {"pages", f.pages},
				{"faults", f.faults}, {"stalls", f.stalls}, {"outage", f.outage}, {"credentials", f.credentials},
			} {
				t.Run(part.name, part.test)
				s.Inject(nil)
			}
		})
	}
}

func open(t *testing.T, c remote.Config) *remote.Bucket {
	b, err := remote.Open(t.Context(), c)
	require.NoError(t, err)
	return b
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data) // It never fails.
	return data
}

func (f fixture) put(t *testing.T, key string, data []byte) remote.Object {
	require.NoError(t, f.Put(t.Context(), key, bytes.NewReader(data)))
	o, err := f.Stat(t.Context(), key)
	require.NoError(t, err)
	require.EqualValues(t, len(data), o.Size)
	return o
}

func (f fixture) keys(t *testing.T, prefix string, deep bool) (keys []string) {
	for o, err := range f.List(t.Context(), prefix, deep) {
		require.NoError(t, err)
		keys = append(keys, o.Key)
	}
	slices.Sort(keys)
	return keys
}

func requireContent(t *testing.T, b *remote.Bucket, o remote.Object, want []byte) {
	r := b.NewReader(t.Context(), o)
	defer r.Close()
	got, err := io.ReadAll(r)
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got), "%d bytes for %d", len(got), len(want))
}

func (f fixture) objects(t *testing.T) {
	keys := []string{"o/a b+c%20&é?#.csv", "o/d=1/x", "o/d=1/y", "o/empty"}
	for _, key := range keys {
		f.put(t, key, []byte(strings.TrimSuffix(key, "o/empty")))
	}
	require.Equal(t, keys, f.keys(t, "o/", true))
	require.Equal(t, []string{keys[0], "o/d=1/", keys[3]}, f.keys(t, "o/", false))
	var later []string
	for o, err := range f.ListFrom(t.Context(), "o/", "o/b") {
		require.NoError(t, err)
		later = append(later, o.Key)
	}
	if require.Subset(t, later, []string{"o/d=1/", keys[3]}); f.Scheme != "az" {
		require.Len(t, later, 2, "the store skips the first key")
	}
	for o, err := range f.List(t.Context(), "o/", true) {
		require.NoError(t, err)
		require.NotEmpty(t, o.ETag)
		requireContent(t, f.Bucket, o, []byte(strings.TrimSuffix(o.Key, "o/empty")))
	}
	_, err := f.ReadAll(t.Context(), "o/d=1/x", 3)
	require.True(t, sqlerr.Is(err, sqlerr.ProgramLimitExceeded), err)
	for range 2 {
		require.NoError(t, f.Delete(t.Context(), "o/empty"))
	}
	_, err = f.Stat(t.Context(), "o/empty")
	require.ErrorIs(t, err, fs.ErrNotExist)
	_, err = f.ReadAll(t.Context(), "o/empty", 10)
	require.ErrorIs(t, err, fs.ErrNotExist)
}

// names checks that an object has at the store the very key by which other programs know it.
func (f fixture) names(t *testing.T) {
	folders := []string{`n/at=10%3A00 "#?/`}
	if f.Scheme == "s3" {
		folders = append(folders, "n/note=etc.../")
	}
	for _, folder := range folders {
		f.Take()
		requireContent(t, f.Bucket, f.put(t, folder+"x", []byte("content")), []byte("content"))
		require.Equal(t, []string{folder + "x"}, f.keys(t, folder, true))
		require.NoError(t, f.Delete(t.Context(), folder+"x"))
		requests, _ := f.Take()
		for _, r := range requests {
			require.NotContains(t, r.Path+r.Query, "__0x")
		}
		require.True(t, strings.HasSuffix(requests[len(requests)-1].Path, folder+"x"), requests)
	}
	if f.Scheme == "az" {
		key, err := container.NewSharedKeyCredential(f.User, f.Password)
		require.NoError(t, err)
		other, err := container.NewClientWithSharedKeyCredential(f.Endpoint+"/"+stores.Bucket, key, nil)
		require.NoError(t, err)
		for stored, known := range map[string]string{"n/a%20b": "n/a%20b", "n/earlier__0x25__20": "n/earlier%20"} {
			_, err = other.NewBlockBlobClient(stored).UploadBuffer(t.Context(), []byte("content"), nil)
			require.NoError(t, err)
			data, err := f.ReadAll(t.Context(), known, 10)
			require.NoError(t, err)
			require.Equal(t, "content", string(data))
		}
	}
}

func (f fixture) versions(t *testing.T) {
	old := f.put(t, "v", []byte("first"))
	for _, content := range []string{"later", "x"} {
		now := f.put(t, "v", []byte(content))
		require.ErrorIs(t, f.CopyRange(t.Context(), io.Discard, old, 2, 2), remote.ErrChanged)
		requireContent(t, f.Bucket, now, []byte(content))
	}
}

func (f fixture) creation(t *testing.T) {
	f.Inject(stores.First(stores.LoseReply))
	require.NoError(t, f.Create(t.Context(), "commit", strings.NewReader("mine")), "a writer knows its own object when the answer was lost")
	require.ErrorIs(t, f.Create(t.Context(), "commit", strings.NewReader("mine")), fs.ErrExist)
	require.ErrorIs(t, f.Create(t.Context(), "commit", strings.NewReader("other")), fs.ErrExist)
	data, err := f.ReadAll(t.Context(), "commit", 10)
	require.NoError(t, err)
	require.Equal(t, "mine", string(data))
}

func (f fixture) pages(t *testing.T) {
	var want []string
	var group errgroup.Group
	group.SetLimit(8)
	for i := range 1010 {
		key := fmt.Sprintf("p/%04d", i)
		want = append(want, key)
		group.Go(func() error { return f.Put(t.Context(), key, strings.NewReader("")) })
	}
	require.NoError(t, group.Wait())
	f.Inject(stores.Every(2, stores.CutOff, stores.Busy))
	require.Equal(t, want, f.keys(t, "p/", true))
}

func (f fixture) faults(t *testing.T) {
	data := noise(25 << 20)
	f.Inject(stores.First(stores.CutOff, stores.None, stores.Busy, stores.LoseReply, stores.None, stores.Busy))
	f.Take()
	o := f.put(t, "large", data)
	requests, _ := f.Take()
	require.Greater(t, len(requests), 4, "it is sent in parts")
	f.Inject(stores.Every(2, stores.CutOff, stores.Busy, stores.LoseReply))
	requireContent(t, f.Bucket, o, data)
	for range 2 {
		whole, err := f.ReadAll(t.Context(), o.Key, o.Size)
		require.NoError(t, err)
		require.True(t, bytes.Equal(data, whole))
	}
}

func (f fixture) stalls(t *testing.T) {
	f.config.Timeout = time.Second
	data := noise(100_000)
	o := f.put(t, "slow", data)
	f.Inject(stores.First(stores.Stall, stores.StallBody))
	requireContent(t, open(t, f.config), o, data)
}

func (f fixture) outage(t *testing.T) {
	o := f.put(t, "out", []byte("content"))
	f.Inject(stores.Every(1, stores.Busy))
	f.Take()
	err := f.CopyRange(t.Context(), io.Discard, o, 0, o.Size)
	require.True(t, sqlerr.Is(err, sqlerr.IOError), err)
	require.ErrorContains(t, err, "503")
	requests, _ := f.Take()
	require.LessOrEqual(t, len(requests), 15)
}

func (f fixture) credentials(t *testing.T) {
	o := f.put(t, "private", []byte("content"))
	switch f.Scheme {
	case "gs": // The emulator lets anyone in, so only the header can be checked.
		var sent []string
		f.Inject(func(r *http.Request) stores.Fault {
			sent = append(sent, r.Header.Get("Authorization"))
			return stores.None
		})
		requireContent(t, f.Bucket, o, []byte("content"))
		f.config.Keys = remote.Keys{}
		requireContent(t, open(t, f.config), o, []byte("content"))
		require.Regexp(t, `^Bearer ey[\w.-]+\|$`, strings.Join(sent, "|"))
		return
	case "az":
		key, err := container.NewSharedKeyCredential(f.User, f.Password)
		require.NoError(t, err)
		token, err := sas.BlobSignatureValues{ContainerName: stores.Bucket, Permissions: "rl", ExpiryTime: time.Now().UTC().Add(time.Hour)}.SignWithSharedKey(key)
		require.NoError(t, err)
		f.config.Keys.Password = token.Encode()
		requireContent(t, open(t, f.config), o, []byte("content"))
		err = open(t, f.config).Put(t.Context(), "private", strings.NewReader("other"))
		require.True(t, sqlerr.Is(err, sqlerr.InsufficientPrivilege), err)
		require.NotContains(t, err.Error(), "sig=")
	}
	// The process's environment holds keys that would work.
	for _, keys := range []remote.Keys{{}, {User: f.User, Password: "d3Jvbmc="}} {
		f.config.Keys = keys
		_, err := open(t, f.config).ReadAll(t.Context(), o.Key, o.Size)
		require.True(t, sqlerr.Is(err, sqlerr.InsufficientPrivilege), err)
	}
	f.config.Keys, f.config.Ambient = remote.Keys{}, true
	requireContent(t, open(t, f.config), o, []byte("content"))
}
