package console

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEditorKeepsItsSession(t *testing.T) {
	b := loggedIn(t)
	editor := b.editor()
	b.run(editor, "create table note (id int primary key, body text); set timezone = 'Asia/Tokyo'")
	require.Equal(t, "T", b.run(editor, `begin; insert into note values (1, e'"a"\n\\'), (2, null)`).Ready.Status)
	got := b.run(editor, "select id, body, current_setting('timezone') as zone from note order by 1")
	require.Equal(t, []string{"1|\"a\"\n\\|Asia/Tokyo", "2|NULL|Asia/Tokyo"}, got.shown)
	require.Equal(t, "[{id integer true} {body text false} {zone text false}]", fmt.Sprint(got.Columns))
	require.Empty(t, b.panel("select * from note").shown)

	failed := b.run(editor, "select 'é', nope from note")
	require.Equal(t, "42703 at 13, E", fmt.Sprintf("%s at %d, %s", failed.Error.Code, failed.Error.Position, failed.Ready.Status))
	b.run(editor, "rollback")
	require.NotEmpty(t, b.run(editor, "drop table if exists absent").Notice.Message)
	require.Equal(t, "57014", b.run(editor, "copy note from stdin").Error.Code)
	require.Equal(t, []string{"1\t2"}, b.run(editor, "copy (select 1, 2) to stdout").shown)
	require.Equal(t, "TD", b.run(editor, "set dialect = TD").Ready.Dialect)
	require.Equal(t, http.StatusRequestEntityTooLarge, b.status("POST", editor+"/run", object{"sql": strings.Repeat(" ", 4<<20)}))
}

// Nothing may run in a new session by itself, since the user takes it to be within a transaction.
func TestLostSessionRunsNothing(t *testing.T) {
	b := loggedIn(t)
	editor := b.editor()
	pid := b.run(editor, "begin; select pg_backend_pid()").shown[0]
	b.sql("select pg_terminate_backend(" + pid + ", 30000)")
	for range 2 {
		got := b.run(editor, "create table made (a int)")
		require.True(t, got.Ready.Lost)
		require.NotEmpty(t, got.Error.Code)
	}
	require.Equal(t, "NULL", b.sql("select to_regclass('made')"))

	// A panel has nothing to lose, and is given a new session.
	b.sql("select pg_terminate_backend(" + b.panel("select pg_backend_pid()").shown[0] + ", 30000)")
	b.panel("select 1")
	require.Equal(t, []string{"1"}, b.panel("select 1").shown)
}

func TestCancel(t *testing.T) {
	b := loggedIn(t)
	editor := b.editor()
	sleep := func(ctx context.Context) chan *http.Response {
		answered, r := make(chan *http.Response, 1), b.request("POST", editor+"/run", object{"sql": "select pg_sleep(600)"})
		go func() {
			response, _ := b.http.Do(r.WithContext(ctx))
			answered <- response
		}()
		b.await(b.sessions("state = 'active'"), "1")
		return answered
	}
	b.run(editor, "set timezone = 'Asia/Tokyo'")
	answered := sleep(t.Context())
	require.Equal(t, http.StatusConflict, b.status("POST", editor+"/run", object{"sql": "select 1"}))
	b.call("POST", editor+"/cancel", nil, nil)
	require.Equal(t, "57014", b.read(b.body(<-answered)).Error.Code)
	require.Equal(t, []string{"Asia/Tokyo"}, b.run(editor, "show timezone").shown)

	ctx, hangUp := context.WithCancel(t.Context())
	sleep(ctx)
	hangUp()
	b.await(b.sessions("state = 'active'"), "0")
}

func TestExportHasTheWholeResult(t *testing.T) {
	b := loggedIn(t)
	editor := b.editor()
	export := func(o outcome) string { return b.call("GET", editor+"/results/"+o.Complete.Export, nil, nil) }

	small := b.run(editor, `select * from (values ('=1+1', -2, ''), ('@a,b', 3, null)) v ("+x", n, e)`)
	require.Equal(t, "\"'+x\",n,e\n\"'=1+1\",-2,\"\"\n\"'@a,b\",3,\n", export(small))

	large := b.run(editor, "select n from generate_series(1, 100500) g (n) order by 1")
	require.Len(t, large.shown, 100_000)
	require.Equal(t, 100_500, large.Complete.Rows)
	text := export(large)
	require.Equal(t, 100_501, strings.Count(text, "\n"))
	require.True(t, strings.HasSuffix(text, "\n100499\n100500\n"))
	require.Equal(t, http.StatusNotFound, b.status("GET", editor+"/results/"+small.Complete.Export, nil))
}

func TestLimitsOnSessions(t *testing.T) {
	b := loggedIn(t)
	idle := b.editor()
	for range 12 {
		b.run(b.editor(), "begin")
	}
	require.Equal(t, http.StatusGone, b.status("POST", idle+"/run", object{"sql": "select 1"}))
	require.Equal(t, http.StatusTooManyRequests, b.status("POST", "editors", object{}))
	b.await(b.sessions("application_name = 'tarn console'"), "12")
}

func TestPanelGivesWayWithinAConnectionLimit(t *testing.T) {
	b := loggedIn(t)
	b.sql("alter user " + b.user + " connection limit 1")
	require.Equal(t, []string{"1"}, b.run(b.editor(), "select 1").shown)
	require.Equal(t, http.StatusTooManyRequests, b.status("POST", "editors", object{}))
}

func TestStatementAtTheCursor(t *testing.T) {
	b := loggedIn(t)
	const macro = "replace macro m as (delete from t; select 1;)"
	for text, want := range map[string]string{
		"|":                                  "0 ",
		"|  select 1; select 2":              "2 select 1",
		"select 1|; select 2":                "0 select 1",
		"select 1; |select 2 ":               "10 select 2 ",
		"select 1;|\nselect 2":               "0 select 1",
		"select 1;\n|\nselect 2":             "0 select 1",
		"select '😀;'; select| 2;":            "14 select 2",
		"select 1; -|- drop t\nselect 2":     "20 select 2",
		"select 1; -- |drop t\nselect 2":     "0 select 1",
		"-- select 1\nselect| 1; select 2":   "12 select 1",
		strings.Replace(macro, "1", "|1", 1): "0 " + macro,
	} {
		before, after, _ := strings.Cut(text, "|")
		var found struct {
			From int
			SQL  string
		}
		b.call("POST", "statement", object{"dialect": "TD", "before": before, "after": after}, &found)
		require.Equal(t, want, fmt.Sprint(found.From, " ", found.SQL), text)
	}
}
