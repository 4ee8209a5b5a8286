//go:build soak

package soak

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tarn-db/tarn/test/process"
)

// Replaced objects and dropped tables would rightly stay for as long as their table's retention.
const noHistory = " WITH (retention = '0 seconds')"

// The accounts always sum to 0, and sale always has four batches of 12,000 rows.
var schema = append(process.CreateGroup("lasting", 2),
	"CREATE TABLE account (id int PRIMARY KEY, branch int, balance bigint)",
	"CREATE INDEX ON account (branch)",
	"INSERT INTO account SELECT g, g % 50, 0 FROM generate_series(0, 4999) g",
	"CREATE JOIN INDEX by_branch AS SELECT branch, sum(balance) AS balance, count(*) AS accounts FROM account GROUP BY branch",
	"CREATE TABLE job (id bigint PRIMARY KEY, body text)",
	"CREATE TABLE event (id bigint, account int, note text)"+noHistory,
	"CREATE TABLE sale (batch int, account int, amount numeric(12,2), note text)"+noHistory,
	"INSERT INTO sale SELECT -1 - g / 12000, g % 5000, 1, 'sale ' || g FROM generate_series(0, 47999) g",
	"CREATE TABLE scratch (n bigint)"+noHistory,
	"CREATE TABLE latch (id int PRIMARY KEY)",
	"INSERT INTO latch VALUES (1)",
)

const endless = "SELECT max(a.note || b.note || c.note) FROM sale a, sale b, sale c WHERE a.batch <= #"

var activities = []activity{
	{"keyed reads", 100 * time.Millisecond, func(c *client) {
		c.holds("SELECT branch = $1 % 50 FROM account WHERE id = $1", c.turn%5000)
		c.run(fmt.Sprintf("SELECT balance AS b%d FROM account WHERE id = # %% 5000", c.turn%500))
	}},
	{"keyed writes", 250 * time.Millisecond, func(c *client) {
		c.run("BEGIN", "UPDATE account SET balance = balance + 1 WHERE id = # % 5000", "UPDATE account SET balance = balance - 1 WHERE id = # * 7 % 5000",
			"INSERT INTO job VALUES (#, repeat(md5('#'), 8))", "DELETE FROM job WHERE id = # - 100", "COMMIT")
	}},
	{"trickle", 250 * time.Millisecond, func(c *client) {
		c.run("INSERT INTO event VALUES (#, # % 5000, 'event #')")
		if c.turn%40 == 0 {
			c.run("UPDATE event SET note = 'seen' WHERE id = # - 150", "DELETE FROM event WHERE id < # - 300")
		}
	}},
	{"bulk writes", 11 * time.Second, replaceBatch},
	{"analytic queries", 2 * time.Second, func(c *client) {
		alternate(c)
		switch c.turn % 3 {
		case 0:
			c.holds("SELECT sum(s.amount) = 48000 AND count(DISTINCT a.branch) = 50 AS q# FROM sale s JOIN account a ON a.id = s.account")
		case 1:
			c.holds("SELECT count(*) = count(DISTINCT id) AND (SELECT sum(balance) FROM account) = 0 FROM event")
		default:
			c.run("SELECT batch, rank() OVER (ORDER BY count(*)) FROM sale WHERE note LIKE '%#%' GROUP BY batch")
		}
	}},
	{"definitions", 7 * time.Second, define},
	{"databases", 31 * time.Second, func(c *client) {
		c.run("CREATE DATABASE d#")
		inside := c.connect("d#")
		inside.run("CREATE TABLE t"+noHistory+" AS SELECT g FROM generate_series(1, 11000) g", "CREATE TABLE k (id int PRIMARY KEY)"+noHistory, "INSERT INTO k VALUES (1)")
		inside.holds("SELECT count(*) = 2 FROM information_schema.tables WHERE table_schema = 'public'")
		inside.close()
		c.run("DROP DATABASE d# WITH (FORCE)")
	}},
	{"compute groups", 47 * time.Second, func(c *client) {
		c.run(process.CreateGroup("g#", 1)...)
		c.run("SET SESSION COMPUTE GROUP g#")
		c.holds("SELECT sum(amount) = 48000 AS q# FROM sale WHERE note <> '#'")
		c.run("SET SESSION COMPUTE GROUP NONE", "DROP COMPUTE GROUP g#")
	}},
	{"errors and cancels", 3 * time.Second, interrupt},
	{"dropped connections", 3 * time.Second, drop},
}

