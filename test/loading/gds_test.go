package loading

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// serve starts tarn gds on the bench's folder, and returns its address.
func (b *bench) serve(flags ...string) string {
	cmd := b.command(append([]string{"gds", "-d", ".", "-p", "127.0.0.1:0"}, flags...)...)
	out, err := cmd.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() }) // The test's context has killed it.
	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(b, err)
	return regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line)
}

func foreign(table, address, pattern, rest string) string {
	return fmt.Sprintf("create foreign table %s server gsmpp_server options (location 'gsfs://%s/%s'%s", table, address, pattern, rest)
}

func TestNodesPull(t *testing.T) {
	b := newBench(t, shared)
	address := b.serve()
	b.write("a.csv", "id,v\n"+numbered(200_000))
	b.run("create table t (id int, v text); " + foreign("f (like t)", address, "*.csv", ", format 'csv', header 'true')"))
	require.Contains(t, b.run("explain table f"), "chunks that nodes pull: 3")
	for _, statement := range process.CreateGroup("pullers", 2) {
		b.run(statement)
	}
	b.run("set compute group pullers; set compute_split = always")
	b.run(process.Band("pull"))
	b.expect("select count(*), count(distinct id), max(length(v)) from f", "200000|200000|51")
	requests, err := process.Logged(t.Context(), b.conn, "pull")
	require.NoError(t, err)
	require.Equal(t, 2, requests[0].Nodes)
	b.run("insert into t select * from f")
	b.write("a.csv", "id,v\n"+numbered(200_000)+"oops,x\n")
	b.refuse("insert into t select * from f", "22P02", "line 333336")
	b.run(foreign("g (like t)", address, "a.*", ", format 'csv', header 'on') log into bad per node reject limit '1'"))
	b.run("insert into t select * from g")
	b.expect("select count(*), (select rownum from bad) from t", "400000|333336")

	// Each node has its own limit, and a statement that reads the table twice logs each row once.
	b.write("a.csv", "id,v\nearly,x\n"+numbered(200_000)+"oops,\xff\n")
	b.write("a.more", "id,v\n"+strings.Repeat("no,x\n", 3))
	b.refuse("table g", "22P02", "the reject limit of 1 is passed")
	b.run("delete from bad; " + foreign("h (like t)", address, "a.*", ", format 'csv', header 'on') log into bad reject limit 'unlimited'"))
	b.expect("select count(*), count(b.v) from h a join h b using (id)", "200000|200000")
	b.expect("select count(*), min(nodeid) > 0, max(rawrecord) from bad", `5|t|oops,\xff`)
}

func TestExportsReadBack(t *testing.T) {
	b := newBench(t, shared)
	address := b.serve()
	b.run(`create table t (id int, v text); insert into t values (1, 'é|^| "x"\'), (-2, null), (null, 'z')`)
	for i, c := range [][2]string{
		{"(like t)", ""}, {"(like t)", ", delimiter '|^|', null 'nil', eol '\\r\\n'"}, {"(like t)", ", format 'csv', header 'true', encoding 'latin1', delimiter '||'"},
		{"(like t)", ", noescaping 'true'"}, {"(id int position(0, 3), v text position(4, 11))", ", format 'fixed', encoding 'gbk', header 'true'"},
	} {
		b.run(foreign(fmt.Sprint("out", i, c[0]), address, "", c[1]+") write only"))
		b.run(fmt.Sprintf("insert into out%d table t; insert into out%[1]d table t", i))
		b.run(foreign(fmt.Sprint("in", i, c[0]), address, fmt.Sprintf("out%d.dat.*", i), c[1]+")"))
		b.expect(fmt.Sprintf("select count(*), (select count(*) from (table in%d except table t) d) from in%[1]d", i), "6|0")
	}
	b.refuse("table out0", "42809", "WRITE ONLY")
	b.refuse("insert into out4 values (1234, 'x')", "22001", "POSITION(0, 3)")
	_, err := os.Stat(filepath.Join(b.dir, "out4.dat.2"))
	require.ErrorIs(t, err, os.ErrNotExist)

	b.write("loose", "1\n2\ta\xff\x00b\textra\n")
	b.run(foreign("loose (like t)", address, "loose", ", fill_missing_fields 'true', ignore_extra_data 'true', compatible_illegal_chars 'true')"))
	b.expect("select * from loose order by 1", "1|NULL", "2|a? b")
	for _, rest := range []string{", file_type 'pipe')", ", date_format 'x')", ", format 'orc')", ") remote log 'x'"} {
		b.refuse(foreign("no (like t)", address, "x", rest), "0A000", "not supported")
	}
}

func TestGuards(t *testing.T) {
	b := newBench(t, shared)
	address, outside := b.serve(), filepath.Join(t.TempDir(), "outside")
	b.write("a", "1\n")
	require.NoError(t, os.WriteFile(outside, []byte("2\n"), 0o600))
	require.NoError(t, os.Symlink(outside, filepath.Join(b.dir, "link")))
	b.refuse(foreign("f (id int)", address, "../x", ")"), "42501", "not a name within")
	b.refuse(foreign("f (id int)", address, "li*", "); table f"), "42501", "cannot be reached")
	b.refuse(foreign("f (id int)", address, "none*", "); table f"), "58P01", "no file matches")
	b.refuse(foreign("f (id int)", b.serve("-H", "127.0.0.2"), "a", "); table f"), "08006", "tarn gds")

	b.run("create authorization wrong user 'gds' password '" + strings.ToUpper(secret) + "'; create authorization good user 'gds' password '" + secret + "'")
	b.refuse(foreign("f, external security wrong (id int)", address, "a", "); table f"), "28P01", "another secret")
	b.expect(strings.Replace(foreign("f, external security good (id int)", address, "a", "); table f"), "gsfs:", "gsfss:", 1), "1")

	user, name := b.as()
	b.run("grant create on schema public to " + name + "; grant execute on good to " + name)
	user.refuse("table f", "42501", "f")
	user.refuse(foreign("g (id int)", address, "a", ")"), "42501", "only a superuser's table")
	user.refuse(foreign("g, external security good (id int)", address, "a", ")"), "42501", address)
}
