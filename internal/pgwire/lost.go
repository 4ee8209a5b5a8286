package pgwire

import (
	"bytes"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarn-db/tarn/internal/cluster/relay"
	"github.com/tarn-db/tarn/internal/pgsocket"
	"github.com/tarn-db/tarn/internal/session"
)

// lostRequests returns what each of the requests that a lost member left unanswered would have run, and whether the last has yet to end.
func lostRequests(r *relay.Resume) (requests []session.LostRequest, unfinished bool, _ error) {
	reader := lostReader{parsed: map[string]session.LostText{}, portals: map[string]session.LostText{}}
	copying := r.Copying
	for rest := r.Unanswered; len(rest) > 0; {
		if len(rest) < relay.HeaderSize || relay.Size(rest) < relay.HeaderSize || relay.Size(rest) > len(rest) {
			return nil, false, violation("a session's unanswered requests are malformed")
		}
		kind, body := rest[0], rest[relay.HeaderSize:relay.Size(rest)]
		rest = rest[relay.Size(rest):]
		if copying = copying && kind != 'c' && kind != 'f' && kind != 'Q'; !unfinished {
			if kind == 'c' || kind == 'f' || kind == 'H' && len(requests) > 0 {
				continue
			}
			requests = append(requests, nil)
		}
		if text, runs := reader.read(kind, body); runs {
			requests[len(requests)-1] = append(requests[len(requests)-1], text)
		}
		unfinished = !relay.EndsRequest(kind) || copying // COPY passes over a Sync.
	}
	return requests, unfinished, nil
}

// lostReader follows statements and portals through lost messages.
type lostReader struct {
	parsed, portals map[string]session.LostText
}

// read returns what a message runs, if anything. The zero text is one that cannot be known.
func (r *lostReader) read(kind byte, body []byte) (_ session.LostText, runs bool) {
	first, rest, _ := bytes.Cut(body, []byte{0})
	second, _, _ := bytes.Cut(rest, []byte{0})
	switch kind {
	case relay.GapMessage:
		return session.LostText{}, true
	case 'Q':
		return session.LostText{SQL: new(string(first))}, true
	case 'P':
		r.parsed[string(first)] = session.LostText{SQL: new(string(second))}
	case 'B':
		text, parsed := r.parsed[string(second)]
		if !parsed {
			text = session.LostText{Prepared: new(string(second))}
		}
		r.portals[string(first)] = text
	case 'E':
		return r.portals[string(first)], true
	}
	return session.LostText{}, false
}

// lostAnswers returns the messages that fail lost requests.
func lostAnswers(outcomes []session.Outcome, lastUnfinished bool) (answers []byte) {
	for i, o := range outcomes {
		answers, _ = pgsocket.Report("ERROR", o.Failure).Encode(answers) // These errors are short.
		if i < len(outcomes)-1 || !lastUnfinished {
			answers, _ = (&pgproto3.ReadyForQuery{TxStatus: o.Status}).Encode(answers)
		}
	}
	return answers
}
