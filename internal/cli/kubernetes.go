package cli

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/tarn-db/tarn/internal/compute/provision"
)

// kubernetesFlags adds the flags that make a server run its compute nodes as pods.
func kubernetesFlags(flags *pflag.FlagSet, k *provision.Kubernetes) {
	flags.StringVar(&k.Pod, "kubernetes-pod", "", "run compute nodes as pods, made from the template in this `file`")
	flags.StringVar(&k.AnalyticPod, "kubernetes-analytic-pod", "", "a `file` with the template for ANALYTIC nodes (default: --kubernetes-pod)")
	flags.StringVar(&k.Access, "kubernetes-access", "", "the `path` of a kubeconfig file, or of the folder of this pod's service account")
	flags.StringVar(&k.Installation, "kubernetes-installation", "", "the `name` that labels those pods, which no other installation in the namespace may have")
	flags.StringVar(&k.Owner, "kubernetes-owner", "", "the `NAME/UID` of the server's own pod, with which Kubernetes then deletes the pods that it made")
	flags.IntVar(&k.MaxPods, "kubernetes-max-pods", 0, fmt.Sprintf("the most pods for all compute groups together (default: %d)", provision.DefaultMaxPods))
}
