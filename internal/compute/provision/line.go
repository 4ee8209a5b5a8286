package provision

import (
	"bufio"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// A node is in the pool for as long as its line to the primary lasts. The line is TLS on which
// both ends prove the cluster secret, and carries a message of JSON on each line of text:
//
//	primary: greeting    node: application    primary: verdict    then each end, every second: {}
const (
	lineVersion = 1
	heartbeat   = time.Second
	// silence is how long an end may say nothing before the other hangs up.
	silence = 10 * time.Second
)

type greeting struct {
	Version     int
	ObjectStore string
}

type application struct {
	Address  string
	Analytic bool
}

type verdict struct {
	Refusal string `json:",omitempty"` // Empty if the node is in the pool.
	Final   bool   `json:",omitempty"` // Applying again would not help.
}

// line is either end of a line.
type line struct {
	*tls.Conn
	messages *bufio.Scanner // It bounds their length.
}

func newLine(conn *tls.Conn) *line { return &line{conn, bufio.NewScanner(conn)} }

func (l *line) send(message any) error {
	if err := l.SetWriteDeadline(time.Now().Add(silence)); err != nil {
		return err
	}
	return json.NewEncoder(l).Encode(message)
}

func (l *line) receive(message any) error {
	if err := l.SetReadDeadline(time.Now().Add(silence)); err != nil {
		return err
	}
	if l.messages.Scan() {
		return json.Unmarshal(l.messages.Bytes(), message)
	}
	if err := l.messages.Err(); err != nil {
		return err
	}
	return fmt.Errorf("the other end hung up: %w", io.EOF)
}

// hold exchanges heartbeats until the line fails or is closed, and returns why.
func (l *line) hold() error {
	ended := make(chan struct{})
	defer close(ended)
	go func() {
		ticker := time.NewTicker(heartbeat)
		defer ticker.Stop()
		for l.send(struct{}{}) == nil {
			select {
			case <-ticker.C:
			case <-ended:
				return
			}
		}
	}()
	for {
		if err := l.receive(&struct{}{}); err != nil {
			return err
		}
	}
}
