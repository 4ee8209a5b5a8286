package clouds

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	azblob "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/remote"
)

type azure struct{}

func (azure) Open(ctx context.Context, c remote.Config, client *http.Client) (*blob.Bucket, error) {
	if c.Ambient {
		c.Account = cmp.Or(c.Account, os.Getenv("AZURE_STORAGE_ACCOUNT"))
		c.Keys.Password = cmp.Or(os.Getenv("AZURE_STORAGE_KEY"), os.Getenv("AZURE_STORAGE_SAS_TOKEN"))
	}
	if c.Account == "" && c.Endpoint == "" {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the location names no Azure account").
			WithHint("Write /az/ACCOUNT.blob.core.windows.net/CONTAINER/, or add ?account=NAME.")
	}
	objects, err := containerOf(c, &container.ClientOptions{ClientOptions: azcore.ClientOptions{
		Transport: client, PerCallPolicies: []policy.Policy{azureKeys{}},
		Retry: policy.RetryOptions{MaxRetries: remote.RequestTries - 1, RetryDelay: remote.RequestPause / 4, MaxRetryDelay: remote.RequestPause},
	}})
	if err != nil {
		return nil, err
	}
	return azureblob.OpenBucket(ctx, objects, nil)
}

func containerOf(c remote.Config, options *container.ClientOptions) (*container.Client, error) {
	address := cmp.Or(c.Endpoint, "https://"+c.Account+".blob.core.windows.net") + "/" + c.Bucket
	switch secret := c.Keys.Password; {
	case strings.Contains(secret, "sig=") && strings.Contains(secret, "&"): // A key is base64, which has no ampersand.
		return container.NewClientWithNoCredential(address+"?"+strings.TrimPrefix(secret, "?"), options)
	case secret != "":
		key, err := container.NewSharedKeyCredential(c.Account, secret)
		if err != nil {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the password for Azure is neither an account key nor a SAS token")
		}
		return container.NewClientWithSharedKeyCredential(address, key, options)
	case c.Ambient:
		identity, err := azidentity.NewDefaultAzureCredential(nil)
		if err != nil {
			return nil, sqlerr.New(sqlerr.IOError, "cannot find the server's Azure identity: %v", err)
		}
		return container.NewClient(address, identity, options)
	}
	return container.NewClientWithNoCredential(address, options)
}

func (azure) Version(as func(any) bool) string {
	var (
		read   azblob.DownloadStreamResponse
		listed container.BlobItem
		head   azblob.GetPropertiesResponse
		tag    *azcore.ETag
	)
	switch {
	case as(&read):
		tag = read.ETag
	case as(&listed):
		tag = listed.Properties.ETag
	case as(&head):
		tag = head.ETag
	}
	if tag == nil {
		return ""
	}
	return strings.Trim(string(*tag), `"`)
}

func (azure) Refusal(err error) (status int, code string) {
	if refusal, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return refusal.StatusCode, refusal.ErrorCode
	}
	return 0, ""
}
