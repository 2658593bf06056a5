package scaffold

import (
	"slices"
	"strings"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// sign is a mark that a platform leaves on its nodes.
type sign func(*fleet.Node) bool

// platform is something that makes nodes, or installs Kubernetes on them.
type platform struct {
	name string
	sign sign
	// provider replaces its nodes. Without one they are upgraded in place.
	provider api.Provider
	// onCloud leaves the choice of provider to the cloud below.
	onCloud bool
	// kubelet is set where the kubelet is the platform's own, and no package.
	kubelet bool
	// rival says how the platform would get in Refit's way.
	rival string
}

// platforms is ordered from the specific to the general. A node can be on several.
var platforms = []platform{
	{name: "EKS Auto Mode", sign: labelIs(labelEKSComputeType, "auto"), provider: api.ProviderKarpenter, kubelet: true,
		rival: "EKS Auto Mode replaces these nodes itself, and limits their age whatever Refit's windows say."},
	{name: "Karpenter", sign: hasLabel(labelKarpenter), provider: api.ProviderKarpenter},
	{name: "EKS Fargate", sign: labelIs(labelEKSComputeType, "fargate"), kubelet: true,
		rival: "Fargate makes a node for each pod, and there is no machine to upgrade. Delete this rollout."},
	{name: "EKS managed node group", sign: hasLabel(labelEKS), provider: api.ProviderCommand, kubelet: true,
		rival: "EKS rolls a managed node group itself and would fight Refit, so the provider AWSAutoScaling refuses it. Prefer to update it through EKS."},
	{name: "GKE", sign: hasLabel(labelGKE), provider: api.ProviderCommand, kubelet: true,
		rival: "GKE upgrades and repairs these nodes itself, and would fight Refit. Prefer its own node pool upgrades."},
	{name: "AKS", sign: hasLabel(labelAKS), provider: api.ProviderCommand, kubelet: true,
		rival: "AKS upgrades and repairs these nodes itself, and would fight Refit. Prefer its own node pool upgrades."},
	{name: "DigitalOcean Kubernetes", sign: hasLabel(labelDOKS), provider: api.ProviderCommand, kubelet: true,
		rival: "DigitalOcean upgrades and replaces these nodes itself, and would fight Refit. Prefer its own upgrades."},
	{name: "Gardener", sign: hasLabel(labelGardener), provider: api.ProviderCommand, kubelet: true,
		rival: "Gardener rolls these machines itself and replaces those that stay down, so it would fight Refit. Prefer to change the Shoot."},
	{name: "OpenShift", sign: hasLabel(labelOpenShift), kubelet: true,
		rival: "OpenShift's Machine Config Operator drains and reboots these nodes itself, and would fight Refit."},
	{name: "Cluster API", sign: inMachineSet, provider: api.ProviderClusterAPI},
	{name: "Cluster API", sign: outsideMachineSet,
		rival: "Cluster API rolls these Machines itself, and its next rollout undoes a change in place. Refit replaces only those of MachineDeployments."},
	{name: "kOps", sign: hasLabel(labelKops), onCloud: true, kubelet: true,
		rival: "kops rolling-update replaces these nodes too. Do not run it beside Refit."},
	{name: "eksctl", sign: hasLabel(labelEksctl), onCloud: true, kubelet: true},
	{name: "k3s", sign: rancher("k3s"), kubelet: true, rival: rancherRival},
	{name: "RKE2", sign: rancher("rke2"), kubelet: true, rival: rancherRival},
	{name: "MKE", sign: kubeletHas("-mirantis-"), kubelet: true},
	{name: "k0s", sign: kubeletHas("+k0s"), kubelet: true},
	{name: "MicroK8s", sign: hasLabel(labelMicroK8s), kubelet: true},
	{name: "AWS", sign: idBegins("aws://"), provider: api.ProviderAWSAutoScaling},
	{name: "Google Cloud", sign: idBegins("gce://"), provider: api.ProviderCommand},
	{name: "Azure", sign: idBegins("azure://"), provider: api.ProviderCommand},
	{name: "DigitalOcean", sign: idBegins("digitalocean://"), provider: api.ProviderCommand},
	{name: "Hetzner Robot", sign: idBegins("hrobot://", "hcloud://bm-")},
	{name: "Hetzner Cloud", sign: idBegins("hcloud://"), provider: api.ProviderCommand},
	{name: "OpenStack", sign: idBegins("openstack://"), provider: api.ProviderCommand},
}

const rancherRival = "If Rancher or the system-upgrade-controller upgrades these nodes, it would fight Refit. Use only one of them."

func (p *Pool) readPlatform(nodes []*fleet.Node) {
	p.Platform = common(nodes, platformOf, mixed)
	for _, pl := range platforms {
		if !slices.ContainsFunc(nodes, pl.sign) {
			continue
		}
		p.PlatformKubelet = p.PlatformKubelet || pl.kubelet
		if pl.rival != "" && !slices.Contains(p.Warnings, pl.rival) {
			p.Warnings = append(p.Warnings, pl.rival)
		}
	}
}

func platformOf(n *fleet.Node) string {
	for _, pl := range platforms {
		if pl.sign(n) {
			return pl.name
		}
	}
	return ""
}

func label(key string) func(*fleet.Node) string {
	return func(n *fleet.Node) string { return n.Labels[key] }
}

func hasLabel(key string) sign {
	return func(n *fleet.Node) bool {
		_, ok := n.Labels[key]
		return ok
	}
}

func labelIs(key, value string) sign { return in(key, value).holds }

func idBegins(prefixes ...string) sign {
	return func(n *fleet.Node) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(n.ProviderID, prefix) })
	}
}

func kubeletHas(mark string) sign {
	return func(n *fleet.Node) bool { return strings.Contains(n.Reports.KubeletVersion, mark) }
}

// rancher also reads the version, since a dump may have been stripped of the annotation.
func rancher(product string) sign {
	return func(n *fleet.Node) bool {
		return n.Annotations[product+".io/node-args"] != "" || strings.Contains(n.Reports.KubeletVersion, "+"+product)
	}
}
