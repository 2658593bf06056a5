package dump

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

var (
	// keptDomains do not cover their subdomains: one of Cluster API's holds kubeadm's whole configuration.
	keptDomains = []string{
		"refit.dev", "deployment.kubernetes.io", "cluster.x-k8s.io",
		"pv.kubernetes.io", "volume.kubernetes.io", "volumes.kubernetes.io",
	}
	keptKeys = []string{
		corev1.MirrorPodAnnotationKey, "kubernetes.io/config.source", corev1.EndpointsOverCapacity,
		corev1.BetaStorageClassAnnotation, "volume.beta.kubernetes.io/storage-provisioner",
		"cluster-autoscaler.kubernetes.io/safe-to-evict", fleet.KeyScaleDownDisabled,
		fleet.KeyDoNotDisrupt, fleet.KeyExcludeFromRemediation,
		fleet.KeyKuredLock, "weave.works/kured-reboot-in-progress", "weave.works/kured-most-recent-reboot-needed",
		"flatcar-linux-update.v1.flatcar-linux.net/reboot-in-progress",
		"meta.helm.sh/release-name", "meta.helm.sh/release-namespace",
	}
)

func isKept(key string) bool {
	domain, _, prefixed := strings.Cut(key, "/")
	return prefixed && slices.Contains(keptDomains, domain) || slices.Contains(keptKeys, key)
}

func keptAnnotations(all map[string]string) map[string]string {
	maps.DeleteFunc(all, func(key, _ string) bool { return !isKept(key) || key == api.AnnotationApprovedBy })
	if claim, ok := all[api.AnnotationClaim]; ok {
		all[api.AnnotationClaim] = redactClaim(claim)
	}
	return all
}

// nodeAnnotations keeps every key, since a forecast tells which would be carried over to a new node.
func nodeAnnotations(all map[string]string) map[string]string {
	delete(all, corev1.LastAppliedConfigAnnotation)
	for key, value := range all {
		if key == api.AnnotationClaim {
			all[key] = redactClaim(value)
		} else if !isKept(key) {
			all[key] = ""
		}
	}
	return all
}

// redactClaim leaves a claim that cannot be read unreadable, so that its node still counts as claimed.
func redactClaim(text string) string {
	var claim api.Claim
	if json.Unmarshal([]byte(text), &claim) != nil {
		return placeholder
	}
	if claim.Format != api.ClaimFormat {
		return fmt.Sprintf(`{"format":%d}`, claim.Format)
	}
	redactOwn(&claim)
	data, err := json.Marshal(claim)
	if err != nil {
		return placeholder
	}
	return string(data)
}
