//go:build kubernetes && linux

// Package kubernetes_test installs the chart with Helm in a real control plane, whose one machine is a stand-in that runs pods as processes.
package kubernetes_test

import (
	"bytes"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// helm runs a command on the chart with some values, each of which is a file's text.
func (p *plane) helm(t *testing.T, args []string, values ...string) (string, error) {
	for i, text := range values {
		args = append(args, "--values="+p.write(t, fmt.Sprintf("values%d.yaml", i), text))
	}
	cmd, complaint := p.command("helm", append(args, "--kubeconfig="+p.kubeconfig)...), &bytes.Buffer{}
	cmd.Stderr = complaint
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s%s", err, output, complaint)
	}
	return string(output), err
}

func deployed(t *testing.T, path string) string {
	path, err := filepath.Abs("../../deploy/" + path)
	require.NoError(t, err)
	return path
}

const (
	leastValues = "{image: " + image + ", objectStore: {url: 's3://bucket/tarn?region=eu-west-2'}}"
	podValues   = `
  args: [--require-tls]
  env: [{name: A, value: "1"}]
  volumeMounts: [{name: more, mountPath: /more}]
  volumes: [{name: more, emptyDir: {}}]
  podLabels: {team: finance}
  podAnnotations: {note: "true"}
  podSpec: {nodeSelector: {disk: fast}, tolerations: [{key: spot, operator: Exists}], affinity: {}}
`
	mostValues = `
imagePullSecrets: [{name: registry}]
objectStore: {credentialsSecret: keys}
existingSecret: mine
tls: {existingSecret: certificate}
members:` + podValues + `  replicas: 5
  storageClassName: fast
  serviceAccountAnnotations: {role: a}
gateway:` + podValues + `  service: {type: LoadBalancer, annotations: {internal: "true"}}
compute:` + podValues + `  scratch: {ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
  analytic: {scratch: {}, resources: {limits: {memory: 64Gi}}}
`
	// A list whose entries are all commented out is null.
	nullValues = "members: {args: null, env: null, volumeMounts: null, volumes: null, podLabels: null, podAnnotations: null, podSpec: null}"
)

func TestTheChartIsValid(t *testing.T) {
	p := newPlane(t)
	const namespace = "valid"
	p.addNamespace(t, namespace)
	for _, account := range []string{"default", "tarn-member", "tarn-node"} {
		p.must(t, http.MethodPost, in(namespace, "serviceaccounts"), "metadata: {name: "+account+"}", nil)
	}
	const strictly = "?dryRun=All&fieldValidation=Strict"
	admit := func(pod core.Pod) {
		pod.GenerateName = "pod-"
		p.must(t, http.MethodPost, in(namespace, "pods")+strictly, pod, nil)
	}
	render := []string{"template", "tarn", deployed(t, "helm/tarn"), "--namespace=" + namespace, "--kube-version=1.34.0"}
	for _, values := range []string{"{}", mostValues, nullValues, "{compute: {enabled: false}, objectStore: {url: '', existingClaim: lake}}"} {
		_, err := p.helm(t, []string{"lint", "--strict", deployed(t, "helm/tarn")}, leastValues, values)
		require.NoError(t, err)
		rendered, err := p.helm(t, render, leastValues, values)
		require.NoError(t, err)
		for text := range strings.SplitSeq(rendered, "\n---\n") {
			var o struct {
				APIVersion, Kind string
				Metadata         struct{ Name string }
				Data             map[string]string
				Spec             struct{ Template *core.Pod }
			}
			require.NoError(t, yaml.Unmarshal([]byte(text), &o))
			group := "/apis/"
			if o.APIVersion == "v1" {
				group = "/api/"
			}
			if o.Kind == "ServiceAccount" {
				text = strings.Replace(text, "name: "+o.Metadata.Name, "name: another", 1)
			}
			require.NoError(t, p.call(http.MethodPost, group+o.APIVersion+"/namespaces/"+namespace+"/"+strings.ToLower(o.Kind)+"s"+strictly, text, nil), text)

			// Pod Security is enforced only on pods.
			switch o.Kind {
			case "StatefulSet":
				o.Spec.Template.Spec.Volumes = append(o.Spec.Template.Spec.Volumes, core.Volume{Name: "data"})
				admit(*o.Spec.Template)
			case "Deployment":
				admit(*o.Spec.Template)
			case "ConfigMap":
				for _, template := range o.Data {
					var pod core.Pod
					require.NoError(t, yaml.UnmarshalStrict([]byte(template), &pod))
					admit(pod)
				}
			}
		}
	}

	for values, want := range map[string]string{
		"image: ''":                            "image must name",
		"objectStore: {url: ''}":               "give one of",
		"objectStore: {existingClaim: lake}":   "give one of",
		"members: {replicas: 2}":               "/members/replicas",
		"compute: {toleration: []}":            "toleration",
		"gateway: {podSpec: {containers: []}}": "podSpec cannot have containers",
	} {
		_, err := p.helm(t, render, leastValues, values)
		require.ErrorContains(t, err, want)
	}
}
