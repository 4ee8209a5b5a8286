// Package console is the web console: its pages, which are built from the folder web, and the API behind them.
//
// The API has no rights and no knowledge of its own. It runs SQL as the user who logged in, over connections that speak
// PostgreSQL's protocol within the process. So a statement means the same here as from any client, and is logged the same.
//
// A login is a visit, which lives in this process's memory and is named by a cookie. A visit has a session for each tab of
// the editor, a few that the panels share, and at most one uploaded file. All of them end with it.
package console

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/activity"
)

// Path is where the console is served.
const Path = "/console/"

// sweepEvery is how often visits are checked without a request.
const sweepEvery = 5 * time.Second

// User is one whose password has been proved.
type User interface {
	// Dial returns a connection that asks for no password. Its Close returns once its session has ended.
	Dial() net.Conn
	// Holds reports whether that password would still log the user in.
	Holds() (bool, error)
}

// LogIn judges a password.
type LogIn func(ctx context.Context, user, password string, origin activity.Origin) (User, error)

// Console is the handler of all that is under [Path].
type Console struct {
	http.Handler
	logIn    LogIn
	visits   visits
	room     room
	stop     context.CancelFunc
	sweeping sync.WaitGroup
}

// New returns a console, which must be closed.
func New(logIn LogIn) *Console {
	life, stop := context.WithCancel(context.Background())
	c := &Console{logIn: logIn, stop: stop}

	api := http.NewServeMux()
	api.Handle("POST /login", endpoint(c.enter))
	api.Handle("GET /login", c.visited(describeVisit))
	api.Handle("DELETE /login", c.visited(c.leave))
	api.Handle("POST /query", c.visited(runPanel))
	api.Handle("POST /statement", c.visited(findStatement))
	api.Handle("POST /editors", c.visited(openEditor))
	api.Handle("DELETE /editors/{editor}", c.visited(closeEditor))
	api.Handle("POST /editors/{editor}/run", c.visited(c.runEditor))
	api.Handle("POST /editors/{editor}/cancel", c.visited(cancelEditor))
	api.Handle("GET /editors/{editor}/results/{result}", c.visited(exportResult))
	api.Handle("PUT /upload", c.visited(c.receiveUpload))
	api.Handle("DELETE /upload", c.visited(discardUpload))
	api.Handle("POST /upload/{upload}/preview", c.visited(previewUpload))
	api.Handle("POST /upload/{upload}/load", c.visited(loadUpload))

	mux := http.NewServeMux()
	mux.Handle(Path+"api/", http.StripPrefix(Path+"api", sameOriginOnly(api)))
	mux.HandleFunc("GET "+Path+"{$}", servePage)
	mux.HandleFunc("GET "+Path+"{asset}", serveAsset)
	c.Handler = withPolicy(mux)

	c.sweeping.Go(func() {
		for ticks := time.Tick(sweepEvery); life.Err() == nil; {
			select {
			case now := <-ticks:
				c.visits.sweep(now)
			case <-life.Done():
			}
		}
	})
	return c
}

// Close ends every visit, and returns when their sessions have ended.
func (c *Console) Close() {
	c.stop()
	c.sweeping.Wait()
	c.visits.close()
}
