package parser

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRedactMasksOnlyPasswords(t *testing.T) {
	for text, want := range map[string]string{
		`create user ann password 'hush' valid until '2030-01-01'`: `create user ann password ? valid until '2030-01-01'`,
		`ALTER ROLE ann ENCRYPTED PASSWORD E'hu\'sh'; SELECT 'x'`:  `ALTER ROLE ann ENCRYPTED PASSWORD ?; SELECT 'x'`,
		`alter user password password $a$hush$a$`:                  `alter user password ? ?`,
		`create user ann as password = hush`:                       `create user ann as password = ?`,
		`modify user ann as password = "hush"`:                     `modify user ann as password = ?`,
		`create user ann identified by 'hush'`:                     `create user ann identified by ?`,
		`update accounts set password = 'hush'`:                    `update accounts set password = ?`,
		`select 'host=a password=hush' /* password 'hush' */`:      `select ? `,
		`alter role ann password null`:                             `alter role ann password null`,
		`select password from accounts where note = 'x'`:           `select password from accounts where note = 'x'`,
		`select 'unfinished`:                                       `select 'unfinished`,

		`create user ann pasword 'hush'`:                `create user ann ?`,
		`crate user ann password 'hush'`:                `crate user ann password ?`,
		`alter user ann password 'it's hush'`:           `alter user ann ?`,
		`select 'oops; alter group ann password 'hush'`: `select 'oops; alter group ann ?`,
	} {
		require.Equal(t, strings.ReplaceAll(want, "?", mask), Redact(text))
		for end := range len(text) {
			require.NotContains(t, Redact(text[:end]), "hu", "a text that is cut short")
		}
	}
}
