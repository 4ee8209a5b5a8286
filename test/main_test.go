// Package test checks the product from outside: the real binary, through real clients.
package test

import (
	"testing"

	"github.com/tarn-db/tarn/test/process"
)

// shared serves the tests that do not stop or harm their server.
var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

// Nearly every test here uses these.
var (
	connect     = process.Connect
	newDatabase = process.NewDatabase
	run         = process.Run
	printRows   = process.PrintRows
	sqlState    = process.SQLState
	peer        = process.Peer
)

// ownServer starts a server that the test may stop, kill and start again.
func ownServer(t *testing.T, flags ...string) *process.Server {
	t.Helper()
	return shared.Another(t, flags...)
}
