//go:build interop

package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
	"github.com/tarn-db/tarn/test/stores"
)

// patience is how long anything may take that must happen. It is far more than an idle machine needs.
const patience = time.Minute

// testbed is a cluster, and the network, machines and object store under it.
type testbed struct {
	*process.Cluster
	network  *network
	store    *stores.Store // Nil if the objects are in a folder.
	machines []machine
}

// newTestbed starts a cluster, whose logs go into the folder evidence.
func newTestbed(t *testing.T, c campaign, evidence string) *testbed {
	process.Peer(t, binaryVariable)
	self, err := os.Executable()
	require.NoError(t, err)
	life, stop := context.WithCancel(context.Background())
	b := &testbed{network: newNetwork(life), Cluster: &process.Cluster{
		Executable: self, Dir: t.TempDir(), Flags: []string{"--memory", "2GB", "--rebuild-after", c.rebuildAfter.String()},
	}}
	t.Cleanup(func() {
		stop()
		b.network.running.Wait()
	})
	var environment []string
	if c.s3 {
		b.store, err = stores.Start(t.Context(), "s3", process.Peer(t, "TARN_TEST_PEERS"), t.TempDir())
		require.NoError(t, err)
		t.Cleanup(b.store.Stop)
		b.Flags = append(b.Flags, "--object-store", b.store.Prefix("tarn"))
		for name, value := range b.store.Environment() {
			environment = append(environment, name+"="+value)
		}
	}
	b.Prepare = func(m *process.Member) (err error) {
		i := len(b.machines)
		log, err := os.Create(filepath.Join(evidence, fmt.Sprintf("member%d.log", i)))
		if err != nil {
			return err
		}
		m.Output, m.Env = log, slices.Concat(m.Env, environment, []string{machineVariable + "=" + b.machinePath(i)})
		b.machines = append(b.machines, machine{})
		m.Advertise, err = b.network.attach(m.PeerListen)
		return errors.Join(err, b.saveMachine(i))
	}
	t.Cleanup(func() {
		for _, m := range b.Members {
			m.Kill()
			require.NoError(t, m.Output.(*os.File).Close())
		}
		require.NoError(t, b.Close())
	})
	require.NoError(t, b.Start(c.members))
	return b
}

func (b *testbed) machinePath(member int) string {
	return filepath.Join(b.Dir, fmt.Sprint("machine", member))
}

func (b *testbed) saveMachine(member int) error {
	return b.machines[member].save(b.machinePath(member))
}

var panicked = regexp.MustCompile(`(?m)^(panic|fatal error): |goroutine \d+ \[running\]`)

// checkAlive fails if a member has ended by itself, or has survived a panic.
func (b *testbed) checkAlive() error {
	for i, m := range b.Members {
		if log := m.Log(); !m.Running() || panicked.MatchString(log) {
			const shown = 4000
			start := max(len(log)-shown, 0)
			if at := panicked.FindStringIndex(log); at != nil {
				start = max(at[0]-shown/4, 0)
			}
			return fmt.Errorf("member %d crashed:\n%s", i, log[start:min(start+shown, len(log))])
		}
	}
	return nil
}

// insist runs work on a new connection to a member, again and again while it fails as faults may make it.
func (b *testbed) insist(member int, what string, work func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var last error
	for ; ctx.Err() == nil && b.Members[member].Running(); time.Sleep(retryPause) {
		conn, err := pgx.Connect(ctx, b.Members[member].URL("tarn"))
		if err == nil {
			err = work(ctx, conn)
			conn.Close(ctx)
		}
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if code := process.SQLState(err); code != "" && !slices.Contains(everyFaultsCodes(), code) {
			break
		}
	}
	if last == nil || !b.Members[member].Running() {
		return b.checkAlive()
	}
	return fmt.Errorf("member %d could not %s: %w", member, what, last)
}

func (b *testbed) insistOn(member int, what, sql string) error {
	return b.insist(member, what, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sql)
		return err
	})
}

// pulseTable has, for each member, enough rows to be on every AMP.
const pulseTable = `
	create table if not exists pulse (id int primary key, beats int);
	insert into pulse select id, 0 from generate_series(0, 499) id on conflict do nothing`

// awaitWrites returns when each of some members has committed a write.
func (b *testbed) awaitWrites(members []int) error {
	errs := make(chan error)
	for _, i := range members {
		go func() {
			errs <- b.insistOn(i, "write", fmt.Sprintf("update pulse set beats = beats + 1 where id between %d and %d", 100*i, 100*i+49))
		}()
	}
	var err error
	for range members {
		err = errors.Join(err, <-errs)
	}
	return err
}

// except returns all members but some.
func (b *testbed) except(some ...int) (others []int) {
	for i := range b.Members {
		if !slices.Contains(some, i) {
			others = append(others, i)
		}
	}
	return others
}

// survey asks a member who leads, and whether all are up and each AMP has two copies. It can wait for that.
func (b *testbed) survey(member int, wait bool) (leader int, settled bool, err error) {
	err = b.insist(member, "find a leader, or see the cluster settle", func(ctx context.Context, conn *pgx.Conn) (err error) {
		for ; ; time.Sleep(4 * retryPause) {
			leader, err = b.SettledLeader(ctx, conn)
			if settled = err == nil; !errors.Is(err, process.ErrUnsettled) {
				return err
			} else if leader >= 0 && !wait {
				return nil
			}
		}
	})
	return leader, settled, err
}

// dumpStacks has each member log what it is doing.
func (b *testbed) dumpStacks() {
	if os.WriteFile(filepath.Join(b.Dir, dumpName), nil, 0o600) == nil {
		time.Sleep(25 * machineInterval)
	}
}
