// Package fabric joins a primary to its compute nodes, and them to each other, over Arrow Flight.
//
// A [Server] runs tasks for whoever proves the cluster's secret. It keeps nothing that matters:
// a task names all that it reads, and its output stays as pieces only until its [Request] closes.
//
// # The wire
//
// A connection starts with a Handshake, whose stream stays open as its session. A request's pieces and
// running tasks belong to a session, and go when it ends, so a primary that dies leaves nothing behind.
// All else is calls on lines. A line is a DoExchange stream that carries one call at a time and is used again,
// because opening a stream and describing types to it would cost more than a small task. A call is canceled by
// ending its line. Each FlightData is one of:
//
//	app_metadata   a call or its answer, in the line's gob stream
//	data_body      a batch of rows as a frame of package batch, which nodes store and pass on without decoding
//	nothing        a heartbeat, from a node that is still at work on a call
//
// A node answers a task every 20 ms with what its request has used, and is told by a call on another line if that changes its class.
//
// Frames carry no version, so both ends must have the same protocolVersion.
//
// A small piece is not pulled at all: it rides in its task's answer, and in the tasks that read it. Larger ones
// lie in files that are written over from request to request, where workers read them.
//
// # Trust
//
// Every Flight call carries a token made from the secret. Unless both ends of a connection are on
// loopback it is in TLS 1.3, where each end must hold the key that the secret gives. On loopback the token is good
// for one port only, and the node proves the secret in the handshake, so whoever takes a dead node's port learns nothing of use.
//
// # Failure
//
// A node whose connection breaks, that is silent for eight seconds of a call, or that no longer has a piece is
// reported as a [*LostError], also when it was another node that found out. An error of SQL arrives as the
// *sqlerr.Error that it was, and a canceled call returns its context's cause. Nothing is retried here.
package fabric
