package provision

import "errors"

// Kubernetes says how to run nodes as pods. Unless something in it is set, nothing speaks to Kubernetes.
type Kubernetes struct {
	Pod, AnalyticPod string // Files with the templates. The first serves for both types if the second is empty.
	Access           string // A kubeconfig file, or the folder of a pod's service account.
	Installation     string // Labels the pods. All members have the same, and no other installation in the namespace does.
	Owner            string // NAME/UID of the pod that this process runs in, if it does.
	MaxPods          int    // 0 for [DefaultMaxPods].
}

// DefaultMaxPods lets one cluster of the largest size start.
const DefaultMaxPods = 64

// OpenPods is set by package pods, which only the server's executable links, since it is slow to compile.
var OpenPods func(Config) (Provisioner, error)

func openKubernetes(config Config) (Provisioner, error) {
	switch k := config.Kubernetes; {
	case k.Pod == "" || k.Access == "" || k.Installation == "":
		return nil, errors.New("compute nodes in Kubernetes need all of --kubernetes-pod, --kubernetes-access and --kubernetes-installation")
	case k.MaxPods < 0:
		return nil, errors.New("--kubernetes-max-pods must be positive")
	case config.Pool != "":
		return nil, errors.New("--compute-pool and --kubernetes-pod are two sources of compute nodes: give one")
	case OpenPods == nil:
		return nil, errors.New("this program was built without Kubernetes")
	}
	return OpenPods(config)
}
