// Package kafka reads the committed messages of one topic from exact offsets.
//
// It joins no consumer group and stores nothing at the brokers: the caller keeps the [Position]. It never moves past a
// message that it has not given. If retention has removed one, or the topic was made again, that is an error.
package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/tarn-db/tarn/internal/external/link"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	requestTimeout = 5 * time.Second
	// A fetch has about fetchBytes, and a batch in it at most batchBytes once it is decompressed.
	fetchBytes, partitionBytes, batchBytes = 4 << 20, 1 << 20, 64 << 20
	maxFetches                             = 4
	maxPartitions                          = 10_000
)

// The moments that are not times.
const (
	Latest   int64 = -1
	Earliest int64 = -2
)

// Client is a connection to one topic.
type Client struct {
	to     *link.Link
	topic  string
	client *kgo.Client
}

// Connect returns a client, which connects when it is first used. It must be closed.
func Connect(to *link.Link, topic string) (*Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(to.Addresses...), kgo.ClientID("tarn"), kgo.Dialer(dialer(to)), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(250 * time.Millisecond), kgo.RequestRetries(1),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.KeepControlRecords(), // So that a position passes the end of a transaction.
		kgo.FetchMaxWait(500 * time.Millisecond), kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxPartitionBytes(partitionBytes),
		kgo.MaxConcurrentFetches(max(maxFetches, len(to.Addresses))), kgo.MaxDecompressBatchBytes(batchBytes),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{}),
	}
	if to.SASL != "" {
		options = append(options, kgo.SASL(mechanism(to)))
	}
	client, err := kgo.NewClient(options...)
	return &Client{to, topic, client}, err
}

func mechanism(to *link.Link) sasl.Mechanism {
	switch to.SASL {
	case "plain":
		return plain.Auth{User: to.User, Pass: to.Password}.AsMechanism()
	case "scram-sha-256":
		return scram.Auth{User: to.User, Pass: to.Password}.AsSha256Mechanism()
	}
	return scram.Auth{User: to.User, Pass: to.Password}.AsSha512Mechanism()
}

// dialer holds the brokers that the cluster names to the gate, like those that the link names.
func dialer(to *link.Link) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		conn, err := to.Dial(ctx, network, address)
		if sqlerr.Is(err, sqlerr.InsufficientPrivilege) {
			return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "the cluster has a broker at %s, which may not be reached", address).
				WithHint("List every broker in the server's LINK, as the cluster names it.")
		}
		config := to.TLS(address)
		if config == nil || err != nil {
			return conn, err
		}
		secured := tls.Client(conn, config)
		if err := secured.HandshakeContext(ctx); err != nil {
			conn.Close()
			return nil, err
		}
		return secured, nil
	}
}

// Close ends the client's connections.
func (c *Client) Close() { c.client.Close() }

func (c *Client) failure(ctx context.Context, err error) error {
	refusal, answered := errors.AsType[*kerr.Error](err)
	switch {
	case err == nil:
	case !answered:
		err = c.to.Unreachable(ctx, err)
	case refusal == kerr.UnknownTopicOrPartition:
		err = sqlerr.New(sqlerr.UndefinedObject, "there is no topic named %q", c.topic)
	case refusal == kerr.SaslAuthenticationFailed || refusal == kerr.UnsupportedSaslMechanism:
		err = c.to.Refused(refusal.Description)
	case refusal.Retriable:
		err = sqlerr.New(link.CannotConnect, "%v", refusal)
	default:
		err = sqlerr.New(link.Failed, "%v", refusal)
	}
	return c.to.Blame(ctx, err)
}

// Topic is what the brokers say of the topic at one time.
type Topic struct {
	ID         [16]byte // Zero before Kafka 2.8.
	Partitions int
}

// Describe asks for the topic, and never creates it.
func (c *Client) Describe(ctx context.Context) (Topic, error) {
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &c.topic}}
	response, err := request.RequestWith(limited, c.client)
	switch {
	case err != nil:
	case len(response.Topics) != 1:
		err = kerr.UnknownTopicOrPartition
	case len(response.Topics[0].Partitions) > maxPartitions:
		err = sqlerr.New(sqlerr.ProgramLimitExceeded, "topic %q has more than %d partitions", c.topic, maxPartitions)
	default:
		t := response.Topics[0]
		return Topic{t.TopicID, len(t.Partitions)}, c.failure(ctx, kerr.ErrorForCode(t.ErrorCode))
	}
	return Topic{}, c.failure(ctx, err)
}

// Offsets returns each partition's offset at a moment: [Earliest], [Latest] or milliseconds since 1970.
// It is negative for a partition that has no message at or after that time, or whose leader did not answer.
func (c *Client) Offsets(ctx context.Context, t Topic, moment int64) ([]int64, error) {
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	offsets, asked := make([]int64, t.Partitions), kmsg.ListOffsetsRequestTopic{Topic: c.topic}
	for i := range offsets {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp, offsets[i] = int32(i), moment, -1
		asked.Partitions = append(asked.Partitions, p)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.Topics = 1, []kmsg.ListOffsetsRequestTopic{asked} // Read committed.
	var failure error
	for _, shard := range c.client.RequestSharded(limited, request) {
		if shard.Err != nil {
			failure = shard.Err
			continue
		}
		for _, topic := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range topic.Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					failure = err
				} else if p.Partition >= 0 && int(p.Partition) < len(offsets) {
					offsets[p.Partition] = p.Offset
				}
			}
		}
	}
	return offsets, c.failure(ctx, failure)
}
