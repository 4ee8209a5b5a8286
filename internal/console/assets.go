package console

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"fmt"
	"mime"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
)

// built is written by scripts/console.sh.
//
//go:embed assets
var built embed.FS

const pageName = "index.html"

type asset struct {
	plain, zipped []byte
	tag           string
}

// assets are compressed at the first request, so that a server whose console is unused pays nothing.
var assets = sync.OnceValue(func() map[string]asset {
	all := map[string]asset{}
	entries, _ := built.ReadDir("assets") // Nothing here can fail: it reads and writes only memory.
	for _, entry := range entries {
		plain, _ := built.ReadFile("assets/" + entry.Name())
		var zipped bytes.Buffer
		zip := gzip.NewWriter(&zipped)
		_, _ = zip.Write(plain)
		_ = zip.Close()
		all[entry.Name()] = asset{plain, zipped.Bytes(), fmt.Sprintf(`W/"%x"`, sha256.Sum256(plain))}
	}
	return all
})

func servePage(w http.ResponseWriter, _ *http.Request) {
	nonce := rand.Text()
	w.Header().Set("Content-Security-Policy", policy+" 'nonce-"+nonce+"'")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = w.Write(bytes.ReplaceAll(assets()[pageName].plain, []byte("{{nonce}}"), []byte(nonce))) // Only a client that has gone fails it.
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("asset")
	a, found := assets()[name]
	if !found || name == pageName {
		http.NotFound(w, r)
		return
	}
	h, content := w.Header(), a.plain
	h.Set("Cache-Control", "no-cache")
	h.Set("ETag", a.tag)
	h.Set("Vary", "Accept-Encoding")
	if kind := mime.TypeByExtension(path.Ext(name)); kind != "" && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		h.Set("Content-Encoding", "gzip")
		content = a.zipped
	}
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
