package fleet

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Other tools' keys.
const (
	keySafeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// KeyDrain is Cluster API's label for what a drain does with a pod.
	KeyDrain = "cluster.x-k8s.io/drain"
	// DrainWaitCompleted is the value of KeyDrain that makes it wait for the pod's end.
	DrainWaitCompleted = "wait-completed"

	taintAutoscalerDeleting = "ToBeDeletedByClusterAutoscaler"
	taintKarpenterDisrupted = "karpenter.sh/disrupted"

	keyKuredReboot   = "weave.works/kured-reboot-in-progress"
	keyFlatcarReboot = "flatcar-linux-update.v1.flatcar-linux.net/reboot-in-progress"

	labelControlPlane = "node-role.kubernetes.io/control-plane"
	labelMaster       = "node-role.kubernetes.io/master"
	// These are from RKE, and the second also from k3s and RKE2.
	labelRKEControlPlane = "node-role.kubernetes.io/controlplane"
	labelEtcd            = "node-role.kubernetes.io/etcd"

	keyCAPIMachine     = "cluster.x-k8s.io/machine"
	keyCAPINamespace   = "cluster.x-k8s.io/cluster-namespace"
	keyGardenerMachine = "node.gardener.cloud/machine-name"

	// KeyScaleDownDisabled on a Node keeps the cluster autoscaler from removing it.
	KeyScaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	// KeyDoNotDisrupt on a Node keeps Karpenter from consolidating it.
	KeyDoNotDisrupt = "karpenter.sh/do-not-disrupt"
	// KeyExcludeFromRemediation on a Node keeps medik8s from fencing it.
	KeyExcludeFromRemediation = "remediation.medik8s.io/exclude-from-remediation"
	// KeySkipRemediation on a Cluster API Machine suspends its health check.
	KeySkipRemediation = "cluster.x-k8s.io/skip-remediation"
	// SkipRemediationByRefit is the value that marks KeySkipRemediation as Refit's.
	SkipRemediationByRefit = "refit.dev"
)

// Marks is what other tools' labels and annotations say about evicting a pod.
type Marks struct {
	// Skip means that a drain leaves the pod where it is.
	Skip bool
	// Safe means that the pod and its local data may be lost.
	Safe bool
	// Protected is the mark that forbids eviction, until ProtectedUntil if that is set.
	Protected      string
	ProtectedUntil time.Time
	// Completes is the mark that asks to let the pod run to its end.
	Completes string
}

func marksOf(p *corev1.Pod) Marks {
	var m Marks
	switch p.Labels[KeyDrain] {
	case "skip":
		m.Skip = true
	case DrainWaitCompleted:
		m.Completes = KeyDrain + "=" + DrainWaitCompleted
	}
	if value, ok := p.Annotations[KeyDoNotDisrupt]; ok && value != "false" {
		// A value that cannot be read protects: whoever wrote it did not mean "evict".
		m.Protected = KeyDoNotDisrupt + "=" + Text(value, 64)
		if d, err := time.ParseDuration(value); err == nil {
			started := p.CreationTimestamp.Time
			if p.Status.StartTime != nil {
				started = p.Status.StartTime.Time
			}
			m.ProtectedUntil = started.Add(d)
		}
	}
	switch p.Annotations[keySafeToEvict] {
	case "true":
		m.Safe = true
	case "false":
		m.Protected, m.ProtectedUntil = keySafeToEvict+"=false", time.Time{}
	case "on-completion":
		m.Completes = keySafeToEvict + "=on-completion"
	}
	return m
}
