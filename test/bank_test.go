package test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/server"
	"github.com/tarn-db/tarn/internal/session"
)

// The bank keeps half of its accounts in each store, and a ledger in OFS. Indexes of each kind must follow.
const bankTables = `
	create table checking (id int primary key, balance bigint not null);
	create table savings (id int primary key, balance bigint not null) with (orientation = column);
	create table ledger (transfer text, payer int, payee int, amount int);
	create index on checking (balance);
	create join index entry as select transfer, amount from ledger primary index (transfer);
	create join index paid as select payer, sum(amount) total from ledger group by payer;
	insert into checking select g, 1000 from generate_series(0, 9) g;
	insert into savings select g, 1000 from generate_series(0, 9) g`

// bank moves money until its server is lost, and remembers each transfer that was acknowledged.
type bank struct {
	t            *testing.T
	rounds       int
	acknowledged sync.Map
	lost         atomic.Bool // Later acknowledgements come from a server that has, in effect, crashed.
}

// transferUntil runs clients, and calls crash after some number of their commits.
func (b *bank) transferUntil(url string, crash func()) {
	b.rounds++
	b.lost.Store(false)
	var clients sync.WaitGroup
	var commits atomic.Int64
	enough, wanted := make(chan struct{}), 10+rand.New(rand.NewPCG(*seed, uint64(b.rounds))).Int64N(30)
	stop := sync.OnceFunc(func() { close(enough) })
	for client := range 4 {
		conn, random := connect(b.t, url), rand.New(rand.NewPCG(*seed, uint64(b.rounds*10+client)))
		clients.Go(func() {
			defer stop()
			for n := 0; ; n++ {
				name := fmt.Sprintf("%d.%d.%d", b.rounds, client, n)
				_, err := conn.Exec(b.t.Context(), fmt.Sprintf(`
					update checking set balance = balance - %[4]d where id = %[2]d;
					update savings set balance = balance + %[4]d where id = %[3]d;
					insert into ledger values ('%[1]s', %[2]d, %[3]d, %[4]d)`, name, random.IntN(10), random.IntN(10), 1+random.IntN(50)))
				if b.lost.Load() {
					return
				} else if err != nil {
					b.t.Errorf("only the crash may fail a transfer: %v", err)
					return
				}
				if b.acknowledged.Store(name, nil); commits.Add(1) == wanted {
					stop()
				} else if n%10 == 9 {
					_, _ = conn.Exec(b.t.Context(), "vacuum savings, ledger") // The crash may come in a merge.
				}
			}
		})
	}
	<-enough
	b.lost.Store(true)
	crash()
	clients.Wait()
}

func (b *bank) audit(url string) {
	conn := connect(b.t, url)
	require.Equal(b.t, "20000", run(b.t, conn, "select (select sum(balance) from checking) + (select sum(balance) from savings)"))
	require.Equal(b.t, "0|0|10", run(b.t, conn, `select
		(select count(*) from checking left join (select payer, sum(amount) s from ledger group by payer) l on payer = id where balance + coalesce(s, 0) <> 1000),
		(select count(*) from savings left join (select payee, sum(amount) s from ledger group by payee) l on payee = id where balance - coalesce(s, 0) <> 1000),
		(select count(*) from checking where balance <= 1000)`))
	b.acknowledged.Range(func(name, _ any) bool {
		require.Equal(b.t, "1", run(b.t, conn, fmt.Sprintf("select count(amount) from ledger where transfer = '%s'", name)), name)
		return true
	})
}

func TestBankSurvivesKilling(t *testing.T) {
	t.Parallel()
	s, b := ownServer(t), &bank{t: t}
	run(t, connect(t, s.URL("tarn")), bankTables)
	for range *crashes {
		b.transferUntil(s.URL("tarn"), s.Kill)
		require.NoError(t, s.Start())
		b.audit(s.URL("tarn"))
	}
}

// serveOn starts a server in this process, whose row store is on a file system of the test's.
func serveOn(t *testing.T, data string, files vfs.FS) (url string, stop func()) {
	s, err := server.Start(t.Context(), server.Config{
		Config: session.Config{
			DataDir: data, Executable: shared.Executable, Memory: 2 << 30, CacheSize: 1 << 30, RowFiles: files, Log: slog.New(slog.DiscardHandler),
		},
		Listen: "127.0.0.1:0", HTTP: "127.0.0.1:0", AdminPassword: "secret",
	})
	require.NoError(t, err)
	stop = sync.OnceFunc(func() { require.NoError(t, s.Close()) })
	t.Cleanup(stop)
	return fmt.Sprintf("postgres://admin:secret@%s/tarn?sslmode=disable", s.SQLAddress), stop
}

func TestBankSurvivesLosingUnsyncedWrites(t *testing.T) {
	t.Parallel()
	data, files, b := t.TempDir(), vfs.NewCrashableMem(), &bank{t: t}
	url, stop := serveOn(t, data, files)
	run(t, connect(t, url), bankTables)
	for round := range *crashes {
		b.transferUntil(url, func() {
			files = files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: round % 3 * 40, RNG: rand.New(rand.NewPCG(*seed, 0))})
			stop()
		})
		url, stop = serveOn(t, data, files)
		b.audit(url)
	}
}

// fillableDisk has no free space while full is set.
type fillableDisk struct {
	vfs.FS
	full atomic.Bool
}

func (d *fillableDisk) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	if d.full.Load() {
		return vfs.DiskUsage{}, nil
	}
	return d.FS.GetDiskUsage(path)
}

func TestFullDiskRefusesWritesAndServesReads(t *testing.T) {
	t.Parallel()
	disk := &fillableDisk{FS: vfs.Default}
	url, _ := serveOn(t, t.TempDir(), disk)
	conn := connect(t, url)
	run(t, conn, bankTables)
	writes := []string{"update checking set balance = balance + 0", "insert into ledger values ('none', 0, 0, 0)"}
	disk.full.Store(true)
	// The server looks at the disk from time to time, not at each commit.
	require.Eventually(t, func() bool { return outcomeOf(t.Context(), conn, writes[0]) == "53100" }, patience, 10*time.Millisecond)
	require.Equal(t, "53100", outcomeOf(t.Context(), conn, writes[1]))
	(&bank{t: t}).audit(url)
	disk.full.Store(false)
	for _, sql := range writes {
		require.Eventually(t, func() bool { return strings.Contains(outcomeOf(t.Context(), conn, sql), " 1") }, patience, 10*time.Millisecond)
	}
}
