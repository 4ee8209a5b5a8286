package remote

import (
	"io"
	"net/http"
	"sync"
)

// lending stops reading a request's body once its exchange is over. Package http may read on after an
// early answer or a failure, when the caller has rewound the body or, as Azure's SDK does, unmapped its memory.
type lending struct{ http.RoundTripper }

func (t lending) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body == nil || r.Body == http.NoBody {
		return t.RoundTripper.RoundTrip(r)
	}
	l, lent := &loan{}, *r
	if lent.Body = (lentBody{r.Body, l}); r.GetBody != nil {
		lent.GetBody = func() (io.ReadCloser, error) {
			body, err := r.GetBody()
			return lentBody{body, l}, err
		}
	}
	response, err := t.RoundTripper.RoundTrip(&lent)
	if err != nil {
		l.end()
		return nil, err
	}
	response.Body = lastBody{response.Body, l}
	return response, nil
}

type loan struct {
	mu    sync.Mutex
	ended bool
}

// end waits for a read that is under way.
func (l *loan) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
}

type lentBody struct {
	io.ReadCloser
	*loan
}

func (b lentBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended {
		return 0, io.ErrClosedPipe
	}
	return b.ReadCloser.Read(p)
}

// lastBody is an answer's, and ends the loan when it is closed.
type lastBody struct {
	io.ReadCloser
	*loan
}

func (b lastBody) Close() error {
	b.end()
	return b.ReadCloser.Close()
}
