package gds

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	clientPatience = time.Minute
	// A transfer is given up after maxRetries failures with no progress between them.
	maxRetries = 3
	retryPause = 200 * time.Millisecond
)

// Client speaks to one server. It is safe for concurrent use.
type Client struct {
	address   string
	transport *http.Transport
}

// NewClient returns a client that connects through dial. The caller closes it.
func NewClient(address, secret string, dial reach.DialFunc) (*Client, error) {
	config, err := tlsConfig(secret)
	return &Client{address, &http.Transport{
		TLSClientConfig: config, DisableCompression: true, ReadBufferSize: 64 << 10,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return patientConn{conn, clientPatience}, nil
		},
	}}, err
}

// Close ends the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// URL is what errors call a file.
func (c *Client) URL(name string) string { return "gsfs://" + c.address + "/" + name }

func (c *Client) request(ctx context.Context, method, path string, query url.Values, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+c.address+"/v1/"+path+"?"+query.Encode(), body)
	if err != nil {
		return nil, err
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	refusal := &sqlerr.Error{}
	if json.NewDecoder(io.LimitReader(response.Body, maxQueryBytes)).Decode(refusal) != nil {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "tarn gds at %s answered %s", c.address, response.Status).WithHint("It may be of another version.")
	}
	return nil, c.reported(refusal)
}

func (c *Client) reported(e *sqlerr.Error) error {
	e.Message = "tarn gds at " + c.address + ": " + e.Message
	return e
}

func (c *Client) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if errors.Is(err, errWrongSecret) {
		return errWrongSecret.WithHint("Keep its secret as the PASSWORD of an authorization, and name that with EXTERNAL SECURITY.")
	} else if known, ok := errors.AsType[*sqlerr.Error](err); ok {
		return known
	}
	return sqlerr.New(sqlerr.ConnectionFailure, "the connection to tarn gds at %s failed: %v", c.address, err).
		WithHint("Check that it is running, and that its -H allows the server and its nodes.")
}

// Chunks returns those of the files that match a pattern, in order.
func (c *Client) Chunks(ctx context.Context, q Query) (chunks []Chunk, _ error) {
	asked, err := json.Marshal(q)
	if err != nil {
		return nil, err
	}
	body, err := c.request(ctx, http.MethodPost, "chunks", nil, bytes.NewReader(asked))
	if err != nil {
		return nil, err
	}
	defer body.Close()
	const lineBytes = 1 << 10
	for lines := json.NewDecoder(io.LimitReader(body, MaxChunks*lineBytes)); len(chunks) <= MaxChunks; {
		var line listed
		switch err := lines.Decode(&line); {
		case err != nil:
			return nil, c.explain(ctx, err)
		case line.Error != nil:
			return nil, c.reported(line.Error)
		case line.Chunk == nil:
			return chunks, nil
		}
		chunks = append(chunks, *line.Chunk)
	}
	return nil, sqlerr.New(sqlerr.ProtocolViolation, "tarn gds at %s lists more than %d chunks", c.address, MaxChunks)
}

// Export stores data in a new file whose name starts with stem, and returns that name. If data fails, nothing is stored.
func (c *Client) Export(ctx context.Context, stem string, data io.Reader) (name string, _ error) {
	body, err := c.request(ctx, http.MethodPut, "export", url.Values{"stem": {stem}}, data)
	if err != nil {
		return "", err
	}
	defer body.Close()
	if err := json.NewDecoder(io.LimitReader(body, maxQueryBytes)).Decode(&name); err != nil {
		return "", c.explain(ctx, err)
	}
	return name, nil
}

// download is the bytes of a chunk. After a broken connection it goes on where it was.
type download struct {
	ctx      context.Context
	client   *Client
	rest     Chunk
	body     io.ReadCloser
	failures int
}

func (d *download) Read(p []byte) (int, error) {
	for {
		n, err := d.read(p)
		if n > 0 {
			d.failures = 0
			return n, nil
		}
		if d.failures++; !sqlerr.Is(err, sqlerr.ConnectionFailure) || d.failures > maxRetries {
			return 0, err
		}
		select {
		case <-time.After(retryPause << d.failures):
		case <-d.ctx.Done():
		}
	}
}

// read ends only where the server has ended its answer well, since it checks the file once more after the last byte.
func (d *download) read(p []byte) (n int, err error) {
	if d.body == nil {
		query := url.Values{"name": {d.rest.Name}, "version": {d.rest.Version}, "from": {strconv.FormatInt(d.rest.From, 10)}, "to": {strconv.FormatInt(d.rest.To, 10)}}
		if d.body, err = d.client.request(d.ctx, http.MethodGet, "file", query, nil); err != nil {
			return 0, err
		}
	}
	n, err = d.body.Read(p)
	switch d.rest.From += int64(n); {
	case err == nil, errors.Is(err, io.EOF) && d.rest.From == d.rest.To:
		return n, err
	case errors.Is(err, io.EOF):
		err = fmt.Errorf("%s has another length than was listed", d.rest.Name)
	}
	d.close()
	return n, d.client.explain(d.ctx, err)
}

func (d *download) close() {
	if d.body != nil {
		_ = d.body.Close() // It was only read.
		d.body = nil
	}
}
