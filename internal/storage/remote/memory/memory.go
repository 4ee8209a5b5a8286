// Package memory gives tests the scheme mem, whose buckets are in memory and start empty each time that they are opened.
package memory

import (
	"context"
	"net/http"

	"gocloud.dev/blob"
	"gocloud.dev/blob/memblob"
	"gocloud.dev/gcerrors"

	"github.com/tarn-db/tarn/internal/storage/remote"
)

func init() { remote.Register("mem", driver{}) }

type driver struct{}

func (driver) Open(context.Context, remote.Config, *http.Client) (*blob.Bucket, error) {
	return memblob.OpenBucket(nil), nil
}

func (driver) Version(func(any) bool) string { return "" }

func (driver) Refusal(err error) (status int, code string) {
	switch gcerrors.Code(err) {
	case gcerrors.NotFound:
		return http.StatusNotFound, ""
	case gcerrors.FailedPrecondition:
		return http.StatusPreconditionFailed, ""
	}
	return 0, ""
}
