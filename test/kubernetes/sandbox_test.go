//go:build kubernetes && linux

package kubernetes_test

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// sandboxFor gives a pod's container its variables, its volumes and the names that the cluster's DNS would have.
func (k *kubelet) sandboxFor(pod *core.Pod) (box sandbox, err error) {
	c := &pod.Spec.Containers[0]
	box = sandbox{name: pod.Name, mounts: map[string]string{}}
	if box.env, err = k.variables(pod, c); err != nil {
		return box, err
	}
	for _, arg := range c.Args {
		box.args = append(box.args, expand(arg, box.env))
	}
	for _, volume := range pod.Spec.Volumes {
		folder, err := k.mount(pod, volume)
		if err != nil {
			return box, fmt.Errorf("volume %s: %w", volume.Name, err)
		}
		for _, m := range c.VolumeMounts {
			if m.Name == volume.Name {
				box.mounts[m.MountPath] = folder
			}
		}
	}
	box.hosts, err = k.names(pod.Namespace, box.args)
	return box, err
}

var reference = regexp.MustCompile(`\$\$|\$\(\w+\)`)

func expand(text string, variables map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(found string) string {
		if found == "$$" {
			return "$"
		}
		return cmp.Or(variables[found[2:len(found)-1]], found)
	})
}

func fields(pod *core.Pod) map[string]string {
	return map[string]string{"metadata.name": pod.Name, "metadata.namespace": pod.Namespace, "metadata.uid": string(pod.UID), "status.podIP": pod.Status.PodIP}
}

func (k *kubelet) variables(pod *core.Pod, c *core.Container) (map[string]string, error) {
	env := map[string]string{"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": k.port}
	for _, source := range c.EnvFrom {
		all, err := k.secret(pod.Namespace, source.SecretRef.Name)
		if err != nil {
			return nil, err
		}
		for name, value := range all {
			env[name] = value
		}
	}
	for _, v := range c.Env {
		switch from := v.ValueFrom; {
		case from == nil:
			env[v.Name] = expand(v.Value, env)
		case from.FieldRef != nil:
			env[v.Name] = fields(pod)[from.FieldRef.FieldPath]
		default:
			all, err := k.secret(pod.Namespace, from.SecretKeyRef.Name)
			if env[v.Name] = all[from.SecretKeyRef.Key]; env[v.Name] == "" {
				return nil, cmp.Or(err, errors.New("the secret lacks "+from.SecretKeyRef.Key))
			}
		}
	}
	return env, nil
}

func (p *plane) secret(namespace, name string) (map[string]string, error) {
	var s core.Secret
	err := p.call(http.MethodGet, in(namespace, "secrets/"+name), nil, &s)
	values := map[string]string{}
	for key, value := range s.Data {
		values[key] = string(value)
	}
	return values, err
}

// mount returns the folder that holds a volume.
func (k *kubelet) mount(pod *core.Pod, v core.Volume) (string, error) {
	folder, sources := filepath.Join(k.root, "pods", string(pod.UID), v.Name), []core.VolumeProjection{}
	switch {
	case v.PersistentVolumeClaim != nil:
		var claim core.PersistentVolumeClaim
		if err := k.call(http.MethodGet, in(pod.Namespace, "persistentvolumeclaims/"+v.PersistentVolumeClaim.ClaimName), nil, &claim); err != nil {
			return "", err
		}
		folder = filepath.Join(k.root, "volumes", claim.Spec.VolumeName)
	case v.Secret != nil:
		sources = append(sources, core.VolumeProjection{Secret: &core.SecretProjection{LocalObjectReference: core.LocalObjectReference{Name: v.Secret.SecretName}, Items: v.Secret.Items}})
	case v.ConfigMap != nil:
		sources = append(sources, core.VolumeProjection{ConfigMap: &core.ConfigMapProjection{LocalObjectReference: v.ConfigMap.LocalObjectReference, Items: v.ConfigMap.Items}})
	case v.Projected != nil:
		sources = v.Projected.Sources
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	for _, source := range sources {
		files, err := k.project(pod, source)
		for name, text := range files {
			err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
		}
		if err != nil {
			return "", err
		}
	}
	return folder, nil
}

// project returns the text of each file of a source.
func (k *kubelet) project(pod *core.Pod, source core.VolumeProjection) (map[string]string, error) {
	switch {
	case source.Secret != nil:
		all, err := k.secret(pod.Namespace, source.Secret.Name)
		return choose(all, source.Secret.Items), err
	case source.ConfigMap != nil:
		var m core.ConfigMap
		err := k.call(http.MethodGet, in(pod.Namespace, "configmaps/"+source.ConfigMap.Name), nil, &m)
		return choose(m.Data, source.ConfigMap.Items), err
	case source.ServiceAccountToken != nil:
		var issued struct{ Status struct{ Token string } }
		err := k.call(http.MethodPost, in(pod.Namespace, "serviceaccounts/"+pod.Spec.ServiceAccountName+"/token"),
			object{"spec": object{"boundObjectRef": object{"apiVersion": "v1", "kind": "Pod", "name": pod.Name, "uid": pod.UID}}}, &issued)
		return map[string]string{source.ServiceAccountToken.Path: issued.Status.Token}, err
	}
	files := map[string]string{}
	for _, item := range source.DownwardAPI.Items {
		files[item.Path] = fields(pod)[item.FieldRef.FieldPath]
	}
	return files, nil
}

func choose(all map[string]string, items []core.KeyToPath) map[string]string {
	if items == nil {
		return all
	}
	chosen := map[string]string{}
	for _, item := range items {
		chosen[item.Path] = all[item.Key]
	}
	return chosen
}

var podName = regexp.MustCompile(`([-\w]+)\.([-\w]+)\.([-\w]+)\.svc`)

// names returns the pod that each name in some arguments stands for. It fails if a name would not resolve before its pod is ready.
func (k *kubelet) names(namespace string, args []string) (map[string]string, error) {
	hosts := map[string]string{}
	for _, match := range podName.FindAllStringSubmatch(fmt.Sprint(args), -1) {
		var pod core.Pod
		var service core.Service
		if err := errors.Join(k.call(http.MethodGet, in(namespace, "pods/"+match[1]), nil, &pod), k.call(http.MethodGet, in(match[3], "services/"+match[2]), nil, &service)); err != nil {
			return nil, err
		}
		if s := service.Spec; s.ClusterIP != core.ClusterIPNone || !s.PublishNotReadyAddresses || !labels.SelectorFromSet(s.Selector).Matches(labels.Set(pod.Labels)) ||
			pod.Spec.Hostname != match[1] || pod.Spec.Subdomain != service.Name {
			return nil, fmt.Errorf("%s would not resolve", match[0])
		}
		hosts[match[0]] = pod.Name
	}
	return hosts, nil
}