// alternate sends every other turn to a compute group.
func alternate(c *client) {
	c.run("SET compute_split = always", "SET SESSION COMPUTE GROUP "+[]string{"NONE", "lasting"}[c.turn%2])
}

func replaceBatch(c *client) {
	alternate(c)
	c.run("BEGIN", "DELETE FROM sale WHERE batch = # - 4")
	if c.turn%3 == 0 {
		c.try("COPY", func() error {
			_, err := c.conn.PgConn().CopyFrom(c.ctx, batch(c.turn), "COPY sale FROM STDIN")
			return err
		})
	} else {
		c.run("INSERT INTO sale SELECT #, account, amount, note FROM sale WHERE batch = # - 1")
	}
	c.run("COMMIT")
}

func batch(number int) io.Reader {
	var text strings.Builder
	for i := range 12000 {
		fmt.Fprintf(&text, "%d\t%d\t1\tsale %d\n", number, i%5000, i)
	}
	return strings.NewReader(text.String())
}

func define(c *client) {
	c.run("CREATE SCHEMA s#", "CREATE ROLE r#",
		"CREATE TABLE s#.k (id serial PRIMARY KEY, v int)"+noHistory, "INSERT INTO s#.k (v) VALUES (1), (2)", "CREATE INDEX ON s#.k (v)",
		"CREATE TABLE s#.c"+noHistory+" AS SELECT g AS v FROM generate_series(1, 11000) g", "INSERT INTO s#.c VALUES (1)", "ALTER TABLE s#.c ADD COLUMN w text",
		"CREATE VIEW s#.v AS SELECT count(*) AS n FROM s#.k JOIN s#.c USING (v)", "GRANT SELECT ON s#.v TO r#",
		"CREATE FUNCTION s#.f(n bigint) RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN n + 1; END'")
	c.holds("SELECT n = 3 AND s#.f(1) = 2 FROM s#.v")
	c.holds("SELECT count(*) = 2 FROM information_schema.columns WHERE table_schema = 's#' AND table_name = 'c'")
	c.run("CREATE TEMP TABLE t# AS SELECT * FROM s#.k", "DROP TABLE t#", "TRUNCATE s#.k", "DROP SCHEMA s# CASCADE", "DROP ROLE r#",
		"BEGIN", "CREATE TABLE never# AS SELECT g FROM generate_series(1, 11000) g", "ROLLBACK")
}

func interrupt(c *client) {
	alternate(c)
	switch c.turn % 5 {
	case 0:
		c.cancel(endless)
	case 1:
		c.cancel("INSERT INTO scratch SELECT a.batch + b.batch FROM sale a, sale b")
	case 2:
		c.run("BEGIN", fmt.Sprint("SET LOCAL statement_timeout = ", 200+c.moment().Milliseconds()))
		c.fails("57014", "SELECT pg_sleep(1000)")
		c.run("ROLLBACK")
	case 3:
		holder := c.connect("tarn")
		holder.run("BEGIN", "SELECT * FROM latch WHERE id = 1 FOR UPDATE")
		c.cancel("DELETE FROM latch WHERE id = 1")
		holder.close()
	default:
		c.fails("22012", "SELECT sum(1 / (account - # % 5000)) FROM sale")
		c.fails("23505", "INSERT INTO account VALUES (# % 5000, 0, 0)")
		c.fails("42P01", "SELECT * FROM missing#")
	}
}

func drop(lasting *client) {
	c := lasting.connect("tarn")
	defer c.hangUp()
	alternate(c)
	switch c.turn % 5 {
	case 0:
		c.run("CREATE TEMP TABLE t AS SELECT g FROM generate_series(1, 11000) g", "PREPARE p AS SELECT * FROM t",
			"BEGIN", "INSERT INTO job VALUES (-1000 - #, '')", "INSERT INTO scratch SELECT account FROM sale")
	case 1:
		c.run("BEGIN", "DECLARE held CURSOR WITH HOLD FOR SELECT * FROM sale", "COMMIT", "BEGIN", "DECLARE c CURSOR FOR SELECT * FROM sale", "FETCH 10 FROM c")
	case 2:
		c.start("SELECT a.note, b.note FROM sale a, sale b")
	case 3:
		c.start("COPY scratch FROM STDIN")
	default:
		c.start(endless)
	}
	time.Sleep(c.moment())
}
