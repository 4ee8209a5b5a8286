package history

import (
	"fmt"
	"slices"
)

// Step appends a positive number to the list at a key or, if Append is 0, reads the list.
type Step struct {
	Key    string
	Append int   `json:",omitempty"`
	Read   []int `json:",omitempty"`
}

func (s Step) String() string {
	if s.Append != 0 {
		return fmt.Sprintf("(append %s %d)", s.Key, s.Append)
	}
	return fmt.Sprintf("(read %s %v)", s.Key, s.Read)
}

// ListTxn is a transaction over lists. It has the appends that were sent, and the reads that were answered.
type ListTxn struct {
	Call
	Steps []Step
}

func (t ListTxn) String() string { return fmt.Sprint(t.Steps, " ", t.Call) }

// CheckLists tests for snapshot isolation that respects real time, by the method of Kingsbury and Alvaro's Elle.
//
// A final list is the order of its key's versions, and a read is a prefix of it. That gives every
// dependency between transactions. One that did not commit still counts as a reader.
func CheckLists(txns []ListTxn, final map[string][]int) []Anomaly {
	c := &listChecker{txns: txns, final: final, writes: map[element]write{}, present: make([]int, len(txns)), graph: newGraph(len(txns))}
	written := c.indexWrites()
	for key, list := range final {
		c.orderWrites(key, list)
	}
	for i, txn := range txns {
		c.checkFate(txn, txn.Outcome, c.present[i], written[i])
		c.checkReads(i)
	}
	c.graph.orderInTime(func(i int) (call Call, ended bool) {
		return txns[i].Call, txns[i].Outcome != Unknown || c.present[i] == 0
	})
	if kind, evidence := c.graph.forbiddenCycle(func(i int) string { return txns[i].String() }); kind != "" {
		c.add(kind, "%s", evidence)
	}
	return c.anomalies
}

type element struct {
	key   string
	value int
}

type write struct {
	txn  int
	last bool // Of its transaction's on that key.
}

type listChecker struct {
	findings
	txns    []ListTxn
	final   map[string][]int
	writes  map[element]write
	present []int // How many of each transaction's appends are in the final state.
	graph   *graph
}

// indexWrites returns the number of each transaction's appends.
func (c *listChecker) indexWrites() []int {
	written := make([]int, len(c.txns))
	for i, txn := range c.txns {
		later := map[string]bool{}
		for _, step := range slices.Backward(txn.Steps) {
			if step.Append != 0 {
				c.writes[element{step.Key, step.Append}] = write{txn: i, last: !later[step.Key]}
				later[step.Key] = true
				written[i]++
			}
		}
	}
	return written
}

func (c *listChecker) orderWrites(key string, list []int) {
	previous := -1
	for at, value := range list {
		w, known := c.writes[element{key, value}]
		if !known || slices.Contains(list[:at], value) {
			c.add(Garbage, "%s ends as %v, with %d", key, list, value)
			continue
		}
		if c.present[w.txn]++; previous >= 0 {
			c.graph.depend(previous, w.txn, overwrote)
		}
		previous = w.txn
	}
}

func (c *listChecker) checkReads(i int) {
	own := map[string][]int{}
	for _, step := range c.txns[i].Steps {
		if step.Append != 0 {
			own[step.Key] = append(own[step.Key], step.Append)
			continue
		}
		others := len(step.Read) - len(own[step.Key])
		if others < 0 || !slices.Equal(step.Read[others:], own[step.Key]) {
			c.add(OwnWrites, "%v", c.txns[i])
			continue
		}
		c.checkSnapshot(i, step.Key, step.Read[:others])
	}
}

// checkSnapshot takes what a transaction read of others' appends to a key.
func (c *listChecker) checkSnapshot(i int, key string, seen []int) {
	reader, final := c.txns[i], c.final[key]
	var newest write
	for _, value := range seen {
		var known bool
		switch newest, known = c.writes[element{key, value}]; {
		case !known:
			c.add(Garbage, "%d was read by %v", value, reader)
			return
		case newest.txn == i:
			c.add(OwnWrites, "%v", reader)
			return
		case c.txns[newest.txn].Outcome == Failed:
			c.add(AbortedRead, "%v saw %v", reader, c.txns[newest.txn])
			return
		}
	}
	if len(seen) > len(final) || !slices.Equal(seen, final[:len(seen)]) {
		c.add(Diverged, "%s ends as %v, after %v", key, final, reader)
		return
	}
	if len(seen) > 0 {
		if c.graph.depend(newest.txn, i, saw); !newest.last {
			c.add(IntermediateRead, "%v saw part of %v", reader, c.txns[newest.txn])
		}
	}
	if len(seen) == len(final) {
		return
	}
	if next, known := c.writes[element{key, final[len(seen)]}]; known && next.txn != i {
		c.graph.depend(i, next.txn, missed)
		if c.present[i] > 0 && slices.ContainsFunc(reader.Steps, func(s Step) bool { return s.Key == key && s.Append != 0 }) {
			c.add(LostUpdate, "%v came between the read and the write of %v", c.txns[next.txn], reader)
		}
	}
}
