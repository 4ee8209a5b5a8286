package main

import (
	"context"
	"fmt"
	"strconv"
	"time"
)

func runStream(ctx context.Context, s *server, o options) error {
	if err := s.start(ctx); err != nil {
		return err
	}
	query := fmt.Sprintf("SELECT n, n %% 1000, 'row number ' || n::text FROM generate_series(1::bigint, %d) AS series(n)", o.rows)
	stopWatching := watchMemory(s.PID())
	var rows, bytes, sum int64
	var first time.Duration
	start := time.Now()
	result := s.conn.PgConn().ExecParams(ctx, query, nil, nil, nil, nil)
	for ; result.NextRow(); rows++ {
		if rows == 0 {
			first = time.Since(start)
		}
		n, _ := strconv.ParseInt(string(result.Values()[0]), 10, 64) // A bad number spoils the sum.
		sum += n
		for _, value := range result.Values() {
			bytes += int64(len(value))
		}
	}
	_, err := result.Close()
	elapsed, peak := time.Since(start), stopWatching()
	if err != nil {
		return err
	}
	if want := o.rows * (o.rows + 1) / 2; rows != o.rows || sum != want {
		return fmt.Errorf("got %d rows that sum to %d, want %d that sum to %d", rows, sum, o.rows, want)
	}
	fmt.Printf("%d rows as text in %s; the first came after %v\n", rows, rate(rows, bytes, elapsed), first.Round(time.Millisecond))
	fmt.Printf("Peak memory of the server and its workers: %s\n", peak)
	return nil
}
