package breadth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarn-db/tarn/bench/tpc"
)

// consoleClient is one tab of the console's editor.
type consoleClient struct {
	http        http.Client
	api, editor string
}

func openConsole(ctx context.Context, ports Ports) (*consoleClient, error) {
	login, err := pgconn.ParseConfig(ports.URL)
	if err != nil {
		return nil, err
	}
	c := &consoleClient{api: "http://" + ports.HTTP + "/console/api/"}
	if c.http.Jar, err = cookiejar.New(nil); err != nil {
		return nil, err
	}
	if _, err := c.post(ctx, "login", map[string]string{"user": login.User, "password": login.Password, "database": login.Database}); err != nil {
		return nil, err
	}
	var editor struct{ ID string }
	body, err := c.post(ctx, "editors", map[string]string{})
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(body, &editor); err != nil {
		return nil, err
	}
	c.editor = editor.ID
	set, err := c.ask(ctx, noResultCache)
	if err == nil {
		_, err = set()
	}
	return c, err
}

func (c *consoleClient) post(ctx context.Context, path string, fields map[string]string) ([]byte, error) {
	content, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, c.api+path, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return body, err
}

func (c *consoleClient) ask(ctx context.Context, sql string) (answer, error) {
	body, err := c.post(ctx, "editors/"+c.editor+"/run", map[string]string{"sql": sql})
	return func() (rows tpc.Rows, _ error) {
		for line := range bytes.Lines(body) {
			var event struct {
				Rows  [][]string
				Error json.RawMessage
			}
			if err := json.Unmarshal(line, &event); err != nil {
				return nil, err
			}
			if event.Error != nil {
				return nil, errors.New(string(event.Error))
			}
			for _, cells := range event.Rows {
				rows = append(rows, textRow(cells))
			}
		}
		return rows, nil
	}, err
}
