package console

import "testing"

// BenchmarkEditor times requests from sending to the last byte of the answer.
func BenchmarkEditor(t *testing.B) {
	b := newBrowser(t)
	b.call("POST", "login", b.credentials(password), nil)
	editor := b.editor()
	b.run(editor, `create table account (id int primary key, name text); insert into account values (1, 'Ann');
		create table sale as select n, date '2026-01-01' + n % 365 as day, 'Customer ' || n % 20000 as name, (n % 9973 / 7.0)::numeric(10, 2) as amount
		from generate_series(1, 1000000) g (n)`)
	timed := func(name, method, path string, body any) {
		t.Run(name, func(t *testing.B) {
			for t.Loop() {
				b.call(method, editor+path, body, nil)
			}
		})
	}
	timed("lookup", "POST", "/run", object{"sql": "select name from account where id = 1"})
	timed("sum", "POST", "/run", object{"sql": "select sum(amount) from sale"})
	timed("million", "POST", "/run", object{"sql": "select * from sale"})
	timed("export", "GET", "/results/"+b.run(editor, "select * from sale").Complete.Export, nil)
}
