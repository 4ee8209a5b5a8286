package history

import (
	"fmt"
)

// Transfer moves money between two accounts, which open with none, and makes an entry in the ledger for each.
type Transfer struct {
	Call
	ID, From, To, Amount int
}

func (t Transfer) String() string {
	return fmt.Sprintf("transfer %d of %d from %d to %d, %v", t.ID, t.Amount, t.From, t.To, t.Call)
}

// Audit is one snapshot's balances, and its ledger's sums, by account.
type Audit struct {
	Call
	Balances, Sums map[int]int
}

// Entry is a row of the ledger. Its serial number comes from a sequence.
type Entry struct{ Serial, Transfer, Account, Amount int }

// CheckBank tests that every snapshot balances, and that the final ledger has just the transfers that it should.
func CheckBank(transfers []Transfer, audits []Audit, balances map[int]int, ledger []Entry) []Anomaly {
	var f findings
	final, serials, entries := Audit{Balances: balances, Sums: map[int]int{}}, map[int]bool{}, map[Entry]bool{}
	for _, entry := range ledger {
		content := Entry{Transfer: entry.Transfer, Account: entry.Account, Amount: entry.Amount}
		if serials[entry.Serial] || entries[content] {
			f.add(Garbage, "the ledger repeats %+v, or its number", entry)
		}
		serials[entry.Serial], entries[content] = true, true
		final.Sums[entry.Account] += entry.Amount
	}
	for _, t := range transfers {
		before := len(entries)
		delete(entries, Entry{Transfer: t.ID, Account: t.From, Amount: -t.Amount})
		delete(entries, Entry{Transfer: t.ID, Account: t.To, Amount: t.Amount})
		f.checkFate(t, t.Outcome, before-len(entries), 2)
	}
	for entry := range entries {
		f.add(Garbage, "nobody made the entry %+v", entry)
	}
	for _, audit := range audits {
		if !audit.balanced(len(balances)) {
			f.add(Unbalanced, "balances %v and sums %v, %v", audit.Balances, audit.Sums, audit.Call)
		}
	}
	if !final.balanced(len(balances)) {
		f.add(Unbalanced, "final balances %v and sums %v", final.Balances, final.Sums)
	}
	return f.anomalies
}

func (a Audit) balanced(accounts int) bool {
	total := 0
	for account, balance := range a.Balances {
		if total += balance; balance != a.Sums[account] {
			return false
		}
	}
	return total == 0 && len(a.Balances) == accounts
}
