package pods

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	// callTimeout leaves time for admission webhooks.
	callTimeout = 30 * time.Second
	// deleteTimeout is shorter, since a shutdown and the next tenure wait for it.
	deleteTimeout = 5 * time.Second
)

// api is the four requests that Tarn makes of Kubernetes, all about one installation's pods in one namespace.
type api struct {
	client              *rest.RESTClient
	namespace, selector string
}

// connect sends no request.
func connect(access, installation string) (*api, error) {
	config, namespace, err := readAccess(access)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := core.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/api", &core.SchemeGroupVersion, serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent = "tarn"
	config.QPS = -1 // At the default of 5 a second a large cluster would start slowly. The limit on pods bounds the requests.
	client, err := rest.RESTClientFor(config)
	return &api{client, namespace, installationLabel + "=" + installation}, err
}

// readAccess uses only what the operator has named. Unlike client-go's loaders, it falls back to no other file or address.
func readAccess(path string) (_ *rest.Config, namespace string, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, "", err
	}
	if info.IsDir() {
		return readServiceAccount(path)
	}
	file, err := clientcmd.LoadFromFile(path)
	if err == nil {
		err = clientcmd.ResolveLocalPaths(file)
	}
	if err != nil {
		return nil, "", err
	}
	if file.Contexts[file.CurrentContext] == nil {
		return nil, "", errors.New("the kubeconfig has no current context")
	}
	chosen := clientcmd.NewNonInteractiveClientConfig(*file, file.CurrentContext, &clientcmd.ConfigOverrides{}, nil)
	if namespace, _, err = chosen.Namespace(); err != nil {
		return nil, "", err
	}
	config, err := chosen.ClientConfig()
	return config, namespace, err
}

func readServiceAccount(folder string) (*rest.Config, string, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, "", errors.New("a service account's folder needs KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT, which a pod has; elsewhere give a kubeconfig file")
	}
	namespace, err := os.ReadFile(filepath.Join(folder, "namespace"))
	return &rest.Config{
		Host:            "https://" + net.JoinHostPort(host, port),
		BearerTokenFile: filepath.Join(folder, "token"), // It is read again as Kubernetes renews it.
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(folder, "ca.crt")},
	}, strings.TrimSpace(string(namespace)), err
}

func (a *api) request(method string) *rest.Request {
	return a.client.Verb(method).Namespace(a.namespace).Resource("pods")
}

func (a *api) create(ctx context.Context, p *core.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return a.request(http.MethodPost).Body(p).Do(ctx).Error()
}

func (a *api) delete(name string) error {
	ctx, cancel := context.WithTimeout(context.Background(), deleteTimeout)
	defer cancel()
	if err := a.request(http.MethodDelete).Name(name).Do(ctx).Error(); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func (a *api) list(ctx context.Context) (*core.PodList, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	list := &core.PodList{}
	return list, a.request(http.MethodGet).Param("labelSelector", a.selector).Do(ctx).Into(list)
}

func (a *api) watch(ctx context.Context, since string) (watch.Interface, error) {
	return a.request(http.MethodGet).Param("labelSelector", a.selector).Param("watch", "true").Param("resourceVersion", since).Watch(ctx)
}

// refused reports whether the API server has answered that it will not do what was asked. After any other error it may have.
func refused(err error) bool {
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && answer.ErrStatus.Code >= http.StatusBadRequest && answer.ErrStatus.Code < http.StatusInternalServerError
}
