package clouds

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Package blob writes some characters of a key as __0x25__, and so would neither find other programs' objects nor
// give ours the names that they look for. That is undone here, before a request is signed.

var escaped = regexp.MustCompile(`__0x[0-9a-f]+__`)

// restoreKey puts back the characters that stand for some escapes, and reports whether there were any.
func restoreKey(u *url.URL, characters map[string]string) bool {
	restore := func(text string, encode func(string) string) string {
		return escaped.ReplaceAllStringFunc(text, func(escape string) string {
			if c, restored := characters[escape]; restored {
				return encode(c)
			}
			return escape
		})
	}
	before := *u
	u.Path, u.RawQuery = restore(u.Path, strings.Clone), restore(u.RawQuery, url.QueryEscape)
	u.RawPath = restore(u.RawPath, func(c string) string { return (&url.URL{Path: c}).EscapedPath() })
	return *u != before
}

// azureCharacters has no kind of slash: Azure drops the dots that end a folder's name, and takes a backslash for a slash.
var azureCharacters = map[string]string{"__0x22__": `"`, "__0x23__": "#", "__0x25__": "%", "__0x3f__": "?"}

type azureKeys struct{}

// Do also finds an object that an earlier Tarn stored under its escaped name.
func (azureKeys) Do(request *policy.Request) (*http.Response, error) {
	if !strings.Contains(request.Raw().URL.String(), "__0x") {
		return request.Next()
	}
	restored := request.Clone(request.Raw().Context())
	changed := restoreKey(restored.Raw().URL, azureCharacters)
	response, err := restored.Next()
	if err != nil || !changed || response.StatusCode != http.StatusNotFound || request.Raw().Method == http.MethodPut {
		return response, err
	}
	response.Body.Close()
	return request.Next()
}

// amazonCharacters has the slash after a folder's name that ends in two dots.
var amazonCharacters = map[string]string{"__0x2f__": "/"}

func amazonKeys(stack *middleware.Stack) error {
	return stack.Build.Add(middleware.BuildMiddlewareFunc("restore key",
		func(ctx context.Context, in middleware.BuildInput, next middleware.BuildHandler) (middleware.BuildOutput, middleware.Metadata, error) {
			if request, ok := in.Request.(*smithyhttp.Request); ok {
				restoreKey(request.URL, amazonCharacters)
			}
			return next.HandleBuild(ctx, in)
		}), middleware.After)
}
