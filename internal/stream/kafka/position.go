package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Message is a record of the topic. One that marks the end of a transaction is no data.
type Message = kgo.Record

// Position is where reading goes on.
type Position struct {
	TopicID    [16]byte `json:"topicID"`
	Partitions []Cursor `json:"partitions"`
}

// Cursor is the next offset of a partition, and the leader's epoch at the message before it, or -1.
type Cursor struct {
	Offset int64 `json:"offset"`
	Epoch  int32 `json:"epoch"`
}

// After returns the position that follows some messages.
func (p Position) After(messages []*Message) Position {
	p.Partitions = slices.Clone(p.Partitions)
	for _, m := range messages {
		p.grow(int(m.Partition) + 1)
		p.Partitions[m.Partition] = Cursor{m.Offset + 1, m.LeaderEpoch}
	}
	return p
}

// grow adds the partitions that are new, all of whose messages are wanted.
func (p *Position) grow(partitions int) {
	for len(p.Partitions) < partitions {
		p.Partitions = append(p.Partitions, Cursor{Epoch: -1})
	}
}

// Locate returns the position at a moment, as [Client.Offsets] takes one.
func (c *Client) Locate(ctx context.Context, moment int64) (Position, error) {
	t, err := c.Describe(ctx)
	if err != nil {
		return Position{}, err
	}
	ends, err := c.Offsets(ctx, t, Latest) // First, so that a message which comes between the two is not passed.
	if err != nil {
		return Position{}, err
	}
	offsets, err := c.Offsets(ctx, t, moment)
	p := Position{TopicID: t.ID}
	for i, offset := range offsets {
		if offset < 0 {
			offset = ends[i]
		}
		p.Partitions = append(p.Partitions, Cursor{offset, -1})
	}
	return p, err
}

// Mend returns the nearest position to p from which the topic can be read, and says what is skipped.
func (c *Client) Mend(ctx context.Context, p Position) (_ Position, skipped []string, _ error) {
	first, err := c.Locate(ctx, Earliest)
	if err != nil {
		return p, nil, err
	}
	if p.check(Topic{first.TopicID, len(first.Partitions)}) != nil {
		return first, []string{"The topic was made again, and is read from its start."}, nil
	}
	last, err := c.Locate(ctx, Latest)
	if err != nil {
		return p, nil, err
	}
	p = p.After(nil)
	p.grow(len(first.Partitions))
	for i := range min(len(first.Partitions), len(last.Partitions)) {
		was := p.Partitions[i].Offset
		p.Partitions[i] = Cursor{min(max(was, first.Partitions[i].Offset), last.Partitions[i].Offset), -1}
		if now := p.Partitions[i].Offset; now != was {
			skipped = append(skipped, fmt.Sprintf("Partition %d goes on from offset %d in place of %d.", i, now, was))
		}
	}
	return p, skipped, nil
}

func broken(format string, args ...any) error {
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, format, args...).WithHint("ALTER STREAM ... RESUME SKIP GAPS goes on with what is there.")
}

var errRecreated = broken("the topic has been deleted and made again")

func (p *Position) isOf(id [16]byte) bool {
	return id == p.TopicID || id == [16]byte{} || p.TopicID == [16]byte{}
}

func (p *Position) check(t Topic) error {
	if !p.isOf(t.ID) || p.TopicID == [16]byte{} && t.Partitions < len(p.Partitions) {
		return errRecreated
	}
	return nil
}

// Reader gives messages in the order of each partition. It belongs to one goroutine.
type Reader struct {
	*Client
	next     Position
	assigned int
}

// Read starts at a position. Nothing comes before the first [Reader.Follow].
func (c *Client) Read(from Position) *Reader { return &Reader{Client: c, next: from.After(nil)} }

// Follow checks that the topic is still the same, and starts on its new partitions.
func (r *Reader) Follow(t Topic) error {
	if err := r.next.check(t); err != nil || t.Partitions <= r.assigned {
		return err
	}
	r.next.grow(t.Partitions)
	offsets := map[int32]kgo.Offset{}
	for ; r.assigned < t.Partitions; r.assigned++ {
		at := r.next.Partitions[r.assigned]
		offsets[int32(r.assigned)] = kgo.NoResetOffset().At(at.Offset).WithEpoch(at.Epoch)
	}
	r.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{r.topic: offsets})
	return nil
}

// Poll appends up to most messages, waiting for some until ctx ends. It sets the end of each partition that it hears of.
func (r *Reader) Poll(ctx context.Context, messages []*Message, most int, ends map[int]int64) (_ []*Message, err error) {
	for _, fetch := range r.client.PollRecords(ctx, most) {
		for _, topic := range fetch.Topics {
			for _, p := range topic.Partitions {
				switch {
				case errors.Is(p.Err, context.DeadlineExceeded) || errors.Is(p.Err, context.Canceled):
					continue
				case !r.next.isOf(topic.TopicID):
					return messages, errRecreated
				case p.Partition < 0 || int(p.Partition) >= r.assigned:
					return messages, r.failure(context.WithoutCancel(ctx), p.Err)
				}
				if err := r.verify(context.WithoutCancel(ctx), &p); err != nil {
					return messages, err
				}
				if n := len(p.Records); n > 0 {
					messages, r.next.Partitions[p.Partition].Offset = append(messages, p.Records...), p.Records[n-1].Offset+1
					ends[int(p.Partition)] = max(p.LastStableOffset, p.Records[n-1].Offset+1)
				}
			}
		}
	}
	return messages, nil
}

// verify refuses a fetch that does not go on from the last. Offsets may be missing for compaction and aborted transactions.
func (r *Reader) verify(ctx context.Context, p *kgo.FetchPartition) error {
	next := r.next.Partitions[p.Partition].Offset
	_, truncated := errors.AsType[*kgo.ErrDataLoss](p.Err)
	switch {
	case truncated, len(p.Records) > 0 && p.Records[0].Offset < next:
		return broken("the brokers have lost messages of partition %d that the stream has applied, before offset %d", p.Partition, next)
	case errors.Is(p.Err, kerr.OffsetOutOfRange), len(p.Records) > 0 && p.Records[0].Offset > next && p.LogStartOffset > next:
		return broken("partition %d no longer has offset %d, so messages were removed before the stream read them", p.Partition, next)
	}
	return r.failure(ctx, p.Err)
}
