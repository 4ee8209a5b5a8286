package reach

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/remote"
)

var spellings = map[string]string{
	"file:///a/b/":                           "file:///a/b/",
	"FILE://localhost/a/../b//c":             "file:///b/c",
	"file:/a/100%25?x=1":                     "file:///a/100%25?x=1",
	"/a/b/..":                                "file:///a/",
	"s3://b":                                 "s3://b/",
	"s3a://b/p/q":                            "s3://b/p/q",
	"/S3/my.b.s3.amazonaws.com/p":            "s3://my.b/p",
	"/s3/s3.amazonaws.com/b/p/":              "s3://b/p/",
	"/s3/b.s3-us-gov-west-1.amazonaws.com/p": "s3://b/p?region=us-gov-west-1",
	"/s3/s3.eu-west-2.amazonaws.com/b/p":     "s3://b/p?region=eu-west-2",
	"/s3/b.s3.amazonaws.com.test/c/p":        "s3://c/p?endpoint=https://b.s3.amazonaws.com.test",
	"/s3/Store.test:9000/b/p":                "s3://b/p?endpoint=https://store.test:9000",
	"s3://b?prefix=p/&endpoint=http://store.test:80/&use_path_style=true": "s3://b/p/?endpoint=http://store.test",
	"/az/acct.blob.core.windows.net/c/p":                                  "abfss://c@acct.dfs.core.windows.net/p?account=acct",
	"wasbs://c@acct.blob.core.windows.net/p":                              "abfss://c@acct.dfs.core.windows.net/p?account=acct",
	"az://c/p":                                                            "az://c/p",
	"/gs/storage.googleapis.com/b/p":                                      "gs://b/p",

	"": "", "a/b": "", "file://host/a": "", "http://store.test/b": "", "s3:b": "", "s3:///p": "", "/s3/s3.amazonaws.com/": "",
	"s3://id:secret@b/p": "", "/s3/id:secret@store.test/b": "", "az://c/p?sv=1&sig=secret": "", "s3://b/p?secret=1": "",
	"s3://b/p?region=x.test/": "", "az://c?account=x.test/": "", "s3://arn:aws:s3:::b/p": "",
}

func TestSpellings(t *testing.T) {
	for text, want := range spellings {
		l, err := Parse(text)
		if want == "" {
			require.True(t, sqlerr.Is(err, sqlerr.InvalidParameterValue), "%s: %v", text, err)
			require.NotContains(t, err.Error(), "secret")
			continue
		}
		require.NoError(t, err, text)
		require.Equal(t, want, l.String())
	}
}

func FuzzParse(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		switch l, err := Parse(text); {
		case err != nil:
			require.NotEqual(t, sqlerr.InternalError, sqlerr.From(err).Code)
		case l.Scheme == File:
			require.False(t, strings.Contains("/"+l.Key+"/", "/../"))
		default:
			require.NotContains(t, l.Bucket+l.Region+l.Account, "/")
		}
	})
}

func at(t *testing.T, text string) Location {
	l, err := Parse(text)
	require.NoError(t, err)
	return l
}

func requireDenied(t *testing.T, err error, about ...any) {
	t.Helper()
	require.True(t, sqlerr.Is(err, sqlerr.InsufficientPrivilege), "%v: %v", about, err)
}

// Deciding makes no request, so none of these hosts is contacted.
func TestWhereCredentialsGo(t *testing.T) {
	gate, err := NewGate([]string{
		"s3://open/pub", "s3://lab/?endpoint=http://lab.test:9000", "https://shared.test", "/az/acct.blob.core.windows.net/c/", "az://any/",
	}, "s3://own/ofs/")
	require.NoError(t, err)
	keys := remote.Keys{User: "acct", Password: "secret"}
	who := map[string]*Credentials{
		"nobody": nil, "user": {Keys: keys}, "admin": {Keys: keys, ByAdmin: true},
		"user there":  {Keys: keys, Endpoint: "http://private.test"},
		"admin there": {Keys: keys, Endpoint: "http://private.test", ByAdmin: true},
		"narrow":      {Keys: keys, ByAdmin: true, Within: []Location{at(t, "s3://b/team")}},
		"user's role": {Keys: remote.Keys{Role: remote.Role{ARN: "r"}}},
	}
	const provider, refused = "", "refused"
	for _, c := range [][3]string{
		{"nobody", "s3://open/pub/x", provider},
		{"user", "/s3/open.s3.amazonaws.com/pub", provider},
		{"user", "s3://open/public", refused},
		{"user", "s3://open/pub/../x", refused},
		{"user", `s3://open/pub/..\x`, refused},
		{"user", "s3://open/", refused},
		{"user", "gs://open/pub/x", refused},
		{"user", "s3://open/pub/x?endpoint=http://private.test", refused},
		{"user", "s3://lab/x", "http://lab.test:9000"},
		{"user", "/s3/lab.test:9000/lab/x", "http://lab.test:9000"},
		{"user", "/s3/lab.test:9000/other/x", refused},
		{"user", "/s3/lab.test:9001/lab/x", refused},
		{"user", "/s3/shared.test/any/x", "https://shared.test"},
		{"user", "s3://any/x?endpoint=http://shared.test", "https://shared.test"},
		{"user", "az://c/x", provider},
		{"nobody", "/az/other.blob.core.windows.net/c/x", refused},
		{"nobody", "/az/other.blob.core.windows.net/any/x", refused},
		{"user there", "s3://b/x", refused},
		{"user there", "s3://open/pub/x", refused},
		{"user's role", "s3://open/pub/x", refused},
		{"admin", "s3://b/x", provider},
		{"admin", "/s3/private.test/b/x", refused},
		{"admin", "/az/other.blob.core.windows.net/c/x", refused},
		{"admin", "s3://own/ofs/t/1", refused},
		{"admin", "s3://own/ofs2", provider},
		{"admin there", "s3://b/x", "http://private.test"},
		{"admin there", "/s3/private.test/b/x", "http://private.test"},
		{"admin there", "s3://lab/x", "http://private.test"},
		{"admin there", "/s3/shared.test/b/x", refused},
		{"admin there", "s3://own/ofs/", refused},
		{"narrow", "s3://b/team/x", provider},
		{"narrow", "s3://b/team2", refused},
		{"narrow", "s3://open/pub/x", refused},
		{"admin", "file:///etc/", refused},
	} {
		pass, err := gate.pass(at(t, c[1]), who[c[0]])
		if c[2] == refused {
			requireDenied(t, err, c)
			continue
		}
		require.NoError(t, err, c)
		require.Equal(t, c[2], pass.Remote.Endpoint, c)
		require.False(t, pass.Remote.Ambient)
	}
}

