// Package tier is what the rules of workloads and the executors share: how a
// request is to be run, and what it has used. It depends on neither.
package tier

import (
	"context"
	"time"
)

// Tier is a level of priority.
type Tier uint8

// The tiers. Work that belongs to no request runs as Medium, unless it is marked as background.
const (
	Medium Tier = iota
	Tactical
	SLG
	Top
	High
	Low
)

// Class is how a request's steps are run.
type Class struct {
	Tier     Tier   `json:"tier"`
	Workload uint64 `json:"workload"` // The requests of one workload divide its shares.
	// CPUShare is the percentage that an SLG workload gets of what tactical work leaves.
	CPUShare int `json:"cpuShare,omitempty"`
	// MemoryShare is the most of a node's memory, as a percentage, that the workload is granted at once; 0 for all.
	MemoryShare int `json:"memoryShare,omitempty"`
}

// Use is an amount of work.
type Use struct {
	CPU   time.Duration `json:"cpu,omitempty"`
	IO    int64         `json:"io,omitempty"`    // Bytes read or written, whether or not a cache had them.
	Spool int64         `json:"spool,omitempty"` // Bytes of rows kept for later, and of spill.
}

// Primary names the coordinator and its own node to an [Account].
const Primary = ""

// Account follows one request wherever it runs. It is safe for concurrent use.
type Account interface {
	// Class returns the request's present class on a node.
	Class(node string) Class
	// Charge adds to what the request has used on a node. An executor calls it about
	// every 10 ms while it works, and as it ends. A charge may change the class, on that
	// node or on all, and may cancel the request's context, whose cause is then the error.
	Charge(node string, more Use)
}

// Key is that of a context's [Account].
type Key struct{}

// AccountOf returns the account of the request that ctx belongs to, or nil.
func AccountOf(ctx context.Context) Account {
	account, _ := ctx.Value(Key{}).(Account)
	return account
}
