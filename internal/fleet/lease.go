package fleet

import (
	"encoding/json"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	api "refit.dev/refit/api/v1alpha1"
)

// Convention is a way in which tools agree on who maintains a node. A cluster uses it if it has the namespace.
type Convention struct {
	Namespace, Prefix string
	// Deletes means that a Lease is released by deleting it, and not by ending its duration.
	Deletes bool
}

// Conventions returns that of Kubernetes enhancement proposal 1411, and medik8s'.
func Conventions() [2]Convention {
	return [2]Convention{{Namespace: "kube-node-maintenance"}, {Namespace: "medik8s-leases", Prefix: "node-", Deletes: true}}
}

// LeaseName names a node's Lease, unless the name would be too long for anyone to hold it.
func (c Convention) LeaseName(node string) (types.NamespacedName, bool) {
	return types.NamespacedName{Namespace: c.Namespace, Name: c.Prefix + node}, len(c.Prefix+node) <= validation.DNS1123SubdomainMaxLength
}

// Lease is a node's maintenance Lease.
type Lease struct {
	*coordinationv1.Lease
	Holder string
	// Until is when it lapses, unless it is held Forever.
	Until   time.Time
	Forever bool
}

// NewLease reads a Lease of a convention.
func (c Convention) NewLease(l *coordinationv1.Lease) Lease {
	lease, spec := Lease{Lease: l}, l.Spec
	if spec.HolderIdentity != nil {
		lease.Holder = Text(*spec.HolderIdentity, 200)
	}
	lease.Forever = !c.Deletes && strings.HasPrefix(lease.Holder, "kubeadm")
	if spec.LeaseDurationSeconds != nil {
		lease.Until = l.CreationTimestamp.Time
		if spec.RenewTime != nil {
			lease.Until = spec.RenewTime.Time
		} else if spec.AcquireTime != nil {
			lease.Until = spec.AcquireTime.Time
		}
		lease.Until = lease.Until.Add(time.Duration(*spec.LeaseDurationSeconds) * time.Second)
	}
	return lease
}

// Ours reports whether Refit is the holder, even if the Lease has lapsed.
func (l Lease) Ours() bool { return l.Holder == api.MaintenanceHolder }

// HeldFor names the rollout for which Refit holds it, or is empty.
func (l Lease) HeldFor() string {
	if !l.Ours() {
		return ""
	}
	return l.Labels[api.LabelRollout]
}

// Foreign reports whether somebody else holds it.
func (l Lease) Foreign(clock *Clock) bool {
	return l.Holder != "" && !l.Ours() && (l.Forever || !clock.Reached(l.Until))
}

// KeyKuredLock is on kured's DaemonSet while it reboots a node.
const KeyKuredLock = "weave.works/kured-node-lock"

// Lock is one holder of kured's lock.
type Lock struct {
	// Node is empty if the lock cannot be read.
	Node    string    `json:"nodeID"`
	Created time.Time `json:"created"`
	// TTL is 0 for a lock that does not lapse.
	TTL time.Duration `json:"TTL"`
}

// KuredLocks reads a DaemonSet's annotations. Kured writes one lock, or a list if several nodes may reboot at once.
func KuredLocks(annotations map[string]string) []Lock {
	text, locked := annotations[KeyKuredLock]
	var value struct {
		Lock
		MaxOwners *int   `json:"maxOwners"`
		Locks     []Lock `json:"locks"`
	}
	switch {
	case !locked:
		return nil
	case json.Unmarshal([]byte(text), &value) != nil:
		return []Lock{{}}
	case value.MaxOwners != nil || len(value.Locks) > 0:
		return value.Locks
	}
	return []Lock{value.Lock}
}

// Maintainer names the mark of another tool that has cordoned the node in order to restart it.
func (n *Node) Maintainer() string {
	// Kured marks a node as soon as it needs a reboot, which may be days before its turn.
	if !n.Unschedulable || (n.Claim != nil && n.Claim.Changes.Cordon) {
		return ""
	}
	if _, marked := n.Annotations[keyKuredReboot]; marked {
		return keyKuredReboot
	}
	if n.Annotations[keyFlatcarReboot] == "true" {
		return keyFlatcarReboot
	}
	return ""
}
