package dictionary_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestShellListsObjects(t *testing.T) {
	url := process.NewDatabase(t, shared.URL("tarn"))
	process.Run(t, process.Connect(t, url), `CREATE SCHEMA app; CREATE TABLE app."A_b" (id int PRIMARY KEY, n int DEFAULT 1); CREATE TABLE app."Axb" (a int);
		CREATE INDEX by_n ON app."A_b" (n); CREATE VIEW v AS SELECT 1 AS one; COMMENT ON VIEW v IS 'just one';
		CREATE FUNCTION f(a int) RETURNS int LANGUAGE sql RETURN a; CREATE ROLE staff; CREATE USER ann IN ROLE staff; GRANT SELECT, INSERT ON v TO ann`)
	shell := func(format, command string) string {
		out, err := exec.CommandContext(t.Context(), shared.Executable, "sql", "--format", format, "-c", command, url).CombinedOutput()
		require.NoError(t, err, "%s: %s", command, out)
		return string(out)
	}
	for command, want := range map[string]string{
		`\d`:              "schema,name,kind,owner,comment\napp,A_b,table,admin,\napp,Axb,table,admin,\npublic,v,view,admin,just one\n",
		`\d app."A_b"`:    "column,type,nullable,default,comment\nid,integer,f,,\nn,integer,t,1,\n",
		`\dt APP."A_"*`:   "schema,table,store,owner,comment\napp,A_b,BFS,admin,\n",
		`\dv`:             "schema,name,kind,owner,comment\npublic,v,view,admin,just one\n",
		`\di by_?`:        "schema,name,table,definition\napp,by_n,A_b,\"CREATE INDEX by_n ON app.\"\"A_b\"\" USING btree (n)\"\n",
		`\df`:             "schema,name,arguments,result\npublic,f,a integer,integer\n",
		`\dn a*`:          "name,owner,comment\napp,admin,\n",
		`\du ann`:         "name,attributes,member of\nann,login,staff\n",
		`\dp v`:           "schema,name,column,grantee,privileges,grantor\npublic,v,All,ann,\"INSERT, SELECT\",admin\n",
		`\l tarn`:         "name,owner,comment\ntarn,admin,\n",
		`\dt "'; select"`: "schema,table,store,owner,comment\n",
	} {
		require.Equal(t, want, shell("csv", command), command)
	}
	require.Regexp(t, `(?s)A_b_pkey +\| PRIMARY KEY \(id\).*by_n +\| CREATE INDEX`, shell("table", `\d app."A_b"`))
}
