package security

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARevokeStopsASessionThatChoseTheGroup(t *testing.T) {
	s := newSite(t, withGroups+"; create table keyed (id int primary key); insert into keyed values (1); grant select on keyed to public")
	s.user.does("set session compute group @user_g")
	s.do("revoke compute group @user_g from @user")
	s.user.fails(groupQuery, denied)
	s.user.gets("select id from keyed where id = 1", "1")
	s.user.gets("show compute group", s.names.Replace("@user_g|session|f"))

	s.do("grant compute group @user_g to @user")
	s.user.does("begin isolation level repeatable read; " + groupQuery)
	s.do("revoke compute group @user_g from @user")
	s.user.fails(groupQuery, denied)

	s.do("drop compute group @user_g")
	s.user.fails(groupQuery, "42704")
	s.user.does("set session compute group default")
	s.user.gets(groupQuery, "55")
}

func TestADefaultGroupThatIsNotGrantedIsPassedOverAloud(t *testing.T) {
	s := newSite(t, withGroups+"; modify user @user as compute group = @other_g")
	first := s.user.simple(groupQuery)
	require.Equal(t, "55", first.rows)
	require.Contains(t, first.heard, "queries run on the primary cluster")
	require.NotContains(t, s.user.simple(groupQuery).heard, "primary")
}

func TestATransactionMayChooseAGroupThatItMade(t *testing.T) {
	s := newSite(t, withGroups)
	s.do("begin; create compute group @user_new; set local compute group @user_new")
	require.Equal(t, "55", s.do(groupQuery))
	s.do("rollback")
}

func TestOnlyAnOperatorLearnsWhereNodesAre(t *testing.T) {
	s := newSite(t, withGroups+"; grant create compute group to @user")
	s.user.does("create compute group @user_own; create compute profile p in @user_own; grant compute group @user_own to @other")
	defer s.do("drop compute group @user_own")
	s.user.does("set session compute group @user_own")
	s.user.gets(groupQuery, "55")

	const of = " where ComputeGroupName = '@user_own'"
	const nodes = "select count(*), count(Address), count(PID) from DBC.ComputeNodesV" + of
	const status = "select CurrentState, NodeCount, ActiveRequests is null from DBC.ComputeStatusV" + of
	const usage = "select count(*) from DBC.ComputeUsageV" + of
	require.Equal(t, "1|1|1", s.do(nodes))
	s.user.gets(nodes, "1|0|0")
	s.user.gets(status, "Active|1|f")
	s.user.gets(usage, "1")
	other := s.logIn("@other")
	other.gets(nodes, "0|0|0")
	other.gets(status, "Active|1|t")
	other.gets(usage, "0")
}
