// Package audit keeps the record of logins, refusals, grants and definitions.
//
// An event that describes a change is part of the change's transaction, so one is durable exactly when
// the other is. Other events are written in batches, and a crash loses those of the last moment.
//
// Changes of access, other changes, logins and refusals are four logs in BFS, so that no flood of one kind
// can push out another. Each is bounded by age and, but for the first, by count. An entry is
//
//	version (1 byte) | an Event as JSON
package audit

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

const formatVersion = 1

// The kinds of event that are not named after a statement.
const (
	Login        = "LOGIN"
	LoginFailed  = "LOGIN FAILED"  // The user is unknown, or the password wrong or expired.
	LoginRefused = "LOGIN REFUSED" // For any other reason.
	Refused      = "REFUSED"       // A statement lacked a privilege.
	Lost         = "EVENTS LOST"   // They came faster than they could be written or kept. Object is their number.
)

// Event is one line of the record.
type Event struct {
	Time      time.Time   `json:"time"`
	User      string      `json:"user,omitempty"` // Who logged in.
	UserID    schema.ID   `json:"userID,omitempty"`
	Role      string      `json:"role,omitempty"` // Whose rights were in force.
	Database  string      `json:"database,omitempty"`
	Client    string      `json:"client,omitempty"`
	Kind      string      `json:"kind"` // A command tag, such as GRANT, or one of the constants.
	Object    string      `json:"object,omitempty"`
	Statement string      `json:"statement,omitempty"`
	SQLState  sqlerr.Code `json:"sqlState,omitempty"` // Empty for a success.
}

var (
	stem                      = bfs.NewKey(bfs.SystemSpace, 0).Text("audit")
	changes, logins, refusals = stem.Text("changes"), stem.Text("logins"), stem.Text("refusals")
	access                    = stem.Text("access")
	logs                      = []bfs.Key{access, changes, logins, refusals}
)

// Record makes an event part of a transaction.
func Record(tx *txn.Txn, e Event) { tx.Append(changes, e.encode()) }

// MaxAccessStatement is the most bytes that the statement of an event for [RecordAccess] may have.
const MaxAccessStatement = 256 << 10

// RecordAccess is [Record] for a change of who may do what. No number of later events pushes it out.
func RecordAccess(tx *txn.Txn, e Event) { tx.Append(access, e.encode()) }

func (e Event) encode() []byte {
	e.Time = e.Time.UTC()
	text, _ := json.Marshal(e) // It has only strings, a number and a time of the present era.
	return append([]byte{formatVersion}, text...)
}

func decode(entry []byte) (e Event, err error) {
	if len(entry) > 0 && entry[0] > formatVersion {
		return e, sqlerr.Unsupported("an audit record in format %d", entry[0])
	}
	if len(entry) == 0 || json.Unmarshal(entry[1:], &e) != nil {
		return e, sqlerr.New(sqlerr.DataCorrupted, "an audit record is damaged")
	}
	return e, nil
}

// read returns the events that pass a test, oldest first.
func read(r txn.Reader, wanted func(*Event) bool) (events []Event, _ error) {
	for _, log := range logs {
		err := r.ReadLog(log, 0, func(_ txn.Timestamp, entry []byte) error {
			e, err := decode(entry)
			if err == nil && wanted(&e) {
				events = append(events, e)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	return events, nil
}
