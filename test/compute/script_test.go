package compute_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheManualsScriptMakesTheGroupsAgain(t *testing.T) {
	page, err := os.ReadFile("../../docs/dumps.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "## Compute groups")
	_, query, _ := strings.Cut(section, "```sql")
	query, _, _ = strings.Cut(query, "```")

	w := newWarehouse(t)
	w.run(`create user "Ann"; create profile clerks;
		create compute group "Fin ""A""" using query_strategy('ANALYTIC') monthly_budget(500); create compute group plain;
		create compute profile "Week End" in "Fin ""A""", instance = TD_COMPUTE_L, instance type = STANDARD
			using min_compute_count(0) max_compute_count(3) cooldown_period(0.5) start_time('0 6 * * SAT-SUN') end_time('0 19 * * 6,7');
		create compute profile p in plain using initially_suspended('TRUE');
		grant compute group "Fin ""A""" to "Ann" with grant option; grant compute group plain to public; grant drop compute profile to "Ann";
		modify user "Ann" as compute group = plain; modify profile clerks as compute group = "Fin ""A"""`)
	definitions := func() (all []string) {
		for _, rows := range []string{
			"ComputeGroupName, QueryStrategy, MonthlyBudget from dbc.ComputeGroupsV",
			`ComputeGroupName, ComputeProfileName, ComputeProfileState = 'Suspended', ComputeMapName, ComputeInstanceType,
				MinComputeCount, MaxComputeCount, CooldownPeriod, StartTime, EndTime from dbc.ComputeProfilesV`,
			"UserName, ComputeGroupName, Privilege, GrantAuthority from dbc.ComputeRightsV",
			"UserName, ComputeGroupName from dbc.UsersV",
			"ProfileName, ComputeGroupName from dbc.ProfileInfoV",
		} {
			all = append(all, w.run("select %s order by 1, 2", rows))
		}
		return all
	}
	want, script := definitions(), w.run("%s", query)
	w.run(`drop compute group "Fin ""A"""; drop compute group plain; revoke drop compute profile from "Ann"`)
	require.NotEqual(t, want, definitions())
	w.run("%s", script)
	require.Equal(t, want, definitions())
}
