//go:build interop

package faults

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jackc/pgx/v5"
	"github.com/tarn-db/tarn/test/faults/history"
)

var (
	seed  = flag.Uint64("seed", 1, "chooses the faults, and what the clients do")
	count = flag.Int("faults", 0, "how many faults TestCampaign draws")
	only  = flag.String("kinds", "", "draw only these kinds of fault, with commas between their names")
)

const faultsInRound = 6

// campaign is a run of faults against one cluster.
type campaign struct {
	members      int
	s3           bool
	rebuildAfter time.Duration
	random       *rand.Rand
	faults       []fault
}

func (c *campaign) draw(count int) {
	var deck []kind
	for _, k := range kinds {
		if (c.s3 || k.name != outage.name) && (*only == "" || slices.Contains(strings.Split(*only, ","), k.name)) {
			deck = append(deck, slices.Repeat([]kind{k}, k.weight)...)
		}
	}
	for i := 0; i < count && len(deck) > 0; i++ {
		if i%len(deck) == 0 {
			c.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		c.faults = append(c.faults, drawFault(c.random, deck[i%len(deck)], c.members))
	}
}

// run returns the first round's failure. If the test then fails, the logs and that round's history are kept.
func (c campaign) run(t *testing.T) error {
	evidence, err := os.MkdirTemp("", "tarn-faults")
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("seed %d: the logs and the history are in %s", *seed, evidence)
		} else {
			require.NoError(t, os.RemoveAll(evidence))
		}
	})
	bed := newTestbed(t, c, evidence)
	require.NoError(t, bed.insistOn(0, "make a table", pulseTable))
	var first, previous *round
	done, began, total := 0, time.Now(), map[string]int{}
	for faults := range slices.Chunk(c.faults, faultsInRound) {
		r := newRound(bed, done/faultsInRound+1, faults)
		err := r.run(c.random, func(story string) {
			done++
			t.Logf("%d/%d at %.0f s: %s", done, len(c.faults), time.Since(began).Seconds(), story)
		})
		// Later faults must not damage what was checked before them.
		if err == nil && first != nil {
			err = first.checkUnchanged(c.random.IntN(c.members))
		}
		if err == nil && previous != nil {
			member := c.random.IntN(c.members)
			err = errors.Join(previous.checkUnchanged(member), bed.insistOn(member, "drop tables", "drop schema if exists "+previous.schema+" cascade"))
		}
		if err != nil {
			r.fail(err)
			return errors.Join(fmt.Errorf("%s: %w", r.schema, err), r.save(evidence))
		}
		for outcome, n := range r.outcomes {
			total[outcome] += n
		}
		t.Logf("%s has no anomaly; transactions so far: %v", r.schema, total)
		if first == nil {
			first = r
		} else {
			previous = r
		}
	}
	return bed.checkAlive()
}

// TestEachFault is the short run. S3 has a cluster of its own, as SeaweedFS takes no write for its first 15 seconds.
func TestEachFault(t *testing.T) {
	t.Parallel()
	for name, s3 := range map[string]bool{"folder": false, "s3": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := campaign{members: 3, s3: s3, rebuildAfter: time.Minute, random: rand.New(rand.NewPCG(*seed, 0))}
			for _, k := range kinds {
				if s3 == (k.name == outage.name) {
					f := drawFault(c.random, k, c.members)
					f.brief, f.hold = false, 600*time.Millisecond
					c.faults = append(c.faults, f)
				}
			}
			require.NoError(t, c.run(t))
		})
	}
}

func TestCampaign(t *testing.T) {
	if *count == 0 {
		t.Skip("-faults says how many to run")
	}
	fifth := *count / 5
	for i, part := range []struct {
		name  string
		count int
		campaign
	}{
		{"three", *count - 2*fifth, campaign{members: 3, s3: true, rebuildAfter: time.Minute}},
		// These rebuild a copy elsewhere as soon as its member is given up.
		{"folder", fifth, campaign{members: 3, rebuildAfter: time.Second}},
		{"five", fifth, campaign{members: 5, s3: true, rebuildAfter: time.Second}},
	} {
		part.random = rand.New(rand.NewPCG(*seed, uint64(i)))
		if part.draw(part.count); len(part.faults) > 0 {
			t.Run(part.name, func(t *testing.T) { require.NoError(t, part.run(t)) })
		}
	}
}

func TestCampaignFindsABrokenCommitPath(t *testing.T) {
	t.Parallel()
	c := campaign{members: 3, rebuildAfter: time.Minute, random: rand.New(rand.NewPCG(*seed, 0))}
	broken := killAll
	broken.strike = func(b *testbed, f fault) (func() error, error) {
		require.NoError(t, b.changeMachines(f.struck, func(m *machine) { m.SkipsSyncs = true }))
		require.NoError(t, b.insist(0, "commit transfers", awaitTransfers))
		return kill(b, f)
	}
	c.faults = []fault{drawFault(c.random, broken, c.members)}
	err := c.run(t)
	anomaly, _ := errors.AsType[history.Anomaly](err)
	require.NotEmpty(t, anomaly.Kind, "the campaign ended with: %v", err)
	require.ErrorContains(t, err, string(history.LostCommit))
}

// awaitTransfers returns when the first round's bank has committed more transfers than it has clients, so that some were acknowledged.
func awaitTransfers(ctx context.Context, conn *pgx.Conn) error {
	const enough = 8
	for first, now := -1, 0; first < 0 || now < first+enough; time.Sleep(retryPause) {
		if err := conn.QueryRow(ctx, "select count(distinct transfer) from round1.ledger").Scan(&now); err != nil {
			return err
		}
		if first < 0 {
			first = now
		}
	}
	return nil
}
