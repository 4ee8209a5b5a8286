package pods

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/tarn-db/tarn/internal/compute/provision"
)

const (
	installationLabel = "tarn/installation"
	profileLabel      = "tarn/profile"
	clusterLabel      = "tarn/cluster"
	slotLabel         = "tarn/slot"

	nodeContainer = "node"
	portName      = "node"
	defaultPort   = 5480
	nodeFolder    = "/var/lib/tarn"
	ipVariable    = "POD_IP"

	// A node is granted this many quarters of its container's memory. The rest is for what it does not count.
	memoryQuarters = 3
	graceSeconds   = 5 // A node has nothing to save.
)

// template is the operator's pod, completed with all that is the same for every node.
type template struct {
	pod    core.Pod
	prefix string // Of the pods' names.
	port   string
	memory int64
}

func readTemplate(path string, config provision.Config) (*template, error) {
	t := &template{prefix: config.Kubernetes.Installation + "-node"}
	if err := t.read(path); err != nil {
		return nil, fmt.Errorf("the pod's template in %s: %w", path, err)
	}
	if err := t.identify(config.Kubernetes); err != nil {
		return nil, err
	}
	t.completePod()
	t.completeContainer(config)
	return t, nil
}

func (t *template) read(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if text, err = yaml.YAMLToJSONStrict(text); err != nil {
		return err
	}
	unknown, err := strictjson.UnmarshalStrict(text, &t.pod)
	if err := errors.Join(append(unknown, err)...); err != nil {
		return err
	}
	if t.pod.APIVersion != "v1" || t.pod.Kind != "Pod" {
		return errors.New("it must have apiVersion v1 and kind Pod")
	}
	if policy := t.pod.Spec.RestartPolicy; policy != "" && policy != core.RestartPolicyNever {
		return errors.New("its restartPolicy must be Never, since the server replaces a node that ends")
	}
	c := nodeOf(&t.pod)
	if c == nil || c.Image == "" {
		return fmt.Errorf("it needs a container named %s, with an image", nodeContainer)
	}
	if t.memory = allowance(c, core.ResourceMemory).Value() / 4 * memoryQuarters; t.memory < provision.MinNodeMemory {
		return fmt.Errorf("container %s needs a limit or a request of at least %dMi of memory", nodeContainer, provision.MinNodeMemory>>20*4/memoryQuarters+1)
	}
	return checkSecret(c)
}

// checkSecret makes sure that the node is given the cluster secret, and not in the pod's text, which more may read than may read secrets.
func checkSecret(c *core.Container) error {
	given := len(c.EnvFrom) > 0 || slices.ContainsFunc(c.Args, func(arg string) bool { return strings.Contains(arg, "secret-file") })
	for _, v := range c.Env {
		if v.Name == provision.SecretVariable && (v.ValueFrom == nil || v.ValueFrom.SecretKeyRef == nil) {
			given = false
			break
		}
		given = given || strings.HasPrefix(v.Name, provision.SecretVariable)
	}
	if !given {
		return fmt.Errorf("container %s must take %s from a Secret, with valueFrom.secretKeyRef, or name a --cluster-secret-file", nodeContainer, provision.SecretVariable)
	}
	return nil
}

func nodeOf(p *core.Pod) *core.Container {
	if i := slices.IndexFunc(p.Spec.Containers, func(c core.Container) bool { return c.Name == nodeContainer }); i >= 0 {
		return &p.Spec.Containers[i]
	}
	return nil
}

// allowance returns a container's limit, or else its request, or else zero.
func allowance(c *core.Container, name core.ResourceName) *resource.Quantity {
	if limit, limited := c.Resources.Limits[name]; limited {
		return &limit
	}
	return new(c.Resources.Requests[name])
}

// identify says whose the pods are.
func (t *template) identify(k provision.Kubernetes) error {
	if problems := validation.IsDNS1123Label(k.Installation); len(problems) > 0 {
		return fmt.Errorf("--kubernetes-installation: %s", problems[0])
	}
	given := t.pod.ObjectMeta
	t.pod.ObjectMeta = meta.ObjectMeta{Namespace: given.Namespace, Labels: given.Labels, Annotations: given.Annotations}
	meta.SetMetaDataLabel(&t.pod.ObjectMeta, installationLabel, k.Installation)
	if k.Owner != "" {
		name, uid, _ := strings.Cut(k.Owner, "/")
		if name == "" || uid == "" {
			return errors.New("--kubernetes-owner must be a pod's NAME/UID")
		}
		// Without a controller, kubectl drain would refuse to evict the pod.
		t.pod.OwnerReferences = []meta.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: name, UID: types.UID(uid), Controller: new(true)}}
	}
	return nil
}

