package fabric

import (
	"bytes"
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// A caller whose machine has gone without closing its connection is found by a ping after this much quiet.
const pingAfter = 20 * time.Second

// Config says how to run a compute node.
type Config struct {
	Listen      string
	Credentials Credentials
	// Node.Dir holds the spools too, and serves one node at a time. Node.Role is Standard unless it is Analytic.
	Node        node.Config
	SpoolMemory int64
	SpoolDisk   int64 // 0 for half of the room on the disk.
}

// Server is a compute node.
type Server struct {
	config   Config
	address  string
	node     *node.Node
	spools   *spool.Store
	holdings *holdings
	peers    peers
	meter    meter
	closers  []func()
}

// Serve starts a node, which is ready for calls when it returns.
func Serve(config Config) (*Server, error) {
	config.Node.Role, config.Node.Log = max(config.Node.Role, node.Standard), cmp.Or(config.Node.Log, slog.Default())
	config.Credentials.Objects = nil // The primary vouches for its peers' stores.
	governor.CalmRuntime()
	s := &Server{config: config, holdings: newHoldings(), peers: peers{credentials: config.Credentials, nodes: map[string]*Node{}}}
	if err := s.open(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) open() error {
	config := s.config
	secured, err := config.Credentials.TLS()
	if err != nil {
		return err
	}
	lock, err := lockFolder(config.Node.Dir)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() { lock.Close() })
	if s.node, err = node.Open(config.Node); err != nil {
		return err
	}
	s.closers = append(s.closers, func() { s.node.Close() }, s.peers.close)
	if s.spools, err = spool.NewStore(filepath.Join(config.Node.Dir, "spool"), config.SpoolMemory, cmp.Or(config.SpoolDisk, spool.HalfOfDisk)); err != nil {
		return err
	}
	s.spools.Recycle(min(config.Node.Memory, s.spools.DiskQuota()) / 4)
	s.closers = append(s.closers, s.spools.Close)
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return err
	}
	s.address = listener.Addr().String()
	server := grpc.NewServer(
		grpc.Creds(gate{credentials.NewTLS(secured), config.Credentials}), grpc.InTapHandle(s.authenticate), grpc.ConnectionTimeout(silence),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: silence}), grpc.WaitForHandlers(true),
		grpc.StaticStreamWindowSize(lineWindow), grpc.StaticConnWindowSize(connectionWindow),
		grpc.WriteBufferSize(writeBuffer), grpc.ReadBufferSize(readBuffer), experimental.BufferPool(buffers),
		grpc.ForceServerCodecV2(newCodec()), grpc.MaxRecvMsgSize(maxMessage))
	flight.RegisterFlightServiceServer(server, &service{server: s})
	s.closers = append(s.closers, server.Stop)
	go func() {
		if err := server.Serve(listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			config.Node.Log.Error("the node has stopped listening", "error", err)
		}
	}()
	return nil
}

// lockFolder keeps a second node from emptying the folders of the first.
func lockFolder(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		folder.Close()
		return nil, fmt.Errorf("another node is using %s: %w", dir, err)
	}
	return folder, nil
}

// Address is where the node listens.
func (s *Server) Address() string { return s.address }

// Close stops the node and its workers. To its callers it is lost.
func (s *Server) Close() error {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
	s.closers = nil
	return nil
}

// authenticate sees every call of every method, before any of its data is read.
func (s *Server) authenticate(ctx context.Context, _ *tap.Info) (context.Context, error) {
	tokens := metadata.ValueFromIncomingContext(ctx, tokenHeader)
	if len(tokens) != 1 || subtle.ConstantTimeCompare([]byte(tokens[0]), []byte(s.config.Credentials.token(arrival(ctx)))) != 1 {
		return nil, status.Error(codes.Unauthenticated, errWrongSecret.Message)
	}
	return ctx, nil
}

// arrival is the endpoint at which a call came in.
func arrival(ctx context.Context) endpoint {
	caller, _ := peer.FromContext(ctx)
	_, encrypted := caller.AuthInfo.(credentials.TLSInfo)
	return endpointOf(caller.LocalAddr, encrypted)
}

// service is the two Flight methods that a node has.
type service struct {
	flight.BaseFlightServer
	server *Server
}

