package security

import (
	"fmt"
	"net/url"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// withGroups has a group that the user is granted, and another role's. Neither starts a node.
const withGroups = `
	create compute group @user_g; create compute profile p in @user_g using initially_suspended('TRUE') min_compute_count(0);
	create compute group @other_g; create compute profile hush in @other_g using initially_suspended('TRUE') min_compute_count(0);
	grant compute group @user_g to @user; grant compute group @other_g to @other;
	create table lake (n int); insert into lake select generate_series(1, 10); grant select on lake to public`

const (
	everyComputeRight = "create compute group, drop compute group, create compute profile, drop compute profile"
	groupQuery        = "select sum(n) from lake"
)

func TestEachComputeStatementNeedsItsPrivilege(t *testing.T) {
	s := newSite(t, withGroups)
	for _, c := range []struct{ sql, needs string }{
		{"create compute group @user_new", "create compute group"},
		{"create compute profile q in @user_g using min_compute_count(0)", "create compute profile"},
		{"modify compute profile p in @user_g using max_compute_count(2)", "drop compute profile"},
		{"comment on compute profile p in @user_g is 'x'", "drop compute profile"},
		{"resume compute for compute profile p in @user_g", "drop compute profile"},
		{"suspend compute for compute group @user_g", "drop compute profile"},
		{"drop compute profile p in @user_g", "drop compute profile"},
		{"drop compute group @user_g", "drop compute group"},
	} {
		s.do("grant " + everyComputeRight + " to @user; revoke " + c.needs + " from @user")
		s.user.fails(c.sql, denied)
		s.do("revoke " + everyComputeRight + " from @user; grant " + c.needs + " to @user")
		s.user.does(c.sql)
	}
}

func TestComputePrivilegesReachOnlyGrantedGroups(t *testing.T) {
	s := newSite(t, withGroups+"; grant "+everyComputeRight+" to @user with grant option")
	for _, sql := range lines(`
		set session compute group @other_g
		select set_config('compute_group', '@other_g', false)
		modify user @user as compute group = @other_g
		modify user @other as compute group = @user_g
		grant compute group @other_g to @user
		revoke compute group @other_g from @other
		create compute profile q in @other_g
		modify compute profile absent in @other_g using max_compute_count(2)
		drop compute profile if exists absent in @other_g
		suspend compute for compute group @other_g
		resume compute for compute group @other_g
		drop compute group if exists @other_g
		-- These are for the owner alone.
		modify compute group @user_g using monthly_budget(null)
		comment on compute group @user_g is 'x'`) {
		assert.NotContains(t, s.user.fails(sql, denied), "hush", sql)
	}
}

func TestTheMakerOfAComputeGroupOwnsIt(t *testing.T) {
	s := newSite(t, "grant create compute group to @user")
	s.user.does(`
		create compute group @user_g; modify compute group @user_g using monthly_budget(10);
		create compute profile p in @user_g using min_compute_count(0); suspend compute for compute group @user_g;
		grant compute group @user_g to @other; set session compute group @user_g`)
	s.logIn("@other").does("set session compute group @user_g")

	admin := &visitor{site: s, conn: s.admin}
	require.Contains(t, admin.fails("drop user @user", "2BP01"), "owner of compute group")
	s.do("reassign owned by @user to @other; drop user @user")
	require.Equal(t, s.names.Replace("@other"), s.do("select OwnerName from DBC.ComputeGroupsV where ComputeGroupName = '@user_g'"))
	s.logIn("@other").does("drop compute group @user_g")
}

func TestComputeGrantsArePassedOnOnlyWithTheOption(t *testing.T) {
	s := newSite(t, withGroups)
	admin, other := &visitor{site: s, conn: s.admin}, s.logIn("@other")
	s.user.fails("grant create compute group to @other", denied)
	s.do("grant create compute group to @user")
	const passOn = "grant create compute group to @other; grant compute group @user_g to @other"
	require.Contains(t, s.user.simple(passOn).heard, "no privileges were granted")
	other.fails("set session compute group @user_g", denied)
	other.fails("create compute group @other_new", denied)

	s.do("grant create compute group to @user with grant option; grant compute group @user_g to @user with grant option")
	s.user.does(passOn)
	other.does("begin; create compute group @other_new; set session compute group @user_g; rollback")
	admin.fails("revoke compute group @user_g from @user", "2BP01")
	admin.fails("drop user @user", "2BP01")

	s.do("drop owned by @user; drop user @user")
	other.fails("set session compute group @user_g", denied)
	other.fails("create compute group @other_new", denied)
}

func TestADroppedRoleLeavesNoComputeGrant(t *testing.T) {
	s := newSite(t, withGroups+"; grant compute profile to @other")
	const count = "select count(*) from DBC.ComputeRightsV"
	before := s.do(count + " where UserName is distinct from '@other'")
	s.do("drop user @other")
	require.Equal(t, before, s.do(count))
}

func TestAComputeGroupIsGrantedThroughRolesAndPublic(t *testing.T) {
	s := newSite(t, withGroups)
	const choose = "set session compute group @other_g"
	for _, grant := range []string{"@other to @user", "compute group @other_g to public"} {
		s.do("grant " + grant)
		s.user.does(choose)
		s.do("revoke " + grant)
		s.user.fails(choose, denied)
	}
}

func TestAConnectionChoosesOnlyAGrantedComputeGroup(t *testing.T) {
	s := newSite(t, withGroups)
	connect := func(query string) (*pgx.Conn, error) {
		address, err := url.Parse(s.url)
		require.NoError(t, err)
		address.User = url.UserPassword(s.names.Replace("@user"), "pw")
		address.RawQuery += "&" + s.names.Replace(query)
		conn, err := pgx.Connect(t.Context(), address.String())
		if err == nil {
			t.Cleanup(func() { conn.Close(t.Context()) })
		}
		return conn, err
	}
	_, err := connect("compute_group=@other_g")
	require.Equal(t, denied, process.SQLState(err))
	_, err = connect("compute_group=absent")
	require.Equal(t, "42704", process.SQLState(err))

	conn, err := connect("options=-c%20compute_group%3D@user_g")
	require.NoError(t, err)
	process.Run(t, conn, "set session compute group none")
	process.Run(t, conn, "discard all")
	require.Equal(t, s.names.Replace("@user_g|session|t"), process.Run(t, conn, "show compute group"))

	s.do("grant @other to @user with inherit false")
	_, err = connect("compute_group=@other_g&role=@other")
	require.NoError(t, err)
}

func TestComputeViewsShowARoleItsOwn(t *testing.T) {
	s := newSite(t, withGroups+"; modify compute group @user_g using monthly_budget(4242); grant compute profile to @other")
	for _, view := range []string{"Groups", "GroupsV", "GroupsVX", "Profiles", "ProfilesV", "ProfilesVX", "StatusV", "NodesV", "UsageV", "RightsV"} {
		a := s.user.simple("select * from DBC.Compute" + view)
		require.Empty(t, a.state, a.heard)
		for _, secret := range []string{"hush", "|4242|", s.names.Replace("@other")} {
			assert.NotContains(t, a.rows, secret, view)
		}
	}
	s.user.gets("select ComputeProfileName, ComputeProfileState, StateReason is null from DBC.ComputeProfilesV where ComputeGroupName = '@user_g'", "p|Suspended|t")
	s.user.gets("select count(*) from DBC.ComputeUsageV", "0")
	s.do("grant pg_read_all_stats to @user")
	s.user.gets("select count(*), max(MonthlyBudget) from DBC.ComputeGroupsV where ComputeGroupName in ('@user_g', '@other_g')", "2|4242")
}

func TestConcurrentComputeDefinitionsLoseNothing(t *testing.T) {
	s := newSite(t, "create compute group @user_g")
	const writers, each = 4, 8
	var wg sync.WaitGroup
	for w := range writers {
		conn := process.Connect(t, s.url)
		wg.Go(func() {
			for i := range each {
				_, err := conn.Exec(t.Context(), s.names.Replace(fmt.Sprintf("create compute profile p%d_%d in @user_g using initially_suspended('TRUE')", w, i)))
				assert.NoError(t, err)
			}
		})
	}
	wg.Wait()
	require.Equal(t, "32", s.do("select count(*) from DBC.ComputeProfilesV where ComputeGroupName = '@user_g'"))
	admin := &visitor{site: s, conn: s.admin}
	admin.fails("create compute profile one_more in @user_g", "54000")

	// A group that is becoming a default cannot be dropped unseen.
	s.do("begin; modify user @user as compute group = @user_g")
	dropper := process.Connect(t, s.url)
	wg.Go(func() {
		_, err := dropper.Exec(t.Context(), s.names.Replace("drop compute group @user_g"))
		assert.NoError(t, err)
	})
	s.do("commit")
	wg.Wait()
	s.user.gets("show compute group", "none|default|t")
}
