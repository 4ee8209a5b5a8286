package load

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"

	"github.com/tarn-db/tarn/internal/shell"
)

const clearLine = "\r\x1b[K"

// progress says how far the work on a file has come: on a terminal in one line that it
// rewrites, and elsewhere in a line for each commit.
type progress struct {
	done atomic.Int64 // Bytes of the file.

	mu         sync.Mutex
	log        io.Writer
	ticker     *time.Timer // Nil unless log is a terminal.
	doing      string
	began      time.Time
	size, rows int64
}

func startProgress(log io.Writer, terminal bool) *progress {
	const every = 200 * time.Millisecond
	p := &progress{log: log}
	if terminal {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.ticker = time.AfterFunc(every, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.ticker == nil {
				return
			}
			if p.ticker.Reset(every); p.doing != "" {
				fmt.Fprint(p.log, clearLine, p.line())
			}
		})
	}
	return p
}

func (p *progress) line() string {
	const widest = 24 // So that the line does not wrap.
	done := min(p.done.Load(), p.size)
	line := fmt.Sprintf("%s: %d%% of %s, %s/s", runewidth.Truncate(shell.Harmless(p.doing), widest, "…"), 100*done/max(p.size, 1),
		humanize.Bytes(uint64(p.size)), humanize.Bytes(uint64(float64(done)/time.Since(p.began).Seconds())))
	if p.rows > 0 {
		line += ", " + counted(p.rows, "row") + " committed"
	}
	return line
}

func (p *progress) begin(doing string, size int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.doing, p.size, p.began = doing, size, time.Now()
	p.done.Store(0)
}

func (p *progress) committed(rows int64, finished bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rows = rows; p.ticker == nil && !finished {
		fmt.Fprintln(p.log, p.line())
	}
}

func (p *progress) say(message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ticker != nil {
		message = clearLine + message
	}
	fmt.Fprintln(p.log, message)
}

func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ticker != nil {
		p.ticker.Stop()
		p.ticker = nil
		fmt.Fprint(p.log, clearLine)
	}
}
