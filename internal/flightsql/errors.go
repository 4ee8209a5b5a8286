package flightsql

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// statusCodes has gRPC's code for a SQLSTATE or, failing that, for its class. Any other is the request's own fault.
var statusCodes = map[sqlerr.Code]codes.Code{
	sqlerr.InsufficientPrivilege: codes.PermissionDenied, sqlerr.QueryCanceled: codes.Canceled,
	sqlerr.UndefinedTable: codes.NotFound, sqlerr.UndefinedObject: codes.NotFound, sqlerr.DuplicateTable: codes.AlreadyExists,
	sqlerr.TransactionResolutionUnknown: codes.Unknown, // UNAVAILABLE would invite a second try.
	"08":                                codes.Unavailable, sqlerr.ProtocolViolation: codes.InvalidArgument, "0A": codes.Unimplemented,
	"25": codes.FailedPrecondition, "26": codes.NotFound, "28": codes.Unauthenticated, "34": codes.NotFound, "3D": codes.NotFound, "3F": codes.NotFound,
	"40": codes.Aborted, "53": codes.ResourceExhausted, "54": codes.ResourceExhausted, "55": codes.FailedPrecondition,
	"57": codes.Unavailable, "58": codes.Internal, "XX": codes.Internal,
}

// report turns an error into a call's status, and gives its SQLSTATE in a trailer too.
func report(ctx context.Context, err error) error {
	e, ok := errors.AsType[*sqlerr.Error](err)
	if !ok {
		return err
	}
	_ = grpc.SetTrailer(ctx, metadata.Pairs("sqlstate", string(e.Code))) // The message has it too.
	code, known := statusCodes[e.Code]
	if !known {
		if code, known = statusCodes[e.Code[:2]]; !known {
			code = codes.InvalidArgument
		}
	}
	text := fmt.Sprintf("%s (SQLSTATE %s)", e.Message, e.Code)
	if e.Position > 0 {
		text += fmt.Sprintf(" at character %d", e.Position)
	}
	for _, more := range []string{e.Where, e.Detail, e.Hint} {
		if more != "" {
			text += "\n" + more
		}
	}
	const maxText = 2 << 10 // Clients limit the size of trailers.
	return status.Error(code, strings.ToValidUTF8(text[:min(len(text), maxText)], ""))
}
