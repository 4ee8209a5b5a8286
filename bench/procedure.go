package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
)

// procedureBench times loops in stored procedures.
type procedureBench struct {
	postgresURL string
	turns, runs int
}

const procedureAccounts = 100_000

// procedureLoops are bodies that are the same in both languages, but for SPL's SET. Each adds to total, which is the answer.
var procedureLoops = []struct{ name, body string }{
	{"arithmetic", "IF k < 50000 THEN SET total = total + k; END IF;"},
	{"keyed read", "SELECT branch INTO v FROM account WHERE id = k; SET total = total + v;"},
	{"keyed update", "UPDATE account SET balance = balance + i WHERE id = k; SET total = total + 1;"},
	{"insert", "INSERT INTO history VALUES (base + i, k, i); SET total = total + 1;"},
	{"all three", `SELECT branch INTO v FROM account WHERE id = k; UPDATE account SET balance = balance + v WHERE id = k;
		INSERT INTO history VALUES (base + i, k, v); SET total = total + v;`},
}

const (
	plpgsqlLoop = `CREATE OR REPLACE PROCEDURE timed(turns int, base bigint, OUT total bigint) LANGUAGE plpgsql AS $$
		DECLARE i int := 0; k int := 0; v int;
		BEGIN total := 0; WHILE i < turns LOOP i := i + 1; k := (k + 7919) %% %d; %s END LOOP; END $$`
	splLoop = `REPLACE PROCEDURE timed (IN turns INTEGER, IN base BIGINT, OUT total BIGINT)
		BEGIN DECLARE i, k, v INTEGER DEFAULT 0;
		SET total = 0; WHILE i < turns DO SET i = i + 1; SET k = (k + 7919) MOD %d; %s END WHILE; END`
)

func (b *procedureBench) addFlags(command *cobra.Command) {
	f := command.Flags()
	f.StringVar(&b.postgresURL, "postgres", "", postgresUsage)
	f.IntVar(&b.turns, "turns", 100_000, "the turns of each loop")
	f.IntVar(&b.runs, "runs", 3, "timed runs, of which the median counts")
	command.PreRunE = func(*cobra.Command, []string) error {
		if b.turns < 1 || b.runs < 1 {
			return errors.New("--turns and --runs must be positive")
		}
		return nil
	}
}

func (b *procedureBench) run(ctx context.Context, s *server) (err error) {
	p, err := openPostgres(ctx, s.root, b.postgresURL, 1)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.close()) }()
	if err := s.start(ctx); err != nil {
		return err
	}
	tarn, postgres := &target{name: "Tarn", conn: s.conn}, &target{name: "PostgreSQL", conn: p.conn}
	for side, storage := range map[*target]string{tarn: " WITH (orientation = row)", postgres: ""} {
		err := side.exec(ctx, "CREATE TABLE account (id int PRIMARY KEY, branch int, balance bigint)"+storage,
			"CREATE TABLE history (id bigint PRIMARY KEY, account int, amount int)"+storage,
			fmt.Sprintf("INSERT INTO account SELECT g, g %% 10, 0 FROM generate_series(0, %d) g", procedureAccounts-1), "ANALYZE account")
		if err != nil {
			return err
		}
	}
	fmt.Printf("Microseconds for each of %d turns, with the commit. Each figure is the median of %d runs.\n", b.turns, b.runs)
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(out, "loop\tPostgreSQL\tTarn, PL/pgSQL\tTarn, SPL")
	var base int64
	for _, loop := range procedureLoops {
		plpgsql := fmt.Sprintf(plpgsqlLoop, procedureAccounts, strings.ReplaceAll(loop.body, "SET total =", "total :="))
		fmt.Fprint(out, loop.name)
		var want int64
		for _, way := range []struct {
			*target
			define []string
		}{
			{postgres, []string{plpgsql}},
			{tarn, []string{plpgsql}},
			{tarn, []string{"SET dialect = 'TD'", fmt.Sprintf(splLoop, procedureAccounts, loop.body), "RESET dialect"}},
		} {
			if err := way.exec(ctx, append([]string{"DROP PROCEDURE IF EXISTS timed"}, way.define...)...); err != nil {
				return err
			}
			took, err := median(b.runs, func() (time.Duration, error) {
				base += int64(b.turns)
				var total int64
				began := time.Now()
				err := way.conn.QueryRow(ctx, fmt.Sprintf("CALL timed(%d, %d, NULL)", b.turns, base)).Scan(&total)
				if way.target == postgres {
					want = total
				} else if err == nil && total != want {
					err = fmt.Errorf("the answer is %d, and PostgreSQL's is %d", total, want)
				}
				return time.Since(began), err
			})
			if err != nil {
				return fmt.Errorf("%s, %s: %w", way.name, loop.name, err)
			}
			fmt.Fprintf(out, "\t%.2f", took.Seconds()*1e6/float64(b.turns))
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}
