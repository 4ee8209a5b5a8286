//go:build interop

package faults

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarn-db/tarn/internal/cli"
	"github.com/tarn-db/tarn/internal/server"
	_ "github.com/tarn-db/tarn/internal/storage/remote/clouds" // For S3.
)

const (
	// machineVariable names the file that holds a member's [machine].
	machineVariable = "TARN_TEST_MACHINE"
	// dumpName is that of a file beside it, whose coming makes the member print its stacks.
	dumpName        = "dump"
	binaryVariable  = "TARN_TEST_BINARY"
	machineInterval = 20 * time.Millisecond
)

// TestMain makes this program a member when the campaign starts it as one. So the real binary needs no hook for faults.
func TestMain(m *testing.M) {
	if path := os.Getenv(machineVariable); path != "" {
		os.Exit(serveOn(path))
	}
	m.Run()
}

// machine is the state of the hardware under a member. The campaign writes it to a file, which the member watches.
type machine struct {
	Skew time.Duration // Of the wall clock.
	Disk space
	// SkipsSyncs breaks the commit path, to test the campaign itself: a commit is acknowledged while it is only in memory.
	SkipsSyncs bool
}

func (m machine) save(path string) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func loadMachine(path string) *machine {
	var m machine
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	if err != nil {
		log.Fatal(err)
	}
	return &m
}

func serveOn(path string) int {
	var current atomic.Pointer[machine]
	current.Store(loadMachine(path))
	go func(campaign int) {
		dump := sync.OnceValue(func() error { return pprof.Lookup("goroutine").WriteTo(os.Stderr, 1) })
		for range time.Tick(machineInterval) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), dumpName)); err == nil && dump() != nil {
				log.Fatal(dump())
			}
			if current.Store(loadMachine(path)); os.Getppid() != campaign {
				log.Fatal("the campaign has gone")
			}
		}
	}(os.Getppid())
	return cli.Main(func(cfg *server.Config) {
		cfg.Executable = os.Getenv(binaryVariable) // For workers.
		cfg.RowFiles = &disk{FS: vfs.Default, machine: current.Load}
		cfg.Cluster.Wall = func() time.Time { return time.Now().Add(current.Load().Skew) }
	})
}
