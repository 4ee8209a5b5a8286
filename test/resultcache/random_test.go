package resultcache

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var (
	seed   = flag.Uint64("seed", 1, "of TestOnAndOffAgree")
	rounds = flag.Int("rounds", 12, "for each of its clients")
)

var questions = []string{
	"select count(*), sum(v), corr(id, id) > 9 from r",
	"select count(*), sum(v) from c",
	"select r.id % 3, count(*), sum(r.v + c.v) from r join c using (id) group by 1 order by 1",
	"select count(*) from c where v > (select avg(v) from r)",
	"select v % 2, count(*), corr(id, id) > 9 from r group by 1 order by 1",
}

func randomChange(random *rand.Rand) string {
	table, id := []string{"r", "c"}[random.IntN(2)], random.IntN(30)
	switch n := random.IntN(20); {
	case n < 8:
		return fmt.Sprintf("insert into %s values (%d, %d)", table, id, random.IntN(100))
	case n < 13:
		return fmt.Sprintf("update %s set v = v + 1 where id %% 5 = %d", table, id%5)
	case n < 17:
		return fmt.Sprintf("delete from %s where id = %d", table, id)
	case n < 18:
		return fmt.Sprintf("truncate %s", table)
	}
	return "vacuum c"
}

// TestOnAndOffAgree has clients change two tables at once. Each asks questions of one snapshot, before and after
// a change of its own, with the cache and without. The schedule is not seeded, and any must pass.
func TestOnAndOffAgree(t *testing.T) {
	s := newSession(t, `create table r (id int, v int) with (orientation = row); create table c (id int, v int);
		create join index parity as select v % 2, count(*) from r group by 1`)
	before := s.figure("hits")
	var clients sync.WaitGroup
	for client := range uint64(3) {
		conn, random := open(t, s.url).Conn, rand.New(rand.NewPCG(*seed, client))
		clients.Go(func() {
			for round := 0; round < *rounds && !t.Failed(); round++ {
				playRound(t, conn, random)
			}
		})
	}
	clients.Wait()
	for range 2 {
		s.run(questions[1])
	}
	require.NotEqual(t, before, s.figure("hits"))
}

func playRound(t *testing.T, conn *pgx.Conn, random *rand.Rand) {
	compare := func() {
		question := questions[random.IntN(len(questions))]
		cached := process.Answer(t, conn, "set local result_cache = on; "+question)
		assert.Equal(t, process.Answer(t, conn, "set local result_cache = off; "+question), cached, "seed %d: %s", *seed, question)
	}
	// A change may lose to another client's, and then changes nothing.
	try := func(sql string) bool {
		_, err := conn.Exec(t.Context(), sql)
		assert.True(t, err == nil || strings.HasPrefix(process.SQLState(err), "40"), "%s: %v", sql, err)
		return err == nil
	}
	change := randomChange(random)
	inside := random.IntN(4) == 0 && !strings.HasPrefix(change, "vacuum")
	try("begin isolation level repeatable read")
	compare()
	compare()
	if inside && try(change) {
		compare()
	}
	if try([]string{"commit", "rollback"}[random.IntN(2)]); !inside && random.IntN(2) == 0 {
		try(change)
	}
}
