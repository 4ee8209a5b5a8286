package security

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestAnAuthorizationIsAnObjectLikeOthers(t *testing.T) {
	s := newSite(t, `create schema shop; grant usage, create on schema shop to @user;
		alter default privileges grant all on tables to @user; alter default privileges grant all on macros to @user;
		create authorization shop.keys as definer trusted user 'id' password 'pw' session_token 't'
			endpoint 'HTTP://Store.test:80/' region 'eu-west-2' location 's3://b/team' location '/s3/c.s3.amazonaws.com/'`)
	const listed = "select authorizationname, authorizationtype, endpoint, region, locations, byadministrator from dbc.AuthorizationsV order by 1"
	s.user.gets(listed, "")
	s.do("grant execute on shop.keys to @user; comment on authorization shop.keys is 'raw data'")
	s.user.gets(listed, "keys|DEFINER|http://store.test|eu-west-2|s3://b/team s3://c/|Y")
	s.user.gets("select tablekind, commentstring from dbc.TablesV where tablename = 'keys'", "X|raw data")
	require.Contains(t, s.user.does("show authorization shop.keys"), "ENDPOINT 'http://store.test'")

	for sql, state := range map[string]string{
		"replace authorization shop.keys user '' password ''":                                         denied,
		"drop authorization shop.keys":                                                                denied,
		"create authorization shop.keys user '' password ''":                                          "42P07",
		"select * from shop.keys":                                                                     "42809",
		"create authorization shop.a user 'id'":                                                       "22023",
		"create authorization shop.a user '' password '' region 'x.test/'":                            "22023",
		"create authorization shop.a user '' password '' location 'file:///'":                         "22023",
		"create authorization shop.a user '' password '' externalid 'x'":                              "22023",
		"create authorization shop.a user '' password '' user ''":                                     "42601",
		"create authorization shop.a as definer default user '' password ''":                          "0A000",
		"create authorization shop.a using authservicetype 'other'":                                   "0A000",
		"create authorization shop.a using authservicetype 'ASSUME_ROLE' rolename 'r' externalid 'x'": denied,
		"create macro shop.m as (create authorization a user '' password '';)":                        "0A000",
	} {
		s.user.fails(sql, state)
	}
	s.do("create authorization shop.assumed using authservicetype 'ASSUME_ROLE' rolename 'r' externalid 'x' duration_seconds '900'")

	// What an administrator vouched for does not pass to another's words.
	s.do("alter authorization shop.keys owner to @user")
	s.user.does("replace authorization shop.keys user '' password '' endpoint 'http://other.test'")
	s.user.gets(listed, "keys|NULL|http://other.test|NULL|NULL|N")
	s.user.does("begin; drop authorization shop.keys; rollback; drop authorization shop.keys; drop authorization if exists shop.keys")
	s.do("drop schema shop cascade")
	require.Empty(t, s.do(listed))
}

func TestCredentialsAreKeptNowhere(t *testing.T) {
	const secret = "hush5150"
	server := shared.Another(t)
	admin := process.Connect(t, server.URL("tarn"))
	process.Run(t, admin, "begin query logging with sql on all")
	watcher := process.Connect(t, server.URL("tarn"))
	for _, sql := range []string{
		"create authorization a user 'hush5150' password 'hush5150' session_token 'hush5150'",
		"replace authorization a user ('hush5150') password ($$hush5150$$)",
		"create /**/ or replace authorization b using authservicetype 'ASSUME_ROLE' rolename 'hush5150' externalid 'hush5150'",
		"create authorization c user 'id' 'hush5150'",
		"create authorization c user 'id' pasword hush5150",
		"create authorization c user '' password '' endpoint 'http://id:hush5150@store.test'",
		`select * from read_nos(using location('s3://b/') authorization('{"Access_ID":"hush5150","Access_Key":"hush5150"}')) r`,
		`select * from read_nos(using location('s3://b/') authorization('{"id":"hush5150"}')) r`,
		"create foreign table f (n int) server nos options (location 's3://b/', access_id 'hush5150', access_key 'hush5150')",
		"select * from read_nos(using location('s3://b/') access_id('hush5150') access_key('hush5150')) r",
		`select * from (location = 's3://b/' authorization = '{"Session_Token":"hush5150"}') r`,
		"select * from read_nos(using location('az://c/p?sv=1&sig=hush5150')) r",
		"select * from read_nos(using location('s3://id:hush5150@b/p')) r",
	} {
		if _, err := admin.Exec(t.Context(), sql); err != nil {
			require.NotContains(t, err.Error(), secret)
		}
		require.NotContains(t, process.Run(t, watcher, "select query from pg_stat_activity"), secret)
	}
	process.Run(t, watcher, "flush query logging with all")
	for _, view := range []string{"AuthorizationsV", "TablesV", "AuditV", "QryLogV", "QryLogSQLV"} {
		rows := process.Run(t, watcher, "select * from dbc."+view)
		require.NotEmpty(t, rows, view)
		require.NotContains(t, rows, secret, view)
	}
	server.Kill() // What was written stays in logs, which are not compressed.
	require.NotContains(t, server.Log(), secret)
	require.NoError(t, filepath.WalkDir(server.Data, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(path)
			require.NotContains(t, string(content), secret, path)
		}
		return err
	}))
}
