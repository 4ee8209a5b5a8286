package history

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// Action is what a call does to a register.
type Action string

// The actions.
const (
	Read  Action = "read"
	Write Action = "write"
	Swap  Action = "compare-and-set"
)

// RegisterCall is one action on a register, which starts at 0.
type RegisterCall struct {
	Call
	Key     string
	Action  Action
	Value   int  // What it read, or set.
	Old     int  `json:",omitempty"` // What a Swap expected.
	Swapped bool `json:",omitempty"`
}

func (c RegisterCall) String() string {
	if c.Action == Swap {
		return fmt.Sprintf("%s %d to %d (%t) %v", c.Action, c.Old, c.Value, c.Swapped, c.Call)
	}
	return fmt.Sprintf("%s %d %v", c.Action, c.Value, c.Call)
}

const searchTimeout = time.Minute

var register = porcupine.Model{
	Init: func() any { return 0 },
	Step: func(state, input, _ any) (bool, any) {
		switch call := input.(RegisterCall); {
		case call.Action == Read:
			return state == call.Value, state
		case call.Action == Write:
			return true, call.Value
		case state == call.Old:
			return call.Swapped || call.Outcome == Unknown, call.Value
		default:
			return !call.Swapped || call.Outcome == Unknown, state
		}
	},
}

// CheckRegisters has Porcupine search for an order of each register's calls that respects real time and ends in its final value.
func CheckRegisters(calls []RegisterCall, final map[string]int) []Anomaly {
	byKey, end := map[string][]RegisterCall{}, time.Duration(0)
	for _, call := range calls {
		if end = max(end, call.End); call.Outcome == Committed || call.Outcome == Unknown && call.Action != Read {
			byKey[call.Key] = append(byKey[call.Key], call)
		}
	}
	var f findings
	for key, value := range final {
		byKey[key] = append(byKey[key], RegisterCall{Call: Call{Start: end + 1, End: end + 1, Outcome: Committed}, Action: Read, Value: value})
	}
	for key, calls := range byKey {
		if _, exists := final[key]; !exists {
			f.add(LostCommit, "the final state lacks %s", key)
		}
		f.checkRegister(key, calls)
	}
	return f.anomalies
}

func (f *findings) checkRegister(key string, calls []RegisterCall) {
	slices.SortFunc(calls, func(a, b RegisterCall) int { return cmp.Compare(a.Start, b.Start) })
	operations := make([]porcupine.Operation, len(calls))
	for i, call := range calls {
		operations[i] = porcupine.Operation{Input: call, Call: int64(call.Start), Return: int64(call.End)}
		if call.Outcome == Unknown { // One that never committed is placed after the final read.
			operations[i].Return = math.MaxInt64
		}
	}
	switch result, found := porcupine.CheckOperationsVerbose(register, operations, searchTimeout); result {
	case porcupine.Illegal:
		f.add(NotLinearizable, "%s, near%s", key, impasse(calls, found.PartialLinearizations()[0]))
	case porcupine.Unknown:
		f.add(Undecided, "%s has %d calls", key, len(calls))
	}
}

// impasse lists the calls around the first that the longest order found leaves out.
func impasse(calls []RegisterCall, orders [][]int) string {
	const around = 6
	var longest []int
	for _, order := range orders {
		if len(order) > len(longest) {
			longest = order
		}
	}
	first := 0
	for first < len(calls) && (slices.Contains(longest, first) || calls[first].Outcome == Unknown) {
		first++
	}
	var text strings.Builder
	for _, call := range calls[max(first-around, 0):min(first+around, len(calls))] {
		fmt.Fprint(&text, "\n\t", call)
	}
	return text.String()
}
