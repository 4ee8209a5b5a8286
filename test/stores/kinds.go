package stores

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// kind gives a store its keys. It returns the command that serves at a port, and a call that makes the bucket once that is ready.
type kind func(s *Store, peers, port string) (command []string, makeBucket func(context.Context) error, err error)

var kinds = map[string]kind{"s3": seaweed, "az": azurite, "gs": fakeGCS}

func seaweed(s *Store, peers, port string) ([]string, func(context.Context) error, error) {
	s.User, s.Password = "tarn", secret()
	identities := fmt.Sprintf(`{"identities": [{"name": "tarn", "credentials": [{"accessKey": %q, "secretKey": %q}],
		"actions": ["Admin", "Read", "Write", "List"]}]}`, s.User, s.Password)
	if err := os.WriteFile(filepath.Join(s.dir, "s3.json"), []byte(identities), 0o600); err != nil {
		return nil, nil, err
	}
	command := []string{
		filepath.Join(peers, "seaweedfs", "bin", "weed"), "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.raftHashicorp", "-master.electionTimeout=300ms", "-master.heartbeatInterval=200ms", "-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=0",
		"-s3", "-s3.port=" + port, "-s3.port.iceberg=0", "-s3.config=s3.json", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
	}
	others := []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"}
	ports, err := s.freePorts(len(others))
	for i, port := range ports {
		command = append(command, "-"+others[i]+"="+port)
	}
	signed := func(ctx context.Context, method, path, body string) error {
		return send(ctx, method, s.Endpoint+path, body, func(r *http.Request) error {
			const payload = "UNSIGNED-PAYLOAD"
			r.Header.Set("X-Amz-Content-Sha256", payload)
			return v4.NewSigner().SignHTTP(ctx, aws.Credentials{AccessKeyID: s.User, SecretAccessKey: s.Password}, r, payload, "s3", Region, time.Now())
		})
	}
	return command, func(ctx context.Context) error {
		_ = signed(ctx, http.MethodPut, "/"+Bucket, "") // An earlier turn may have made it.
		// It takes requests before it has anywhere to put their data.
		if err := signed(ctx, http.MethodPut, "/"+Bucket+"/ready", strings.Repeat("x", 1<<16)); err != nil {
			return err
		}
		return signed(ctx, http.MethodDelete, "/"+Bucket+"/ready", "")
	}, err
}

func azurite(s *Store, peers, port string) ([]string, func(context.Context) error, error) {
	s.User, s.Password = "tarn", secret() // Which is also base64.
	s.Endpoint += "/" + s.User
	key, err := container.NewSharedKeyCredential(s.User, s.Password)
	if err != nil {
		return nil, nil, err
	}
	options := &container.ClientOptions{}
	options.Retry.MaxRetries, options.Transport = -1, direct
	client, err := container.NewClientWithSharedKeyCredential(s.Endpoint+"/"+Bucket, key, options)
	return []string{
			filepath.Join(peers, "azurite", "node_modules", ".bin", "azurite-blob"), "--blobHost", "127.0.0.1", "--blobPort", port,
			"--inMemoryPersistence", "--silent", "--skipApiVersionCheck", "--disableTelemetry",
		}, func(ctx context.Context) error {
			_, err := client.Create(ctx, nil)
			return err
		}, err
}

// fakeGCS checks no credentials, but a client still needs a key to sign with.
func fakeGCS(s *Store, peers, port string) ([]string, func(context.Context) error, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, nil, err
	}
	s.User = "tarn@example.invalid"
	s.Password = string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	return []string{
			filepath.Join(peers, "fake-gcs", "fake-gcs-server"), "-scheme", "http", "-host", "127.0.0.1", "-port", port,
			"-backend", "memory", "-external-url", s.Endpoint, "-log-level", "error",
		}, func(ctx context.Context) error {
			return send(ctx, http.MethodPost, s.Endpoint+"/storage/v1/b", `{"name": "`+Bucket+`"}`, func(*http.Request) error { return nil })
		}, nil
}

func send(ctx context.Context, method, url, body string, prepare func(*http.Request) error) error {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	if err := prepare(request); err != nil {
		return err
	}
	response, err := direct.Do(request)
	if err != nil {
		return err
	}
	if response.Body.Close(); response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s", method, url, response.Status)
	}
	return nil
}

// direct does not read the variables for proxies, which would fix them before [Store.Environment] is applied.
var direct = &http.Client{Transport: &http.Transport{}}
