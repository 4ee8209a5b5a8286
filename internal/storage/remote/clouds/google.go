package clouds

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"
	"gocloud.dev/blob"
	"gocloud.dev/blob/gcsblob"
	"golang.org/x/oauth2"
	googleauth "golang.org/x/oauth2/google"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/remote"
)

type google struct{}

func (google) Open(ctx context.Context, c remote.Config, client *http.Client) (*blob.Bucket, error) {
	ctx = context.WithoutCancel(ctx) // The client and its tokens outlive the call.
	tokens, err := tokensOf(ctx, c)
	if err != nil {
		return nil, err
	}
	endpoint := cmp.Or(c.Endpoint, "https://storage.googleapis.com") + "/"
	client = &http.Client{Transport: confined{endpoint, client.Transport}, CheckRedirect: client.CheckRedirect}
	if tokens != nil {
		client.Transport = &oauth2.Transport{Source: tokens, Base: client.Transport}
	}
	objects, err := storage.NewClient(ctx,
		option.WithHTTPClient(client), storage.WithJSONReads(),
		option.WithEndpoint(endpoint+"storage/v1/"),
		// They are never used. Given none, the SDK would search for the machine's own.
		option.WithAuthCredentials(auth.NewCredentials(&auth.CredentialsOptions{})),
	)
	if err != nil {
		return nil, err
	}
	objects.SetRetry(storage.WithPolicy(storage.RetryAlways), storage.WithMaxAttempts(remote.RequestTries),
		storage.WithBackoff(gax.Backoff{Initial: remote.RequestPause / 4, Max: remote.RequestPause}))
	return gcsblob.OpenBucket(ctx, nil, c.Bucket, &gcsblob.Options{Client: objects})
}

// confined keeps requests to one host, since the server says where the parts of an upload are to go.
type confined struct {
	endpoint string
	next     http.RoundTripper
}

func (c confined) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.HasPrefix(c.endpoint, r.URL.Scheme+"://"+r.URL.Host+"/") {
		return c.next.RoundTrip(r)
	}
	if r.Body != nil {
		r.Body.Close()
	}
	return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "the object store directs an upload to another address")
}

// tokensOf returns nil for nobody. A service account signs its own tokens, so its key meets no other server.
func tokensOf(ctx context.Context, c remote.Config) (oauth2.TokenSource, error) {
	switch {
	case c.Keys.Token != "":
		return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: c.Keys.Token}), nil
	case c.Keys.Password != "":
		account, err := json.Marshal(map[string]string{
			"type": "service_account", "client_email": c.Keys.User,
			"private_key": strings.ReplaceAll(c.Keys.Password, `\n`, "\n"), // As it is copied from a key's JSON file.
		})
		if err != nil {
			return nil, err
		}
		tokens, err := googleauth.JWTAccessTokenSourceWithScope(account, storage.ScopeReadWrite)
		if err != nil {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the password for Google Cloud Storage is not a private key in PEM form")
		}
		return tokens, nil
	case c.Ambient && !strings.HasPrefix(c.Endpoint, "http://"): // The machine's token never travels in the clear.
		tokens, err := googleauth.DefaultTokenSource(ctx, storage.ScopeReadWrite)
		if err != nil {
			return nil, sqlerr.New(sqlerr.IOError, "cannot find the server's Google credentials: %v", err)
		}
		return tokens, nil
	}
	return nil, nil
}

func (google) Version(as func(any) bool) string {
	var (
		read       *storage.Reader
		attributes storage.ObjectAttrs
	)
	if as(&read) {
		return strconv.FormatInt(read.Attrs.Generation, 10)
	}
	as(&attributes)
	return strconv.FormatInt(attributes.Generation, 10)
}

func (google) SkipTo(as func(any) bool, key string) {
	var query *storage.Query
	if as(&query) {
		query.StartOffset = key
	}
}

func (google) Refusal(err error) (status int, code string) {
	switch refusal, ok := errors.AsType[*googleapi.Error](err); {
	case errors.Is(err, storage.ErrBucketNotExist):
		return http.StatusNotFound, "NoSuchBucket"
	case errors.Is(err, storage.ErrObjectNotExist):
		return http.StatusNotFound, ""
	case ok:
		return refusal.Code, ""
	}
	return 0, ""
}
