package stores

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"time"
)

// Fault is what a proxy does to one request.
type Fault int

// The faults.
const (
	None      Fault = iota
	Busy            // It answers 503.
	Stall           // It says nothing until the client gives up.
	CutOff          // It closes the connection halfway through the answer's body.
	StallBody       // It falls silent there.
	LoseReply       // The store does as it is asked, and the connection closes with no answer.
)

// Request is one that has reached a proxy.
type Request struct {
	Method, Path, Query string
	Bytes               int64 // Of the answer's body, so far.
}

// Proxy stands before a store, adds latency and faults, and counts.
type Proxy struct {
	*httptest.Server
	forward *httputil.ReverseProxy
	latency atomic.Int64

	mu       sync.Mutex
	choose   func(*http.Request) Fault
	requests []*Request
}

// NewProxy starts a proxy on loopback. The caller closes it.
func NewProxy(target *url.URL) *Proxy {
	p := &Proxy{forward: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Host = r.In.Host // It is signed.
		},
		Transport: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true, ReadBufferSize: copyBuffer},
		ErrorLog:  log.New(io.Discard, "", 0), BufferPool: &buffers{},
	}}
	p.Server = httptest.NewServer(p)
	return p
}

const copyBuffer = 256 << 10

type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte {
	if buffer, ok := b.pool.Get().(*[copyBuffer]byte); ok {
		return buffer[:]
	}
	return make([]byte, copyBuffer)
}

func (b *buffers) Put(buffer []byte) { b.pool.Put((*[copyBuffer]byte)(buffer)) }

// Delay adds a time to each later request.
func (p *Proxy) Delay(latency time.Duration) { p.latency.Store(int64(latency)) }

// Inject has choose, which is called for one request at a time, pick each one's fault. Nil stops the faults.
func (p *Proxy) Inject(choose func(*http.Request) Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.choose = choose
}

// Every gives each nth request the next of some faults, in turn.
func Every(n int, faults ...Fault) func(*http.Request) Fault {
	count := 0
	return func(*http.Request) Fault {
		if count++; count%n != 0 {
			return None
		}
		return faults[(count/n-1)%len(faults)]
	}
}

// First gives the next requests some faults, one each.
func First(faults ...Fault) func(*http.Request) Fault {
	return func(*http.Request) (next Fault) {
		if len(faults) > 0 {
			next, faults = faults[0], faults[1:]
		}
		return next
	}
}

// Take returns the requests since the last call, and the bytes of their answers.
func (p *Proxy) Take() (requests []Request, bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.requests {
		requests, bytes = append(requests, *r), bytes+r.Bytes
	}
	p.requests = nil
	return requests, bytes
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out := &answer{ResponseWriter: w, proxy: p, ctx: r.Context(), record: &Request{Method: r.Method, Path: r.URL.Path, Query: r.URL.RawQuery}}
	p.mu.Lock()
	if p.requests = append(p.requests, out.record); p.choose != nil {
		out.fault = p.choose(r)
	}
	p.mu.Unlock()
	time.Sleep(time.Duration(p.latency.Load()))
	switch out.fault {
	case Busy:
		_, _ = io.Copy(io.Discard, r.Body) // The client may have gone.
		http.Error(w, "<Error><Code>SlowDown</Code></Error>", http.StatusServiceUnavailable)
	case Stall:
		_, _ = io.Copy(io.Discard, r.Body) // Only then is a closed connection noticed.
		<-r.Context().Done()
	case LoseReply:
		p.forward.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	default:
		p.forward.ServeHTTP(out, r)
	}
}

// answer counts a body, and breaks it off if its fault says so.
type answer struct {
	http.ResponseWriter
	proxy  *Proxy
	ctx    context.Context
	record *Request
	fault  Fault
}

func (a *answer) Write(data []byte) (int, error) {
	if a.fault != None {
		data = data[:len(data)/2]
	}
	a.proxy.mu.Lock()
	a.record.Bytes += int64(len(data))
	a.proxy.mu.Unlock()
	n, err := a.ResponseWriter.Write(data)
	if a.fault == None {
		return n, err
	}
	if http.NewResponseController(a.ResponseWriter).Flush() == nil && a.fault == StallBody {
		<-a.ctx.Done()
	}
	panic(http.ErrAbortHandler)
}
