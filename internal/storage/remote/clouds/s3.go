// Package clouds gives package remote its drivers. Their SDKs are slow to build and to link,
// so nothing imports it but the program and the tests that need a cloud.
//
// Unless a configuration is ambient, its client is built from that configuration alone: no
// credentials or endpoint come from the environment, a file or an instance's metadata. The one
// exception is a role that comes without keys, which the process assumes at AWS as itself.
package clouds

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"

	"github.com/aws/smithy-go/middleware"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/remote"
)

func init() {
	remote.Register(remote.S3, amazon{})
	remote.Register(remote.Azure, azure{})
	remote.Register(remote.GCS, google{})
}

const defaultRegion = "us-east-1"

type amazon struct{}

func (amazon) Open(ctx context.Context, c remote.Config, client *http.Client) (*blob.Bucket, error) {
	options := s3.Options{
		HTTPClient: client, Region: c.Region, Credentials: aws.AnonymousCredentials{},
		APIOptions: []func(*middleware.Stack) error{amazonKeys},
		Retryer: retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.MaxBackoff, o.RateLimiter = remote.RequestTries, remote.RequestPause, ratelimit.None
		}),
		// Many other servers refuse the checksums that the SDK would add.
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	}
	if c.Keys.User != "" {
		options.Credentials = credentials.NewStaticCredentialsProvider(c.Keys.User, c.Keys.Password, c.Keys.Token)
	} else if c.Ambient || c.Keys.Role.ARN != "" {
		own, err := config.LoadDefaultConfig(ctx)
		if err != nil {
			return nil, sqlerr.New(sqlerr.IOError, "cannot load the server's AWS configuration: %v", err)
		}
		if options.Credentials = own.Credentials; c.Ambient {
			options.Region, c.Endpoint = cmp.Or(c.Region, own.Region), cmp.Or(c.Endpoint, aws.ToString(own.BaseEndpoint))
		}
	}
	if c.Endpoint != "" {
		options.BaseEndpoint, options.UsePathStyle, options.Region = &c.Endpoint, true, cmp.Or(options.Region, defaultRegion)
	}
	if options.Region == "" {
		var err error
		if options.Region, err = regionOf(ctx, c.Bucket, options); err != nil {
			return nil, err
		}
	}
	if c.Keys.Role.ARN != "" {
		options.Credentials = assume(c.Keys, options)
	}
	return s3blob.OpenBucket(ctx, s3.New(options), c.Bucket, &s3blob.Options{RequestChecksumCalculation: options.RequestChecksumCalculation})
}

// regionOf asks AWS, which says where a bucket is even as it refuses the question.
func regionOf(ctx context.Context, bucket string, options s3.Options) (string, error) {
	options.Region, options.Credentials = defaultRegion, aws.AnonymousCredentials{}
	head, err := s3.New(options).HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &bucket})
	if err == nil {
		return cmp.Or(aws.ToString(head.BucketRegion), defaultRegion), nil
	}
	if refusal, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && refusal.Response.Header.Get("X-Amz-Bucket-Region") != "" {
		return refusal.Response.Header.Get("X-Amz-Bucket-Region"), nil
	}
	return "", err
}

// assume returns a role's credentials, which renew themselves. A user's keys go to the store's endpoint; the process's, only to AWS.
func assume(keys remote.Keys, store s3.Options) aws.CredentialsProvider {
	options := sts.Options{HTTPClient: store.HTTPClient, Region: store.Region, Credentials: store.Credentials, Retryer: store.Retryer}
	if keys.User != "" {
		options.BaseEndpoint = store.BaseEndpoint
	}
	return aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.New(options), keys.Role.ARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.ExternalID, o.Duration = "tarn", &keys.Role.ExternalID, keys.Role.Duration
	}))
}

func (amazon) Version(as func(any) bool) string {
	var (
		read   s3.GetObjectOutput
		listed types.Object
		head   s3.HeadObjectOutput
	)
	_ = as(&read) || as(&listed) || as(&head)
	return strings.Trim(aws.ToString(cmp.Or(read.ETag, listed.ETag, head.ETag)), `"`)
}

func (amazon) SkipTo(as func(any) bool, key string) {
	var request *s3.ListObjectsV2Input
	if as(&request) && request.ContinuationToken == nil {
		request.StartAfter = &key
	}
}

func (amazon) Refusal(err error) (status int, code string) {
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		status = response.HTTPStatusCode()
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		code = refusal.ErrorCode()
	}
	return status, code
}