func TestAManifestIsHeldToTheSameRules(t *testing.T) {
	folder := t.TempDir()
	gate, err := NewGate([]string{"s3://b/in", folder})
	require.NoError(t, err)
	pass, err := gate.pass(at(t, "s3://b/in/t/"), nil)
	require.NoError(t, err)
	b := &Bucket{pass: pass, gate: gate}
	for url, want := range map[string]string{"s3a://b/in/x": "in/x", "/s3/b.s3.amazonaws.com/in/y": "in/y", "d=1:2/z": "in/t/d=1:2/z"} {
		_, key, err := b.Resolve(t.Context(), url)
		require.NoError(t, err)
		require.Equal(t, want, key)
	}
	for _, url := range []string{"s3://b/out", "s3://b/in/../out", "../../out", "s3://c/in/x", "/s3/other.test/b/in/x", "gs://b/in/x", "file://" + folder + "/x"} {
		_, _, err := b.Resolve(t.Context(), url)
		requireDenied(t, err, url)
	}
}

func TestSecretsDoNotPrint(t *testing.T) {
	c, err := Inline(`{"access_id": "id", "Access_Key": "secret", "Session_Token": "token"}`)
	require.NoError(t, err)
	require.Equal(t, remote.Keys{User: "id", Password: "secret", Token: "token"}, c.Keys)
	c.ByAdmin = true
	pass, err := new(Gate).pass(at(t, "s3://b/p"), c)
	require.NoError(t, err)
	_, malformed := Inline(`{"secret": 1}`)
	require.Error(t, malformed)
	require.NotContains(t, fmt.Sprintf("%v %+v %#v %+v %s %v", c, *c, c, pass, pass.Identity(), malformed), "secret")

	text, err := json.Marshal(pass)
	require.NoError(t, err)
	var sent Pass
	require.NoError(t, json.Unmarshal(text, &sent))
	require.Equal(t, pass.Identity(), sent.Identity())
	sent.Remote.Keys.Password = "other"
	require.NotEqual(t, pass.Identity(), sent.Identity())
}

func TestAServiceIsReachedOnlyWhereItWasAllowed(t *testing.T) {
	var strays atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	defer other.Close()
	catalog := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		}
	}))
	defer catalog.Close()
	gate, err := NewGate([]string{catalog.URL + "/api"})
	require.NoError(t, err)

	client, err := gate.HTTPClient(Service{Addresses: []string{catalog.URL + "/api/v1"}})
	require.NoError(t, err)
	response, err := client.Get(catalog.URL + "/api/v1/a?to=/api/v1/b")
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	for _, url := range []string{other.URL, catalog.URL + "/admin", catalog.URL + "/api/v1/%2e%2e/%2e%2e/admin", catalog.URL + "/api/v1?to=" + other.URL} {
		_, err := client.Get(url)
		requireDenied(t, err, url)
	}

	own, elsewhere := catalog.Listener.Addr().String(), other.Listener.Addr().String()
	requireDenied(t, gate.Admit(Service{Addresses: []string{own}}), "a path does not open its whole port")
	requireDenied(t, gate.Admit(Service{Addresses: []string{elsewhere}, Credentials: &Credentials{ByAdmin: true}}))
	requireDenied(t, gate.Admit(Service{Addresses: []string{elsewhere}, ByAdmin: true, Credentials: &Credentials{Endpoint: "tcp://" + own}}))
	dial, err := gate.Dial(Service{Addresses: []string{own}, Credentials: &Credentials{Endpoint: "tcp://" + own, ByAdmin: true}})
	require.NoError(t, err)
	conn, err := dial(t.Context(), "tcp", own)
	require.NoError(t, err)
	require.NoError(t, conn.Close())
	_, err = dial(t.Context(), "tcp", elsewhere)
	requireDenied(t, err)
	require.Zero(t, strays.Load())
}
