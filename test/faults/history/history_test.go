package history

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func kinds(anomalies []Anomaly) (found []Kind) {
	for _, a := range anomalies {
		found = append(found, a.Kind)
	}
	return found
}

func digits(text string) (list []int) {
	for _, digit := range text {
		list = append(list, int(digit-'0'))
	}
	return list
}

// parseCalls reads calls that | separates, each as words. The word "failed" or "unknown" gives an outcome.
// All calls overlap, except that one which starts with "then" follows those before it.
func parseCalls(text string, each func(Call, []string)) {
	var now time.Duration
	for line := range strings.SplitSeq(text, "|") {
		words := strings.Fields(line)
		if words[0] == "then" {
			now, words = now+2, words[1:]
		}
		call := Call{Start: now, End: now + 1, Outcome: Committed}
		if outcome := Outcome(words[0]); outcome == Failed || outcome == Unknown {
			call.Outcome, words = outcome, words[1:]
		}
		each(call, words)
	}
}

// In a history of lists, x+1 appends 1 to x, and x=12 reads [1 2].
func TestLists(t *testing.T) {
	for _, c := range []struct {
		name, calls, final string
		want               []Kind
	}{
		{"serial", "x+1 x=1 | then x=1 x+2 x+3 y+4 | then x=123 y=4", "x=123 y=4", nil},
		{"write skew is allowed", "x= y+1 | y= x+2", "x=2 y=1", nil},
		{"so is the read-only anomaly", "x= y= x+1 | y= y+2 | x= y=2", "x=1 y=2", nil},
		{"an unknown commit may come late", "unknown x+1 | then x= | then x=1", "x=1", nil},
		{"or never", "unknown x= x+1 x=1 | x+2", "x=2", nil},
		{"a failure may have lost a race", "failed x= x+1 | x= x+2", "x=2", nil},
		{"lost commit", "x+1 | then x+2", "x=2", []Kind{LostCommit}},
		{"half of an unknown commit", "unknown x+1 y+2", "x=1", []Kind{PartialCommit}},
		{"a failed commit stays", "failed x+1", "x=1", []Kind{AbortedRead}},
		{"a failed commit shows for a time", "failed x+1 | x=1", "x=", []Kind{AbortedRead}},
		{"an unknown commit shows for a time", "unknown x+1 | x=1", "x=", []Kind{Diverged}},
		{"applied twice", "x+1", "x=11", []Kind{Garbage}},
		{"never written", "x=7", "x=", []Kind{Garbage}},
		{"two pasts", "x+1 | x+2 | x=21", "x=12", []Kind{Diverged}},
		{"own write missed", "x+1 x=", "x=1", []Kind{OwnWrites}},
		{"own write foreseen", "x=1 x+1", "x=1", []Kind{OwnWrites}},
		{"write cycle", "x+1 y+2 | x+3 y+4", "x=13 y=42", []Kind{WriteCycle}},
		{"intermediate read", "x+1 x+2 | x=1", "x=12", []Kind{IntermediateRead, ReadSkew}},
		{"circular flow", "x+1 y=2 | y+2 x=1", "x=1 y=2", []Kind{CircularFlow}},
		{"read skew", "x+1 y+2 | x= y=2", "x=1 y=2", []Kind{ReadSkew}},
		{"read skew in a failure", "x+1 y+2 | failed x= y=2", "x=1 y=2", []Kind{ReadSkew}},
		{"unrepeatable read", "x+1 | x= x=1", "x=1", []Kind{ReadSkew}},
		{"lost update", "x= x+1 | x= x+2", "x=12", []Kind{LostUpdate, ReadSkew}},
		{"long fork", "x+1 | y+2 | x=1 y= | x= y=2", "x=1 y=2", []Kind{LongFork}},
		{"stale read", "x+1 | then y+2 | then x=", "x=1 y=2", []Kind{RealTime}},
		{"a read goes back", "unknown x+1 | x=1 | then x=", "x=1", []Kind{RealTime}},
		{"writes out of order", "x+1 | then x+2", "x=21", []Kind{RealTime}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var txns []ListTxn
			parseCalls(c.calls, func(call Call, words []string) {
				txn := ListTxn{Call: call}
				for _, word := range words {
					step := Step{Key: word[:1], Read: digits(word[2:])}
					if word[1] == '+' {
						step.Append, step.Read = step.Read[0], nil
					}
					txn.Steps = append(txn.Steps, step)
				}
				txns = append(txns, txn)
			})
			final := map[string][]int{}
			for word := range strings.FieldsSeq(c.final) {
				final[word[:1]] = digits(word[2:])
			}
			require.Equal(t, c.want, kinds(CheckLists(txns, final)))
		})
	}
}

