package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	kafkaPartitions = 4
	kafkaTick       = 10 * time.Millisecond
	kafkaPoll       = 20 * time.Millisecond
)

// kafkaLoad is a kind of table and of message.
type kafkaLoad struct {
	name, table, options string
	message              func(dst []byte, id int) []byte
}

const kafkaColumns = "(id bigint %s, account int, amount numeric(9,2), note text)"

func jsonRow(dst []byte, id int) []byte {
	return fmt.Appendf(dst, `{"id":%d,"account":%d,"amount":%d.25,"note":"card payment"}`, id, id%1000, id%500)
}

func csvRow(dst []byte, id int) []byte {
	return fmt.Appendf(dst, "%d,%d,%d.25,card payment", id, id%1000, id%500)
}

func changeEvent(dst []byte, id int) []byte {
	return append(jsonRow(append(dst, `{"op_type":"U","after":`...), id), '}')
}

var kafkaLoads = []kafkaLoad{
	{"json", fmt.Sprintf(kafkaColumns, ""), "FORMAT('json')", jsonRow},
	{"csv", fmt.Sprintf(kafkaColumns, ""), "FORMAT('csv')", csvRow},
	{"keyed", fmt.Sprintf(kafkaColumns, "PRIMARY KEY"), "FORMAT('json')", jsonRow},
	{"changes", fmt.Sprintf(kafkaColumns, "PRIMARY KEY"), "FORMAT('changes')", changeEvent},
}

// kafkaBench sends messages at a steady rate to a cluster in this process, and times how soon each is in its table.
type kafkaBench struct {
	rate, seconds int
	parts         []string
	crash         bool
}

func (k *kafkaBench) addFlags(c *cobra.Command) {
	c.Flags().IntVar(&k.rate, "rate", 200_000, "the messages sent each second")
	c.Flags().IntVar(&k.seconds, "seconds", 10, "how long each part sends for")
	c.Flags().StringSliceVar(&k.parts, "parts", []string{"json", "csv", "keyed", "changes"}, "json and csv fill a column table; keyed and changes a row table")
	c.Flags().BoolVar(&k.crash, "crash", false, "kill the server halfway through each part, and start it again")
}

func (k *kafkaBench) run(ctx context.Context, s *server) error {
	if k.rate < 100 || k.seconds < 1 {
		return errors.New("--rate must be at least 100, and --seconds positive")
	}
	if err := s.start(ctx); err != nil {
		return err
	}
	fmt.Println("| Part | Messages | Applied a second | Delay: median | Worst | Afresh from the start, a second |\n|---|---|---|---|---|---|")
	for _, part := range k.parts {
		at := slices.IndexFunc(kafkaLoads, func(l kafkaLoad) bool { return l.name == part })
		if at < 0 {
			return fmt.Errorf("there is no part named %q", part)
		}
		if err := k.measure(ctx, s, kafkaLoads[at]); err != nil {
			return fmt.Errorf("%s: %w", part, err)
		}
	}
	return nil
}

func (k *kafkaBench) measure(ctx context.Context, s *server, load kafkaLoad) error {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(kafkaPartitions, "events"))
	if err != nil {
		return err
	}
	defer cluster.Close()
	log.Printf("sending %s", load.name)
	table, stream := "CREATE TABLE t "+load.table, "CREATE STREAM s FROM 'events'@k INTO t USING "+load.options
	if err := s.exec(ctx, "CREATE FOREIGN SERVER k USING LINK('kafka://"+strings.Join(cluster.ListenAddrs(), ",")+"')", table, stream); err != nil {
		return err
	}
	began, total := time.Now(), k.rate*k.seconds
	group, sending := errgroup.WithContext(ctx)
	group.Go(func() error { return k.send(sending, cluster, load, began) })
	var delays []time.Duration
	group.Go(func() (err error) {
		delays, err = k.watch(sending, s, began, k.crash)
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	steady := time.Since(began)
	if err := k.check(ctx, s); err != nil {
		return err
	}

	if err := s.exec(ctx, "DROP TABLE t CASCADE", table, stream); err != nil {
		return err
	}
	began = time.Now()
	if _, err := k.watch(ctx, s, began, false); err != nil {
		return err
	}
	slices.Sort(delays)
	fmt.Printf("| %s | %d | %.0f | %d ms | %d ms | %.0f |\n", load.name, total, float64(total)/steady.Seconds(),
		delays[len(delays)/2].Milliseconds(), delays[len(delays)-1].Milliseconds(), float64(total)/time.Since(began).Seconds())
	return errors.Join(k.check(ctx, s), s.exec(ctx, "DROP FOREIGN SERVER k CASCADE", "DROP TABLE t"))
}

func (k *kafkaBench) due(began time.Time, id int) time.Time {
	return began.Add(time.Duration(id) * time.Second / time.Duration(k.rate))
}

func (k *kafkaBench) send(ctx context.Context, cluster *kfake.Cluster, load kafkaLoad, began time.Time) error {
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("events"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MaxBufferedRecords(k.rate))
	if err != nil {
		return err
	}
	defer producer.Close()
	outcome := kgo.AbortingFirstErrPromise(producer)
	for id, total := 0, k.rate*k.seconds; id < total && ctx.Err() == nil; time.Sleep(kafkaTick) {
		records := make([]kgo.Record, min(int(time.Since(began).Seconds()*float64(k.rate)), total)-id)
		text := make([]byte, 0, 100*len(records))
		for i := range records {
			start := len(text)
			text = load.message(text, id)
			records[i], id = kgo.Record{Partition: int32(id % kafkaPartitions), Value: text[start:]}, id+1
			producer.Produce(ctx, &records[i], outcome.Promise())
		}
	}
	return outcome.Err()
}

// watch polls until every message is applied. It returns, for each poll, how long ago the first one that was missing was due to be sent.
func (k *kafkaBench) watch(ctx context.Context, s *server, began time.Time, crash bool) (delays []time.Duration, err error) {
	for applied, total := 0, k.rate*k.seconds; applied < total; time.Sleep(kafkaPoll) {
		var failure *string
		err := s.conn.QueryRow(ctx, "SELECT AppliedMessages, CASE WHEN State = 'FAILED' THEN LastError END FROM dbc.StreamsV").Scan(&applied, &failure)
		if err != nil {
			return nil, err
		}
		if failure != nil {
			return nil, errors.New(*failure)
		}
		if delays = append(delays, time.Since(k.due(began, applied))); crash && applied > total/2 {
			crash = false
			s.Kill()
			if err := s.start(ctx); err != nil {
				return nil, err
			}
		}
	}
	return delays, nil
}

func (k *kafkaBench) check(ctx context.Context, s *server) error {
	var rows, distinct int
	err := s.conn.QueryRow(ctx, "SELECT count(*), count(DISTINCT id) FROM t").Scan(&rows, &distinct)
	if total := k.rate * k.seconds; err == nil && (rows != total || distinct != total) {
		return fmt.Errorf("%d messages gave %d rows, with %d different ids", total, rows, distinct)
	}
	return err
}
