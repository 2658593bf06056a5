package scaffold

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

const (
	rolePrefix       = "node-role.kubernetes.io/"
	roleControlPlane = rolePrefix + "control-plane"
	roleMaster       = rolePrefix + "master"

	labelKarpenter      = "karpenter.sh/nodepool"
	labelEKS            = "eks.amazonaws.com/nodegroup"
	labelEKSComputeType = "eks.amazonaws.com/compute-type"
	labelEksctl         = "alpha.eksctl.io/nodegroup-name"
	labelGKE            = "cloud.google.com/gke-nodepool"
	labelAKS            = "kubernetes.azure.com/agentpool"
	labelDOKS           = "doks.digitalocean.com/node-pool"
	labelGardener       = "worker.gardener.cloud/pool"
	labelKops           = "kops.k8s.io/instancegroup"
	labelHetzner        = "hcloud/node-group"
	labelOpenShift      = "node.openshift.io/os_id"
	labelMicroK8s       = "microk8s.io/cluster"
	// labelDeployment reaches a Node only where Cluster API is told to sync it.
	labelDeployment = "cluster.x-k8s.io/deployment-name"
)

var (
	// platformKeys name a pool by their value. The first one wins: Karpenter's nodes and those
	// of managed node groups also carry the labels of the platform around them.
	platformKeys = []string{
		labelKarpenter, labelEKS, labelEksctl, labelGKE, labelAKS, labelDOKS, labelGardener, labelKops,
		labelDeployment, labelHetzner, labelEKSComputeType,
	}
	// poolLike matches the keys that people choose, under any prefix. That covers the domains that Cluster API syncs.
	poolLike = regexp.MustCompile(`(?i)(^|/)(pool|(node|worker|agent|machine)[-_.]?(pool|group))([-_.]?name)?$`)
	// genericRoles say only that a node is not of the control plane, so any other role goes before them.
	genericRoles = []string{rolePrefix + "worker", rolePrefix + "node"}
)

// controlPlaneKeys lists the roles of the control plane. A selector cannot say "either",
// so the former name leads if only it is on all such nodes.
func controlPlaneKeys(nodes []*fleet.Node) []string {
	only := func(key, without string) bool {
		return slices.ContainsFunc(nodes, func(n *fleet.Node) bool { return hasLabel(key)(n) && !hasLabel(without)(n) })
	}
	keys := []string{roleControlPlane, roleMaster, rolePrefix + "controlplane", rolePrefix + "etcd"}
	if only(roleMaster, roleControlPlane) && !only(roleControlPlane, roleMaster) {
		keys[0], keys[1] = keys[1], keys[0]
	}
	return keys
}

// workerKeys lists the labels that name a pool by their value, and the roles, each in order of precedence.
func workerKeys(nodes []*fleet.Node) (pools, roles []string) {
	seen := map[string]string{}
	for _, n := range nodes {
		maps.Copy(seen, n.Labels)
	}
	pools = slices.Clone(platformKeys)
	for _, key := range slices.Sorted(maps.Keys(seen)) {
		switch {
		case len(validation.IsQualifiedName(key)) > 0, slices.Contains(genericRoles, key), slices.Contains(platformKeys, key):
		case strings.HasPrefix(key, api.LabelRevisionPrefix):
			// It ends in a rollout's name, which may look like the key of a pool. Refit's other keys do not.
		case strings.HasPrefix(key, rolePrefix):
			roles = append(roles, key)
		case poolLike.MatchString(key):
			pools = append(pools, key)
		}
	}
	return pools, append(roles, genericRoles...)
}

func validValue(value string) bool { return len(validation.IsValidLabelValue(value)) == 0 }