// Handshake lasts as long as a session.
func (v *service) Handshake(stream flight.FlightService_HandshakeServer) error {
	s := v.server
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	reply := s.greet(stream.Context(), first)
	if reply.Refusal == nil {
		reply.Session = s.holdings.openSession()
		defer s.holdings.closeSession(reply.Session)
	} else {
		s.config.Node.Log.Warn("refused a caller", "reason", reply.Refusal)
	}
	payload, err := json.Marshal(reply)
	if err == nil {
		err = stream.Send(&flight.HandshakeResponse{ProtocolVersion: protocolVersion, Payload: payload})
	}
	for err == nil && reply.Refusal == nil {
		var closed *flight.HandshakeRequest
		if closed, err = stream.Recv(); err == nil {
			s.holdings.release(string(closed.Payload))
		}
	}
	return err
}

func (s *Server) greet(ctx context.Context, request *flight.HandshakeRequest) welcome {
	var greeting hello
	if request.ProtocolVersion != protocolVersion || json.Unmarshal(request.Payload, &greeting) != nil {
		return welcome{Refusal: versionError(protocolVersion, request.ProtocolVersion)}
	}
	reply := welcome{Proof: s.config.Credentials.proof(arrival(ctx), greeting.Challenge)}
	if greeting.Mark == nil {
		return reply
	}
	if mark, err := s.config.Node.Objects.Read(ctx, markKey); err != nil && !errors.Is(err, fs.ErrNotExist) {
		reply.Refusal = sqlerr.From(err)
	} else if !bytes.Equal(mark, greeting.Mark) {
		reply.Refusal = sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the node's object store, %s, is not the primary's", s.config.Node.Objects.URL("")).
			WithHint("Give the node the primary's --object-store. A folder must be one that both machines share.")
	}
	return reply
}

// DoExchange lasts as long as a line.
func (v *service) DoExchange(stream flight.FlightService_DoExchangeServer) error {
	w := &wire{stream: stream}
	w.start()
	for {
		var c call
		if err := w.receive(&c, nil); err != nil {
			return err
		}
		stop := w.beat()
		a := &answer{}
		err := v.server.answer(stream.Context(), w, &c, a)
		stop()
		if lost, ok := errors.AsType[*loss](err); ok {
			a.Lost = lost
		} else if err != nil {
			a.Err = nodeError(err)
		}
		if err := w.sendMessage(a); err != nil {
			return err
		}
	}
}

// beat sends heartbeats until stop is called. None is sent after that has returned.
func (w *wire) beat() (stop func()) {
	w.sending.Lock()
	defer w.sending.Unlock()
	var timer *time.Timer
	timer = time.AfterFunc(heartbeat, func() {
		w.sending.Lock()
		defer w.sending.Unlock()
		if timer != nil && w.stream.SendMsg(packet{}) == nil {
			timer.Reset(heartbeat)
		}
	})
	return func() {
		w.sending.Lock()
		defer w.sending.Unlock()
		timer.Stop()
		timer = nil
	}
}

func (s *Server) answer(ctx context.Context, w *wire, c *call, a *answer) error {
	switch {
	case c.Task != nil:
		return s.runTask(ctx, w, c, a)
	case c.Task == nil && c.Class != nil:
		s.holdings.reclassify(c)
	case c.Put:
		return s.put(w, c, a)
	case c.Pull != nil:
		return s.servePull(w, c)
	case c.Store != nil:
		return s.store(ctx, c)
	case c.Retain != nil:
		s.node.Retain(c.Retain.Table, c.Retain.Live, c.Retain.Stored)
	case c.Status:
		a.Status = s.status()
	}
	for _, table := range c.Forget {
		s.node.Forget(table)
	}
	return nil
}

func (s *Server) status() Status {
	load, cache := s.node.Load(), s.node.CacheStatus()
	memory, disk := s.spools.Usage()
	return Status{
		Cores: governor.Cores, CPU: governor.OwnCPU() + load.CPU, WorkerCPU: load.CPU, Running: load.Running, Waiting: load.Waiting, SpoolBytes: memory + disk,
		Segments: cache.Segments, PendingBuilds: cache.PendingBuilds, CacheBytes: cache.Bytes, PID: os.Getpid(),
	}
}
