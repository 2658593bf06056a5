package fleet

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
)

var (
	// neverCarried would make a new node lie about itself, or confuse Refit.
	neverCarried = []string{
		"refit.dev/*", "*.refit.dev/*", corev1.LabelHostname, labelControlPlane, labelMaster, labelRKEControlPlane, labelEtcd,
		corev1.TaintNodeUnschedulable, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable,
	}
	// systemDomains, with their subdomains, hold the keys of Kubernetes, clouds, providers and network plug-ins.
	systemDomains = []string{
		"kubernetes.io", "k8s.io", "x-k8s.io", "karpenter.sh", "k8s.aws", "amazonaws.com", "aws.com", "eksctl.io",
		"gke.io", "google.com", "azure.com", "digitalocean.com", "hetzner.cloud", "gardener.cloud", "openshift.io",
		"k3s.io", "rke2.io", "cattle.io", "talos.dev", "medik8s.io", "weave.works", "nvidia.com",
		"projectcalico.org", "cilium.io", "coreos.com", "ovn.org", "antrea.io", "kube-router.io",
	}
	// systemKeys are such keys outside those domains.
	systemKeys = []string{"topology.*/*", "csi.*/*", "*.csi.*/*", "aws-node-termination-handler/*", "*ClusterAutoscaler", "agentpool"}
	// userKeys are in those domains, and yet are for people to set.
	userKeys = []string{
		"node-role.kubernetes.io/*", "node-restriction.kubernetes.io/*", "*.node-restriction.kubernetes.io/*",
		corev1.LabelNodeExcludeBalancers, KeyScaleDownDisabled,
	}
)

// Heritage returns what a node with this face passes on to its replacement.
func (r *Rollout) Heritage(n *Node, face Face) api.Heritage {
	carried := func(key string, own []string) bool {
		_, templated := r.Spec.Target.Labels[key]
		switch carry := r.Replace.Carry; {
		case templated || matchesAny(neverCarried, key) || matchesAny(carry.Exclude, key):
			return false
		case matchesAny(carry.Include, key):
			return true
		}
		return !slices.Contains(own, key) && (matchesAny(userKeys, key) || !isSystemKey(key))
	}
	filter := func(all map[string]string, own []string) map[string]string {
		kept := maps.Clone(all)
		if maps.DeleteFunc(kept, func(key, _ string) bool { return !carried(key, own) }); len(kept) == 0 {
			return nil
		}
		return kept
	}
	h := api.Heritage{Labels: filter(face.Labels, n.Own.Labels), Annotations: filter(face.Annotations, n.Own.Annotations)}
	for _, t := range face.Taints {
		// Managed fields name one writer for all taints, so none is known to be the node's own.
		if carried(t.Key, nil) {
			h.Taints = append(h.Taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
		}
	}
	return h
}

// Overrides reports whether a carried key replaces a value that the new node has by itself.
func (r *Rollout) Overrides(key string) bool { return matchesAny(r.Replace.Carry.Include, key) }

// Excludes reports whether the spec keeps a key from being carried.
func (r *Rollout) Excludes(key string) bool { return matchesAny(r.Replace.Carry.Exclude, key) }

func isSystemKey(key string) bool {
	domain, _, prefixed := strings.Cut(key, "/")
	within := func(system string) bool { return domain == system || strings.HasSuffix(domain, "."+system) }
	return (prefixed && slices.ContainsFunc(systemDomains, within)) || matchesAny(systemKeys, key)
}

func matchesAny(patterns []string, key string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, key) })
}

// matches lets * stand for any text, slashes included.
func matches(pattern, key string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return key == pattern
	}
	rest, ok := strings.CutPrefix(key, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}

// OwnKeys are the keys that a node's own agents have set, and that could be taken for a user's.
type OwnKeys struct{ Labels, Annotations []string }

// ownKeys finds what the kubelet wrote, or an agent that goes through the status, as network plug-ins do.
func ownKeys(entries []metav1.ManagedFieldsEntry) OwnKeys {
	var own OwnKeys
	add := func(keys []string, fields map[string]struct{}) []string {
		for field := range fields {
			if key, ok := strings.CutPrefix(field, "f:"); ok && (!isSystemKey(key) || matchesAny(userKeys, key)) {
				keys = append(keys, key)
			}
		}
		slices.Sort(keys)
		return keys
	}
	for _, entry := range entries {
		var fields struct {
			Metadata struct {
				Labels      map[string]struct{} `json:"f:labels"`
				Annotations map[string]struct{} `json:"f:annotations"`
			} `json:"f:metadata"`
		}
		if (entry.Manager != "kubelet" && entry.Subresource != "status") || entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
			continue
		}
		own = OwnKeys{Labels: add(own.Labels, fields.Metadata.Labels), Annotations: add(own.Annotations, fields.Metadata.Annotations)}
	}
	return own
}
