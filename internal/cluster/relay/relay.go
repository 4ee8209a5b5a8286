// Package relay is the protocol between a gateway and a member, on the member's SQL port.
//
// A link starts with a handshake in which both prove the cluster secret and agree on a version.
// The gateway then states its [Purpose]. A session's link goes on in PostgreSQL's protocol, with
// a few more messages from the member, which the gateway keeps from the client.
package relay

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/netip"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The kinds of message that this protocol adds.
const (
	// NoteMessage holds JSON. Its place says of what type.
	NoteMessage = 'g'
	// PartMessage holds a name, a NUL and that part of the session's state, which is empty if it has gone.
	PartMessage = 'x'
	// CountMessage holds, in 32 bits, how many requests the next ReadyForQuery settles, if that is not 1.
	CountMessage = 'y'
	// GapMessage stands in [Resume.Unanswered] for messages that the gateway had no room to keep.
	GapMessage = '?'
)

// PinPart names the one part that a gateway reads: what the session has that cannot move, in words.
const PinPart = "pin"

// ReportPace is how often a member sends a [Report] to a gateway that watches it.
const ReportPace = 250 * time.Millisecond

// HeaderSize is that of a message's kind and length.
const HeaderSize = 5

// Purpose says what a link is for. With no field set, it is for reports.
type Purpose struct {
	Cancel *Key    `json:",omitempty"`
	Client *Client `json:",omitempty"` // Its startup message follows, unless it resumes.
	Resume *Resume `json:",omitempty"`
}

// Key is what cancels a session's statement.
type Key struct {
	PID    uint32
	Secret [4]byte
}

// Client describes a client's connection to the gateway.
type Client struct {
	Address, Gateway netip.AddrPort
	Version, Cipher  string // Of TLS; empty without it.
	Certificate      []byte // The one that the client was shown, to which it may bind its login.
}

// Resume is a session that another member has served.
type Resume struct {
	Parts  [][]byte // The latest body of each [PartMessage].
	Status byte     // That of the last ReadyForQuery.
	// Unanswered is what the client has sent since the last request that was settled, but for COPY's data.
	Unanswered []byte
	Repeatable bool // The client has heard nothing of those, and they have been sent only once.
	Copying    bool // The first of them has asked for COPY's data.
}

// Resumed is a member's answer to [Resume]. A ReadyForQuery follows, which is not for the client.
type Resumed struct {
	Key Key
	// Repeats says that the member runs the unanswered requests. Otherwise Answers holds their errors,
	// and MidRequest says that the client has yet to end the last.
	Repeats    bool
	Answers    []byte
	MidRequest bool
}

// Report is a member's view of the cluster.
type Report struct {
	Self   member.ID
	Tenure uint64
	Status member.Status
}

// EndsRequest reports whether a client's message of this kind is answered by ReadyForQuery.
func EndsRequest(kind byte) bool { return kind == 'Q' || kind == 'S' || kind == 'F' }

// Size returns that of the whole message that data starts with. It needs only the header.
func Size(data []byte) int { return 1 + int(binary.BigEndian.Uint32(data[1:])) }

// Append appends a message.
func Append(dst []byte, kind byte, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(append(dst, kind), uint32(len(body)+HeaderSize-1)), body...)
}

// SplitPart reads the body of a [PartMessage].
func SplitPart(body []byte) (name, value []byte) {
	name, value, _ = bytes.Cut(body, []byte{0})
	return name, value
}

// AppendNote appends a [NoteMessage].
func AppendNote(dst []byte, note any) []byte {
	body, _ := json.Marshal(note) // The types of this package cannot fail.
	return Append(dst, NoteMessage, body)
}

// WriteNote sends a [NoteMessage].
func WriteNote(w io.Writer, note any) error {
	_, err := w.Write(AppendNote(nil, note))
	return err
}

var errMalformed = sqlerr.New(sqlerr.ProtocolViolation, "a message between a gateway and a member is malformed")

// ReadNote reads a [NoteMessage] of at most limit bytes, and nothing beyond it. It returns the error that came in its place.
func ReadNote(r io.Reader, limit int, note any) error {
	var header [HeaderSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	size := Size(header[:]) - HeaderSize
	if size < 0 || size > limit {
		return errMalformed
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return err
	}
	if header[0] == 'E' {
		return ErrorOf(body)
	}
	if header[0] != NoteMessage || json.Unmarshal(body, note) != nil {
		return errMalformed
	}
	return nil
}

// ErrorOf reads the body of an ErrorResponse.
func ErrorOf(body []byte) *sqlerr.Error {
	var m pgproto3.ErrorResponse
	if m.Decode(body) != nil {
		return errMalformed
	}
	return &sqlerr.Error{Code: sqlerr.Code(m.Code), Message: m.Message, Detail: m.Detail, Hint: m.Hint}
}
