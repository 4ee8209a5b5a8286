package gateway

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/tarn-db/tarn/internal/cluster/relay"
)

// sessionState is all that the gateway knows of a session, which is all that another member needs.
type sessionState struct {
	parts    map[string]*[]byte
	reported map[string]string // The last ParameterStatus of each name that the client was sent.
	key      relay.Key         // The one that the client was given.
	status   byte              // That of the last ReadyForQuery; 0 until the login is over.
	finished bool              // The member has ended the session, and said why.

	journal
	settles  int  // How many requests the next ReadyForQuery does.
	answered bool // The member has begun to answer the journal's first request.
	repeated bool // That has been sent to a second member.
	copying  bool
}

// pin says what the session has that cannot move, if anything.
func (s *sessionState) pin() []byte {
	body := s.parts[relay.PinPart]
	if body == nil {
		return nil
	}
	_, words := relay.SplitPart(*body)
	return words
}

func (s *sessionState) movable() bool {
	return s.status == 'I' && s.empty() && !s.finished && s.pin() == nil
}

// hear takes a member's messages, and returns in their place those that are for the client.
func (s *sessionState) hear(messages []byte) []byte {
	kept := 0
	for at := 0; at < len(messages); {
		message, _ := firstMessage(messages[at:])
		if s.note(message[0], message[relay.HeaderSize:]) {
			if kept != at {
				copy(messages[kept:], message)
			}
			kept += len(message)
		}
		at += len(message)
	}
	return messages[:kept]
}

// note takes one message from a member, and reports whether it is for the client.
func (s *sessionState) note(kind byte, body []byte) bool {
	s.answered = true
	switch {
	case kind == 'Z' && len(body) == 1:
		if s.settle(s.settles); s.settles > 0 {
			s.repeated = false
		}
		s.status, s.settles, s.answered, s.copying = body[0], 1, false, false
	case kind == relay.PartMessage:
		s.keepPart(body)
		return false
	case kind == relay.CountMessage && len(body) == 4:
		s.settles = int(binary.BigEndian.Uint32(body))
		return false
	case kind == 'G':
		s.copying = true
	case kind == 'E':
		s.finished = s.finished || bytes.HasPrefix(body, []byte("SFATAL\x00"))
	case kind == 'S':
		s.report(body)
	case kind == 'K' && len(body) == 8:
		s.key = relay.Key{PID: binary.BigEndian.Uint32(body), Secret: [4]byte(body[4:])}
	}
	return true
}

// keepPart reuses memory, since the unnamed statement may change with each request.
func (s *sessionState) keepPart(body []byte) {
	name, value := relay.SplitPart(body)
	switch kept := s.parts[string(name)]; {
	case len(value) == 0:
		delete(s.parts, string(name))
	case kept != nil && cap(*kept) <= max(smallBuffer, 2*len(body)):
		*kept = append((*kept)[:0], body...)
	default:
		s.parts[string(name)] = new(bytes.Clone(body))
	}
}

// report takes the body of a ParameterStatus, and reports whether it is news to the client.
func (s *sessionState) report(body []byte) bool {
	name, value := relay.SplitPart(body)
	news := s.reported[string(name)] != string(value)
	s.reported[string(name)] = string(value)
	return news
}

// resume returns what another member needs. It shares no memory with the state.
func (s *sessionState) resume() *relay.Resume {
	r := &relay.Resume{Status: s.status, Unanswered: bytes.Clone(s.messages()), Repeatable: !s.answered && !s.repeated, Copying: s.copying}
	for _, name := range slices.Sorted(maps.Keys(s.parts)) {
		r.Parts = append(r.Parts, bytes.Clone(*s.parts[name]))
	}
	return r
}

// resumed takes what a member has said on resuming the session, and returns what the client must hear of it.
func (s *sessionState) resumed(w *welcome) (news []byte) {
	for _, body := range w.parts {
		s.keepPart(body)
	}
	for _, body := range w.reported {
		if s.report(body) {
			news = relay.Append(news, 'S', body)
		}
	}
	s.status, s.settles, s.repeated, s.answered, s.copying = w.status, 1, w.Repeats, w.MidRequest, false
	if !w.Repeats {
		s.journal = journal{}
	}
	if w.MidRequest {
		s.mark('H')
	}
	return append(news, w.Answers...)
}
