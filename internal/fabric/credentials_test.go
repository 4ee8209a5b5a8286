package fabric

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/flight"
	flightproto "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var stranger = Credentials{Secret: []byte("the secret of another cluster")}

// plainClient is a Flight client that knows nothing of this package.
func plainClient(t *testing.T, s *Server, transport credentials.TransportCredentials) *grpc.ClientConn {
	channel, err := grpc.NewClient("passthrough:///"+s.Address(), grpc.WithTransportCredentials(transport), grpc.WithNoProxy())
	require.NoError(t, err)
	t.Cleanup(func() { channel.Close() })
	return channel
}

func bearing(t *testing.T, token string) context.Context {
	return metadata.AppendToOutgoingContext(t.Context(), tokenHeader, token)
}

func clearEndpoint(t *testing.T, s *Server) endpoint {
	address, err := net.ResolveTCPAddr("tcp", s.Address())
	require.NoError(t, err)
	return endpointOf(address, false)
}

// outcome calls a method with an empty message.
func outcome(ctx context.Context, channel *grpc.ClientConn, method string) codes.Code {
	stream, err := channel.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/"+flightproto.FlightService_ServiceDesc.ServiceName+"/"+method)
	if err == nil {
		_, _ = stream.SendMsg(&flight.Empty{}), stream.CloseSend() // RecvMsg says why they failed.
		err = stream.RecvMsg(&flight.Empty{})
	}
	return status.Code(err)
}

func TestEveryMethodRefusesAPeerWithoutTheSecret(t *testing.T) {
	s := newCluster(t).serve()
	channel, at, member := plainClient(t, s, insecure.NewCredentials()), clearEndpoint(t, s), Credentials{Secret: secret}
	var methods []string
	for _, method := range flightproto.FlightService_ServiceDesc.Methods {
		methods = append(methods, method.MethodName)
	}
	for _, method := range flightproto.FlightService_ServiceDesc.Streams {
		methods = append(methods, method.StreamName)
	}
	require.Contains(t, methods, "DoExchange")
	for _, method := range methods {
		for _, ctx := range []context.Context{t.Context(), bearing(t, ""), bearing(t, stranger.token(at)), bearing(t, member.token("port 1"))} {
			require.Equal(t, codes.Unauthenticated, outcome(ctx, channel, method), method)
		}
		require.NotEqual(t, codes.Unauthenticated, outcome(bearing(t, member.token(at)), channel, method), method)
	}
	_, err := Dial(s.Address(), stranger)
	require.ErrorIs(t, err, errWrongSecret)
	_, err = Dial(s.Address(), Credentials{Secret: []byte("short")})
	require.ErrorContains(t, err, "at least 16 bytes")
	require.Equal(t, fmt.Sprintf("%+v", Config{Credentials: stranger}), fmt.Sprintf("%+v", Config{Credentials: member}), "the secret is not printed")
}

func TestANodeCannotPullFromAnotherCluster(t *testing.T) {
	c := newCluster(t)
	outsider, err := Dial(c.serve(func(config *Config) { config.Credentials = stranger }).Address(), stranger)
	require.NoError(t, err)
	defer outsider.Close()
	r := c.request()
	_, err = r.Run(t.Context(), outsider, query("FROM t", bigint).reading(justBigint, c.run(r, c.start(), large()).Pieces[0]))
	require.ErrorContains(t, err, errWrongSecret.Message)
}

func TestTLSProvesTheSecretBothWays(t *testing.T) {
	c, member := newCluster(t), Credentials{Secret: secret, RequireTLS: true}
	var servers [2]*Server
	var nodes [2]*Node
	for i := range nodes {
		var err error
		servers[i] = c.serve(func(config *Config) { config.Credentials = member })
		nodes[i], err = Dial(servers[i].Address(), member)
		require.NoError(t, err)
		defer nodes[i].Close()
	}
	r, s := c.request(), servers[0]
	require.Equal(t, types.NewInt(1000000), c.value(r, nodes[1], query("SELECT count(*) FROM t", bigint).reading(justBigint, c.run(r, nodes[0], large()).Pieces[0])))

	_, err := Dial(s.Address(), Credentials{Secret: stranger.Secret, RequireTLS: true})
	require.ErrorIs(t, err, errWrongSecret, "the caller refuses the node")
	_, err = Dial(s.Address(), Credentials{Secret: secret})
	require.Error(t, err, "the node refuses a clear connection")

	// Even with a good token, a caller that trusts any node is refused unless it has the key.
	trusting, err := stranger.TLS()
	require.NoError(t, err)
	for _, certificates := range [][]tls.Certificate{nil, trusting.Certificates} {
		channel := plainClient(t, s, credentials.NewTLS(&tls.Config{InsecureSkipVerify: true, Certificates: certificates}))
		require.Equal(t, codes.Unavailable, outcome(bearing(t, member.token(endpointOf(nil, true))), channel, "Handshake"))
	}
}

// addressed is a connection of which only the addresses are known.
type addressed struct {
	net.Conn
	local, remote string
}

func (a addressed) LocalAddr() net.Addr  { return &net.TCPAddr{IP: net.ParseIP(a.local)} }
func (a addressed) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(a.remote)} }

func TestOnlyLoopbackGoesWithoutTLS(t *testing.T) {
	for conn, want := range map[addressed]bool{
		{nil, "127.0.0.1", "127.0.0.2"}: false, {nil, "::1", "::1"}: false,
		{nil, "192.0.2.1", "192.0.2.1"}: true, {nil, "127.0.0.1", "192.0.2.1"}: true, {nil, "2001:db8::1", "::1"}: true,
	} {
		require.Equal(t, want, Credentials{}.needsTLS(conn), conn)
	}
}

func TestANodeRefusesAnotherVersionOrStore(t *testing.T) {
	s := newCluster(t).serve()
	_, err := Dial(s.Address(), Credentials{Secret: secret, Objects: newCluster(t).objects})
	require.True(t, sqlerr.Is(err, sqlerr.ObjectNotInPrerequisiteState), err)
	require.ErrorContains(t, err, "is not the primary's")

	client := flight.NewClientFromConn(plainClient(t, s, insecure.NewCredentials()), nil)
	stream, err := client.Handshake(bearing(t, Credentials{Secret: secret}.token(clearEndpoint(t, s))))
	require.NoError(t, err)
	require.NoError(t, stream.Send(&flight.HandshakeRequest{ProtocolVersion: protocolVersion + 1, Payload: []byte("{}")}))
	response, err := stream.Recv()
	require.NoError(t, err)
	require.Contains(t, string(response.Payload), versionError(protocolVersion, protocolVersion+1).Message)
	_, err = stream.Recv()
	require.Error(t, err, "there is no session")
}
