package workproto

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

const (
	// LacksFunction takes a set's number and an id, which is not NULL.
	LacksFunction = "tarn_lacks"
	// MaxSetIDs bounds a set, which is in the worker's own memory and cannot spill.
	MaxSetIDs = 4 << 20
)

// IDSet is bigints that a worker gathers before a task's statements start. One field is set.
type IDSet struct {
	Query string // Of files that never change, so the worker may keep its result.
	Input string // The name of one of the task's.
}

// Number stands for the set in SQL. It follows from the set's source, so equal SQL means equal sets of files.
func (s IDSet) Number() int64 {
	sum := sha256.Sum256([]byte(s.Query + s.Input))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

// Lacks returns a condition that is true of an id outside the set.
func (s IDSet) Lacks(id string) string {
	return fmt.Sprintf("%s(%d::BIGINT, %s)", LacksFunction, s.Number(), id)
}