func (t *template) completePod() {
	spec := &t.pod.Spec
	spec.RestartPolicy = core.RestartPolicyNever
	setDefault(&spec.TerminationGracePeriodSeconds, graceSeconds)
	setDefault(&spec.AutomountServiceAccountToken, false)
	setDefault(&spec.EnableServiceLinks, false) // A service named tarn would set variables that start with TARN_.
	if c := nodeOf(&t.pod); !slices.ContainsFunc(c.VolumeMounts, func(m core.VolumeMount) bool { return m.MountPath == nodeFolder }) {
		const name = "tarn-cache"
		c.VolumeMounts = append(c.VolumeMounts, core.VolumeMount{Name: name, MountPath: nodeFolder})
		spec.Volumes = append(spec.Volumes, core.Volume{Name: name, VolumeSource: core.VolumeSource{EmptyDir: &core.EmptyDirVolumeSource{}}})
	}
}

func setDefault[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}

func (t *template) completeContainer(config provision.Config) {
	c := nodeOf(&t.pod)
	i := slices.IndexFunc(c.Ports, func(p core.ContainerPort) bool { return p.Name == portName })
	if i < 0 {
		i, c.Ports = len(c.Ports), append(c.Ports, core.ContainerPort{Name: portName, ContainerPort: defaultPort})
	}
	t.port = strconv.Itoa(int(c.Ports[i].ContainerPort))
	// A node listens only once it is ready.
	setDefault(&c.StartupProbe, core.Probe{
		ProbeHandler:  core.ProbeHandler{TCPSocket: &core.TCPSocketAction{Port: intstr.FromString(portName)}},
		PeriodSeconds: 1, FailureThreshold: int32(startTimeout.Seconds()),
	})
	if c.TerminationMessagePolicy == "" {
		c.TerminationMessagePolicy = core.TerminationMessageFallbackToLogsOnError
	}

	setVariable(c, core.EnvVar{Name: ipVariable, ValueFrom: &core.EnvVarSource{FieldRef: &core.ObjectFieldSelector{FieldPath: "status.podIP"}}})
	// With only a request, a node would count all its machine's cores, and never seem busy.
	if cores := allowance(c, core.ResourceCPU).Value(); cores > 0 {
		setVariable(c, core.EnvVar{Name: "GOMAXPROCS", Value: strconv.FormatInt(cores, 10)})
	}

	args := []string{
		"node", "--listen=[$(" + ipVariable + ")]:" + t.port, "--dir=" + nodeFolder, "--memory=" + strconv.FormatInt(t.memory, 10),
		"--object-store=" + strings.ReplaceAll(config.ObjectStore, "$", "$$"), // Kubernetes would expand $(NAME).
	}
	if config.Credentials.RequireTLS {
		args = append(args, "--require-tls")
	}
	c.Args = append(args, c.Args...)
}

// setVariable leaves one that the operator has set.
func setVariable(c *core.Container, v core.EnvVar) {
	if !slices.ContainsFunc(c.Env, func(set core.EnvVar) bool { return set.Name == v.Name }) {
		c.Env = append(c.Env, v)
	}
}

// manifest returns the pod for a slot, under a name that no other has had.
func (t *template) manifest(spec provision.Spec, slot int) *core.Pod {
	p := t.pod.DeepCopy()
	p.Name = fmt.Sprintf("%s-%d-%d-%d-%s", t.prefix, spec.Profile, spec.Number, slot, strings.ToLower(rand.Text()[:8]))
	p.Labels[profileLabel], p.Labels[clusterLabel], p.Labels[slotLabel] = fmt.Sprint(spec.Profile), strconv.Itoa(spec.Number), strconv.Itoa(slot)
	if c := nodeOf(p); spec.Analytic {
		c.Args = append(c.Args, "--analytic")
	}
	return p
}
