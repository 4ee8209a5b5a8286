package test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// together runs work on n connections at once. Meanwhile each of the chores is
// repeated on a connection of its own. None of them may fail.
func together(t *testing.T, url string, n int, work func(ctx context.Context, conn *pgx.Conn, client int) error, chores ...func(context.Context, *pgx.Conn) error) {
	t.Helper()
	var clients, background errgroup.Group
	working, done := context.WithCancel(t.Context())
	for _, chore := range chores {
		conn := connect(t, url)
		background.Go(func() (err error) {
			for err == nil && working.Err() == nil {
				err = chore(t.Context(), conn)
			}
			return err
		})
	}
	conns := make([]*pgx.Conn, n)
	for i := range conns {
		conns[i] = connect(t, url)
	}
	for i, conn := range conns {
		clients.Go(func() error { return work(t.Context(), conn, i) })
	}
	err := clients.Wait()
	done()
	require.NoError(t, background.Wait())
	require.NoError(t, err)
}

func mergeAndCompact(ctx context.Context, conn *pgx.Conn) error {
	if _, err := conn.Exec(ctx, "VACUUM t"); err != nil {
		return err
	}
	_, err := conn.Exec(ctx, "ALTER TABLE t REORGANIZE")
	return err
}

func TestTrickleInsertsLeaveFewFiles(t *testing.T) {
	t.Parallel()
	const clients, each = 32, 750 // More in all than the delta keeps before it is merged.
	s := ownServer(t)
	conn := connect(t, s.URL("tarn"))
	run(t, conn, "CREATE TABLE t (client int, n int)")
	together(t, s.URL("tarn"), clients, func(ctx context.Context, conn *pgx.Conn, client int) (err error) {
		for n := 0; n < each && err == nil; n++ {
			_, err = conn.Exec(ctx, "INSERT INTO t VALUES ($1, $2)", client, n)
		}
		return err
	})
	eventually(t, "the delta is merged unasked", func() bool { return run(t, conn, "SELECT objects > 0 FROM dbc.OFSTablesV") == "t" })
	require.Equal(t, fmt.Sprintf("%d|%[1]d", clients*each), run(t, conn, "SELECT count(*), count(DISTINCT client * 10000 + n) FROM t"))
	require.Less(t, len(objectFiles(s)), 50, "metadata included")
}

func TestTransfersKeepTheTotalDuringMaintenance(t *testing.T) {
	t.Parallel()
	const accounts, busy, clients, each = bulk, 8, 4, 15
	url := newDatabase(t, shared.URL("tarn"))
	conn := connect(t, url)
	run(t, conn, fmt.Sprintf("CREATE TABLE t AS SELECT id, 0 AS balance, 0 AS changes FROM generate_series(0, %d) id", accounts-1))
	transfer := func(ctx context.Context, conn *pgx.Conn, client int) (err error) {
		random := rand.New(rand.NewPCG(*seed, uint64(client)))
		isolation := []string{"READ COMMITTED", "REPEATABLE READ"}[client%2]
		for done := 0; done < each && err == nil; {
			// Rows are locked in order, so there is no deadlock.
			low, amount := random.IntN(busy), random.IntN(100)
			const change = "UPDATE t SET balance = balance + %d, changes = changes + 1 WHERE id = %d;"
			_, err = conn.Exec(ctx, fmt.Sprintf("BEGIN ISOLATION LEVEL %s;"+change+change+"COMMIT", isolation, -amount, low, amount, low+1+random.IntN(busy)))
			if done++; sqlState(err) == "40001" && isolation == "REPEATABLE READ" {
				done--
				_, err = conn.Exec(ctx, "ROLLBACK")
			}
		}
		return err
	}
	audit := func(ctx context.Context, conn *pgx.Conn) error {
		var rows, total int
		err := conn.QueryRow(ctx, "SELECT count(*), sum(balance) FROM t").Scan(&rows, &total)
		if err == nil && (rows != accounts || total != 0) {
			err = fmt.Errorf("a reader saw %d accounts with a total of %d", rows, total)
		}
		return err
	}
	together(t, url, clients, transfer, audit, mergeAndCompact)
	require.NoError(t, audit(t.Context(), conn))
	require.Equal(t, fmt.Sprint(2*clients*each), run(t, conn, "SELECT sum(changes) FROM t"), "no update is lost")
}

func TestBulkAppendsNeverFail(t *testing.T) {
	t.Parallel()
	const clients, each = 6, 3
	url := newDatabase(t, shared.URL("tarn"))
	conn := connect(t, url)
	run(t, conn, "CREATE TABLE t (step int, n int)")
	together(t, url, clients, func(ctx context.Context, conn *pgx.Conn, client int) (err error) {
		for i := 1; i <= each && err == nil; i++ {
			err = copyStep(ctx, conn, client*each+i)
		}
		return err
	}, mergeAndCompact)
	rows, sum := appending(bulk)(clients * each)
	require.Equal(t, fmt.Sprintf("%d|%d", rows, sum), run(t, conn, "SELECT count(*), sum(step) FROM t"))
}
