// Package spool holds the rows that pass between steps.
package spool

// Spool is a sequence of batches.
type Spool struct{}
