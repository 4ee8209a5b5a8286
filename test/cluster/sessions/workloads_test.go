package sessions

import (
	"fmt"

	"github.com/stretchr/testify/require"
)

// blocked runs until the administrator gives up an advisory lock.
func blocked(lock int) string { return fmt.Sprintf("select pg_advisory_xact_lock_shared(%d)", lock) }

func throttles(s *site) {
	t := s.t
	s.run(0, "select pg_advisory_lock(1), pg_advisory_lock(2)")
	s.run(1, "create resource pool @ with (active_statements = 1, short_acc = false); alter user @ resource pool '@'")
	first := s.start(s.connect(2), blocked(1))
	s.awaitRequests(0, "RUNNING")
	second := s.start(s.connect(0), blocked(2))
	s.awaitRequests(1, "RUNNING", "DELAYED")
	impatient := s.connect(2)
	s.on(impatient, "set statement_timeout = 50")
	require.Equal(t, "57014", s.state(impatient, blocked(1)))
	third := s.start(s.connect(1), blocked(3))
	s.awaitRequests(2, "RUNNING", "DELAYED", "DELAYED")
	require.Equal(t, "1|2", s.run(1, "select Running, Delayed from dbc.WorkloadStatusV where WDName = '@'"))

	s.run(0, "select pg_advisory_unlock(1)")
	require.Empty(t, first())
	s.awaitRequests(0, "RUNNING", "DELAYED")
	s.run(0, "select pg_advisory_unlock(2)")
	require.Empty(t, second()+third())
}

func newLimits(s *site) {
	leader, second, third := s.roles()
	s.run(leader, "select pg_advisory_lock(11); create workload @ using user('@') max_elapsed_seconds(1000)")
	early, late := s.start(s.connect(second), blocked(11)), s.connect(third)
	s.awaitRequests(leader, "RUNNING")
	s.run(leader, "modify workload @ using max_concurrency(1) on_limit('REJECT')")
	require.Equal(s.t, "53000", s.state(late, blocked(12)), "what ran before the limit counts towards it")
	s.run(second, "modify workload @ using max_concurrency(2)")
	require.Empty(s.t, s.state(late, blocked(12)))
	s.run(leader, "select pg_advisory_unlock(11)")
	require.Empty(s.t, early())
}

func waitBehindOneself(s *site) {
	_, second, third := s.roles()
	s.run(0, "create workload @ using user('@') max_concurrency(1)")
	holder := s.connect(second)
	s.on(holder, "select pg_advisory_lock(21)")
	waiter := s.start(s.connect(third), blocked(21))
	s.awaitRequests(0, "RUNNING")
	s.on(holder, "select pg_advisory_unlock(21)")
	require.Empty(s.t, waiter())
}
