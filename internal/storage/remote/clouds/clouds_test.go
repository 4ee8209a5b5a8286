package clouds

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/remote"
	"github.com/tarn-db/tarn/test/stores"
)

// isolate gives the process keys of its own, which no request may carry, and no way to a real cloud.
func isolate(t *testing.T) {
	for _, scheme := range stores.Schemes {
		for name, value := range (&stores.Store{Scheme: scheme, User: "serversown", Password: "c2VydmVyc293bg=="}).Environment() {
			t.Setenv(name, value)
		}
	}
	t.Cleanup(func() { require.Empty(t, stores.Strays()) })
}

// scripted answers in the process, and makes no connection.
type scripted func(http.ResponseWriter, *http.Request)

func (s scripted) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	s(answer, r)
	return answer.Result(), nil
}

func TestAtAWSTheRegionIsFoundAndARoleIsAssumed(t *testing.T) {
	isolate(t)
	for user, assumer := range map[string]string{"users": "users", "": "serversown"} {
		var seen []string
		client := &http.Client{Transport: scripted(func(w http.ResponseWriter, r *http.Request) {
			_, signer, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
			signer, _, _ = strings.Cut(signer, "/")
			seen = append(seen, r.Method+" "+r.URL.Host+" "+signer)
			switch r.Method {
			case http.MethodHead:
				w.Header().Set("X-Amz-Bucket-Region", "eu-west-2")
				w.WriteHeader(http.StatusMovedPermanently)
			case http.MethodPost:
				require.Equal(t, "shared", r.PostFormValue("ExternalId"))
				_, err := io.WriteString(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>assumed</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
					<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`)
				require.NoError(t, err)
			}
		})}
		keys := remote.Keys{User: user, Password: user, Role: remote.Role{ARN: "arn:aws:iam::1:role/r", ExternalID: "shared"}}
		bucket, err := amazon{}.Open(t.Context(), remote.Config{Bucket: "lake", Keys: keys}, client)
		require.NoError(t, err)
		_, err = bucket.ReadAll(t.Context(), "key")
		require.NoError(t, err)
		require.Equal(t, []string{
			"HEAD lake.s3.us-east-1.amazonaws.com ", "POST sts.eu-west-2.amazonaws.com " + assumer, "GET lake.s3.eu-west-2.amazonaws.com assumed",
		}, seen)
	}
}

func TestNoRedirectIsFollowedAndNobodyIsNotTheServer(t *testing.T) {
	isolate(t)
	var strays atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	defer other.Close()
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			strays.Add(1)
		}
		if w.Header().Set("Location", other.URL); r.URL.Query().Get("uploadType") != "resumable" { // That answer names where the parts go.
			w.WriteHeader(http.StatusTemporaryRedirect)
		}
	}))
	defer store.Close()
	t.Setenv("AWS_ENDPOINT_URL", other.URL)
	t.Setenv("STORAGE_EMULATOR_HOST", other.URL)
	for _, scheme := range stores.Schemes {
		b, err := remote.Open(t.Context(), remote.Config{Scheme: scheme, Endpoint: store.URL, Bucket: "lake"})
		require.NoError(t, err)
		_, read := b.ReadAll(t.Context(), "key", 10)
		for _, err := range []error{read, b.Put(t.Context(), "key", strings.NewReader(strings.Repeat("x", 9<<20)))} {
			require.True(t, sqlerr.Is(err, sqlerr.InsufficientPrivilege), "%s: %v", scheme, err)
		}
	}
	require.Zero(t, strays.Load())
}

func TestAStoreThatIgnoresRangesGivesNoWrongBytes(t *testing.T) {
	isolate(t)
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		_, _ = io.WriteString(w, "content") // The client may hang up.
	}))
	defer store.Close()
	for _, scheme := range stores.Schemes {
		b, err := remote.Open(t.Context(), remote.Config{Scheme: scheme, Endpoint: store.URL, Bucket: "lake"})
		require.NoError(t, err)
		require.ErrorContains(t, b.CopyRange(t.Context(), io.Discard, remote.Object{Key: "key", Size: 7}, 3, 2), "ranges", scheme)
	}
}