// "swap 1 2" set 2 in place of 1, and "miss 1 2" tried to.
func TestRegisters(t *testing.T) {
	for _, c := range []struct {
		name, calls string
		final       int
		legal       bool
	}{
		{"serial", "read 0 | then write 1 | then swap 1 2 | then miss 1 3", 2, true},
		{"overlapping", "write 1 | write 2 | read 0 | read 2", 1, true},
		{"an unknown write may come late", "unknown write 1 | then write 2 | then read 2", 1, true},
		{"or never", "unknown write 1 | unknown miss 0 2 | unknown read 9", 0, true},
		{"an unknown swap may succeed", "unknown miss 0 2", 2, true},
		{"but only on its value", "unknown miss 1 2", 2, false},
		{"stale read", "write 1 | then read 0", 1, false},
		{"a read goes back", "unknown write 1 | read 1 | then read 0", 1, false},
		{"lost write", "write 1", 0, false},
		{"a failed write shows", "failed write 1", 1, false},
		{"two swaps of one value", "swap 0 1 | swap 0 2", 2, false},
		{"a swap misses its value", "write 1 | then miss 1 2", 1, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			var calls []RegisterCall
			parseCalls(c.calls, func(call Call, words []string) {
				r := RegisterCall{Call: call, Key: "x", Action: Action(words[0]), Value: digits(words[len(words)-1])[0]}
				if len(words) == 3 {
					r.Action, r.Old, r.Swapped = Swap, digits(words[1])[0], words[0] == "swap"
				}
				calls = append(calls, r)
			})
			found := kinds(CheckRegisters(calls, map[string]int{"x": c.final}))
			if c.legal {
				require.Empty(t, found)
			} else {
				require.Equal(t, []Kind{NotLinearizable}, found)
			}
		})
	}
}

func TestBank(t *testing.T) {
	paid, unpaid := map[int]int{1: -5, 2: 5}, map[int]int{1: 0, 2: 0}
	entries := []Entry{{1, 7, 1, -5}, {2, 7, 2, 5}}
	for i, c := range []struct {
		outcome  Outcome
		audits   []Audit
		balances map[int]int
		ledger   []Entry
		want     []Kind
	}{
		{Committed, []Audit{{Balances: unpaid}, {Balances: paid, Sums: paid}}, paid, entries, nil},
		{Unknown, nil, paid, entries, nil},
		{Unknown, nil, unpaid, nil, nil},
		{Committed, nil, unpaid, nil, []Kind{LostCommit}},
		{Failed, nil, paid, entries, []Kind{AbortedRead}},
		{Unknown, nil, paid, entries[:1], []Kind{PartialCommit, Unbalanced}},
		{Unknown, nil, paid, nil, []Kind{Unbalanced}},
		{Committed, nil, paid, []Entry{{1, 7, 1, -5}, {1, 7, 2, 5}}, []Kind{Garbage}},
		{Unknown, nil, unpaid, []Entry{{1, 8, 1, 0}}, []Kind{Garbage}},
		{Committed, []Audit{{Balances: paid, Sums: unpaid}}, paid, entries, []Kind{Unbalanced}},
		{Committed, []Audit{{Balances: map[int]int{1: -5, 2: 0}, Sums: map[int]int{1: -5}}}, paid, entries, []Kind{Unbalanced}},
		{Committed, []Audit{{Balances: map[int]int{1: 0}}}, paid, entries, []Kind{Unbalanced}},
	} {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			transfer := Transfer{Call: Call{Outcome: c.outcome}, ID: 7, From: 1, To: 2, Amount: 5}
			require.Equal(t, c.want, kinds(CheckBank([]Transfer{transfer}, c.audits, c.balances, c.ledger)))
		})
	}
}
