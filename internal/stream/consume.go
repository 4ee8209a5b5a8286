package stream

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/stream/kafka"
	"github.com/tarn-db/tarn/internal/txn"
)

const (
	// A batch is closed at either size, or else once the stream's interval has passed since the last one.
	batchMessages, batchBytes = 100_000, 16 << 20
	// linger lets the messages that were sent together be applied together.
	linger = 10 * time.Millisecond

	surveyInterval  = 2 * time.Second
	collectInterval = time.Minute
)

// consumer is one run of a stream, from its stored position to its next failure.
type consumer struct {
	*runner
	job      *job
	settings settings
	reader   *kafka.Reader
	stop     func(cause error)

	session   Session // Open only while messages come, so that an idle stream does not keep its database in use.
	began     time.Time
	collected time.Time
}

// survey is what the brokers say of the topic. It may have a topic and some ends as well as an error.
type survey struct {
	topic kafka.Topic
	ends  map[int]int64
	err   error
}

func look(ctx context.Context, client *kafka.Client) (s survey) {
	topic, err := client.Describe(ctx)
	if err != nil {
		return survey{err: err}
	}
	ends, err := client.Offsets(ctx, topic, kafka.Latest)
	s = survey{topic, map[int]int64{}, err}
	for partition, end := range ends {
		if end >= 0 {
			s.ends[partition] = end
		}
	}
	return s
}

func (r *runner) consume(ctx context.Context, j *job, stop func(error)) (err error) {
	c := &consumer{runner: r, job: j, stop: stop}
	if c.settings, err = readSettings(j.Options); err != nil {
		return err
	}
	client, err := kafka.Connect(j.link, j.Topic)
	if err != nil {
		return err
	}
	defer client.Close()
	defer c.disconnect()
	c.reader = client.Read(j.progress.Position)
	if err := c.heed(look(ctx, client)); err != nil {
		return err
	}

	// Surveys are made aside, so that one broker which does not answer holds up no other's partitions.
	surveys := make(chan survey, 1)
	var surveying sync.WaitGroup
	defer surveying.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	surveying.Go(func() {
		for ticks := time.Tick(surveyInterval); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-ticks:
				if len(surveys) == 0 {
					surveys <- look(ctx, client)
				}
			}
		}
	})
	for err == nil {
		select {
		case s := <-surveys:
			err = c.heed(s)
		default:
			err = c.step(ctx)
		}
	}
	return err
}

func (c *consumer) heed(s survey) error {
	if s.ends == nil {
		return s.err
	}
	if err := c.reader.Follow(s.topic); err != nil {
		return err
	}
	if c.hear(s.ends); s.err != nil {
		c.report(s.err)
		return nil
	}
	c.change(func(status *Status) {
		if status.State != Failed { // A failure stands until the stream has got past it.
			status.State = Running
		}
	})
	return nil
}

// step applies the next batch or, if no message comes, checks that the stream should still run.
func (c *consumer) step(ctx context.Context) error {
	messages, failure := c.gather(ctx)
	if len(messages) > 0 {
		if err := c.commit(ctx, messages); err != nil {
			return err
		}
	} else if failure == nil {
		c.disconnect()
		tx := c.latest()
		defer tx.Rollback()
		failure = c.verify(tx, c.job)
	}
	if failure == nil {
		c.pause = 0
		c.change(func(status *Status) {
			if status.State == Failed {
				status.State = Running
			}
		})
	}
	return failure
}

// gather returns the messages that came before any error too.
func (c *consumer) gather(ctx context.Context) (messages []*kafka.Message, err error) {
	ends, bytes := map[int]int64{}, 0
	defer func() { c.hear(ends) }()
	for deadline := time.Now().Add(idleTick); err == nil && len(messages) < batchMessages && bytes < batchBytes && time.Now().Before(deadline); {
		limited, cancel := context.WithDeadline(ctx, deadline)
		had := len(messages)
		messages, err = c.reader.Poll(limited, messages, batchMessages-had, ends)
		if cancel(); ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		for _, m := range messages[had:] {
			bytes += len(m.Key) + len(m.Value)
		}
		if had == 0 && len(messages) > 0 {
			deadline = time.Now().Add(max(linger, time.Until(c.began.Add(c.settings.interval))))
		}
	}
	c.began = time.Now()
	return messages, err
}

func (c *consumer) disconnect() {
	if c.session != nil {
		c.session.Close()
		c.session = nil
	}
}

// commit applies a batch in one transaction. If a bad message must stop the stream, it commits those before that one.
func (c *consumer) commit(ctx context.Context, messages []*kafka.Message) (err error) {
	if c.session == nil {
		if c.session, err = c.Connect(ctx, c.job.database, c.job.owner, "STREAM "+parser.QuoteIdent(c.job.name), c.stop); err != nil {
			return err
		}
	}
	tx := c.session.Begin()
	a := &applier{Manager: c.Manager, Stream: c.job.Stream, settings: &c.settings, session: c.session, tx: tx, allowed: c.allowedRejects()}
	err = c.session.Run(ctx, func(s Statement) error {
		if err := c.Catalog.LockRelation(ctx, tx, c.id, txn.Shared); err != nil {
			return err
		}
		if err := tx.Lock(ctx, progressKey(c.id), txn.Exclusive); err != nil {
			return err
		}
		if err := tx.CheckUnchanged(progressKey(c.id)); err != nil {
			return err
		}
		if err := c.verify(tx, c.job); err != nil {
			return err
		}
		return a.prepare(ctx, s)
	})
	if err == nil {
		err = a.apply(ctx, messages)
	}
	halt, halted := errors.AsType[*halt](err)
	if halted {
		err = nil
	}
	if err != nil || a.done == 0 {
		return firstOf(err, halt)
	}
	next := c.job.progress
	next.Position, next.Committed = next.After(messages[:a.done]), time.Now()
	next.Applied, next.Rejected = next.Applied+a.applied, next.Rejected+int64(len(a.rejects))
	next.store(tx, c.id)
	if err = a.logRejects(ctx); err == nil {
		err = c.session.Commit(ctx)
	}
	if c.job.progress = next; time.Since(c.collected) > collectInterval {
		c.collected = time.Now()
		c.collect()
	}
	return firstOf(err, halt)
}

// halt is a bad message that the stream may not set aside.
type halt struct{ cause *sqlerr.Error }

func (h *halt) Error() string { return h.cause.Message }

func firstOf(err error, h *halt) error {
	if err == nil && h != nil {
		return h.cause
	}
	return err
}

// allowedRejects returns how many more messages may be set aside, or a negative number for any.
func (c *consumer) allowedRejects() int64 {
	switch j := c.job; {
	case j.ErrorTable == 0:
		return 0
	case j.RejectLimit != nil:
		return max(*j.RejectLimit-(j.progress.Rejected-j.progress.Forgiven), 0)
	}
	return -1
}
